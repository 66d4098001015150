//! The chart of how evenly each switch used its uplinks.

use super::exact::exact;
use super::page::Page;
use super::sorting::sort_by;
use super::topology::utilisation_time;
use crate::report::chart::*;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::{Port, RecordedRun};

const MAX_SWITCHES: usize = 16;
/// The most uplinks drawn for one switch.
const MAX_DOTS: usize = 64;

/// The uplinks of one switch.
struct Uplinks<'a> {
    /// The busiest first.
    ports: Vec<&'a Port>,
    mean_utilisation: f64,
}

impl Uplinks<'_> {
    fn imbalance(&self) -> f64 {
        self.ports[0].utilisation() - self.mean_utilisation
    }
}

pub(super) fn add(page: &mut Page, run: &RecordedRun) {
    let mut switches = uplinks_by_switch(run);
    if switches.is_empty() {
        return;
    }
    let scope = if switches.len() > MAX_SWITCHES {
        format!("These are the {MAX_SWITCHES} least even of {} switches.", switches.len())
    } else {
        "The least even switch is first.".into()
    };
    switches.truncate(MAX_SWITCHES);
    let names = switches.iter().map(|switch| switch.ports[0].node.clone()).collect();
    let mut panel = Panel::rows("", names, 20);
    for (row, Uplinks { ports, mean_utilisation }) in (0..).map(f64::from).zip(&switches) {
        let ends = [ports[0], ports[ports.len() - 1]].map(|port| (port.utilisation(), row));
        panel.add(Shape::Line(1), GREY, ends);
        for port in ports.iter().step_by(ports.len().div_ceil(MAX_DOTS)) {
            panel
                .add(Shape::Dot, BLUE, [(port.utilisation(), row)])
                .tooltip(format!(
                    "{}: {}",
                    port.name(),
                    exact(MetricUnit::Share, port.utilisation())
                ))
                .legend("an uplink");
        }
        panel.add(Shape::Cross, VERMILION, [(*mean_utilisation, row)]).legend("the switch's mean");
    }
    let label = format!("Utilisation over {}", utilisation_time(run));
    let x = ChartAxis::new(&label, MetricUnit::Share, AxisRange::FromZero);
    let caption = scope + " Uplinks with equal loads hide each other.";
    page.chart(Chart::new("uplinks", "Uplink balance", x, vec![panel]), &caption);
}

/// The switches that have several uplinks and sent data on any, the least even first.
fn uplinks_by_switch(run: &RecordedRun) -> Vec<Uplinks<'_>> {
    let uplinks =
        Vec::from_iter(run.ports.iter().filter(|port| {
            port.tier > 0 && run.peer(port).is_some_and(|peer| peer.tier > port.tier)
        }));
    let used = uplinks
        .chunk_by(|a, b| a.node == b.node)
        .filter(|ports| ports.len() > 1 && ports.iter().any(|port| port.tx_data_packets > 0));
    let mut switches = Vec::from_iter(used.map(|ports| {
        let mut ports: Vec<&Port> = ports.into();
        sort_by(&mut ports, |a, b| b.utilisation().total_cmp(&a.utilisation()));
        let total = ports.iter().map(|port| port.utilisation()).sum::<f64>();
        Uplinks { mean_utilisation: total / ports.len() as f64, ports }
    }));
    sort_by(&mut switches, |a, b| b.imbalance().total_cmp(&a.imbalance()));
    switches
}
