//! Every host's executor in one thread, over links that exist only in memory.

use std::collections::VecDeque;
use std::rc::Rc;

use super::executor::{Executor, Transport};
use super::sender::queue_size;
use crate::lab::QpLayout;
use crate::lab::protocol::{FlowTimes, HostLog};
use crate::lab::verbs::{BATCH, Completion, CompletionStatus, WorkRequest};
use crate::scenario::workload::streams::Verb;
use crate::scenario::{Error, Scenario};
use crate::units::Time;

/// A request completes one tick after it is posted, whatever its size.
const TICK: Time = Time::from_us(1);

#[derive(Default)]
struct FakeTransport {
    /// Each queue pair's link and side, and its peer's host and queue pair.
    qps: Vec<(usize, usize)>,
    peers: Vec<(usize, usize)>,
    sends: Vec<VecDeque<WorkRequest>>,
    /// Requests whose entries the NIC has not given back, since no later one has completed.
    held: Vec<u32>,
    receives: Vec<usize>,
    completions: VecDeque<Completion>,
    posts: usize,
    requests: usize,
    signalled: usize,
    bytes: u64,
}

impl Transport for FakeTransport {
    fn post_sends(&mut self, qp: usize, requests: &[WorkRequest]) -> Result<(), Error> {
        self.sends[qp].extend(requests);
        self.held[qp] += requests.len() as u32;
        self.posts += 1;
        self.requests += requests.len();
        self.signalled += requests.iter().filter(|request| request.signalled).count();
        self.bytes += requests.iter().map(|request| u64::from(request.bytes)).sum::<u64>();
        Ok(())
    }

    fn post_receives(&mut self, qp: usize, receives: usize) -> Result<(), Error> {
        self.receives[qp] += receives;
        Ok(())
    }

    fn poll(&mut self, found: &mut Vec<Completion>) -> Result<(), Error> {
        found.extend(self.completions.drain(..self.completions.len().min(BATCH)));
        Ok(())
    }
}

struct Execution {
    layout: Rc<QpLayout>,
    logs: Vec<HostLog>,
    transports: Vec<FakeTransport>,
    allocations: u64,
}

fn execute(rest: &str, verify: bool) -> Execution {
    let text = format!(
        r#"{{ "topology": {{ "leaves": 2, "rails": 2, "spines": 1, "hosts_per_leaf": 4 }}, {rest} }}"#
    );
    let scenario: Scenario = text.parse().unwrap();
    let layout = Rc::new(QpLayout::new(&scenario.document, 64 << 10, verify).unwrap());
    let all = Vec::from_iter(layout.hosts.iter().map(|&host| Vec::from_iter(layout.qps_of(host))));
    let find = |qp| {
        all.iter()
            .enumerate()
            .find_map(|(host, own)| Some((host, own.iter().position(|&each| each == qp)?)))
    };
    let mut transports = Vec::from_iter(all.iter().map(|qps| FakeTransport {
        qps: qps.clone(),
        peers: qps.iter().map(|&(link, side)| find((link, 1 - side)).unwrap()).collect(),
        sends: qps.iter().map(|_| VecDeque::with_capacity(1024)).collect(),
        held: vec![0; qps.len()],
        receives: vec![0; qps.len()],
        ..FakeTransport::default()
    }));
    let mut executors =
        Vec::from_iter(layout.hosts.iter().map(|&host| Executor::new(&layout, host)));
    executors.iter_mut().for_each(|executor| executor.is_running = true);
    let mut now = Time::ZERO;
    let mut allocations = 0;
    while !executors.iter().all(Executor::is_done) {
        assert!(now < Time::from_us(100_000), "it never ends: {rest}");
        let polls = allocation_counter::measure(|| {
            for (executor, transport) in executors.iter_mut().zip(&mut transports) {
                // A batch at a time, until its queues are full.
                while (transport.posts, false)
                    != (executor
                        .poll(transport, || now)
                        .map(|more| (transport.posts, more))
                        .unwrap())
                {}
            }
        });
        allocations += polls.count_total;
        (0..transports.len()).for_each(|host| deliver(&layout, &mut transports, host));
        now += TICK;
    }
    Execution {
        logs: executors.iter().map(|executor| executor.log(Time::ZERO)).collect(),
        layout,
        transports,
        allocations,
    }
}

