//! The causes that a measurement suggests, each with the forms in which it is simulated.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::outcome::CauseKind;
use crate::Scenario;
use crate::analysis::ports::{PortKind, Ports, Scale, ignored_pauses};
use crate::heuristics::{Context, Settings};
use crate::results::signals::Signal::*;
use crate::results::signals::{Signal, Signals};
use crate::units::Bytes;
use crate::units::number::significant;

/// The shares of its rate at which a slow link is tried.
const SLOW_SHARES: [f64; 3] = [0.5, 0.25, 0.1];
/// A port is a suspect if it has this share of the evidence against the first.
const LEAST_EVIDENCE: f64 = 0.3;
const MAX_WORKLOADS: usize = 3;
const WHOLE_FABRIC: &str = "fabric";

#[derive(Debug)]
pub(super) struct Hypothesis {
    pub kind: CauseKind,
    pub place: String,
    pub forms: Vec<Form>,
}

#[derive(Debug, Clone)]
pub(super) struct Form {
    pub description: String,
    pub settings: IndexMap<String, String>,
}

pub(super) struct Evidence<'a> {
    pub scenario: &'a Scenario,
    /// `None` if no traffic is lossless.
    pub context: Option<&'a Context>,
    pub scale: &'a Scale<'a>,
    /// The measurement, and the mean of the scenario's runs. Both have been scaled.
    pub measured: &'a [Signals],
    pub expected: &'a [Signals],
    pub tail_us: Option<f64>,
}

/// Settings for every switch, whatever their overrides.
pub(super) fn everywhere(settings: &Settings) -> IndexMap<String, String> {
    settings.iter().map(|(key, value)| (format!("*:{key}"), value.into())).collect()
}

fn form(description: String, key: String, value: impl ToString) -> Form {
    Form { description, settings: [(key, value.to_string())].into() }
}

