//! The timeline's panels on the whole fabric: packet counts, pauses and sending rates.

use super::columns::{Columns, empty_panel};
use crate::report::chart::*;
use crate::report::html::exact::exact;
use crate::results::metrics::MetricUnit;
use crate::results::recorded::Bin;

/// A counter, summed over all ports.
pub(super) fn counts_panel(
    columns: &Columns,
    title: &str,
    colour: Colour,
    of: fn(&Bin) -> f64,
) -> Panel {
    let (totals, worst) = columns.of_fabric(&|bins| bins.iter().map(of).sum(), |a, b| a + b);
    if worst.iter().all(Option::is_none) {
        return empty_panel(title);
    }
    let mut panel = Panel::new(
        &format!("{title} in each {}", columns.width()),
        ChartAxis::new("packets", MetricUnit::Count, AxisRange::FromZero),
        62,
    );
    panel.add(Shape::Polygon, colour, columns.area(&totals));
    columns.add_tooltips(&mut panel, &|column| {
        worst[column].map(|(most, port)| {
            format!(
                "{}, of which {} at {}",
                exact(MetricUnit::Count, totals[column]),
                exact(MetricUnit::Count, most),
                port.name()
            )
        })
    });
    panel
}

/// The mean number of paused ports.
pub(super) fn pauses_panel(columns: &Columns) -> Panel {
    let (totals, worst) = columns.of_fabric(
        &|bins| {
            bins.iter().map(|bin| bin.paused_us).sum::<f64>()
                / (bins[bins.len() - 1].end_us - bins[0].start_us)
        },
        |a, b| a + b,
    );
    if worst.iter().all(Option::is_none) {
        return empty_panel("PFC pauses");
    }
    let pauses_sent =
        columns.of_fabric(&|bins| bins.iter().map(|bin| bin.pauses_sent).sum(), |a, b| a + b).0;
    let mut panel = Panel::new(
        "Ports that PFC holds paused",
        ChartAxis::new("ports", MetricUnit::Count, AxisRange::FromZero),
        70,
    );
    panel.add(Shape::Polygon, PURPLE, columns.area(&totals));
    columns.add_tooltips(&mut panel, &|column| {
        worst[column].map(|(share, port)| {
            format!(
                "{:.2} ports on average; {} pauses began\n{} was paused for {:.1}%",
                totals[column],
                exact(MetricUnit::Count, pauses_sent[column]),
                port.name(),
                100.0 * share
            )
        })
    });
    panel
}

/// The slowest, median and fastest sending rate among the NICs that sent data.
pub(super) fn rates_panel(columns: &Columns) -> Panel {
    let senders =
        columns.run.ports.iter().filter(|port| port.tier == 0 && port.tx_data_packets > 0);
    let mean = |bins: &[Bin]| {
        bins.iter().map(|bin| bin.tx_gbps * (bin.end_us - bin.start_us)).sum::<f64>()
            / (bins[bins.len() - 1].end_us - bins[0].start_us)
    };
    let by_nic = Vec::from_iter(senders.map(|port| columns.of_port(port, &mean)));
    if by_nic.is_empty() {
        return empty_panel("Senders");
    }
    let mut slowest = Vec::new();
    let mut median = Vec::new();
    let mut fastest = Vec::new();
    for column in 0..columns.spans.len() {
        let mut rates = Vec::from_iter(by_nic.iter().map(|rates| rates[column]));
        rates.sort_by(f64::total_cmp);
        slowest.push(rates[0]);
        median.push(rates[rates.len() / 2]);
        fastest.push(rates[rates.len() - 1]);
    }
    let mut panel = Panel::new(
        &format!("Sending rate of each NIC ({})", by_nic.len()),
        ChartAxis::new("on the wire", MetricUnit::Gbps, AxisRange::FromZero),
        100,
    );
    panel
        .add(
            Shape::Polygon,
            pale(BLUE),
            columns
                .step_line(&fastest)
                .into_iter()
                .chain(columns.step_line(&slowest).into_iter().rev()),
        )
        .legend("slowest to fastest");
    panel.add(Shape::Line(2), BLUE, columns.step_line(&median)).legend("median");
    columns.add_tooltips(&mut panel, &|column| {
        Some(format!(
            "slowest {:.2}, median {:.2}, fastest {:.2} Gb/s",
            slowest[column], median[column], fastest[column]
        ))
    });
    panel
}
