//! Turns the agents' logs and counters of one repeat into a result and its findings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::analysis::counters::{
    COLLECT_DEVICE, drop_findings, increases, is_understood, lossless_priorities, nic_drops,
    nic_findings, not_modelled, totals, wrong_priority,
};
use crate::engine::{Model, ReplayRecords};
use crate::experiment::trial::fct_quantiles;
use crate::interop::lab::counters::parse;
use crate::lab::QpLayout;
use crate::lab::coordinator::{FlowTimes, HostLog, RepeatLog};
use crate::results::Finding;
use crate::results::measured::{Counters, DeviceRecord, NOT_MODELLED, Repeat};
use crate::scenario::json;
use crate::traffic::End;
use crate::units::Time;

/// Each host's devices, in the order of its NICs.
type HostDevices<'a> = BTreeMap<&'a str, &'a [DeviceRecord]>;

/// The bytes that each device was meant to send on each priority.
type ExpectedBytes = BTreeMap<String, [u64; 8]>;

/// `collected` is what the lab's `collect` command printed before and after, if it was run.
pub(super) fn summarize(
    layout: &QpLayout,
    devices: &[DeviceRecord],
    log: RepeatLog,
    collected: &[String],
) -> (Repeat, ReplayRecords, Vec<Finding>) {
    let topology = &layout.fabric.topology;
    let host_devices = HostDevices::from_iter(
        devices.chunk_by(|a, b| a.host == b.host).map(|own| (own[0].host.as_str(), own)),
    );
    let (mut counters, mut findings) = counter_deltas(devices, &log, collected);
    let (recording, expected) = record(layout, &host_devices, log.logs);
    let no_trunks = topology
        .switches()
        .all(|switch| topology.ports(switch).iter().all(|port| topology.is_host(port.peer)));
    let result = recording.result(layout.stop, totals(&counters, no_trunks, None));

    findings.extend(drop_findings(&nic_drops(&counters, &lossless_priorities(&counters))));
    findings.extend(nic_findings(&counters));
    findings.extend(
        expected.iter().filter_map(|(device, bytes)| wrong_priority(device, &counters, *bytes)),
    );
    findings.extend(nothing_collected(collected));
    findings.extend(shared_port(layout, &host_devices));
    findings.extend(start_skew(log.skew_us, log.clock_error_us, result.totals.duration_us));

    let risen = not_modelled(&counters).into_iter().filter(|(_, rise)| rise.at_least > 0);
    let not_modelled = risen.map(|(name, rise)| format!("{name} +{}", rise.at_least)).collect();
    // Most counters stay at 0 on every device. One entry is enough to show that the counter exists.
    let mut seen = BTreeSet::new();
    for device in counters.values_mut() {
        device.retain(|name, delta| {
            is_understood(name, false) && seen.insert(name.clone()) || *delta != Some(0)
        });
    }
    let repeat = Repeat {
        result: json(&result),
        skew_us: Some(log.skew_us),
        clock_error_us: Some(log.clock_error_us),
        counters,
        not_modelled,
        fct_quantiles_us: fct_quantiles(
            recording.flow_rows().map(|row| (row.workload.0.into(), row.fct_us)),
        ),
    };
    (repeat, recording, findings)
}

/// How much each counter rose during the repeat, and warnings where that is unknown.
fn counter_deltas(
    devices: &[DeviceRecord],
    log: &RepeatLog,
    collected: &[String],
) -> (Counters, Vec<Finding>) {
    let [before, after] = [0, 1].map(|when| {
        let of_nics = devices.iter().zip(&log.counters[when]).map(|(device, own)| {
            let values = own.iter().map(|(name, value)| (name.clone(), Some(*value)));
            (device.physical_port(), values.collect())
        });
        let of_command =
            collected.get(when).into_iter().flat_map(|dump| parse(dump, COLLECT_DEVICE));
        Counters::from_iter(of_nics.chain(of_command))
    });
    increases(&before, &after)
}

fn device_of<'a>(layout: &QpLayout, host_devices: &HostDevices<'a>, end: End) -> &'a DeviceRecord {
    &host_devices[layout.fabric.topology.name(end.host)][usize::from(end.nic)]
}

/// Merges the agents' logs into one recording.
fn record(
    layout: &QpLayout,
    host_devices: &HostDevices,
    logs: Vec<HostLog>,
) -> (ReplayRecords, ExpectedBytes) {
    let QpLayout { fabric, program, .. } = layout;
    let mut recording = ReplayRecords::new(Model::new(Arc::clone(fabric), Arc::clone(program)));
    let mut expected = ExpectedBytes::new();
    for log in logs {
        for (id, flows) in log.flows {
            let connection = program.connection(id);
            let from = connection.from;
            let priority =
                fabric.nic(from.host, from.nic).classify(connection.attributes.qos_tag).0;
            let sent =
                expected.entry(device_of(layout, host_devices, from).physical_port()).or_default();
            for (step, FlowTimes(transfer, times)) in (0..).zip(flows) {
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
    (recording, expected)
}

fn nothing_collected(collected: &[String]) -> Option<Finding> {
    collected.iter().any(|dump| parse(dump, COLLECT_DEVICE).is_empty()).then(|| {
        Finding::warning(
            "nothing_collected",
            COLLECT_DEVICE.into(),
            "it printed no counter. Fix: print lines such as `drops: 12`".into(),
        )
    })
}

/// Warns of the first connection whose two hosts are the same port of one real NIC.
fn shared_port(layout: &QpLayout, host_devices: &HostDevices) -> Option<Finding> {
    let connection = layout.program.connections.iter().find(|connection| {
        let [from, to] =
            [connection.from, connection.to].map(|end| device_of(layout, host_devices, end));
        from.host != to.host && from.physical_port() == to.physical_port()
    })?;
    let [from, to] =
        [connection.from, connection.to].map(|end| layout.fabric.topology.name(end.host));
    let message = "one port stands for both, so their traffic need not leave the NIC. Fix: give each its own `machine` or `device`";
    Some(Finding::warning(NOT_MODELLED, format!("{from} and {to}"), message.into()))
}

fn start_skew(skew_us: f64, clock_error_us: f64, duration_us: f64) -> Option<Finding> {
    (skew_us + clock_error_us > 0.05 * duration_us).then(|| {
        let message = format!(
            "the hosts began up to {} apart, give or take {}, which is over 5% of the run. Next: make the run longer, or give each agent an idle core",
            Time::rounded(skew_us),
            Time::rounded(clock_error_us)
        );
        Finding::warning("start_skew", "workloads".into(), message)
    })
}
