//! `init --model`.

use serde_json::{Value, json};

use super::{described, small_model};
use crate::support::{Sandbox, at};

fn initialised(flags: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let said =
        sandbox.rocelab(&format!("init s.json {flags}")).expect(0, &["rocelab describe s.json"]);
    (sandbox, said.err)
}

/// The first workload of a scenario, with its defaults.
fn job_of(sandbox: &Sandbox, file: &str) -> Value {
    let scenario = rocelab::Scenario::load(sandbox.path(file)).unwrap();
    serde_json::from_str::<Value>(&scenario.to_json()).unwrap()["workloads"][0].take()
}

#[test]
fn init_writes_a_plan_that_divides_and_fits_on_a_fabric_without_findings() {
    for (model, parameters, experts, gpus) in [
        ("llama-8b", 8.0e9, 1.0, 16),
        ("llama-70b", 70.5e9, 1.0, 56),
        ("mixtral", 46.7e9, 8.0, 48),
        ("qwen3-30b-a3b", 30.5e9, 128.0, 32),
    ] {
        let (sandbox, said) = initialised(&format!("--model {model} --gpus {gpus}"));
        assert!(said.contains("packet-hops") && !said.contains("does not fit"), "{said}");
        let job = job_of(&sandbox, "s.json");
        let [tensor, pipeline, data, expert] = ["tensor", "pipeline", "data", "expert"]
            .map(|key| job["parallel"][key].as_f64().unwrap_or(1.0));
        assert_eq!(tensor * pipeline * data, f64::from(gpus), "{job}");
        assert_eq!([8.0 % tensor, experts % expert, data % expert], [0.0; 3], "{job}");
        // Weights and gradients, and a share of Adam's state.
        let bytes = parameters * (6.0 / (tensor * pipeline * expert) + 12.0 / f64::from(gpus));
        assert!(bytes < 80e9, "{job}");
        sandbox.rocelab("check s.json").expect(0, &["No findings"]);
    }
}

#[test]
fn init_makes_a_fabric_of_any_size_that_is_not_oversubscribed() {
    for gpus in [8, 264, 2112] {
        let (sandbox, _) = initialised(&format!("--model llama-8b --gpus {gpus}"));
        let description = described(&sandbox, "");
        assert_eq!(description["workloads"]["job"]["ranks"], gpus);
        assert!(at(&description, "/fabric/oversubscription") <= 1.0);
        assert_eq!(description["over_limits"], json!([]));
    }
}

#[test]
fn init_takes_given_degrees_and_says_what_cannot_be() {
    let (sandbox, _) = initialised("--model llama-70b --gpus 128 --tp 8 --pp 4 --sequence 8192");
    let job = job_of(&sandbox, "s.json");
    assert_eq!([at(&job, "/parallel/data"), at(&job, "/microbatches")], [4.0, 16.0]);
    // 70.6 billion parameters of 18 bytes are 79 GB for each of 16 GPUs, before activations.
    let (_, said) = initialised("--model llama-70b --gpus 8");
    assert!(said.contains("does not fit") && said.contains("32"), "{said}");
    for (flags, cause) in [
        ("--model llama-70b --gpus 20", "whole servers of 8"),
        ("--model llama-70b --gpus 64 --pp 3", "whole groups of 3"),
        ("--model llama-70b --gpus 48 --tp 3", "heads"),
        ("--model llama-70b --gpus 64 --ep 8", "has no experts"),
        ("--model mixtral --gpus 48 --ep 3", "8 experts"),
        ("--model llama-70b --gpus 64 --gpu 500TFLOPS", "--gpu-memory"),
        ("--model lama --gpus 8", "Llama-3.1-70B"),
        ("--model llama-70b", "--gpus"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.rocelab(&format!("init {flags}")).expect(2, &[cause]);
        assert!(!sandbox.path("scenario.json").exists());
    }
}

#[test]
fn init_names_a_config_file_so_that_the_scenario_finds_it() {
    let sandbox = Sandbox::new();
    let mut config = small_model();
    config["model_type"] = "llama".into();
    sandbox.write("tiny.json", config.to_string());
    sandbox.rocelab("init --model tiny.json --gpus 16 jobs/").expect(0, &["tiny"]);
    assert_eq!(job_of(&sandbox, "jobs/scenario.json")["config"]["hidden_size"], 64);
    sandbox.rocelab("init --model tiny.json --gpus 16 --sequence 64").expect(0, &[]);
    assert!(sandbox.read("scenario.json").contains(r#""config": "tiny.json""#));
    sandbox.rocelab("run scenario.json").expect(0, &["Complete"]);
}
