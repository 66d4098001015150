//! A ticket's steps, and its rollback.

use super::counters::rate;
use super::markdown::{blocks, bullets, code, table};
use crate::analysis::{count, list_first_few};
use crate::experiment::ticket::{Action, Group, Rollout, State, Step, Ticket};
use crate::interop::devices::Procedure;
use crate::report::fast::share;

pub(super) fn devices(are_hosts: bool, number: usize) -> String {
    match number {
        _ if are_hosts => count(number, "host"),
        1 => "1 switch".into(),
        _ => format!("{number} switches"),
    }
}

fn tier_name(tier: u8) -> String {
    if tier == 0 { "the NICs".into() } else { format!("tier {tier}") }
}

/// `leaf3 (the canary of tier 1)`.
pub(super) fn title(step: &Step) -> String {
    let names = Vec::from_iter(step.devices.values().flatten().cloned());
    let kind = if step.canary { "the canary of" } else { "in" };
    let place = if step.tier == 0 && !step.canary {
        "hosts".into()
    } else {
        format!("{kind} {}", tier_name(step.tier))
    };
    format!("{} ({place})", list_first_few(names.into_iter()))
}

fn group<'a>(ticket: &'a Ticket, name: &str) -> &'a Group {
    ticket.groups.iter().find(|group| group.name == name).expect("a step names its groups")
}

/// The devices of a step, and the file that each gets.
fn cells(ticket: &Ticket, step: &Step, action: fn(&Group) -> &Action) -> [String; 2] {
    let names = Vec::from_iter(step.devices.values().flatten());
    let has_canary = ticket.rollout.steps.iter().any(|each| each.canary && each.tier == step.tier);
    let who = match &names[..] {
        [only] if step.canary => format!("{}, the canary of {}", code(only), tier_name(step.tier)),
        [only] => code(only),
        _ if step.canary => {
            format!("{}, the canary", list_first_few(names.iter().map(|n| code(n))))
        }
        _ if has_canary => format!("The rest of {}", tier_name(step.tier)),
        _ => devices(step.tier == 0, names.len()),
    };
    let files = step.devices.keys().map(|name| code(&action(group(ticket, name)).file));
    [who, Vec::from_iter(files).join(", ")]
}

fn state_cells(state: Option<State>) -> [String; 3] {
    let Some(state) = state else { return ["not simulated".into(), String::new(), String::new()] };
    let warning = if state.harmful { " **Do not stop here.**" } else { "" };
    [
        format!("{:+.1}%{warning}", 100.0 * state.tail_change),
        rate(state.pfc_frames_per_second),
        rate(state.drops_per_second),
    ]
}

fn commands(action: &Action) -> String {
    Vec::from_iter(action.commands.iter().map(|command| code(command))).join(", then ")
}

pub(super) fn section(ticket: &Ticket) -> String {
    let rows = (1..).zip(&ticket.rollout.steps).map(|(number, step): (usize, _)| {
        let cells = cells(ticket, step, |group| &group.change);
        [number.to_string()].into_iter().chain(cells).chain(state_cells(step.state)).collect()
    });
    let before = ["Before", "", ""].map(String::from).into_iter();
    let rows =
        [before.chain(state_cells(Some(ticket.rollout.start))).collect()].into_iter().chain(rows);
    let header = ["Step", "Devices", "File", "Then: tail", "PFC frames a second", "Drops a second"];
    let how = ticket.groups.iter().map(|group| {
        let save = Procedure::of(group.dialect).map(|procedure| procedure.save.map(code));
        let keep = match (&group.persistent, save) {
            (Some([change, _]), _) => commands(change),
            (_, save) => save.flatten().unwrap_or("The commit keeps it".into()),
        };
        vec![code(&group.change.file), commands(&group.change), keep]
    });
    blocks([
        "## Steps".into(),
        "First read the [counters](#counters) under this traffic, and note the job's time. Read them again after each step. The rows are from few seeds, so judge the last step by the expected effect at the top.".into(),
        table(&header, rows),
        why(&ticket.rollout),
        "Copy each file to its devices. On a host, run it once for each RoCE interface. Keep the change over a reboot only after the last step has passed.".into(),
        table(&["File", "Apply it with", "Keep it over a reboot with"], how),
    ])
}

