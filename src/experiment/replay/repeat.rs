//! From the agents' logs and counters to a result.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::analysis::counters::{COLLECTED, resets, rise, totals, wrong_priority};
use crate::engine::{Model, Recording};
use crate::experiment::trial::fct_quantiles;
use crate::interop::lab::counters::parse;
use crate::lab::Layout;
use crate::lab::coordinator::{Flow, RepeatLog};
use crate::results::Finding;
use crate::results::measured::{Counters, DeviceRecord, NOT_MODELLED, Repeat};
use crate::scenario::json;
use crate::traffic::Connection;
use crate::units::Time;

/// `collected` is what the lab's own command printed before and after, if it was run.
pub(super) fn digest(
    layout: &Layout,
    devices: &[DeviceRecord],
    take: RepeatLog,
    collected: &[String],
) -> (Repeat, Recording, Vec<Finding>) {
    let fabric = &layout.fabric;
    let program = &layout.program;
    let topology = &layout.fabric.topology;
    let [before, after] = [0, 1].map(|when| {
        let own = devices
            .iter()
            .zip(&take.counters[when])
            .flat_map(|(device, dump)| parse(dump, &device.place()));
        Counters::from_iter(
            own.chain(collected.get(when).into_iter().flat_map(|dump| parse(dump, COLLECTED))),
        )
    });
    let mut counters = rise(&before, &after);
    let mut recording = Recording::new(Model::new(Arc::clone(fabric), Arc::clone(program)));
    // What each device was to send on each priority.
    let mut meant = BTreeMap::<String, [u64; 8]>::new();
    let of_host = BTreeMap::from_iter(
        devices.chunk_by(|a, b| a.host == b.host).map(|own| (own[0].host.as_str(), own)),
    );
    for log in take.logs {
        for (id, flows) in log.flows {
            let connection = program.connection(id);
            let from = program.connection(id).from;
            let priority = fabric.nic(from.host, from.nic).class(connection.attributes.qos_tag).0;
            let sent = meant
                .entry(of_host[topology.name(from.host)][usize::from(from.nic)].place())
                .or_default();
            for (step, Flow(transfer, times)) in (0..).zip(flows) {
                sent[usize::from(priority)] += transfer.bytes();
                recording.add_flow(id, step, transfer, times);
            }
        }
        log.unfinished_bytes.into_iter().for_each(|(id, bytes)| recording.add_bytes(id, bytes));
        log.spans.into_iter().for_each(|span| recording.add_span(span));
        log.local_bytes
            .into_iter()
            .for_each(|(workload, bytes)| recording.add_local_bytes(workload, bytes));
    }
    let mut findings = resets(&counters);
    findings.extend(
        meant.iter().filter_map(|(device, meant)| wrong_priority(device, &counters, *meant)),
    );
    if collected.iter().any(|dump| parse(dump, COLLECTED).is_empty()) {
        findings.push(Finding::warning(
            "nothing_collected",
            COLLECTED.into(),
            "it printed no counter. Fix: print lines such as `drops: 12`".into(),
        ));
    }
    let is_looped = |connection: &&Connection| {
        let [from, to] = [connection.from, connection.to]
            .map(|end| &of_host[topology.name(end.host)][usize::from(end.nic)]);
        from.host != to.host && from.place() == to.place()
    };
    findings.extend(program.connections.iter().find(is_looped).map(|connection| {
        let [from, to] = [connection.from, connection.to].map(|end| topology.name(end.host));
        Finding::warning(NOT_MODELLED, format!("{from} and {to}"), "one port stands for both, so their traffic need not leave the NIC. Fix: give each its own `machine` or `device`".into())
    }));
    let no_trunks = topology
        .switches()
        .all(|switch| topology.ports(switch).iter().all(|port| topology.is_host(port.peer)));
    let result = recording.result(layout.stop, totals(&counters, no_trunks));
    if take.skew_us + take.clock_error_us > 0.05 * result.totals.duration_us {
        let message = format!(
            "the hosts began up to {} apart, give or take {}, which is over 5% of the run. Next: make the run longer, or give each agent an idle core",
            Time::rounded(take.skew_us),
            Time::rounded(take.clock_error_us)
        );
        findings.push(Finding::warning("start_skew", "workloads".into(), message));
    }
    // A counter that stood still tells something only once, and most stand still everywhere.
    let mut seen = std::collections::BTreeSet::new();
    counters
        .values_mut()
        .for_each(|each| each.retain(|name, rise| seen.insert(name.clone()) || *rise != Some(0)));
    let repeat = Repeat {
        result: json(&result),
        skew_us: Some(take.skew_us),
        clock_error_us: Some(take.clock_error_us),
        counters,
        fct_quantiles_us: fct_quantiles(
            recording.flow_rows().map(|row| (row.workload.0.into(), row.fct_us)),
        ),
    };
    (repeat, recording, findings)
}