impl Evidence<'_> {
    pub fn hypotheses(&self) -> Vec<Hypothesis> {
        let mut all = self.pausing_nics();
        all.extend(self.rogue_senders());
        all.extend(self.failing_links());
        all.extend(self.slow_links());
        all.extend(self.wrong_classes());
        all.extend(self.hash_collisions());
        all.extend(self.context.map(|context| self.thresholds(context)).unwrap_or_default());
        all
    }

    fn ports(&self) -> &Ports<'_> {
        self.scale.ports
    }

    /// How far a port's count is above what is expected, between square roots. Unknown is 0.
    fn excess(&self, row: usize, signal: Signal) -> f64 {
        (self.measured[row][signal].sqrt() - self.expected[row][signal].sqrt()).max(0.0)
    }

    fn node_excess(&self, row: usize, signal: Signal) -> f64 {
        let rows = self.ports().rows_of(self.ports().node(row));
        let [measured, expected] =
            [self.measured, self.expected].map(|table| table[rows.clone()].iter().sum::<Signals>());
        (measured[signal].sqrt() - expected[signal].sqrt()).max(0.0)
    }

    /// Up to `count` ports, those with the most evidence first.
    fn top(&self, count: usize, evidence: impl Fn(usize) -> f64) -> Vec<usize> {
        let mut rows = Vec::from_iter(
            self.ports().rows().map(|row| (row, evidence(row))).filter(|it| it.1 > 0.0),
        );
        rows.sort_by(|a, b| b.1.total_cmp(&a.1));
        let strong = rows.iter().take(count).filter(|it| it.1 >= LEAST_EVIDENCE * rows[0].1);
        strong.map(|it| it.0).collect()
    }

    fn top_nics(&self, count: usize, evidence: impl Fn(usize) -> f64) -> Vec<usize> {
        self.top(
            count,
            |row| if self.ports().kind(row) == PortKind::Nic { evidence(row) } else { 0.0 },
        )
    }

    /// Links, by the evidence of their two ends together.
    fn top_links(&self, count: usize, evidence: impl Fn(usize) -> f64) -> Vec<usize> {
        self.top(count, |row| match self.ports().link(row) == row {
            true => evidence(row) + evidence(self.ports().peer(row)),
            false => 0.0,
        })
    }

    /// A fault of one port, with a description and further keys for each of its forms.
    fn fault(
        &self,
        kind: CauseKind,
        row: usize,
        forms: impl IntoIterator<Item = (String, Value)>,
    ) -> Hypothesis {
        let (node, port) = self.ports().place(row);
        let name = self.ports().topology.name(node);
        let subject = match (self.ports().kind(row), self.ports().rows_of(node).len()) {
            (PortKind::Nic, 1) => format!("the NIC of {name}"),
            (PortKind::Nic, _) => format!("NIC {port} of {name}"),
            _ => format!("the link at {}", self.ports().name(row)),
        };
        let forms = forms.into_iter().map(|(what, keys)| {
            let mut fault = json!({ "kind": kind, "on": name, "ports": port.to_string() });
            json_patch::merge(&mut fault, &keys);
            self.with_fault(format!("{subject} {what}"), fault)
        });
        Hypothesis { kind, place: self.ports().name(row), forms: forms.collect() }
    }

    /// The form of a fault that slows a port to a `share` of its rate.
    fn slowed(&self, row: usize, verb: &str, share: f64) -> (String, Value) {
        let gbps = significant(share * self.ports().bytes_per_us(row) / 125.0, 2);
        (format!("{verb} at about {gbps} Gb/s"), json!({ "rate": format!("{gbps}Gbps") }))
    }

    fn pausing_nics(&self) -> Vec<Hypothesis> {
        let mut nics =
            IndexSet::<usize>::from_iter(self.top_nics(2, |row| self.excess(row, PfcSent)));
        nics.extend(self.top_nics(1, |row| self.excess(row, PausingUs)));
        let of_nic = |row: usize| {
            // While data waits, the link is either sending it or paused. DCQCN leaves gaps too.
            let sending_us = self.measured[row][RxBytes] / self.ports().bytes_per_us(row);
            let share = sending_us / (sending_us + self.measured[row][PausingUs]);
            let shares = match share {
                1e-3..=1.0 => vec![share.min(0.9), 0.6 * share, 0.35 * share],
                _ => vec![0.6, 0.3, 0.1, 0.03],
            };
            let slow = shares.into_iter().map(|share| self.slowed(row, "takes data", share));
            let storm = || "pauses its switch without a break".to_owned();
            let starts = self.starts().into_iter().map(|keys| (storm(), keys));
            [
                self.fault(CauseKind::SlowReceiver, row, slow),
                self.fault(CauseKind::PauseStorm, row, starts),
            ]
        };
        nics.into_iter().flat_map(of_nic).collect()
    }

    /// The keys of a fault that begins with the run, and of one that begins during it.
    fn starts(&self) -> Vec<Value> {
        let during =
            self.tail_us.map(|tail| json!({ "at": format!("{}us", significant(tail / 3.0, 2)) }));
        [json!({})].into_iter().chain(during).collect()
    }

    fn rogue_senders(&self) -> Vec<Hypothesis> {
        let ports = self.ports();
        let is_unknown =
            |row: usize, signal| f64::from(u8::from(self.measured[row].get(signal).is_none()));
        let paused_more = |row| self.excess(row, PfcReceived);
        let mut deaf = self.top_nics(2, |row| self.excess(row, CnpsIgnored));
        if deaf.is_empty() {
            deaf = self.top_nics(3, |row| paused_more(row) * is_unknown(row, CnpsIgnored));
            deaf.extend(self.top_nics(1, |row| self.excess(row, CnpsHandled)));
        }
        let mut unpaused = self.top_nics(2, |row| ignored_pauses(&self.measured[row]));
        unpaused.extend(self.top_nics(1, |row| self.excess(ports.peer(row), RxDrops)));
        let kinds = [
            (CauseKind::IgnoreCnps, deaf, "does not slow down for CNPs"),
            (CauseKind::IgnorePauses, unpaused, "sends through PFC pauses"),
        ];
        let of_kind = |(kind, rows, what): (CauseKind, Vec<usize>, &'static str)| {
            let rows = IndexSet::<usize>::from_iter(rows).into_iter();
            rows.map(move |row| self.fault(kind, row, [(what.into(), json!({}))]))
        };
        kinds.into_iter().flat_map(of_kind).collect()
    }

    fn failing_links(&self) -> Vec<Hypothesis> {
        let ports = self.ports();
        let mut lossy = self.top_links(2, |row| self.excess(row, RxDrops));
        if lossy.is_empty() {
            lossy = self
                .top_links(1, |row| self.excess(row, OutOfSequence) + self.excess(row, Timeouts));
        }
        let mut all = Vec::new();
        for &row in &lossy {
            let ends: Signals = [row, ports.peer(row)]
                .iter()
                .map(|&end| &self.measured[end])
                .filter(|end| end[RxDrops] >= 0.0)
                .sum();
            let rates = match ends[RxDrops] / (8.0 * ends[RxBytes]) {
                ber @ 1e-15..=1.0 => vec![significant(ber.min(1e-6), 2)],
                _ => vec![1e-8, 1e-7],
            };
            let forms = rates
                .into_iter()
                .map(|ber| (format!("corrupts about {ber:e} of its bits"), json!({ "ber": ber })));
            all.push(self.fault(CauseKind::BitErrors, row, forms));
            let forms =
                self.starts().into_iter().map(|keys| ("went down under traffic".into(), keys));
            all.push(self.fault(CauseKind::LinkDown, row, forms));
        }
        let idle =
            PortKind::ALL.iter().flat_map(|&kind| self.scale.idle_links(self.measured, kind));
        let idle = IndexSet::<usize>::from_iter(idle);
        all.extend(self.dead_switch(&idle));
        let usual =
            |row: usize| self.expected[row][TxBytes].max(self.expected[row][TxPackets]).max(0.0);
        for row in self.top_links(3, |row| {
            if idle.contains(&row) && !lossy.contains(&row) { usual(row) } else { 0.0 }
        }) {
            let form = ("is down, and routes avoid it".into(), json!({ "reconvergence": "0us" }));
            all.push(self.fault(CauseKind::LinkDown, row, [form]));
        }
        all
    }

    /// The switch that should be busiest among those whose measured links are all `idle`.
    fn dead_switch(&self, idle: &IndexSet<usize>) -> Option<Hypothesis> {
        let ports = self.ports();
        let is_quiet =
            |row: usize| idle.contains(&row) || self.measured[row].known().all(|it| it.1 == 0.0);
        let is_dead = |row| ports.tier(row) > 0 && ports.rows_of(ports.node(row)).all(is_quiet);
        let usual = |row: usize| self.expected[row][TxBytes].max(self.expected[row][TxPackets]);
        let row = *self
            .top(1, |row| if idle.contains(&row) && is_dead(row) { usual(row) } else { 0.0 })
            .first()?;
        let name = ports.topology.name(ports.node(row));
        let fault = json!({ "kind": CauseKind::SwitchDown, "on": name, "reconvergence": "0us" });
        let forms = vec![self.with_fault(format!("{name} is down, and routes avoid it"), fault)];
        Some(Hypothesis { kind: CauseKind::SwitchDown, place: name.into(), forms })
    }

    fn with_fault(&self, description: String, fault: Value) -> Form {
        let known = self.scenario.document.faults.iter().map(crate::scenario::json);
        form(description, "faults".into(), Value::from_iter(known.chain([fault])))
    }

    fn slow_links(&self) -> Vec<Hypothesis> {
        let ports = self.ports();
        // Both ends of a slow link queue what they send over it, and pause what feeds them.
        let ends_pause = |row: usize| match ports.kind(row) {
            PortKind::BetweenSwitches => {
                self.node_excess(row, PfcSent) * self.node_excess(ports.peer(row), PfcSent)
            }
            _ => 0.0,
        };
        let mut links =
            IndexSet::<usize>::from_iter(self.top_links(3, |row| self.excess(row, Marks)));
        links.extend(self.top_links(1, |row| self.excess(row, PeakQueue)));
        links.extend(self.top_links(1, |row| self.excess(row, CnpsSent)));
        links.extend(self.top_links(2, ends_pause));
        let of_link = |row| {
            self.fault(
                CauseKind::SlowLink,
                row,
                SLOW_SHARES.map(|share| self.slowed(row, "runs", share)),
            )
        };
        links.into_iter().map(of_link).collect()
    }

    fn wrong_classes(&self) -> Vec<Hypothesis> {
        let hypothesis = |place: &str, form| Hypothesis {
            kind: CauseKind::WrongClass,
            place: place.into(),
            forms: vec![form],
        };
        let workloads = self.scenario.document.workloads.iter().map(|workload| workload.common());
        let marked =
            workloads.enumerate().filter(|(_, workload)| workload.dscp != 0).take(MAX_WORKLOADS);
        let mut all = Vec::from_iter(marked.map(|(index, workload)| {
            let what =
                format!("the workload {} is in a class without PFC, as with DSCP 0", workload.name);
            hypothesis(workload.name, form(what, format!("workloads[{index}].dscp"), 0))
        }));
        for row in
            self.top(1, |row| self.node_excess(row, LossyBytes) + self.node_excess(row, TxDrops))
        {
            let name = self.ports().topology.name(self.ports().node(row));
            let what =
                format!("{name} does not trust DSCP, and puts all traffic in the default class");
            all.push(hypothesis(name, form(what, format!("{name}:switch.trust"), "none")));
        }
        all
    }

    fn hash_collisions(&self) -> Option<Hypothesis> {
        let routing = self.scenario.document.routing;
        let imbalances = self.ports().uplink_imbalances(self.measured);
        let (node, _) = imbalances.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let ecmp = form(
            "the switches hash flows onto uplinks, where they collide".into(),
            "routing.balancing".into(),
            "ecmp",
        );
        let mut blind = ecmp.clone();
        blind.description =
            "the switches' hash does not tell queue pairs apart, so they collide on uplinks".into();
        blind.settings.insert("routing.hash_queue_pair".into(), "false".into());
        let is_ecmp = routing.balancing == crate::scenario::routing::Balancing::Ecmp;
        let forms = [(!is_ecmp, ecmp), (routing.hash_queue_pair.0, blind)];
        let forms =
            forms.into_iter().filter_map(|(differs, form)| differs.then_some(form)).collect();
        Some(Hypothesis {
            kind: CauseKind::HashCollisions,
            place: self.ports().topology.name(node).into(),
            forms,
        })
    }

    fn thresholds(&self, context: &Context) -> Vec<Hypothesis> {
        let queue = format!("switch.queues.{}", context.priority);
        let mut forms = Vec::from_iter([1.0 / 16.0, 0.25, 4.0, 16.0].map(|factor: f64| {
            let [kmin, kmax] =
                [context.kmin_bytes, context.kmax_bytes].map(|it| (factor * it as f64) as u64);
            Form {
                description: format!(
                    "the switches mark from about {}, unlike the scenario's",
                    Bytes::new(kmin).rounded()
                ),
                settings: everywhere(&context.ecn(kmin, kmax, context.pmax)),
            }
        }));
        forms.push(form(
            "the switches do not mark".into(),
            format!("*:{queue}.ecn.enabled"),
            false,
        ));
        forms.extend([1.0 / 512.0, 1.0 / 128.0, 1.0 / 32.0, 2.0].map(|alpha: f64| {
            form(
                format!("PFC's alpha is about {alpha}, unlike the scenario's"),
                format!("*:{queue}.pfc.alpha"),
                alpha,
            )
        }));
        let hypothesis = |place: &str, forms| Hypothesis {
            kind: CauseKind::Thresholds,
            place: place.into(),
            forms,
        };
        let mut all = vec![hypothesis(WHOLE_FABRIC, forms)];
        let marks = |table: &[Signals], row| {
            table[self.ports().rows_of(self.ports().node(row))].iter().sum::<Signals>()[Marks]
        };
        let is_silent =
            |row: usize| self.measured[row][Marks] == 0.0 && marks(self.measured, row) == 0.0;
        let others_mark = self.measured.iter().any(|port| port[Marks] > 0.0);
        for row in self.top(usize::from(others_mark), |row| {
            if is_silent(row) { marks(self.expected, row) } else { 0.0 }
        }) {
            let name = self.ports().topology.name(self.ports().node(row));
            all.push(hypothesis(
                name,
                vec![form(
                    format!("{name} does not mark"),
                    format!("{name}:{queue}.ecn.enabled"),
                    false,
                )],
            ));
        }
        all
    }
}

