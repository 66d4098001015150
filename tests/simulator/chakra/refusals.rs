//! Traces that cannot be run.

use super::*;

#[track_caller]
fn refused(sandbox: &Sandbox, parts: &[&str]) {
    import(sandbox, "").expect(2, parts);
    assert!(!sandbox.path("o").exists());
}

#[test]
fn a_trace_cut_at_any_byte_is_refused() {
    let nodes = [compute(1, 5), collective(2, ALL_REDUCE, 100).after(&[1])];
    let sandbox = trace(ASTRA, &[&nodes, &nodes]);
    let whole = file(ASTRA, &nodes);
    for bytes in [gzipped(&whole), whole.clone()] {
        for length in 0..bytes.len() {
            sandbox.write("t/job.1.et", &bytes[..length]);
            refused(&sandbox, &["job.1.et"]);
        }
    }
    refused(&sandbox, &["job.1.et is truncated after node 1 (n1)"]);
}

#[test]
fn a_missing_rank_is_named() {
    let nodes = [collective(1, ALL_REDUCE, 100)];
    let sandbox = trace(ASTRA, &[&nodes, &nodes, &nodes]);
    import(&sandbox, "--ranks 4").expect(2, &["rank 3 is missing"]);
    std::fs::remove_file(sandbox.path("t/job.1.et")).unwrap();
    refused(&sandbox, &["rank 1 is missing", "job.1.et"]);
    refused(&trace(ASTRA, &[&[send(7, 1, 0)]]), &["rank 1 is missing", "node 7"]);
    refused(&trace(ASTRA, &[&nodes, &[send(7, 2, 0)]]), &["rank 2 is missing", "node 7"]);
}

#[test]
fn a_malformed_graph_names_its_node() {
    let reduce = |id| collective(id, ALL_REDUCE, 100);
    let cycle = vec![reduce(1).after(&[2]), compute(2, 1).after(&[3]), compute(3, 1).after(&[2])];
    for (nodes, cause) in [
        (cycle, "job.0.et is in a cycle of dependencies: 2 needs 3 needs 2"),
        (vec![reduce(2).after(&[9])], "depends on node 9, which is absent"),
        (vec![reduce(2), reduce(2)], "the id of an earlier node"),
        (vec![reduce(2).group("tp")], "the group `tp`, whose ranks nothing lists"),
        (vec![collective(2, ALL_REDUCE, -1i64 as u64)], "`comm_size` that is no count"),
        (vec![collective(2, ALL_GATHER, 1 << 62)], "over the limit"),
        (vec![reduce(1), compute(2, u64::MAX)], "over the limit"),
        (vec![collective(2, 4, 100)], "no communication"),
    ] {
        refused(&trace(ASTRA, &[&nodes, &nodes]), &["node 2 ", "job.0.et", cause]);
    }
}

#[test]
fn ranks_that_wait_for_ever_are_named_with_their_nodes() {
    let listens =
        |peer| [receive(1, peer, 0), compute(2, 1).after(&[1]), send(3, peer, 0).after(&[2])];
    let sandbox = trace(ASTRA, &[&listens(1), &listens(0)]);
    refused(&sandbox, &["for ever", "node 1 (n1) of t/job.0.et", "node 3 (n3) of t/job.1.et"]);
    let in_turn = |first, second| [collective(1, first, 64), collective(2, second, 64).after(&[1])];
    let sandbox =
        trace(ASTRA, &[&in_turn(ALL_REDUCE, ALL_GATHER), &in_turn(ALL_GATHER, ALL_REDUCE)]);
    refused(&sandbox, &["for ever", "node 1 (n1) of t/job.0.et", "node 2 (n2) of t/job.1.et"]);
    let sandbox = trace(ASTRA, &[&[send(4, 1, 7)], &[receive(5, 0, 8)]]);
    refused(&sandbox, &["node 4", "for ever", "job.1.et has no such receive with the tag 7"]);
    let sandbox = trace(ASTRA, &[&[collective(4, ALL_REDUCE, 8)], &[collective(5, ALL_REDUCE, 9)]]);
    refused(&sandbox, &["node 4", "8 bytes", "job.1.et has no such AllReduce"]);
}

#[test]
fn other_files_and_older_schemas_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("t/notes.txt", "");
    refused(&sandbox, &["found no Chakra trace"]);
    sandbox.write("t/job.0.et", r#"{"schema": "1.0.2", "nodes": []}"#.repeat(9));
    refused(&sandbox, &["job.0.et does not begin as a Chakra trace"]);
    sandbox.write("t/job.0.et", delimited(&nested(1, "0.0.1")));
    refused(&sandbox, &["schema 0.0.1"]);
}

#[test]
fn a_trace_past_a_limit_is_refused_without_being_read() {
    let sandbox = Sandbox::new();
    sandbox.write("t/job.0.et", gzipped(&[file(ASTRA, &[]), varint(1 << 40)].concat()));
    refused(&sandbox, &["job.0.et", "over the limit of 64 MiB"]);
    std::fs::File::create(sandbox.path("t/job.0.et")).unwrap().set_len((2 << 30) + 1).unwrap();
    refused(&sandbox, &["job.0.et", "over the limit of 2 GiB"]);
}
