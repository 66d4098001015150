//! The finding on a slow workload that no other finding explains: where its flows lost their time.
//!
//! Each possible cause gets an estimate of the time that it cost a flow, and the largest wins.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::advice::{NOT_THE_CURE, against_pauses, against_throttling};
use super::context::{MIN_DELAY, RunContext};
use super::jobs::{self, SlowJob};
use super::pause_trees::PauseTree;
use super::queues::occupied_us;
use super::spans::{merged, total};
use crate::analysis::wording::{list_first_few, size, time};
use crate::results::evidence::NodePort;
use crate::results::{Finding, Severity};
use crate::scenario::Document;
use crate::units::{Rate, Time};

/// The slowdown from which a workload is far over its ideal.
const FAR_OVER_IDEAL: f64 = 2.0;
const MAX_LISTED: usize = 16;
/// The most delayed flows of a workload that are examined.
const MAX_EXAMINED: usize = 16;

/// What held a flow up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holdup {
    Tenant(Rate),
    MaxRate(Rate),
    Window(u64),
    MessageRate(Time),
    SlowReceiver(Rate),
    /// Holds an index into the pause trees.
    Pauses(usize),
    SharedLink,
    LateAcks,
    Dcqcn,
    /// A congestion control that follows ACKs.
    Algorithm,
}

/// A holdup, its port, and the microseconds that it cost.
type Estimate = (Holdup, NodePort, f64);

/// `known` has the findings so far. Those and `stragglers` may explain a workload already.
pub(super) fn slow_workloads(
    run: &RunContext,
    document: &Document,
    trees: &[PauseTree],
    jobs: &[SlowJob],
    known: &[Finding],
    stragglers: &[Option<Finding>],
) -> Vec<Finding> {
    let workload_of = |id: u32| usize::from(run.program.connection(id).attributes.workload);
    let mut is_explained = Vec::from_iter(stragglers.iter().map(Option::is_some));
    known
        .iter()
        .flat_map(|finding| &finding.queue_pairs)
        .for_each(|&id| is_explained[workload_of(id)] = true);
    let mut by_workload = vec![Vec::new(); is_explained.len()];
    for (index, flow) in run.evidence.slow_flows.iter().enumerate() {
        by_workload[workload_of(flow.connection)].push(index);
    }
    let mut findings = Vec::new();
    for ((workload, plan), mut flows) in run.program.workloads.iter().enumerate().zip(by_workload) {
        let place = format!("workloads.{}", plan.name);
        if is_explained[workload] || known.iter().any(|finding| finding.place == place) {
            continue;
        }
        let job = jobs.iter().find(|job| usize::from(job.workload) == workload);
        match job.filter(|job| job.took >= job.ideal.scaled(FAR_OVER_IDEAL)) {
            Some(job) => findings.extend(slow_job(
                run,
                trees,
                job,
                flows,
                document.workloads[workload].common().jitter,
            )),
            None if plan.job.is_none() => {
                flows.retain(|&flow| {
                    run.flow(flow).slowdown() >= FAR_OVER_IDEAL
                        && run.flow(flow).excess() >= MIN_DELAY
                });
                findings.extend(slow_flows(run, trees, &flows));
            }
            None => {}
        }
    }
    findings.sort_by_key(|finding| Reverse(finding.severity));
    findings.truncate(MAX_LISTED);
    findings
}

fn slow_job(
    run: &RunContext,
    trees: &[PauseTree],
    job: &SlowJob,
    flows: Vec<usize>,
    jitter: Time,
) -> Option<Finding> {
    let late = total(&merged(
        flows.iter().map(|&flow| run.flow(flow)).map(|flow| (flow.end - flow.excess(), flow.end)),
    ));
    if late * 3 < job.excess() || jobs::total_jitter(job, jitter) >= job.excess().max(late) {
        return Some(jobs::waits(run, job, late, jitter));
    }
    let (holdup, port, flow) = main_holdup(run, trees, &flows)?;
    let (severity, why) = describe(run, trees, holdup, port, flow);
    let rest = format!("Its flows were late for {} in all, mostly because {why}", time(late));
    Some(Finding {
        severity,
        ..job.finding(run, "slow_workload", Some(run.port_name(port)), &flows, rest)
    })
}

