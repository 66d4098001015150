//! The `model` workload.

use rocelab::results::WorkloadResult;
use rocelab::{Scenario, Simulation};

use crate::support::*;

/// A layer has 4 × 64² parameters in attention, 3 × 64 × 256 in its MLP, and 128 in norms.
const CONFIG: &str = r#"{
    "hidden_size": 64, "num_hidden_layers": 8, "num_attention_heads": 4,
    "intermediate_size": 256, "vocab_size": 1
}"#;
const MATRICES: f64 = 8.0 * 65_536.0 + 64.0;
const PARAMETERS: f64 = MATRICES + 64.0 + 17.0 * 64.0;
/// One sequence of 64 tokens through the whole model, at 10 GFLOPS.
const SEQUENCE_US: f64 = 64.0 * 6.0 * (MATRICES + 8.0 * 64.0 * 64.0) / 1e4;

/// The small model on the first four of five hosts.
fn job(changes: &str) -> Scenario {
    let workload = format!(
        r#"{{ "name": "job", "kind": "model", "config": {CONFIG}, "ranks": "host[0-3]",
              "sequence": 64, "gpu": "10 GFLOPS" }}"#
    );
    set(&star(5, &workload), changes)
}

fn outcome(changes: &str) -> WorkloadResult {
    let result = run(&job(changes));
    assert!(result.passed(), "{changes}: {:?}", result.findings);
    result.workloads["job"].clone()
}

#[test]
fn a_pipeline_takes_a_slot_for_each_microbatch_and_each_later_stage() {
    let pipeline = "job.parallel.pipeline=4 job.efficiency=100%";
    for (microbatches, interleave) in [(1.0, 1.0), (8.0, 1.0), (4.0, 2.0), (12.0, 2.0)] {
        let result = outcome(&format!(
            "{pipeline} job.microbatches={microbatches} job.interleave={interleave}"
        ));
        let expected = (microbatches + 3.0 / interleave) * SEQUENCE_US / 4.0;
        assert_near(result.ideal_us.unwrap(), expected, 0.003);
        assert_near(result.completion_us, expected, 0.01);
    }
}

#[test]
fn recomputation_adds_a_third_and_a_straggler_holds_all_up() {
    assert_near(outcome("job.recompute=true").completion_us, SEQUENCE_US / 0.6 * 4.0 / 3.0, 0.01);
    let straggler = r#"job.stragglers=[{"on":"host2","slowdown":2}]"#;
    assert_near(outcome(straggler).completion_us, SEQUENCE_US / 0.6 * 2.0, 0.01);
}

#[test]
fn a_measured_time_includes_the_bubbles() {
    let pipeline = "job.parallel.pipeline=2 job.microbatches=2";
    let timed = outcome(&format!("{pipeline} job.iteration_time=100ms"));
    assert_near(timed.ideal_us.unwrap(), 100e3, 1e-5);
    let utilised = outcome(&format!("{pipeline} job.mfu=40%"));
    assert_near(utilised.ideal_us.unwrap(), 4.0 * SEQUENCE_US / 4.0 / 0.4, 1e-5);
}

#[test]
fn overlap_hides_the_data_parallel_collectives() {
    for sharding in ["none", "optimizer", "full"] {
        let exposed = |overlap| {
            let changes = format!("job.sharding={sharding} job.bucket=200KB job.overlap={overlap}");
            outcome(&changes).exposed_communication_us.unwrap()
        };
        // Each rank sends at least three quarters of the fp32 gradients.
        assert!(exposed(false) > wire_us(3.0 * PARAMETERS), "{sharding}");
        assert!(exposed(true) < exposed(false) / 3.0, "{sharding}");
    }
}

#[test]
fn switches_reduce_the_gradients_unless_they_are_sharded() {
    let in_network = "job.overlap=false job.algorithm=in_network";
    let exposed = outcome(in_network).exposed_communication_us.unwrap();
    // Each rank sends its fp32 gradients once, where a ring of four sends them one and a half times.
    assert!((1.0..1.1).contains(&(exposed / wire_us(4.0 * PARAMETERS))), "{exposed}");
    for sharding in ["optimizer", "full"] {
        let result = run(&job(&format!("{in_network} job.sharding={sharding}")));
        assert!(finding(&result, "ineffective_setting").message.contains("no AllReduce"));
    }
}

