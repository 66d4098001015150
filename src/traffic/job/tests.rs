//! Graphs that are written by hand.

use rand::prelude::*;

use super::ideal::IdealInput;
use super::{instances, routines};
use crate::scenario::workload::collective::{Algorithm, Pattern};
use crate::traffic::graph::{JobGraph, Node, OperationKind, Started};
use crate::traffic::script::driver::{DriverScript, Routine};
use crate::traffic::{Script, Step};
use crate::units::Time;

const COMPUTE: u32 = 0;

/// Two ranks. After compute come `collectives`, two to a communicator.
fn two_ranks(collectives: u32) -> JobGraph {
    let mut graph = JobGraph { graph_of: vec![0, 0], ..JobGraph::default() };
    graph.add_operation("compute", OperationKind::Compute);
    for index in 0..collectives {
        if index % 2 == 0 {
            graph.add_partition("data", vec![vec![0, 1]]);
        }
        let kind = OperationKind::Collective {
            over: index / 2,
            pattern: Pattern::AllReduce,
            algorithm: Algorithm::Ring,
            skew: 0.0,
            size: 1,
        };
        graph.add_operation(format!("call {}", index + 1), kind);
    }
    graph
}

fn compute(us: u64) -> Node {
    Node::Compute(COMPUTE, Time::from_us(us))
}

fn start(operation: u32) -> Node {
    Node::Start { operation, after: Vec::new() }
}

/// In microseconds, where each operation takes ten.
fn ideal(graph: &JobGraph, iterations: u32) -> Result<f64, String> {
    let instances = &instances(graph, &[0, 1]).map_err(|error| error.to_string())?;
    let input =
        IdealInput { graph, instances, least_time: &|_| Time::from_us(10), clear_to_send: true };
    input.ideal(iterations).map(|ideal| ideal.time.as_us()).map_err(|error| error.to_string())
}

fn random_nodes(random: &mut StdRng, depth: u32) -> Vec<Node> {
    Vec::from_iter((0..random.random_range(1..5)).map(|_| {
        let operation = random.random_range(1..5);
        let earlier =
            Started { operation: random.random_range(1..5), back: random.random_range(0..3) };
        match random.random_range(0..if depth < 3 { 8 } else { 6 }) {
            0 => compute(1),
            1 => Node::Call(operation),
            2 => start(operation),
            3 => Node::Start { operation, after: vec![earlier] },
            4 => Node::Wait(earlier),
            5 => Node::WaitAll,
            _ => Node::Repeat(random.random_range(0..4), random_nodes(random, depth + 1)),
        }
    }))
}

fn written_out(nodes: &[Node]) -> Vec<Node> {
    Vec::from_iter(nodes.iter().flat_map(|node| match node {
        Node::Repeat(turns, body) => vec![written_out(body); *turns as usize].concat(),
        node => vec![node.clone()],
    }))
}

#[test]
fn a_loop_takes_the_steps_that_it_would_if_written_out() {
    let graph = two_ranks(4);
    let steps = |nodes: &[Node]| -> Vec<Vec<Step>> {
        Vec::from_iter(routines::lanes(&graph, nodes).into_iter().map(|actions| {
            let routine = Routine { actions, passes: 2, compute_jitter: 0.5, ..Routine::default() };
            let script = DriverScript {
                routine: routine.into(),
                rank: 0,
                first_counter: 0,
                channel_scripts: [1; 5].into(),
                slowdowns: Vec::new(),
            };
            Script::Driver(script.into()).steps().collect()
        }))
    };
    for seed in 0..500 {
        let nodes = random_nodes(&mut StdRng::seed_from_u64(seed), 0);
        assert!(steps(&nodes) == steps(&written_out(&nodes)), "{nodes:?}");
    }
}

#[test]
fn operations_overlap_compute_and_other_communicators_but_not_their_own() {
    let with = |nodes: Vec<Node>| ideal(&JobGraph { graphs: vec![nodes], ..two_ranks(4) }, 3);
    assert_eq!(with(vec![Node::Call(1), compute(4)]), Ok(3.0 * 14.0));
    assert_eq!(with(vec![start(1), start(3), compute(4)]), Ok(3.0 * 10.0));
    assert_eq!(with(vec![start(1), Node::Call(2), compute(4)]), Ok(3.0 * 24.0));
    let after = vec![Started { operation: 1, back: 0 }];
    assert_eq!(
        with(vec![start(1), Node::Start { operation: 3, after }, compute(4)]),
        Ok(3.0 * 20.0)
    );
    // Each layer's gather is fetched during the layer before, so only the first is exposed.
    let layer = vec![start(1), Node::Wait(Started { operation: 1, back: 1 }), compute(30)];
    assert_eq!(with(vec![start(1), Node::Repeat(5, layer)]), Ok(3.0 * 160.0));
    assert_eq!(with(vec![compute(4), Node::Every(2, vec![Node::Call(1)])]), Ok(3.0 * 4.0 + 10.0));
}

#[test]
fn ranks_that_would_wait_for_ever_are_named() {
    let with = |other: Vec<Node>| {
        let graphs = vec![vec![Node::Call(1), Node::Call(3)], other];
        ideal(&JobGraph { graphs, graph_of: vec![0, 1], ..two_ranks(4) }, 1)
    };
    let crossed = with(vec![Node::Call(3), Node::Call(1)]).unwrap_err();
    assert!(
        crossed
            .contains("rank 0 waits in use 1 of `call 1`, and rank 1 waits in use 1 of `call 3`")
    );
    assert_eq!(with(vec![start(3), Node::Call(1)]), Ok(20.0));
    let missing = with(vec![Node::Call(1)]).unwrap_err();
    assert!(missing.contains("rank 0 has `call 3` 1 times and rank 1 0 times"), "{missing}");
    assert!(with(vec![Node::Call(9)]).unwrap_err().contains("names no operation"));
}
