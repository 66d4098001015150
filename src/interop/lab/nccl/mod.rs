//! The output of nccl-tests. `text` and `json` read runs, and runs that are alike make a test.

mod collective;
mod json;
mod layout;
mod row;
mod run;
mod scenario;
mod setup;
mod table;
mod text;

use std::collections::BTreeSet;

pub(crate) use collective::Collective;
use layout::Layout;
use run::Run;
use scenario::UsableRun;

use super::imported::{ImportedTests, sort_into_tests};
use super::table::check_row_limit;
use crate::analysis::list_first_few;
use crate::interop::rows::{at_line, in_file};
use crate::scenario::{Error, Source};
use crate::units::Rate;

/// Imports every test in `sources`, or only those of the `given` collective.
pub(crate) fn import(
    sources: &[Source],
    given: Option<Collective>,
    rate: Option<Rate>,
) -> Result<ImportedTests, Error> {
    let mut rows = 0;
    let files = sources.iter().map(|source| {
        let runs = chosen_runs(source, given)?;
        let runs = Vec::from_iter(runs.into_iter().map(|run| usable(source, run, given)));
        let figures = |each: &UsableRun| each.run.rows.len() * each.layout.groups.len();
        rows += runs.iter().flatten().map(figures).sum::<usize>();
        check_row_limit(source, rows).map(|()| runs)
    });
    let (tests, skipped) = sort_into_tests(files, |run| run.scenario().to_string())?;
    let tests = tests.iter().map(|runs| scenario::measure(runs, rate)).collect::<Result<_, _>>()?;
    Ok(ImportedTests { tests, skipped })
}

/// The file's runs that `given` leaves in, of which there is at least one.
fn chosen_runs(source: &Source, given: Option<Collective>) -> Result<Vec<Run>, Error> {
    let is_json = source
        .text
        .trim_start()
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with('"'));
    let mut runs = if is_json { json::runs(source)? } else { text::runs(&source.text) };
    if runs.is_empty() {
        let remedy = "give the whole output of a test such as all_reduce_perf, or its -J file";
        return Err(in_file(source, "the file has no table of nccl-tests", remedy));
    }
    let Some(given) = given else { return Ok(runs) };
    let is_alone = runs.len() == 1;
    let name = |run| collective::test_name(run).unwrap_or("an unnamed test").to_owned();
    let names = list_first_few(BTreeSet::from_iter(runs.iter().map(name)).into_iter());
    runs.retain(|run| collective::may_be(run, given, is_alone));
    if runs.is_empty() {
        let cause = format!("the file has no {given}, only {names}");
        return Err(in_file(source, cause, "leave out --collective, or name one of those"));
    }
    Ok(runs)
}

/// The run with its collective and its layout, or why it cannot be imported.
fn usable(source: &Source, run: Run, given: Option<Collective>) -> Result<UsableRun, Error> {
    let refusal = |(cause, remedy): (String, &str)| at_line(source, run.line, cause, remedy);
    let test = collective::test_name(&run).map_or("the test".into(), |name| format!("{name}_perf"));
    if let Some(cause) = run.setup.other_transport() {
        return Err(refusal((cause, "only RoCE is modelled")));
    }
    if let Some((line, message)) = &run.setup.error {
        let error = Error::from_message("", message);
        return Err(at_line(source, *line, &error.0.cause, error.remedy()));
    }
    if let Some((line, cause)) = run.error {
        // These programs' algbw is not their size over their time, so their rows look damaged.
        return Err(match test.as_str() {
            "hypercube_perf" | "alltoallv_perf" => {
                refusal((format!("there is no workload like {test}"), "import another test"))
            }
            _ => at_line(source, line, cause, "run the test again, or remove this line"),
        });
    }
    if run.measured_rows().next().is_none() {
        return Err(refusal(if run.has_failed {
            (format!("{test} failed before its first result"), "run it again")
        } else if run.rows.iter().any(|row| row.size_bytes > 0) {
            (
                format!("{test} has only the CPU's time, and too small an algbw to give its own"),
                "run it without -C 1",
            )
        } else {
            (
                format!("{test} has no table of results"),
                "give its whole output, with the table's heading",
            )
        }));
    }
    let layout = Layout::new(&run.ranks).map_err(refusal)?;
    let mut notes = Vec::new();
    let collective =
        collective::identify(&run, given, layout.group_size(), &mut notes).map_err(refusal)?;
    notes.extend(run.notes(&source.name));
    notes.extend(run.setup.notes());
    let place =
        if run.line == 0 { source.name.clone() } else { format!("{}:{}", source.name, run.line) };
    Ok(UsableRun { run, place, collective, layout, notes })
}