/// Flows that only share a link are as slow as they must be, and get no finding.
fn slow_flows(run: &RunContext, trees: &[PauseTree], flows: &[usize]) -> Option<Finding> {
    let (holdup, port, flow) =
        main_holdup(run, trees, flows).filter(|found| found.0 != Holdup::SharedLink)?;
    let (severity, why) = describe(run, trees, holdup, port, flow);
    let message = format!("{}, mostly because {why}", &run.delay_sentence(flows)[2..]);
    let span = run.span_of_flows(flows);
    Some(Finding {
        severity,
        ..run.warning("slow_workload", run.port_name(port), span, flows, message)
    })
}

/// What cost the most delayed of `flows` most, with the port and the flow at which it did.
fn main_holdup(
    run: &RunContext,
    trees: &[PauseTree],
    flows: &[usize],
) -> Option<(Holdup, NodePort, usize)> {
    let mut flows = flows.to_vec();
    flows.sort_by_key(|&flow| Reverse(run.flow(flow).excess()));
    let mut costs = IndexMap::new();
    for &flow in flows.iter().take(MAX_EXAMINED) {
        let (holdup, port) = holdup(run, trees, flow);
        costs.entry(holdup).or_insert((Time::ZERO, port, flow)).0 += run.flow(flow).excess();
    }
    let (holdup, (_, port, flow)) =
        costs.into_iter().min_by_key(|(_, (cost, ..))| Reverse(*cost))?;
    Some((holdup, port, flow))
}

fn holdup(run: &RunContext, trees: &[PauseTree], index: usize) -> (Holdup, NodePort) {
    let flow = run.flow(index);
    let connection = run.connection(index);
    let path = run.uncached_path(index);
    let span = (flow.start, flow.end);
    let excess = flow.excess().as_us();
    let mut estimates = Vec::from_iter(limits(run, index, &path));
    for (number, tree) in trees.iter().enumerate() {
        let links = tree.links.iter().filter(|link| path.contains(&link.port));
        // Pauses next to a congested port that the flow itself uses only pass its queue upstream.
        if tree.host_paused || !path.contains(&tree.root) {
            estimates.extend(
                links.map(|link| {
                    (Holdup::Pauses(number), link.port, link.paused_during(span).as_us())
                }),
            );
        }
    }
    for &port in &path {
        let others = occupied_us(run, port, &[span], false)
            - run.lowest_rate(port).time_of(flow.bytes).as_us();
        estimates.push((Holdup::SharedLink, port, others));
    }
    let back = connection.backward(run.fabric).path(run.fabric);
    estimates.extend(back.map(|port| (Holdup::LateAcks, port, run.longest_wait(port).as_us())));
    // Of the causes that explain nearly all of the delay, the first is the most specific.
    let largest = estimates
        .into_iter()
        .min_by_key(|(.., cost)| Reverse((cost.min(0.8 * excess) * 1e3) as u64));
    let (holdup, port, cost) = largest.expect("a path has a port");
    let marking = path.iter().copied().filter(|&port| run.facts(port).marks > 0);
    let reacts = connection.runs_dcqcn(run.fabric);
    match marking.max_by_key(|&port| run.facts(port).marks) {
        Some(port) if reacts && 2.0 * cost < excess => (Holdup::Dcqcn, port),
        _ if connection.is_ack_driven(run.fabric) && 2.0 * cost < excess => {
            (Holdup::Algorithm, path[0])
        }
        _ => (holdup, port),
    }
}

