//! What `diff` says of the worlds in which it compared the two sides.

use comfy_table::Table;

use crate::analysis::count;
use crate::analysis::doubts::Doubt;
use crate::experiment::diff::{Decision, Diff, DiffVerdict, MetricDiff, WorldDiff};
use crate::report::doubts::world_name;
use crate::report::layout::{metric_label, new_table, sanitized};
use crate::results::metrics::{self, MetricUnit};

pub(in crate::report) const LEGEND: &str =
    "Each figure is B against A. ! marks a regression, and ? an undecided metric.";

/// The first sentence, if the verdict is not shown to hold in every world.
pub(in crate::report) fn headline(diff: &Diff) -> Option<String> {
    diff.robust.filter(|is_robust| !is_robust)?;
    let keys = Vec::from_iter(decisive(diff).into_iter().map(|doubt| format!("`{}`", doubt.key)));
    let which = if keys.len() == 1 { "which is" } else { "which are" };
    let keys = sanitized(&keys.join(" and "));
    Some(match is_contradicted(diff) {
        true => format!("The verdict DEPENDS on {keys}, {which} only assumed."),
        false => format!(
            "The verdict MAY DEPEND on {keys}, {which} only assumed: some worlds are undecided."
        ),
    })
}

fn is_contradicted(diff: &Diff) -> bool {
    let fails = |world: &WorldDiff| world.verdict == Decision::Fail;
    diff.worlds.iter().any(|world| {
        fails(world) && !fails(&diff.worlds[0])
            || diff.worlds.iter().any(|other| other.contradicts(world))
    })
}

/// The doubts on which the verdict depends: those that alone set two worlds apart. Where some
/// contradict each other, worlds that are merely undecided do not count.
pub(in crate::report) fn decisive(diff: &Diff) -> Vec<Doubt> {
    let keys_where = |are_apart: &dyn Fn(&WorldDiff, &WorldDiff) -> bool| {
        let pairs = diff.worlds.iter().flat_map(|a| diff.worlds.iter().map(move |b| (a, b)));
        let apart = pairs.filter(|(a, b)| are_apart(a, b));
        Vec::from_iter(apart.filter_map(|(a, b)| a.world.only_difference(&b.world)))
    };
    let mut keys = keys_where(&WorldDiff::contradicts);
    if keys.is_empty() {
        keys = keys_where(&|a, b| !a.agrees_with(b));
    }
    let doubts = diff.doubts.iter().flatten().filter(|doubt| doubt.matters);
    doubts.filter(|doubt| keys.is_empty() || keys.contains(&doubt.key.as_str())).cloned().collect()
}

/// The verdict in each world, with the change of each gated metric that changes in any.
pub(in crate::report) fn table(diff: &Diff) -> Table {
    let rows = diff.worlds.iter().flat_map(|world| &world.healthy.metrics);
    let changing = rows.filter(|row| row.gated && row.verdict != DiffVerdict::Same);
    let metrics = indexmap::IndexSet::<_>::from_iter(changing.map(|row| &row.contrast.metric));
    let labels = Vec::from_iter(metrics.iter().map(|metric| sanitized(metric_label(metric))));
    let header = ["World", "B"].into_iter().chain(labels.iter().map(String::as_str));
    let mut table = new_table(&Vec::from_iter(header));
    for WorldDiff { world, verdict, healthy } in &diff.worlds {
        let verdict = match verdict {
            Decision::Fail if !healthy.failures.is_empty() => "fails an expectation",
            Decision::Fail => "fails",
            Decision::Undecided => "undecided",
            Decision::Pass => "passes",
        };
        let name = world_name(world, diff.doubts.as_deref().unwrap_or_default());
        let cells = metrics.iter().map(|metric| healthy.row(metric).map(change));
        table.add_row(
            [name, verdict.into()].into_iter().chain(cells.map(Option::unwrap_or_default)),
        );
    }
    table
}

fn change(row: &MetricDiff) -> String {
    let before = row.contrast.before.mean;
    let change = row.contrast.difference.mean;
    let figure = match metrics::unit(&row.contrast.metric) {
        MetricUnit::Share => format!("{:+.1} points", 100.0 * change),
        _ if before == 0.0 => format!("{change:+.1}"),
        _ => format!("{:+.1}%", 100.0 * change / before),
    };
    match row.decision() {
        Decision::Fail => format!("! {figure}"),
        Decision::Undecided => format!("? {figure}"),
        Decision::Pass => figure,
    }
}

/// The sentence for a verdict that holds in every world.
pub(in crate::report) fn agreement(diff: &Diff) -> Option<String> {
    let doubts = diff.doubts.as_ref().filter(|_| diff.robust == Some(true))?;
    let that_matter = doubts.iter().filter(|doubt| doubt.matters);
    let keys = Vec::from_iter(that_matter.map(|doubt| format!("`{}`", doubt.key)));
    let keys = sanitized(&keys.join(", "));
    let worlds = count(diff.worlds.len(), "world");
    Some(match diff.worlds.first()?.verdict {
        _ if doubts.is_empty() => return None,
        _ if keys.is_empty() => {
            format!("Of {} in doubt, none matters here.", count(doubts.len(), "assumed value"))
        }
        Decision::Undecided => {
            format!("B fails in none of the {worlds} of the assumed values that matter: {keys}.")
        }
        _ => format!(
            "The healthy fabric's verdict holds in the {worlds} of the assumed values that matter: {keys}."
        ),
    })
}
