//! What a command of many runs says of those that had `fast`.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct FastRuns {
    pub runs: usize,
    /// Those of them in which nothing was skipped.
    pub exact_runs: usize,
    /// The largest error of any.
    pub error: f64,
}

impl FastRuns {
    /// From the JSON of results, or of their summaries. `None` if none had `fast`.
    pub fn of<'a>(results: impl IntoIterator<Item = &'a Value>) -> Option<Self> {
        Self::sum(results.into_iter().map(|result| {
            let fast = &result["fast"];
            let error = fast["error"].as_f64()?;
            Some(Self { runs: 1, exact_runs: fast["exact"].is_string().into(), error })
        }))
    }

    /// Whether any run was not exact.
    pub fn has_skipped(self) -> bool {
        self.exact_runs < self.runs
    }

    pub fn sum(parts: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        parts.into_iter().flatten().reduce(|a, b| Self {
            runs: a.runs + b.runs,
            exact_runs: a.exact_runs + b.exact_runs,
            error: a.error.max(b.error),
        })
    }
}

/// Sums runs as they end, on any thread.
#[derive(Debug, Default)]
pub(crate) struct FastTally(Mutex<Option<FastRuns>>);

impl FastTally {
    pub fn add<'a>(&self, results: impl IntoIterator<Item = &'a Value>) {
        let more = FastRuns::of(results);
        let mut sum = self.0.lock().expect("nothing panics under the lock");
        *sum = FastRuns::sum([*sum, more]);
    }

    pub fn total(&self) -> Option<FastRuns> {
        *self.0.lock().expect("nothing panics under the lock")
    }
}