#[test]
fn every_kind_of_parallelism_runs_at_once() {
    let experts = "job.config.num_experts=4 job.config.num_experts_per_tok=2 job.expert_skew=1";
    let plan = r#"job.parallel={"tensor":2,"context":2,"pipeline":2,"expert":2} job.interleave=2"#;
    let small = "job.config.num_hidden_layers=4 job.config.intermediate_size=32 job.microbatches=2";
    for sharding in ["none", "optimizer", "full"] {
        let result = outcome(&format!(
            "topology.hosts_per_leaf=16 job.ranks=host* {experts} {plan} {small} \
             job.sharding={sharding} job.overlap=true job.iterations=2"
        ));
        assert!(result.iterations == Some(2) && result.time_over_ideal >= Some(1.0), "{sharding}");
    }
}

#[test]
fn a_checkpoint_follows_every_so_many_iterations() {
    let plain = outcome("job.iterations=5");
    // DCQCN would leave the storage host's link idle for part of the incast.
    let checkpoint = r#"job.checkpoint={"every":2,"to":"host4"} nic.dcqcn.enabled=false"#;
    let saved = outcome(&format!("job.iterations=5 {checkpoint}"));
    assert_eq!(saved.flows, plain.flows + 2 * 4 * 2);
    assert_near(saved.completion_us - plain.completion_us, 2.0 * wire_us(14.0 * PARAMETERS), 0.02);
}

#[test]
fn the_ideal_of_a_checkpoint_is_set_by_the_busiest_storage_nic() {
    let all = wire_us(14.0 * PARAMETERS);
    // Three storage hosts take four writes, so one takes two.
    for (storage, share) in [("host4", 1.0), ("host[4-6]", 0.5), ("host[4-7]", 0.25)] {
        let saved = outcome(&format!("topology.hosts_per_leaf=8 job.checkpoint.to={storage}"));
        assert_near(saved.ideal_us.unwrap() - outcome("").ideal_us.unwrap(), share * all, 0.01);
    }
    // Stages that end far apart write one at a time, and those that end together share the NIC.
    for (gpu, share) in [("10GFLOPS", 0.25), ("1000TFLOPS", 1.0)] {
        let pipeline = format!("job.parallel.pipeline=4 job.microbatches=1 job.gpu={gpu}");
        let saved = outcome(&format!("{pipeline} job.checkpoint.to=host4"));
        let added = saved.ideal_us.unwrap() - outcome(&pipeline).ideal_us.unwrap();
        assert_near(added, share * all, 0.02);
    }
}

