//! How evenly each switch used its uplinks.

use super::Page;
use crate::report::chart::*;
use crate::report::layout::exact;
use crate::results::recorded::{Port, Recorded};

const SWITCHES: usize = 16;
const DOTS: usize = 64;

pub(super) fn add(page: &mut Page, run: &Recorded) {
    let uplinks =
        Vec::from_iter(run.ports.iter().filter(|port| {
            port.tier > 0 && run.peer(port).is_some_and(|peer| peer.tier > port.tier)
        }));
    let used = uplinks
        .chunk_by(|a, b| a.node == b.node)
        .filter(|own| own.len() > 1 && own.iter().any(|port| port.tx_data_packets > 0));
    let mut switches = Vec::from_iter(used.map(|own| {
        let mut own: Vec<&Port> = own.into();
        own.sort_by(|a, b| b.utilisation.total_cmp(&a.utilisation));
        (own.iter().map(|port| port.utilisation).sum::<f64>() / own.len() as f64, own)
    }));
    switches.sort_by(|a, b| (b.1[0].utilisation - b.0).total_cmp(&(a.1[0].utilisation - a.0)));
    let scope = if switches.len() > SWITCHES {
        format!("These are the {SWITCHES} least even of {} switches.", switches.len())
    } else {
        "The least even switch is first.".into()
    };
    switches.truncate(SWITCHES);
    let mut panel =
        Panel::rows("", switches.iter().map(|(_, own)| own[0].node.clone()).collect(), 20);
    for (row, (mean, own)) in (0..).map(f64::from).zip(&switches) {
        panel.add(
            Shape::Line(1),
            GREY,
            [own[0], own[own.len() - 1]].map(|port| (port.utilisation, row)),
        );
        for port in own.iter().step_by(own.len().div_ceil(DOTS)) {
            panel
                .add(Shape::Dot, BLUE, [(port.utilisation, row)])
                .tip(format!("{}: {}", port.name(), exact("_share", port.utilisation)))
                .key("an uplink");
        }
        panel.add(Shape::Cross, VERMILION, [(*mean, row)]).key("their mean");
    }
    if !switches.is_empty() {
        page.chart(
            Chart::new(
                "uplinks",
                "Uplink balance",
                Axis::new("Utilisation over the whole run", "_share", Spacing::FromZero),
                vec![panel],
            ),
            scope + " Uplinks with equal loads hide each other.",
        );
    }
}
