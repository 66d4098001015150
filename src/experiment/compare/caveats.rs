//! Findings on how the lab differs from what the model describes.

use indexmap::IndexMap;

use super::side::RunSet;
use crate::Scenario;
use crate::analysis::counters::adaptive_retransmission;
use crate::fabric::Fabric;
use crate::results::measured::{DeviceRecord, NOT_MODELLED, SIMULATION, SOFT_ROCE, UNKNOWN};
use crate::results::{Finding, Severity};
use crate::scenario::json;

/// `scenarios` has one scenario for each point. Each code is reported once, for the first device
/// that shows it.
pub(in crate::experiment) fn caveats(
    measured: &RunSet,
    scenarios: Option<&[Scenario]>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if measured.source == SIMULATION {
        findings.push(Finding::new(
            Severity::Info,
            "not_measured",
            "the second input".into(),
            "it was simulated too".into(),
        ));
    }
    if measured.source == "counters" {
        let message =
            "counters do not say what traffic ran, so it is taken to be the simulation's".into();
        findings.push(Finding::new(
            Severity::Info,
            "traffic_unknown",
            "the counters".into(),
            message,
        ));
    }
    for (index, point) in measured.points.iter().enumerate() {
        let document = scenarios.map(|scenarios| &scenarios[index].document);
        let fabric = document
            .filter(|_| !point.devices.is_empty())
            .and_then(|document| Fabric::resolve(document).ok());
        // Overrides may give a host other knobs than the `nic` section has.
        let dcqcn = |device: &DeviceRecord| {
            let of_host = fabric.as_ref().and_then(|fabric| {
                Some(fabric.settings_of(fabric.topology.id(&device.host)?)["dcqcn"].take())
            });
            of_host.or(document.map(|document| json(&document.nic.dcqcn))).unwrap_or_default()
        };
        findings.extend(
            point
                .devices
                .iter()
                .filter_map(|device| congestion_control_caveat(device, &dcqcn(device)))
                .chain(point.findings.iter().cloned())
                // Release 1 stored these counters without a finding.
                .chain(
                    point
                        .repeats
                        .iter()
                        .filter_map(|repeat| adaptive_retransmission(&repeat.counters)),
                ),
        );
    }
    let mut first_by_code = IndexMap::new();
    findings
        .into_iter()
        .for_each(|finding| _ = first_by_code.entry(finding.code.clone()).or_insert(finding));
    first_by_code.into_values().collect()
}

/// How a NIC's congestion control differs from `dcqcn`, the scenario's settings.
fn congestion_control_caveat(device: &DeviceRecord, dcqcn: &serde_json::Value) -> Option<Finding> {
    let place = if device.host.is_empty() {
        device.device.clone()
    } else {
        format!("{} ({})", device.host, device.device)
    };
    let simulates_dcqcn = dcqcn["enabled"] != false;
    let message = match device.congestion_control.as_str() {
        SOFT_ROCE => "Soft-RoCE has no PFC or DCQCN, and a processor sets its speed and latency. Only long transfers through a slower link can be expected to agree".into(),
        UNKNOWN | "" => {
            let message = "its congestion control could not be read, and the model has only DCQCN".into();
            return Some(Finding::new(Severity::Info, "congestion_control_unknown", place, message));
        }
        "off" if simulates_dcqcn => "its DCQCN is off. Fix: turn it on, or simulate with nic.dcqcn.enabled=false".into(),
        "dcqcn" if !simulates_dcqcn => "it runs DCQCN, and the scenario does not. Fix: turn it off, or simulate with nic.dcqcn.enabled=true".into(),
        "off" => return None,
        "dcqcn" => {
            let differing = Vec::from_iter(device.knobs.iter().filter_map(|(name, value)| {
                let own = dcqcn[name].as_u64().or(dcqcn[name].as_bool().map(u64::from))?;
                (value.parse::<u64>().ok()? != own).then(|| format!("{name} is {value} and not {own}"))
            }));
            let message = format!("{}. Fix: put the NIC's values under `nic.dcqcn`, or set the NIC as the scenario says", differing.join(", "));
            return (!differing.is_empty()).then(|| Finding::warning("knobs_differ", place, message));
        }
        other => format!("it runs `{other}`, and the model has only DCQCN. Only runs without congestion can be expected to agree"),
    };
    Some(Finding::warning(NOT_MODELLED, place, message))
}