fn deliver(layout: &QpLayout, transports: &mut [FakeTransport], host: usize) {
    for qp in 0..transports[host].qps.len() {
        let (link, side) = transports[host].qps[qp];
        let (peer, peer_qp) = transports[host].peers[qp];
        assert!(
            transports[host].held[qp] <= queue_size(layout.links[link].sends[side]),
            "the send queue overflows"
        );
        while let Some(&WorkRequest { verb, bytes, immediate, signalled }) =
            transports[host].sends[qp].front()
        {
            if verb == Verb::Send || immediate.is_some() {
                let Some(left) = transports[peer].receives[peer_qp].checked_sub(1) else { break };
                transports[peer].receives[peer_qp] = left;
                transports[peer].completions.push_back(Completion {
                    qp_id: peer_qp as u32,
                    status: CompletionStatus::Received { bytes, immediate },
                });
            }
            let transport = &mut transports[host];
            transport.sends[qp].pop_front();
            if signalled {
                transport.held[qp] = transport.sends[qp].len() as u32;
                transport
                    .completions
                    .push_back(Completion { qp_id: qp as u32, status: CompletionStatus::Sent });
            }
        }
    }
}

impl Execution {
    fn flows(&self) -> Vec<FlowTimes> {
        self.logs.iter().flat_map(|log| &log.flows).flat_map(|(_, flows)| flows).copied().collect()
    }

    fn last_end_us(&self) -> f64 {
        self.flows().iter().map(|FlowTimes(_, times)| times[1]).max().unwrap().as_us()
    }
}

fn one_flow(keys: &str) -> Execution {
    execute(
        &format!(
            r#""workloads": [{{ "kind": "flows", "flows": [{{ "from": "host0:0", "to": "host1:0", {keys} }}] }}]"#
        ),
        false,
    )
}

