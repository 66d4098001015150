//! Findings on packet loss. Every drop gets a cause, and drops with the same cause make one finding.

use indexmap::IndexMap;

use super::advice::NOT_THE_CURE;
use super::context::{MAX_PER_CODE, RunContext};
use super::loss_cause::LossCause;
use super::{lossless, lossy};
use crate::analysis::wording::{count, list_first_few, time};
use crate::results::Finding;
use crate::results::evidence::{DropEvidence, NodePort};
use crate::scenario::fault::FaultKind;
use crate::traffic::Transport;

/// One finding for each cause of drops, and for each faulty link up to a limit.
pub(super) fn losses(run: &RunContext) -> Vec<Finding> {
    let mut by_cause = IndexMap::<_, (LossCause, Vec<&DropEvidence>)>::new();
    let mut faulty_links = Vec::new();
    for drops in &run.evidence.drops {
        let Some(cause) = cause(run, drops) else { continue };
        let link = drops.place.min(run.peer(drops.place));
        let is_faulty = ["link_down", "link_error"].contains(&drops.reason);
        if is_faulty && !faulty_links.contains(&link) && faulty_links.len() < MAX_PER_CODE {
            faulty_links.push(link);
        }
        // Further faulty links are counted with the last that has a finding of its own.
        let own = faulty_links.iter().find(|&&known| known == link).or(faulty_links.last());
        let key = (cause.code, cause.kind, own.copied().filter(|_| is_faulty));
        by_cause.entry(key).or_insert((cause, Vec::new())).1.push(drops);
    }
    by_cause.into_values().map(|(cause, drops)| finding(run, cause, &drops)).collect()
}

/// `all` has the drops with this cause, the most packets first.
fn finding(run: &RunContext, cause: LossCause, all: &[&DropEvidence]) -> Finding {
    let drops = all[0];
    let span = (drops.first, drops.last);
    let flows = run.flows_at_loss(drops);
    let noun = match drops.packets {
        packets if packets == drops.cnps => "CNP",
        packets if packets == drops.acks => "ACK",
        _ => "packet",
    };
    let parts = [(drops.cnps, "CNP"), (drops.acks, "ACK")].into_iter();
    let among = parts
        .filter(|&(part, _)| 0 < part && part < drops.packets)
        .map(|(part, noun)| count(part as usize, noun));
    let among = Some(Vec::from_iter(among).join(" and ")).filter(|among| !among.is_empty());
    let places = indexmap::IndexSet::<_>::from_iter(all[1..].iter().map(|each| each.place));
    let elsewhere = (!places.is_empty()).then(|| {
        format!(
            ". The same cause dropped {} more, at {}",
            all[1..].iter().map(|each| each.packets).sum::<u64>(),
            list_first_few(places.iter().map(|&port| run.port_name(port)))
        )
    });
    let totals = &run.result.totals;
    let effect = match noun {
        "CNP" => "A sender that misses its CNPs is slowed late".into(),
        _ => format!(
            "In all, the run resent {} and had {}",
            count(totals.retransmitted_packets.unwrap_or(0) as usize, "packet"),
            count(totals.timeouts.unwrap_or(0) as usize, "timeout")
        ),
    };
    let message = format!(
        "this port dropped {} of priority {}{} from {} to {} ({}), because {}{}. {effect}{}. Next: {}",
        count(drops.packets as usize, noun),
        drops.priority,
        among.map_or(String::new(), |among| format!(", among them {among},")),
        time(drops.first),
        time(drops.last),
        drops.reason,
        cause.because,
        elsewhere.unwrap_or_default(),
        run.delay_sentence(&flows),
        cause.next,
    );
    Finding {
        severity: cause.severity,
        ..run.warning(cause.code, cause.place, span, &flows, message)
    }
}

