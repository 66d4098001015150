//! Every host's executor in one thread, over links that exist only in memory.

use std::collections::VecDeque;
use std::rc::Rc;

use super::executor::{Executor, Wire};
use super::sender::queue_size;
use crate::lab::Layout;
use crate::lab::protocol::{Flow, Log};
use crate::lab::verbs::{BATCH, Completion, Outcome, Request};
use crate::scenario::workload::streams::Verb;
use crate::scenario::{Error, Scenario};
use crate::units::Time;

/// A request completes one tick after it is posted, whatever its size.
const TICK: Time = Time::from_us(1);

#[derive(Default)]
struct Port {
    /// Each end's line and side, and its peer's host and end.
    ends: Vec<(usize, usize)>,
    peers: Vec<(usize, usize)>,
    sends: Vec<VecDeque<Request>>,
    /// Requests whose entries the NIC has not given back, since no later one has completed.
    held: Vec<u32>,
    receives: Vec<usize>,
    completions: VecDeque<Completion>,
    posts: usize,
    requests: usize,
    signalled: usize,
    bytes: u64,
}

impl Wire for Port {
    fn post(&mut self, end: usize, requests: &[Request]) -> Result<(), Error> {
        self.sends[end].extend(requests);
        self.held[end] += requests.len() as u32;
        (self.posts, self.requests) = (self.posts + 1, self.requests + requests.len());
        self.signalled += requests.iter().filter(|request| request.signalled).count();
        self.bytes += requests.iter().map(|request| u64::from(request.bytes)).sum::<u64>();
        Ok(())
    }

    fn offer(&mut self, end: usize, receives: usize) -> Result<(), Error> {
        self.receives[end] += receives;
        Ok(())
    }

    fn poll(&mut self, found: &mut Vec<Completion>) -> Result<(), Error> {
        found.extend(self.completions.drain(..self.completions.len().min(BATCH)));
        Ok(())
    }
}

struct Played {
    layout: Rc<Layout>,
    logs: Vec<Log>,
    ports: Vec<Port>,
    allocations: u64,
}

fn play(rest: &str, verify: bool) -> Played {
    let text = format!(
        r#"{{ "topology": {{ "leaves": 2, "rails": 2, "spines": 1, "hosts_per_leaf": 4 }}, {rest} }}"#
    );
    let scenario: Scenario = text.parse().unwrap();
    let layout = Rc::new(Layout::new(&scenario.document, 64 << 10, verify).unwrap());
    let all = Vec::from_iter(layout.hosts.iter().map(|&host| Vec::from_iter(layout.ends_of(host))));
    let find = |end| {
        all.iter()
            .enumerate()
            .find_map(|(host, own)| Some((host, own.iter().position(|&each| each == end)?)))
    };
    let mut ports = Vec::from_iter(all.iter().map(|ends| Port {
        ends: ends.clone(),
        peers: ends.iter().map(|&(line, side)| find((line, 1 - side)).unwrap()).collect(),
        sends: ends.iter().map(|_| VecDeque::with_capacity(1024)).collect(),
        held: vec![0; ends.len()],
        receives: vec![0; ends.len()],
        ..Port::default()
    }));
    let mut executors =
        Vec::from_iter(layout.hosts.iter().map(|&host| Executor::new(&layout, host)));
    executors.iter_mut().for_each(|executor| executor.is_running = true);
    let mut now = Time::ZERO;
    let mut allocations = 0;
    while !executors.iter().all(Executor::is_done) {
        assert!(now < Time::from_us(100_000), "it never ends: {rest}");
        let turns = allocation_counter::measure(|| {
            for (executor, port) in executors.iter_mut().zip(&mut ports) {
                // A batch at a time, until its queues are full.
                while (port.posts, false)
                    != (executor.turn(port, || now).map(|more| (port.posts, more)).unwrap())
                {
                }
            }
        });
        allocations += turns.count_total;
        (0..ports.len()).for_each(|host| deliver(&layout, &mut ports, host));
        now += TICK;
    }
    Played {
        logs: executors.iter().map(|executor| executor.log(Time::ZERO)).collect(),
        layout,
        ports,
        allocations,
    }
}