#[test]
fn a_stage_with_more_work_is_no_straggler() {
    // The head makes the last stage's work three times that of another.
    let uneven = "job.parallel.pipeline=4 job.microbatches=2 job.config.vocab_size=4096";
    let blamed = |changes: &str| {
        let findings = run(&job(&format!("{uneven} {changes}"))).findings;
        let stragglers = findings.into_iter().filter(|each| each.message.contains("computed for"));
        Vec::from_iter(stragglers.map(|each| each.message))
    };
    assert_eq!(blamed(""), [""; 0]);
    assert_eq!(blamed("stop=60ms"), [""; 0]);
    // The slow rank still computes for less time than the last stage.
    let found = blamed(r#"job.stragglers=[{"on":"host1","slowdown":1.5}]"#);
    assert!(found.len() == 1 && found[0].ends_with("look at host1"), "{found:?}");
}

#[test]
fn a_resized_model_and_a_wrong_file_are_named_as_such() {
    let sandbox = Sandbox::new();
    sandbox.write("job/scenario.json", job("job.config=llama-8b job.gpu=h100").to_json());
    sandbox.write("config.json", CONFIG.replacen('{', r#"{ "model_type": "llama","#, 1));
    sandbox.write("job.trace.json", r#"{ "version": 1, "ranks": 1, "graphs": [] }"#);
    let describe = |arguments: &str, code, said| {
        sandbox.rocelab(&format!("describe {arguments}")).expect(code, &[said]);
    };
    let with = |change| format!("job/scenario.json --set job.{change}");
    describe("job/scenario.json", 0, "job: Llama-3.1-8B, DP 4");
    // A layer has 218 million parameters, and the embedding and the head 525 million each.
    describe(&with("config.num_hidden_layers=1"), 0, "Llama-3.1-8B resized to 1.3B parameters");
    describe(&with("config.num_layers=1"), 2, "did you mean `num_hidden_layers`");
    describe(&with("parallel.data=2"), 2, "set `parallel.data` to 4");
    describe(&with("parallel.data=auto"), 0, "DP 4");
    describe(&with("parallel.pipeline=3"), 2, "a multiple of 3 GPUs");
    describe("job", 2, "job is a folder");
    describe("config.json", 2, "rocelab init --model config.json");
    describe("job.trace.json", 2, "is a job's trace");
}

#[test]
fn a_plan_that_cannot_run_is_refused_by_its_key() {
    let experts = "job.config.num_experts=6 job.config.num_experts_per_tok=2";
    for (changes, key) in [
        ("job.parallel.pipeline=3", "parallel"),
        ("job.parallel.data=2", "parallel"),
        ("job.parallel.tensor=4 job.config.num_key_value_heads=2", "parallel.tensor"),
        ("job.parallel.tensor=3 job.ranks=host[0-2]", "parallel.tensor"),
        ("job.parallel.expert=2", "parallel.expert"),
        (&format!("{experts} job.parallel.expert=4"), "parallel.expert"),
        (&format!("{experts} job.parallel.expert=3"), "parallel.expert"),
        ("job.parallel.context=2 job.sequence=63", "sequence"),
        ("job.parallel.pipeline=4 job.config.num_hidden_layers=3", "parallel.pipeline"),
        ("job.parallel.pipeline=4 job.interleave=3", "interleave"),
        ("job.parallel.pipeline=4 job.interleave=2 job.microbatches=6", "microbatches"),
        ("job.efficiency=0", "efficiency"),
        ("job.efficiency=50% job.mfu=40%", "mfu"),
        ("job.iteration_time=1ms", "iteration_time"),
        ("job.checkpoint.to=host3", "checkpoint.to"),
    ] {
        let error = Simulation::new(&job(changes)).expect_err(changes);
        assert_eq!(error.key(), format!("workloads[0].{key}"), "{error}");
    }
}

#[test]
fn a_config_file_is_relative_to_its_scenario_and_is_inlined() {
    let sandbox = Sandbox::new();
    let file = CONFIG.replacen('{', "\u{feff}{\r\n\"rope_theta\": 1e4, \"head_dim\": null,", 1);
    sandbox.write("jobs/tiny/config.json", file);
    let mut text: serde_json::Value = serde_json::from_str(&job("").to_json()).unwrap();
    text["workloads"][0]["config"] = "tiny/config.json".into();
    sandbox.write("jobs/s.json", text.to_string());
    let scenario = Scenario::load(sandbox.path("jobs/s.json")).unwrap();
    assert_eq!(scenario.to_json(), job("job.config.name=tiny").to_json());

    let shortened = ("job.config.num_hidden_layers", "2");
    let edited = scenario.with_all([("job.config", "tiny"), shortened]).unwrap();
    assert_eq!(
        edited.to_json(),
        job("job.config.name=tiny job.config.num_hidden_layers=2").to_json()
    );
    assert_eq!(edited.to_json().parse::<Scenario>().unwrap().to_json(), edited.to_json());

    sandbox.write("jobs/ssm.json", CONFIG.replacen('{', "{\n\"mamba_d_state\": 16,", 1));
    for (change, said) in [
        ("job.config.num_hiden_layers=2", "did you mean `num_hidden_layers`"),
        ("job.config=llama-7b", "Llama-3.1-8B"),
        ("job.config=gone.json", "cannot read"),
        ("job.config=ssm.json", "mamba_d_state: describes"),
        ("job.config=s.json", "`hidden_size` is missing"),
        ("job.gpu=989", "989 TFLOPS"),
    ] {
        sandbox.rocelab(&format!("check jobs/s.json --set {change}")).expect(2, &[said]);
    }
}

#[test]
fn keys_without_effect_are_reported() {
    let idle = r#"job.sharding=optimizer job.algorithm=tree job.bucket=1MB job.expert_skew=1
                  job.checkpoint={"every":2,"to":"host4"}"#;
    let findings = format!("{:?}", run(&job(idle)).findings);
    for key in ["algorithm", "bucket", "expert_skew", "checkpoint.every"] {
        assert!(findings.contains(&format!("workloads[0].{key}")), "{key}: {findings}");
    }
}