/// What the limits of a flow's two hosts cost it.
fn limits(
    run: &RunContext,
    index: usize,
    path: &[NodePort],
) -> impl Iterator<Item = Estimate> + use<> {
    let flow = run.flow(index);
    let connection = run.connection(index);
    let first = path[0];
    let last = path[path.len() - 1];
    let to = (connection.to.host, connection.to.nic);
    let nic = run.fabric.nic(first.0, first.1);
    let beyond_ideal = |time: Time| time.saturating_sub(flow.ideal).as_us();
    // A limit that is shared costs the time that all of a port's traffic needs under it.
    let shared = |port: NodePort, rate: Rate| {
        let line_rate = run.lowest_rate(port);
        let sending = occupied_us(run, port, &[(flow.start, flow.end)], false);
        (rate < line_rate)
            .then(|| sending * line_rate.as_gbps() / rate.as_gbps() - flow.ideal.as_us())
    };
    let receive_rate = run.receive_rate(to);
    let slowest = path.iter().map(|&port| run.lowest_rate(port)).fold(Rate::MAX, Rate::min);
    let round_trip = connection.round_trip(run.fabric);
    let window = connection.window(run.fabric).filter(|_| !connection.is_read());
    let max_rate =
        if connection.runs_dcqcn(run.fabric) { nic.reaction_point.max_rate } else { Rate::MAX };
    let gap = nic.message_gap.max(nic.qp_message_gap);
    let posted = || run.flows_during(first, (flow.start, flow.end)).len() as u64;
    [
        connection
            .attributes
            .tenant
            .and_then(|(_, rate)| Some((Holdup::Tenant(rate), first, shared(first, rate)?))),
        (max_rate < slowest).then(|| {
            (Holdup::MaxRate(max_rate), first, beyond_ideal(max_rate.time_of(flow.bytes)))
        }),
        receive_rate.and_then(|rate| Some((Holdup::SlowReceiver(rate), to, shared(last, rate)?))),
        window.map(|window| {
            let round_trips = flow.bytes.max(1).div_ceil(window.max(connection.path_mtu.into()));
            (Holdup::Window(window), first, beyond_ideal(round_trip * round_trips))
        }),
        (gap > Time::ZERO).then(|| (Holdup::MessageRate(gap), first, (gap * posted()).as_us())),
    ]
    .into_iter()
    .flatten()
}

/// The severity, and what follows "because" with its next step. What the scenario asks for, and the
/// sharing of a link, are only notes.
fn describe(
    run: &RunContext,
    trees: &[PauseTree],
    holdup: Holdup,
    port: NodePort,
    flow: usize,
) -> (Severity, String) {
    let host = |why: String, next: &str| format!("{why}. Next: {NOT_THE_CURE}; {next}");
    let why = match holdup {
        Holdup::Tenant(rate) => {
            host(format!("their tenant is limited to {rate}"), "raise the tenant's `rate`")
        }
        Holdup::MaxRate(rate) => host(
            format!("this NIC limits each queue pair to {rate}"),
            "raise `nic.dcqcn.rpg_max_rate`",
        ),
        Holdup::Window(window) => host(
            format!("a window of {} is under what a round trip holds", size(window)),
            "raise `window`",
        ),
        Holdup::MessageRate(gap) => host(
            format!("this NIC starts a message every {} at most", time(gap)),
            "send larger messages",
        ),
        Holdup::SlowReceiver(rate) => {
            host(format!("this host takes data at only {rate}"), "make the host take data faster")
        }
        Holdup::Pauses(tree) => format!(
            "this port was paused, behind {}. Next: {}",
            trees[tree].root_name(run),
            against_pauses(run, &trees[tree])
        ),
        Holdup::SharedLink => {
            let others = run.flows_during(port, (run.flow(flow).start, run.flow(flow).end));
            let names = others.iter().map(|&other| {
                format!("`{}`", run.workload_name(run.connection(other).attributes.workload))
            });
            let names = list_first_few(indexmap::IndexSet::<_>::from_iter(names).into_iter());
            host(
                format!("this link of {} was full, with flows of {names}", run.lowest_rate(port)),
                "add capacity here, or place the traffic so that less of it crosses this link",
            )
        }
        Holdup::LateAcks => format!(
            "their ACKs waited for up to {} at this port. Next: give ACKs a class of their own, with a `nic.ack_dscp` such as 48",
            time(run.longest_wait(port))
        ),
        Holdup::Dcqcn => format!(
            "DCQCN kept the senders slow after this port marked their packets, while their links had room. Next: {}",
            against_throttling(run, run.connection(flow))
        ),
        Holdup::Algorithm => format!(
            "{} kept the senders slow, while their links had room. Next: {}",
            run.connection(flow).algorithm_name(run.fabric),
            against_throttling(run, run.connection(flow))
        ),
    };
    let is_note = matches!(holdup, Holdup::Tenant(_) | Holdup::SharedLink);
    (if is_note { Severity::Info } else { Severity::Warning }, why)
}
