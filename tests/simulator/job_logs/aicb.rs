//! `import aicb`.

use rocelab::units::Time;
use serde_json::{Value, json};

use super::*;
use crate::support::at;

const POLICY: &str = "HYBRID_TRANSFORMER_FWD_IN_BCKWD";

fn imported(text: &str, flags: &str, code: i32, parts: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("job.txt", text);
    sandbox.rocelab(&format!("import aicb job.txt {flags}")).expect(code, parts);
    sandbox
}

#[test]
fn columns_and_suffixes_choose_groups_in_megatrons_order() {
    let text = format!(
        "A title\r\n{POLICY} model_parallel_NPU_group: 2 ep: 2 pp: 1 vpp: 1 ga: 1 all_gpus: 8 \
         checkpoints: 0 checkpoint_initiates: 0 pp_comm 0\r\n2\r\n\r\n\
         a -1 1 ALLGATHER 8000 1 NONE 999 1 ALLREDUCE 4000 100\r\n\
         b\t-1\t1\tALLTOALL_EP\t2000\t1\talltoall_ep\t2000\t1\tALLGATHER_DP_EP\t1000\t100"
    );
    let sandbox = imported(&text, "", 0, &["whole buffer", "no measured compute"]);
    let expected = [
        ("all_gather tensor", 1, 8000),
        ("all_reduce data", 1, 4000),
        ("all_to_all expert", 2, 4000),
        ("all_gather expert_data", 1, 1000),
    ];
    assert_eq!(described(&sandbox, 0), totals(&expected));
    let groups = &sandbox.json("job.trace.json")["partitions"];
    assert_eq!(groups["tensor"], json!([[0, 1], [2, 3], [4, 5], [6, 7]]));
    assert_eq!(groups["data"], json!([[0, 2, 4, 6], [1, 3, 5, 7]]));
    assert_eq!(groups["expert"], json!([[0, 2], [1, 3], [4, 6], [5, 7]]));
    assert_eq!(groups["expert_data"], json!([[0, 4], [1, 5], [2, 6], [3, 7]]));
    sandbox.rocelab("run scenario.json").expect(0, &[]);
}

#[test]
fn a_pipeline_takes_a_slot_for_each_microbatch_and_each_further_stage() {
    let microbatch = "embedding_layer -1 1000000 NONE 0 2000000 NONE 0 0 NONE 0 100\n";
    let text = format!(
        "{POLICY} model_parallel_NPU_group: 1 pp: 3 ga: 4 all_gpus: 3 pp_comm: 1000.0\n4\n{}",
        microbatch.repeat(4)
    );
    let sandbox = imported(&text, "", 0, &[]);
    assert_eq!(described(&sandbox, 0), totals(&[("send pipeline", 4, 4000)]));
    let middle = [("send pipeline", 4, 4000), ("send pipeline_backward", 4, 4000)];
    assert_eq!(described(&sandbox, 1), totals(&middle));
    let result = sandbox.rocelab("run scenario.json --json").expect(0, &[]).json();
    // Each of the 4 + 3 - 1 slots has 1 ms forward and 2 ms backward.
    let time = at(&result, "/totals/duration_us");
    assert!((18_000.0..18_100.0).contains(&time), "{time}");
}

#[test]
fn an_old_file_takes_its_size_from_a_flag_and_recomputes_from_its_checkpoints() {
    let row = "layer -1 5 ALLREDUCE 1000 5 NONE 0 5 ALLREDUCE 64 100\n";
    let header = "model_parallel_NPU_group: 4 checkpoints: 1 0 checkpoint_initiates: 1 2";
    let text = format!("{POLICY} {header}\n3\n{}", row.repeat(3));
    let sandbox = imported(&text, "", 0, &["assumed 16 GPUs"]);
    // Rows 0 and 1 run forward a second time.
    let expected = [("all_reduce tensor", 5, 5000), ("all_reduce data", 3, 192)];
    assert_eq!(described(&sandbox, 0), totals(&expected));
    assert_eq!(imported(&text, "--gpus 8", 0, &[]).json("job.trace.json")["ranks"], 8);
    imported(&text, "--gpus 4", 0, &["left out 3 collectives over `data`"]);
    imported(&text, "--gpus 6", 2, &["do not divide 6 GPUs"]);
    imported(&text, "--tensor 2", 2, &["tensor degree of 4"]);
}