fn why(Rollout { steps, orders, seeds, .. }: &Rollout) -> String {
    let mut reasons = Vec::new();
    let order = |tiers: &[u8]| Vec::from_iter(tiers.iter().map(|&t| tier_name(t))).join(", then ");
    if let [chosen, others @ ..] = &orders[..] {
        let worst = |state: &State| {
            let drops = if state.drops_per_second > 0.0 { ", with drops" } else { "" };
            format!("{:+.1}%{drops}", 100.0 * state.tail_change)
        };
        let others =
            others.iter().map(|each| format!("{} for {}", worst(&each.worst), order(&each.tiers)));
        reasons.push(format!(
            "Each order was simulated, on {}. Between whole tiers, the worst tail of this one is {}. That of the others is {}. Unless another order is clearly better, the switches go first, from the leaves up.",
            count(*seeds, "seed"),
            worst(&chosen.worst),
            Vec::from_iter(others).join("; ")
        ));
    } else if steps.iter().any(|step| step.tier != steps[0].tier) {
        reasons.push("The switches go first, from the leaves up: a leaf carries the least traffic, and the buffers are then ready for whatever the NICs do next.".into());
    }
    if *seeds == 0 && steps.len() > 1 {
        reasons.push("The states between the steps were not simulated, since that would take long. `--check-order` simulates them.".into());
    }
    if steps.iter().any(|step| step.canary) {
        reasons.push("A canary is the most congested device of its tier, so that its counters show the change. It shows whether the device takes the file and drops nothing. Its tail need not be better.".into());
    }
    if steps.iter().any(|step| step.tier > 0) {
        reasons.push("Tier 1 is the leaves. Apply a switch's file whole, so that its PFC and ECN thresholds move together. Some switches drop frames for a moment while their buffers change, which is not simulated.".into());
    }
    bullets(reasons)
}

pub(super) fn rollback(ticket: &Ticket) -> String {
    let limits = &ticket.rollback_limits;
    let over = |what: &str, limit: f64| match limit {
        0.0 => format!("{what} keep rising. The simulation has none."),
        _ => format!(
            "{what} pass {} a second over the fabric, which is twice the highest simulated.",
            rate(limit)
        ),
    };
    let triggers = [
        "At any step, a device refuses its file, a PFC watchdog fires where one is on, or there are drops that the step's row does not have.".into(),
        format!("After the last step, the job is over {} slower than you measured before.", share(limits.slowdown)),
        over("After the last step, drops on the lossless priority", limits.drops_per_second),
        over("After the last step, the NICs' timeouts", limits.timeouts_per_second),
        over("After the last step, the switches' PFC frames come faster than before the change, and", limits.pfc_frames_per_second),
    ];
    let rows = ticket.rollout.steps.iter().enumerate().rev().map(|(index, step)| {
        let groups = step.devices.keys().map(|name| commands(&group(ticket, name).rollback));
        let how = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(groups)).join("; or ");
        let cells = cells(ticket, step, |group| &group.rollback);
        [(index + 1).to_string()].into_iter().chain(cells).chain([how]).collect()
    });
    let persistent = ticket.groups.iter().filter_map(|group| group.persistent.as_ref());
    let persistent =
        persistent.map(|[_, undo]| format!(", and run {} on its hosts", code(&undo.file)));
    blocks([
        "## Rollback".into(),
        "Roll back if any of these happens:".into(),
        bullets(triggers),
        "Undo the steps that were made, the last first. The fabric then passes through the same states as on the way in.".into(),
        table(&["Undoes step", "Devices", "File", "Apply it with"], rows),
        format!("If the change was kept over a reboot, save each switch's configuration again{}.", String::from_iter(persistent)),
    ])
}
