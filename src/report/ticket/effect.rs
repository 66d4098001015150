//! A ticket's expected effect, and the doubts that it depends on.

use super::markdown::{blocks, code, table, text};
use crate::analysis::statistics::Estimate;
use crate::analysis::{count, list_first_few};
use crate::experiment::ticket::{Effect, Ticket};
use crate::report::fast::share;
use crate::report::layout::metric_label;
use crate::report::numbers::contrast_cells;
use crate::report::outcomes::shortfalls;
use crate::report::{assurance, stress};

/// `-17.2% (-18.0% to -16.1%)`.
fn relative(change: Estimate) -> String {
    let signed = |share: f64| format!("{:+.1}%", 100.0 * share);
    let interval = change.low.zip(change.high);
    let interval = interval.map(|(low, high)| format!(" ({} to {})", signed(low), signed(high)));
    signed(change.mean) + &interval.unwrap_or_default()
}

pub(super) fn headline(ticket: &Ticket) -> String {
    let Effect { objective, change, seeds, held_out, fast, .. } = &ticket.effect;
    let interval =
        if change.low.is_some() { "The interval is 95%." } else { "One seed gives no interval." };
    let is_held_out = *held_out && ticket.effect.stress_tests.is_empty();
    let seeds = count(*seeds, if is_held_out { "held-out seed" } else { "seed" });
    let fidelity = fast.map_or("exact runs".into(), |error| {
        format!("fast runs, which aim for an error of {}", share(error))
    });
    let objective = metric_label(objective);
    format!("Expected: {objective} {}, over {seeds} of {fidelity}. {interval}", relative(*change))
}

/// The constraints that the change makes hold.
pub(super) fn reason(ticket: &Ticket) -> Option<String> {
    let Effect { mends, mends_in, fast, exact_check, .. } = &ticket.effect;
    let world = mends_in.as_ref().map_or(String::new(), |world| format!(" and with `{world}`"));
    let is_start_refuted = exact_check.as_ref().is_some_and(|check| check.start_failed);
    let caveat = fast.filter(|_| !is_start_refuted).map_or(
        "",
        |_| " Fast runs can overstate pauses, so confirm the figure before with an exact run.",
    );
    (!mends.is_empty()).then(|| {
        format!(
            "Why: before the change{world}, {}. After it, the constraints hold.{caveat}",
            shortfalls(mends, &[])
        )
    })
}

/// Whether an exact run bears out a calibration's fast ones.
pub(super) fn exact_check(ticket: &Ticket) -> Option<String> {
    let Effect { objective, held_out, fast, exact_check, .. } = &ticket.effect;
    (*held_out && fast.is_some()).then(|| assurance::exact_check(exact_check.as_ref(), objective))
}

/// How rare a failure a calibration could have missed, and the worst tail of its stress tests.
pub(super) fn stress_tests(ticket: &Ticket) -> Option<String> {
    let Effect { stress_tests: tests, held_out, seeds, .. } = &ticket.effect;
    if tests.is_empty() {
        return held_out.then(|| format!("There was no stress test. {}", stress::untested(*seeds)));
    }
    let tail = stress::worst_tail(tests, &[]).map(|(_, tail)| format!(" Its worst tail: {tail}."));
    Some(stress::passed(tests)? + &tail.unwrap_or_default())
}

/// The first line of a ticket whose effect depends on a doubt, or may.
pub(super) fn dependence(ticket: &Ticket) -> Option<String> {
    let keys = |only_screened: bool| {
        let doubts = ticket.doubts.iter().filter(|doubt| doubt.matters || !only_screened);
        list_first_few(Vec::from_iter(doubts.map(|doubt| format!("`{}`", doubt.key))).into_iter())
    };
    match ticket.robust {
        Some(false) => {
            let failing = ticket.worlds.iter().find(|each| !each.holds).map(|each| {
                let change =
                    each.change.map(|change| format!(": the effect is {}", relative(change)));
                let broken = each.broken.first().map(|text| format!(", and `{text}` fails"));
                format!(
                    " It does not hold with `{}`{}{}.",
                    each.world,
                    change.unwrap_or_default(),
                    broken.unwrap_or_default()
                )
            });
            Some(format!(
                "This advice depends on what rocelab only assumes of your devices: {}.{} Settle that first, with `rocelab identify` in a lab.",
                keys(true),
                failing.unwrap_or_default()
            ))
        }
        None if !ticket.doubts.is_empty() => Some(format!(
            "It was not checked whether the effect depends on what rocelab only assumes of your devices: {}. `rocelab diff` checks that.",
            keys(false)
        )),
        _ => None,
    }
}

pub(super) fn section(ticket: &Ticket) -> String {
    let rows = ticket.effect.metrics.iter().map(|contrast| {
        let [label, rest @ ..] = contrast_cells(contrast);
        [code(&label)].into_iter().chain(rest).collect()
    });
    blocks([
        "## Expected effect".into(),
        table(&["Metric", "Before", "After", "Change, with its 95% interval", ""], rows),
        "`tail_us` is the p99 of the jobs' iteration times or, without jobs, of the flows' completion times. The interval covers chance, such as which paths the flows take, and not the model's own error.".into(),
        doubts(ticket),
    ])
}

fn doubts(ticket: &Ticket) -> String {
    let Some(robust) = ticket.robust.filter(|_| !ticket.doubts.is_empty()) else {
        return String::new();
    };
    let mattering = Vec::from_iter(ticket.doubts.iter().filter(|doubt| doubt.matters));
    let screened = count(ticket.doubts.len(), "assumed value");
    if mattering.is_empty() {
        return format!("Of {screened} with plausible alternatives, none moves the outcome.");
    }
    let doubts = mattering.iter().map(|doubt| {
        let others = doubt.values.get(1..).unwrap_or_default().join(", ");
        let own = doubt.values.first().map_or("", |own| own);
        vec![code(&doubt.key), text(own), text(&others), text(&doubt.reason)]
    });
    let worlds = ticket.worlds.iter().map(|each| {
        let broken = each.broken.iter().map(|constraint| format!("; {} fails", code(constraint)));
        let verdict = if each.holds { "Yes" } else { "**No**" };
        vec![
            code(&each.world.to_string()),
            each.change.map(relative).unwrap_or_default(),
            format!("{verdict}{}", String::from_iter(broken)),
        ]
    });
    let verdict =
        if robust { "holds with each alternative" } else { "does not hold with all alternatives" };
    blocks([
        format!("Of {screened}, these move the outcome. The advice {verdict}."),
        table(&["Doubt", "Assumed", "Could be", "Why"], doubts),
        table(&["World", "Effect", "The advice holds"], worlds),
    ])
}