#[test]
fn broken_and_enormous_text_is_refused_by_line() {
    let row = "layer -1 5 NONE 0 5 NONE 0 5 ALLREDUCE 64 100\n";
    for (text, message) in [
        (format!("MICRO\n2\n{row}"), "but 1 follow\n--> job.txt:2"),
        (format!("MICRO\n2\n{row}{}", &row[..20]), "this has 6\n--> job.txt:4"),
        (
            format!("MICRO\n1\n{}", row.replace("ALLREDUCE", "SCAN")),
            "`SCAN` is not a collective\n--> job.txt:3",
        ),
        (format!("MICRO\n1\n{}", row.replace("64", "-64")), "`-64` cannot be a size"),
        (format!("MICRO\n999999999\n{row}"), "over the limit"),
        (format!("{POLICY} all_gpus: 99999999\n1\n{row}"), "the limit"),
        (format!("HYBRID_DLRM 4\n1\n{row}"), "HYBRID_DLRM is not modelled"),
        ("3\n0 1 3 100 1000 2.0\n".into(), "neither a policy"),
    ] {
        imported(&text, "", 2, &[message]);
    }
}

/// A section of a CSV, from rows of `type,group,group size,bytes,additional`.
fn section(title: &str, rows: &[&str]) -> String {
    let end = "CommType.epoch_end,None,None,0,\n";
    let rows = String::from_iter(rows.iter().map(|row| format!("CommType.{row}\n")));
    let start_up = "CommType.all_reduce,CommGroup.dp_group,2,8,\n";
    format!(
        "{title}\ncomm_type,comm_group,comm_group_size,msg_size,additional\n{start_up}{end}{rows}{end}"
    )
}

#[test]
fn a_csv_gives_each_stage_its_section_without_the_start_up() {
    let reduce = "all_reduce,CommGroup.dp_group,2,4000,";
    let transfer =
        |kind: &str, side: &str| format!("i{kind},CommGroup.pp_group,1,500,{kind}_{side}");
    let first = [&transfer("recv", "next"), &transfer("send", "next"), reduce];
    let first = section("[ pp_stage0: [rank0, rank1] ]", &first);
    let last = [&transfer("recv", "prev"), &transfer("send", "prev"), reduce, reduce];
    let text = first.clone() + &section("[ pp_stage1: [rank2, rank3] ]", &last);
    let stage_0 = totals(&[("send pipeline", 1, 500), ("all_reduce data", 1, 4000)]);
    for text in [text.clone(), text.replace(',', ";").replace('\n', "\r\n")] {
        let sandbox = imported(&text, "", 0, &[]);
        assert_eq!(described(&sandbox, 0), stage_0);
        let stage_1 = [("send pipeline_backward", 1, 500), ("all_reduce data", 2, 8000)];
        assert_eq!(described(&sandbox, 3), totals(&stage_1));
        sandbox.rocelab("run scenario.json").expect(0, &[]);
    }
    imported(&text.replace("4000", "\"4,000\""), "", 2, &["`4,000` cannot be a size"]);
    imported(&text.replace("4000", "4.000"), "", 2, &["`4.000` is ambiguous"]);
    let untitled = first.split_once('\n').unwrap().1;
    let sandbox = imported(untitled, "--pipeline 3", 0, &["the file has one stage"]);
    assert_eq!(described(&sandbox, 0), stage_0);
    imported(text.trim_end().rsplit_once('\n').unwrap().0, "", 2, &["no whole iteration"]);
}

