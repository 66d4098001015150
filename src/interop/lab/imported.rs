//! What an importer of measurements returns.

use indexmap::{IndexMap, IndexSet};

use crate::results::measured::Measurement;
use crate::scenario::Error;

/// Each test gets a folder.
const MAX_TESTS: usize = 1000;
const MAX_OTHER_CAUSES: usize = 5;

/// A measurement, and what was assumed in making the scenario that is like it.
#[derive(Debug)]
pub(crate) struct ImportedMeasurement {
    pub measurement: Measurement,
    pub notes: Vec<String>,
}

/// One test of a benchmark's output, with all its repeats.
#[derive(Debug)]
pub(crate) struct ImportedTest {
    /// A plain word for the kind of test, such as `all_reduce` or `write_bw`.
    pub kind: String,
    /// The file and line at which its first run begins.
    pub place: String,
    pub imported: ImportedMeasurement,
}

/// The tests in some files, of which there is at least one.
#[derive(Debug)]
pub(crate) struct ImportedTests {
    pub tests: Vec<ImportedTest>,
    /// A sentence on each run that could not be imported.
    pub skipped: Vec<String>,
}

/// A file's runs, or why each cannot be used.
type Runs<Run> = Vec<Result<Run, Error>>;

/// Sorts the runs of each file into tests: runs of which `describe` says the same are repeats, or
/// further sizes. A run that cannot be used is skipped with a sentence, but a file that has only
/// such runs is refused, with their causes.
pub(super) fn sort_into_tests<Run>(
    files: impl Iterator<Item = Result<Runs<Run>, Error>>,
    describe: impl Fn(&Run) -> String,
) -> Result<(Vec<Vec<Run>>, Vec<String>), Error> {
    let mut tests = IndexMap::<String, Vec<Run>>::new();
    let mut skipped = Vec::new();
    for runs in files {
        let runs = runs?;
        if let (Some(Err(first)), true) = (runs.first(), runs.iter().all(Result::is_err)) {
            let errors = runs.iter().filter_map(|run| run.as_ref().err());
            let causes = IndexSet::<_>::from_iter(errors.map(|error| &error.0.cause));
            let others = causes.iter().skip(1).take(MAX_OTHER_CAUSES);
            return Err(first.clone().listing(others.map(|cause| format!("another run: {cause}"))));
        }
        for run in runs {
            match run {
                Ok(run) => tests.entry(describe(&run)).or_default().push(run),
                Err(error) => skipped.push(format!("SKIPPED {error}")),
            }
        }
    }
    if tests.len() > MAX_TESTS {
        let cause = format!("{} different tests are over the limit of {MAX_TESTS}", tests.len());
        return Err(Error::new("", cause, "import a part"));
    }
    Ok((tests.into_values().collect(), skipped))
}