/// What makes each loss cheaper for the transport that lost packets here, as a further sentence.
fn cheaper_loss(run: &RunContext, drops: &DropEvidence) -> &'static str {
    let first = run.flows_at_loss(drops).first().copied();
    match first.map_or(Transport::Roce, |flow| run.connection(flow).transport(run.fabric)) {
        Transport::Roce => ". `nic.selective_repeat` makes each loss cheaper",
        Transport::Uet => ". A shorter `nic.nscc.timeout` makes each loss cheaper",
        Transport::Tcp => "",
    }
}

/// `None` for a watchdog's drops, which `pfc_watchdog` reports.
fn cause(run: &RunContext, drops: &DropEvidence) -> Option<LossCause> {
    let is_lossless = run.is_lossless(drops.place, drops.priority);
    let reroute = "thresholds are not the cure; mend the link. A shorter `reconvergence` makes an outage cheaper, down to the senders' first timeout";
    let (names, because, next) = match drops.reason {
        "watchdog" => return None,
        "link_down" => (["link_errors", "down"], "the link was down".into(), reroute.into()),
        "no_route" => (
            ["link_errors", "no route"],
            format!(
                "failed links had left {} no route to the packets' destination",
                run.node_name(drops.place)
            ),
            "thresholds are not the cure; mend the failed links, or add a second path".into(),
        ),
        "link_error" => (
            ["link_errors", "corrupted"],
            corruption(run, drops.place),
            format!(
                "thresholds are not the cure; replace the cable or optics, or take the link out of service{}",
                cheaper_loss(run, drops)
            ),
        ),
        "mtu_exceeded" => (
            ["mtu_mismatch", "too large"],
            format!(
                "they were over this port's MTU of {}",
                run.fabric.mtu(drops.place.0, drops.place.1)
            ),
            "raise `mtu` here, or lower the senders' `nic.mtu`".into(),
        ),
        "receive_buffer_full" if !is_lossless => {
            let because =
                "the host takes data more slowly than it arrives, so the receive buffer overflowed"
                    .into();
            let next = format!(
                "{NOT_THE_CURE}; make the host take data faster, or put the traffic on a priority that the NIC and the switch both pause"
            );
            let cause = LossCause::new(run, drops, ["host_limited", "slow host"], because, next);
            return Some(LossCause { place: run.node_name(drops.place).into(), ..cause });
        }
        _ if is_lossless => return Some(lossless::cause(run, drops)),
        _ => return Some(lossy::cause(run, drops)),
    };
    Some(LossCause::new(run, drops, names, because, next))
}

fn corruption(run: &RunContext, port: NodePort) -> String {
    match run.has_fault(port, FaultKind::BitErrors) || run.is_host(port) {
        true => "they arrived corrupted".into(),
        false => {
            let loss = run.fabric.switch(port.0).ports[usize::from(port.1)].loss;
            format!(
                "`switch.loss` makes this link lose frames at random, with a probability of {loss}"
            )
        }
    }
}

/// Links that ran under their rate, in each direction in which that slowed flows.
pub(super) fn slow_links(run: &RunContext) -> Vec<Finding> {
    let ports = run
        .faults
        .faults
        .iter()
        .filter(|(fault, _)| fault.kind == FaultKind::SlowLink)
        .flat_map(|(_, ports)| ports);
    let findings = ports.filter_map(|&port| {
        let (rate, from, until) = run.faults.slow_spans(port).min()?;
        let span = (from, until.min(run.evidence.duration).max(from));
        let line_rate = run.fabric.cable(port.0, port.1).rate;
        let flows = run.flows_during(port, span);
        if flows.is_empty() || rate >= line_rate {
            return None;
        }
        let message = format!(
            "the link ran at {rate} in place of {line_rate}, from {} to {}{}. Next: thresholds are not the cure; mend the link, or take it out of service",
            time(span.0), time(span.1), run.delay_sentence(&flows),
        );
        Some(run.warning("link_errors", run.port_name(port), span, &flows, message))
    });
    findings.take(MAX_PER_CODE).collect()
}
