//! Diagrams of the fabric by tiers, with links coloured by utilisation, pause time and drops.

use comfy_table::Table;
use indexmap::IndexMap;

use super::diagram::{Diagram, Link};
use super::page::Page;
use crate::report::chart::*;
use crate::report::layout::new_table;
use crate::report::numbers::quantity;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::{Port, RecordedRun};

/// How many of the worst ports the table lists for each measure.
const WORST_PORTS: usize = 5;

/// A figure of each port, by which links are coloured.
#[derive(Clone, Copy)]
struct Measure {
    name: &'static str,
    unit: MetricUnit,
    of: fn(&Port) -> f64,
}

const UTILISATION: Measure =
    Measure { name: "utilisation", unit: MetricUnit::Share, of: Port::utilisation };
const PAUSE_TIME: Measure =
    Measure { name: "pause time", unit: MetricUnit::Microseconds, of: |port| port.paused_us };
const DROPS: Measure =
    Measure { name: "drops", unit: MetricUnit::Count, of: |port| port.drops as f64 };

pub(super) fn add(page: &mut Page, run: &RecordedRun) {
    let diagram = Diagram::new(run.ports.iter().map(|it| (it.tier, &it.node[..], &it.peer[..])));
    let grouping = diagram.grouping();
    for Measure { name, unit, of } in [UTILISATION, PAUSE_TIME, DROPS] {
        let Some(&worst) = run.top_ports(1, of).first() else { continue };
        let full_scale = if unit == MetricUnit::Share { 1.0 } else { of(worst) };
        let links = run.ports.iter().map(|it| Link {
            node: &it.node,
            peer: &it.peer,
            port: it.name(),
            value: of(it),
        });
        let panel = diagram.draw(&Vec::from_iter(links), unit, full_scale);
        let caption = format!(
            "A link has the worse of its two directions, and is grey if that is 0.{grouping} The worst is {}, with {}.",
            worst.name(),
            quantity(unit, of(worst))
        );
        let file = format!("topology-{}", name.replace(' ', "-"));
        page.chart(
            Chart::new(&file, &format!("Links by {name}"), ChartAxis::Hidden, vec![panel]),
            &caption,
        );
    }
    page.table(worst_ports(run));
    page.text(format!("Utilisation is over {}.", utilisation_time(run)));
}

/// The time that [`Port::utilisation`] is a share of, in words.
pub(super) fn utilisation_time(run: &RecordedRun) -> String {
    run.result.totals.busy_us.map_or("the whole run".into(), |busy| {
        format!("the {} with traffic", quantity(MetricUnit::Microseconds, busy))
    })
}

fn worst_ports(run: &RecordedRun) -> Table {
    let by: [fn(&Port) -> f64; 4] =
        [DROPS.of, |port| port.peak_queue_bytes as f64, PAUSE_TIME.of, UTILISATION.of];
    let worst = IndexMap::<_, _>::from_iter(
        by.iter().flat_map(|&by| run.top_ports(WORST_PORTS, by)).map(|port| (port.name(), port)),
    );
    let mut table =
        new_table(&["The worst ports", "Utilisation", "Peak queue", "Marks", "Paused", "Drops"]);
    for (name, port) in worst {
        let figures = [
            (MetricUnit::Share, port.utilisation()),
            (MetricUnit::Bytes, port.peak_queue_bytes as f64),
            (MetricUnit::Count, port.ecn_marks as f64),
            (MetricUnit::Microseconds, port.paused_us),
            (MetricUnit::Count, port.drops as f64),
        ];
        table.add_row([name].into_iter().chain(figures.map(|(unit, value)| quantity(unit, value))));
    }
    table
}
