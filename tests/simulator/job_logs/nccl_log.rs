//! `import nccl-log`.

use serde_json::json;

use super::*;

/// A line of a rank of a job with two GPUs on each host.
fn line(rank: u32, message: &str) -> String {
    format!("node{}:{}:77 [{}] NCCL INFO {message}\n", rank / 2, 100 + rank % 2, rank % 2)
}

fn init(rank: u32, comm: u32, position: u32, ranks: u32, id: &str) -> String {
    let keys = format!("rank {position} nranks {ranks} cudaDev {} busId 1a {id}", rank % 2);
    line(rank, &format!("ncclCommInitRank comm 0x{comm} {keys} - Init COMPLETE"))
}

/// A call on `count` elements of four bytes.
fn call(rank: u32, name: &str, (comm, ranks): (u32, u32), count: u32, root: u32) -> String {
    let buffers = "sendbuff 0x1 recvbuff (nil)";
    let keys = format!("count {count} datatype 7 op 0 root {root} comm 0x{comm} [nranks={ranks}]");
    line(rank, &format!("{name}: opCount 0 {buffers} {keys} stream 0x5"))
}

const WORLD: (u32, u32) = (1, 4);
const PAIR: (u32, u32) = (2, 2);

/// Four ranks, of which 0 and 2, and 1 and 3, also have a communicator.
fn log_of(rank: u32) -> String {
    let mut log = init(rank, 1, rank, 4, "commId 0xa");
    let split = format!("parent 0x1 splitCount 1 color {} key 0", rank % 2);
    log += &init(rank, 2, rank / 2, 2, &split);
    log += &call(rank, "AllGather", WORLD, 100, 0);
    log += &call(rank, "ReduceScatter", PAIR, 100, 0);
    for peer in (0..8).map(|index| index % 4) {
        log += &call(rank, "Send", WORLD, 10 * (rank + 1), peer);
        log += &call(rank, "Recv", WORLD, 10 * (peer + 1), peer);
    }
    log + &call(rank, if rank < 2 { "Send" } else { "Recv" }, PAIR, 50, 1 - rank / 2)
}

fn imported(logs: &[String], flags: &str, code: i32, parts: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    logs.iter()
        .enumerate()
        .for_each(|(index, log)| sandbox.write(&format!("logs/{index}.log"), log));
    sandbox.rocelab(&format!("import nccl-log logs {flags}")).expect(code, parts);
    sandbox
}

#[test]
fn the_logs_of_all_ranks_are_joined_however_they_were_saved() {
    let logs = Vec::from_iter((0..4).map(log_of));
    let sandbox = imported(&logs, "", 0, &["one rank's share", "no compute time", "were uneven"]);
    // The all-to-alls' buffers are 160, 320, 480 and 640 bytes.
    let expected = [
        ("all_gather all", 1, 1600),
        ("reduce_scatter 2 ranks 2 apart", 1, 800),
        ("all_to_all all", 2, 800),
        ("send 2 ranks 2 apart +2", 1, 200),
    ];
    assert_eq!(described(&sandbox, 0), totals(&expected));
    assert_eq!(described(&sandbox, 3), totals(&expected[..3]));
    sandbox.rocelab("run scenario.json").expect(0, &[]);

    let lines = Vec::from_iter(logs.iter().map(|log| Vec::from_iter(log.lines())));
    let prefixes = ["[2026-03-12 13:57:49] ", "1: ", "[default0]:", "50%|##| 2it/s]\x1b[0m"];
    let interleaved = (0..lines[0].len()).flat_map(|index| {
        let of_ranks = lines.iter().zip(prefixes);
        of_ranks.map(move |(lines, prefix)| format!("{prefix}{}\r\nloss 1.5\r\n", lines[index]))
    });
    let rccl = String::from_iter(interleaved).replace(" count", " acc (nil) count");
    assert_eq!(
        imported(&[rccl], "", 0, &[]).json("job.trace.json"),
        sandbox.json("job.trace.json")
    );
}

#[test]
fn one_rank_stands_for_those_that_are_missing() {
    let sandbox =
        imported(&[log_of(0), log_of(2)], "", 0, &["all 4 ranks make the calls of rank 0"]);
    let expected = [
        ("all_gather all", 1, 1600),
        ("reduce_scatter 2 ranks 2 apart", 1, 800),
        ("all_to_all all", 2, 320),
        ("send 2 ranks 2 apart +2", 1, 200),
    ];
    assert_eq!(described(&sandbox, 1), totals(&expected));
    assert_eq!(described(&sandbox, 3), totals(&expected[..3]));
    sandbox.rocelab("run scenario.json").expect(0, &[]);
    imported(&[log_of(0)], "", 0, &["assumed that a communicator's 2 ranks lie"]);
}

#[test]
fn a_send_and_a_receive_from_the_other_side_make_a_ring() {
    let log = call(0, "Send", WORLD, 10, 1) + &call(0, "Recv", WORLD, 10, 3);
    let sandbox = imported(&[log], "", 0, &[]);
    let pairs =
        json!({ "all +1": [[0, 1], [1, 2], [2, 3]], "all -3": [[3, 0]], "all": [[0, 1, 2, 3]] });
    assert_eq!(sandbox.json("job.trace.json")["partitions"], pairs);
    sandbox.rocelab("run scenario.json").expect(0, &[]);
}

#[test]
fn logs_that_are_cut_short_or_of_two_runs_are_refused_by_line() {
    let with = |last: String| [log_of(0), log_of(1), log_of(2), last];
    let first_lines = |count| String::from_iter(log_of(3).split_inclusive('\n').take(count));
    imported(&with(first_lines(2)), "", 0, &["the calls of only 3"]);
    imported(&with(first_lines(3)), "", 2, &["0.log:11", "40 bytes from rank 0 to rank 3"]);
    let short = log_of(3).replace(&call(3, "ReduceScatter", PAIR, 100, 0), "");
    imported(&with(short), "", 2, &["1.log:4", "rank 3 never makes this call"]);
    imported(&with(first_lines(3)), "--rank 0", 0, &[]);
    imported(&with(first_lines(20)), "", 2, &["1.log:21", "these 200 bytes from rank 1 to rank 3"]);
    imported(&with(log_of(3).replace("count 100", "count 99")), "", 2, &["another call"]);
    imported(&with(log_of(2).replace("node1", "node7")), "", 2, &["are both rank 2 of 4"]);
    imported(&[log_of(0).repeat(2)], "", 2, &["0.log:22", "a second time"]);
    let whole = call(0, "AllReduce", WORLD, 1, 0);
    imported(&[whole[..80].into()], "", 2, &["0.log:1", "cut short"]);
    imported(&[whole.replace("datatype 7", "datatype 12")], "", 2, &["datatype 12"]);
    imported(&[whole.replace("=4", "=4000000")], "", 2, &["the limit"]);
    imported(&[init(0, 1, 0, 4, "")], "", 2, &["NCCL_DEBUG_SUBSYS=INIT,COLL"]);
}

#[test]
fn real_files_of_nccl_give_their_totals() {
    check_sample(
        "nccl-log",
        "nccl/coll-made-up.log",
        &["all 16 ranks", "receive"],
        &[
            ("all_gather all", 1, 1_711_308_800),
            ("reduce_scatter all", 1, 3_422_617_600),
            ("all_reduce all", 1, 4),
            ("send all +8", 1, 16_777_216),
        ],
    );
}
