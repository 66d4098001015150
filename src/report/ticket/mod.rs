//! A change ticket for people: `ticket.md`, and the summary on the terminal.

mod counters;
mod effect;
mod markdown;
mod steps;

use std::path::Path;

use indexmap::IndexSet;
use markdown::{blocks, bullets, code, table, text};

use super::layout::{sanitized, wrapped};
use super::stress;
use crate::analysis::list_first_few;
use crate::experiment::ticket::{Group, Ticket};
use crate::interop::devices::Dialect;
use crate::interop::devices::export::Basis;

const DCQCN_CHECK: &str = "A ConnectX-7 or later may run another algorithm than DCQCN, and this ticket's figures do not hold for that. Stop unless `mlxconfig -d DEVICE query ROCE_CC_LEGACY_DCQCN` shows True, or the NIC has no such setting.";

/// The summary on the terminal. `page` is where `ticket.md` is.
pub(crate) fn ticket(ticket: &Ticket, page: &Path) -> String {
    let lines = first_lines(ticket).into_iter().chain([effect::headline(ticket)]);
    let lines = lines.chain(effect::reason(ticket)).chain(effect::exact_check(ticket));
    let steps = (1..).zip(&ticket.rollout.steps);
    let steps = steps.map(|(number, step)| format!("  {number}. {}\n", steps::title(step)));
    format!(
        "A change to {}.\n{}{}Wrote {}, with the devices' files beside it. Review them first: rocelab has tried them on no device.\n",
        scope(ticket),
        String::from_iter(lines.map(|line| wrapped(&sanitized(&line)) + "\n")),
        String::from_iter(steps),
        sanitized(&page.display().to_string())
    )
}

/// The text of `ticket.md`.
pub(crate) fn ticket_page(ticket: &Ticket) -> String {
    let inputs = Vec::from_iter(ticket.inputs.iter().map(|input| code(input))).join(" and ");
    blocks([
        format!("# Change ticket: {}", scope(ticket)),
        bullets(first_lines(ticket).iter().map(|line| text(line))),
        format!("**{}**", text(&effect::headline(ticket))),
        text(&effect::reason(ticket).unwrap_or_default()),
        text(&effect::exact_check(ticket).unwrap_or_default()),
        text(&effect::stress_tests(ticket).unwrap_or_default()),
        format!(
            "rocelab {} made this ticket from {inputs}. Its figures are simulated, and its files and commands have been tried on no device.",
            env!("CARGO_PKG_VERSION")
        ),
        "## What changes".into(),
        blocks(ticket.groups.iter().map(group)),
        effect::section(ticket),
        steps::section(ticket),
        counters::section(ticket),
        steps::rollback(ticket),
    ]) + "\n"
}

/// What an approver must know, with any dependence on a doubt first.
fn first_lines(ticket: &Ticket) -> Vec<String> {
    let verdict = (!ticket.passed).then(|| "Do not deploy this as it stands.".to_owned());
    let rare_failure = stress::rare_failure(&ticket.effect.stress_tests, &[]);
    let mut lines =
        Vec::from_iter(verdict.into_iter().chain(rare_failure).chain(ticket.warnings.clone()));
    if let Some(dependence) = effect::dependence(ticket) {
        lines.insert(if ticket.robust.is_some() { 0 } else { lines.len() }, dependence);
    }
    lines
}

/// `10 switches and 8 hosts`.
fn scope(ticket: &Ticket) -> String {
    let nodes = |of_hosts: bool| {
        let groups = ticket.groups.iter().filter(|each| (each.dialect == Dialect::Nic) == of_hosts);
        let devices = groups.flat_map(|group| &group.devices);
        IndexSet::<_>::from_iter(devices.filter_map(|name| name.split(':').next())).len()
    };
    let parts = [(false, nodes(false)), (true, nodes(true))].into_iter().filter(|(_, n)| *n > 0);
    Vec::from_iter(parts.map(|(of_hosts, number)| steps::devices(of_hosts, number))).join(" and ")
}

fn group(group: &Group) -> String {
    let names = list_first_few(group.devices.iter().map(|name| code(name)));
    let basis = match group.basis {
        _ if group.dialect == Dialect::Nic => {
            "The values before are the scenario's, and the rollback restores those. Read the NICs' own first, as with `grep -r . /sys/class/net/IF/ecn` and `mlnx_qos -i IF`, and stop if they differ."
        }
        Basis::Own => "The files were made from each switch's own configuration.",
        Basis::Template => {
            "The files were made from one switch's configuration, so they fit only switches that have its profiles and ports."
        }
        Basis::Scenario => "The files were made from a made-up configuration.",
    };
    let changes_dcqcn = group.changes.iter().any(|change| change.key.starts_with("dcqcn."));
    let rows = group
        .changes
        .iter()
        .map(|change| vec![code(&change.key), text(&change.before), text(&change.after)]);
    blocks([
        format!("### `{}/`: {names} ({})", group.name, group.dialect),
        table(&["Setting", "Before", "After"], rows),
        format!("`{}/devices.txt` lists the devices. {basis}", group.name),
        if changes_dcqcn { DCQCN_CHECK.into() } else { String::new() },
        bullets(group.notes.iter().map(|note| format!("Note: {}", text(note)))),
    ])
}