fn deliver(layout: &Layout, ports: &mut [Port], host: usize) {
    for end in 0..ports[host].ends.len() {
        let (line, side) = ports[host].ends[end];
        let (peer, its_end) = ports[host].peers[end];
        assert!(
            ports[host].held[end] <= queue_size(layout.lines[line].sends[side]),
            "the send queue overflows"
        );
        while let Some(&Request { verb, bytes, immediate, signalled }) =
            ports[host].sends[end].front()
        {
            if verb == Verb::Send || immediate.is_some() {
                let Some(left) = ports[peer].receives[its_end].checked_sub(1) else { break };
                ports[peer].receives[its_end] = left;
                ports[peer].completions.push_back(Completion {
                    tag: its_end as u32,
                    outcome: Outcome::Received { bytes, immediate },
                });
            }
            let port = &mut ports[host];
            port.sends[end].pop_front();
            if signalled {
                port.held[end] = port.sends[end].len() as u32;
                port.completions.push_back(Completion { tag: end as u32, outcome: Outcome::Sent });
            }
        }
    }
}

impl Played {
    fn flows(&self) -> Vec<Flow> {
        self.logs.iter().flat_map(|log| &log.flows).flat_map(|(_, flows)| flows).copied().collect()
    }

    fn last_end_us(&self) -> f64 {
        self.flows().iter().map(|Flow(_, times)| times[1]).max().unwrap().as_us()
    }
}

fn one_flow(keys: &str) -> Played {
    play(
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
        let played = play(&format!(r#""workloads": [{{ {keys} }}]"#), verify);
        let program = &played.layout.program;
        let flows = played.flows();
        assert_eq!(
            flows.len() as u32,
            program.connections.iter().map(|each| each.flows).sum::<u32>(),
            "{keys}"
        );
        let posted: u64 = played.ports.iter().map(|port| port.bytes).sum();
        assert_eq!(
            posted,
            flows.iter().map(|Flow(transfer, _)| transfer.bytes()).sum::<u64>(),
            "{keys}"
        );
        // The plan is right to a byte a message, and leaves out the WRITEs of clear-to-send.
        assert!(
            posted.abs_diff(program.workloads[0].fabric_bytes) <= 64 * flows.len() as u64,
            "{keys}"
        );
        assert_eq!(played.allocations, 0, "{keys}");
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
    let shared = play(
        &format!(
            r#""tenants": [{{ "name": "t", "rate": "1Gbps" }}], "workloads": [{{ "kind": "flows", "tenant": "t", "flows": {flows} }}]"#
        ),
        false,
    );
    for Flow(_, [_, end]) in shared.flows() {
        assert!((end.as_us() / 33_424.0 - 1.0).abs() < 0.005, "{end}");
    }
}

#[test]
fn flows_wait_for_their_times_and_their_triggers() {
    let flows = r#"[{ "from": "host0:0", "to": "host1:0", "size": 1, "start": "70us", "signals": "a" }, { "from": "host2:0", "to": "host3:0", "size": 1, "waits_for": "a" }]"#;
    let played = play(&format!(r#""workloads": [{{ "kind": "flows", "flows": {flows} }}]"#), false);
    // One tick for the first flow, and one for its signal.
    assert_eq!(
        Vec::from_iter(played.flows().iter().map(|Flow(_, times)| times.map(Time::as_us))),
        [[70.0, 71.0], [72.0, 73.0]]
    );
}

#[test]
fn posts_are_batched_and_few_requests_are_signalled() {
    let port = &one_flow(r#""size": 64, "messages": 12800"#).ports[0];
    assert_eq!((port.requests, port.posts, port.signalled), (12_800, 400, 400));
}