#[test]
fn real_files_of_aicb_give_their_totals() {
    let name = "aicb/G13B-M1-C02_GPT13B_megatron_tp8_pp1_mbs1_sp";
    let notes = ["computes for 364", "grad_norm's 3248619520", "layernorm's 3248619520"];
    check_sample(
        "aicb",
        &format!("{name}_A100.txt"),
        &notes,
        &[
            ("all_gather tensor", 161, 6_604_062_720),
            ("reduce_scatter tensor", 160, 3_355_443_200),
            ("all_reduce tensor", 11, 3_618_267_152),
            ("broadcast tensor", 1, 16_384),
            ("reduce_scatter data", 1, 6_497_239_040),
        ],
    );
    check_sample(
        "aicb",
        &format!("{name}.csv"),
        &[],
        &[
            ("all_gather tensor", 240, 5_033_164_800),
            ("reduce_scatter tensor", 160, 3_355_443_200),
            ("all_reduce tensor", 7, 43_606_020),
            ("broadcast tensor", 2, 17_448),
            ("all_gather data", 1, 3_211_479_040),
            ("reduce_scatter data", 1, 6_422_958_080),
            ("all_reduce data", 1, 4),
        ],
    );
    let file = "aicb/G175B-M1-C03_GPT175B_megatron_tp8_pp1_mbs1_A100.txt";
    check_sample(
        "aicb",
        file,
        &["computes for 187"],
        &[
            ("all_reduce tensor", 31, 7_884_066_816),
            ("all_gather data", 1, 1),
            ("reduce_scatter data", 1, 11_175_321_600),
        ],
    );
    let notes = ["computes for 111", "attention has no backward"];
    check_sample(
        "aicb",
        "aicb/moe-tp2-pp2-ep8-64gpus.txt",
        &notes,
        &[
            ("all_gather tensor", 19, 1_796_244_480),
            ("reduce_scatter tensor", 12, 671_088_640),
            ("all_reduce tensor", 9, 524_337_168),
            ("all_to_all expert", 16, 536_870_912),
            ("reduce_scatter data", 1, 2_116_091_904),
            ("all_gather expert_data", 1, 234_881_024),
            ("reduce_scatter expert_data", 1, 469_762_048),
            ("send pipeline", 2, 2 * 16_777_216),
        ],
    );
}

/// The picoseconds of compute in a stored graph's nodes.
fn compute_ps(nodes: &Value) -> u64 {
    let each = |node: &Value| match (node["compute"].as_str(), node["repeat"]["turns"].as_u64()) {
        (Some(time), _) => time.parse::<Time>().unwrap().as_ps(),
        (_, Some(turns)) => turns * compute_ps(&node["repeat"]["nodes"]),
        _ => 0,
    };
    nodes.as_array().unwrap().iter().map(each).sum()
}

#[test]
fn real_files_of_aicb_compute_for_the_sum_of_their_columns() {
    let Ok(samples) = std::env::var("ROCELAB_SAMPLES") else {
        return eprintln!("skipped: ROCELAB_SAMPLES is not set");
    };
    for (file, nanoseconds) in [
        ("G13B-M1-C02_GPT13B_megatron_tp8_pp1_mbs1_sp_A100", 363_836_033),
        ("G175B-M1-C03_GPT175B_megatron_tp8_pp1_mbs1_A100", 186_811_919),
        ("moe-tp2-pp2-ep8-64gpus", 111),
    ] {
        let sandbox = Sandbox::new();
        sandbox.rocelab(&format!("import aicb {samples}/workloads/aicb/{file}.txt")).expect(0, &[]);
        let trace = sandbox.json("job.trace.json");
        assert_eq!(compute_ps(&trace["graphs"][0]["nodes"]), 1000 * nanoseconds, "{file}");
    }
}