#[test]
fn every_kind_of_workload_ends_with_its_bytes_sent_and_nothing_allocated() {
    let streams = [
        r#""kind": "flows", "flows": [{ "from": "host0:0", "to": "host1:1", "size": 100000, "messages": 700, "signals": "a" }, { "from": "host2:0", "to": "host3:0", "size": 1, "waits_for": "a" }]"#,
        r#""kind": "incast", "senders": "host[1-3]", "receiver": "host0:0", "size": "300KB", "bursts": 3, "period": "50us", "jitter": "9us""#,
        r#""kind": "many_to_many", "senders": "host[0-1]", "receivers": "host[2-3]", "size": "70KB""#,
        r#""kind": "permutation", "hosts": "host*", "size": 5, "messages": 2000, "depth": 3"#,
        r#""kind": "on_off", "senders": "host0", "receivers": "host1", "size": "10KB", "load": 0.1, "duration": "200us""#,
        r#""kind": "probe", "senders": "host0:0", "receivers": "host1:0", "period": "3us", "duration": "90us""#,
        r#""kind": "poisson", "hosts": "host*", "sizes": [["1KB", 0.5], ["200KB", 1]], "load": 0.3, "duration": "50us""#,
        r#""kind": "elephants_and_mice", "hosts": "host*", "elephant": "200KB", "load": 0.3, "duration": "90us""#,
    ];
    let jobs = [
        r#""kind": "all_reduce", "algorithm": "ring", "size": 1000003, "iterations": 2, "queue_pairs": 2"#,
        r#""kind": "all_reduce", "algorithm": "tree", "size": "3MB", "clear_to_send": true, "chunk": "50KB""#,
        r#""kind": "all_reduce", "algorithm": "halving_doubling", "size": 4"#,
        r#""kind": "all_reduce", "algorithm": "hierarchical", "size": "1MB", "min_size": "100KB""#,
        r#""kind": "all_gather", "size": "1MB", "step_time": "3us""#,
        r#""kind": "reduce_scatter", "size": "1MB""#,
        r#""kind": "broadcast", "size": "1MB""#,
        r#""kind": "all_to_all", "size": "1MB", "skew": 1"#,
        r#""kind": "training", "iterations": 3, "parallel": { "tensor": 2, "pipeline": 2 }, "microbatches": 2, "activations": "9KB", "forward": [{ "kind": "all_reduce", "over": "tensor", "size": "80KB" }], "steps": [{ "kind": "all_reduce", "size": "1MB", "overlap": true }, { "kind": "compute", "time": "20us" }]"#,
    ];
    let streams = streams.iter().flat_map(|keys| {
        ["write", "send", "read"].map(|verb| format!(r#"{keys}, "operation": "{verb}""#))
    });
    for (keys, verify) in streams
        .chain(jobs.map(|keys| format!(r#"{keys}, "ranks": "host*""#)))
        .flat_map(|keys| [(keys.clone(), false), (keys, true)])
    {
        let execution = execute(&format!(r#""workloads": [{{ {keys} }}]"#), verify);
        let program = &execution.layout.program;
        let flows = execution.flows();
        assert_eq!(
            flows.len() as u32,
            program.connections.iter().map(|each| each.flows).sum::<u32>(),
            "{keys}"
        );
        let posted: u64 = execution.transports.iter().map(|transport| transport.bytes).sum();
        assert_eq!(
            posted,
            flows.iter().map(|FlowTimes(transfer, _)| transfer.bytes()).sum::<u64>(),
            "{keys}"
        );
        // The plan is right to a byte a message, and leaves out the WRITEs of clear-to-send.
        assert!(
            posted.abs_diff(program.workloads[0].fabric_bytes) <= 64 * flows.len() as u64,
            "{keys}"
        );
        assert_eq!(execution.allocations, 0, "{keys}");
    }
}

#[test]
fn depth_and_window_bound_what_is_under_way() {
    assert_eq!(one_flow(r#""size": 100, "messages": 40, "depth": 1"#).last_end_us(), 40.0);
    assert_eq!(one_flow(r#""size": 100, "messages": 400, "depth": 8"#).last_end_us(), 50.0);
    assert_eq!(one_flow(r#""size": "1MiB", "window": "64KiB""#).last_end_us(), 16.0);
}

#[test]
fn a_paced_flow_and_a_tenant_keep_their_rates() {
    // 1000 full packets of 4178 bytes on the wire take 33,424 us at 1 Gb/s. The last leaves at its start.
    let paced = one_flow(r#""size": "4000KiB", "rate": "1Gbps""#).last_end_us();
    assert!((paced / 33_424.0 - 1.0).abs() < 0.005, "{paced}");
    let flows = r#"[{ "from": "host0:0", "to": "host[1-2]:0", "size": "2000KiB" }]"#;
    let shared = execute(
        &format!(
            r#""tenants": [{{ "name": "t", "rate": "1Gbps" }}], "workloads": [{{ "kind": "flows", "tenant": "t", "flows": {flows} }}]"#
        ),
        false,
    );
    for FlowTimes(_, [_, qp]) in shared.flows() {
        assert!((qp.as_us() / 33_424.0 - 1.0).abs() < 0.005, "{qp}");
    }
}

#[test]
fn flows_wait_for_their_times_and_their_triggers() {
    let flows = r#"[{ "from": "host0:0", "to": "host1:0", "size": 1, "start": "70us", "signals": "a" }, { "from": "host2:0", "to": "host3:0", "size": 1, "waits_for": "a" }]"#;
    let execution =
        execute(&format!(r#""workloads": [{{ "kind": "flows", "flows": {flows} }}]"#), false);
    // One tick for the first flow, and one for its signal.
    assert_eq!(
        Vec::from_iter(execution.flows().iter().map(|FlowTimes(_, times)| times.map(Time::as_us))),
        [[70.0, 71.0], [72.0, 73.0]]
    );
}

#[test]
fn posts_are_batched_and_few_requests_are_signalled() {
    let transport = &one_flow(r#""size": 64, "messages": 12800"#).transports[0];
    assert_eq!((transport.requests, transport.posts, transport.signalled), (12_800, 400, 400));
}