impl CauseKind {
    /// What to read on the devices to confirm a cause of this kind at `place`.
    pub(super) fn check(self, place: &str) -> String {
        match self {
            Self::SlowReceiver => format!("tx_prioN_pause_duration of {place} rises while rx_bytes_phy does too; then its PCIe link's speed and width"),
            Self::PauseStorm => format!("tx_prioN_pause_duration of {place} rises by a second in each second, and rx_bytes_phy stands still"),
            Self::SlowLink => format!("the negotiated speed of {place}, and a ceiling in its bytes a second"),
            Self::BitErrors => format!("FCS errors and uncorrected FEC blocks at both ends of {place}"),
            Self::LinkDown => format!("the operational status and carrier transitions of {place}"),
            Self::SwitchDown => format!("the uptime of {place}, and its routing sessions"),
            Self::IgnoreCnps => format!("rp_cnp_ignored of {place} rises, and rp_cnp_handled does not"),
            Self::IgnorePauses => format!("rx_prioN_pause of {place} rises, and rx_prioN_pause_duration does not"),
            Self::WrongClass => "the bytes of each queue at the leaves, and tx_prioN_bytes at the NICs".into(),
            Self::HashCollisions => format!("the bytes of each uplink of {place}, and its settings for hashing and load balancing"),
            Self::Thresholds => "the switches' configurations, with `rocelab import`. NICs whose DCQCN differs from the scenario's can give the same counters".into(),
        }
    }
}
