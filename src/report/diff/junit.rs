//! The JUnit file of `diff`.

use std::io::{self, Write};

use super::worlds;
use crate::experiment::diff::{ConditionDiff, Decision, Diff, MetricDiff};
use crate::report::junit::{self, Suite, TestCase};
use crate::report::numbers::contrast_cells;

/// Writes a suite for each condition, with a case for each metric and one for the expectations, and
/// a suite for the doubts if the verdict depends on one. What is undecided is skipped, or fails if
/// a flag says so.
pub(crate) fn diff_junit(diff: &Diff, file: &mut dyn Write) -> io::Result<()> {
    let mut suites = Vec::from_iter(diff.conditions.iter().map(|outcome| suite(diff, outcome)));
    if let Some(headline) = worlds::headline(diff) {
        let case = open_case("robust".into(), headline, diff.must_be_robust);
        suites.push(Suite { name: "doubts", cases: vec![case] });
    }
    junit::write("rocelab diff", &suites, file)
}

fn suite<'a>(diff: &Diff, outcome: &'a ConditionDiff) -> Suite<'a> {
    let of_row = |row: &MetricDiff| {
        let [_, before, after, difference, _] = contrast_cells(&row.contrast);
        let name = row.contrast.metric.clone();
        let change = format!("from {before} to {after}: {difference}");
        match row.decision() {
            Decision::Fail => TestCase::new(name, Some(change)),
            Decision::Undecided => open_case(name, format!("undecided: {change}"), diff.strict),
            Decision::Pass => TestCase::new(name, None),
        }
    };
    let failures = Some(outcome.failures.join("; ")).filter(|text| !text.is_empty());
    let expectations = TestCase::new("expectations".into(), failures);
    let cases = outcome.metrics.iter().map(of_row).chain([expectations]).collect();
    Suite { name: &outcome.condition, cases }
}

/// A case that has not passed, and is skipped unless it `fails`.
fn open_case(name: String, why: String, fails: bool) -> TestCase {
    match fails {
        true => TestCase::new(name, Some(why)),
        false => TestCase { skipped: Some(why), ..TestCase::new(name, None) },
    }
}
