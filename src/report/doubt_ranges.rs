//! What `run --doubts` adds to a run's summary.

use super::doubts::{advice, short_name, world_name};
use super::layout::{aligned, metric_label, new_table, sanitized};
use super::numbers::quantity;
use crate::analysis::count;
use crate::experiment::doubt_ranges::DoubtRanges;
use crate::results::metrics;

/// `scenario` is the scenario's path.
pub(crate) fn doubt_ranges(outcome: &DoubtRanges, scenario: &str) -> String {
    let DoubtRanges { doubts, worlds, ranges } = outcome;
    let all = count(doubts.len(), "assumed value");
    let that_matter = doubts.iter().filter(|doubt| doubt.matters).count();
    if that_matter == 0 {
        return format!("\nOf {all} in doubt, none matters here.\n");
    }
    let mut table = new_table(&["", "As assumed", "Lowest", "Highest", "Depends on"]);
    for range in ranges {
        let unit = metrics::unit(&range.metric);
        let numbers = [range.assumed, range.low, range.high].map(|value| quantity(unit, value));
        let keys = Vec::from_iter(range.depends_on.iter().map(|key| short_name(key, doubts)));
        let label = sanitized(metric_label(&range.metric));
        table.add_row([label].into_iter().chain(numbers).chain([keys.join(", ")]));
    }
    let unfinished = worlds.iter().filter(|run| !run.complete).map(|run| {
        format!("\nThe run does not finish in this world: {}.", world_name(&run.world, doubts))
    });
    format!(
        "\nOf {all} in doubt, {that_matter} can move this run. Over their {}:\n\n{}{}\n\n{}\n",
        count(worlds.len(), "world"),
        aligned(table),
        String::from_iter(unfinished),
        advice(doubts, scenario)
    )
}
