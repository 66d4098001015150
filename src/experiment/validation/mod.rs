//! The cases of `rocelab validate`, whose answers come from arithmetic, from peers or from hardware,
//! and for `fast` from the exact engine. `docs/validation.md` explains each.

mod buffers;
mod case;
mod check;
mod fast;
mod hardware;
mod lossy;
mod ns3;
mod tcp;
mod transport;
mod uet;

use rayon::prelude::*;

use case::{Case, CaseRunner};
use check::Checks;
pub(crate) use check::{Check, CheckOutcome};

use crate::Error;

/// Runs the cases whose names contain `filter`, with `changes` applied to every scenario.
pub(crate) fn run(filter: &str, quick: bool, changes: &[(&str, &str)]) -> Checks {
    let all = [
        transport::CASES,
        buffers::CASES,
        tcp::CASES,
        ns3::CASES,
        uet::CASES,
        hardware::CASES,
        lossy::CASES,
        fast::CASES,
    ]
    .into_iter()
    .flatten();
    let cases: Vec<&Case> =
        all.filter(|case| case.name.contains(filter) && !(quick && case.is_slow)).collect();
    if cases.is_empty() {
        return Err(Error::new(
            "",
            format!("no {}case is named like `{filter}`", if quick { "quick " } else { "" }),
            "try closed, ns3, uet, hardware or fast",
        ));
    }
    let checks = cases.par_iter().map(|case| {
        let checks = (case.run)(&CaseRunner { case: case.name, changes })?;
        Ok(checks
            .into_iter()
            .map(|check| Check { case: case.name.into(), source: case.source, ..check })
            .collect())
    });
    Ok(checks.collect::<Vec<Checks>>().into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}
