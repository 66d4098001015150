//! Which collective a run measured.

use super::row::Row;
use super::run::Run;
use crate::scenario::values::keywords;

/// The programs of nccl-tests that there is no workload for.
const NOT_MODELLED: [&str; 5] = ["reduce", "gather", "scatter", "hypercube", "alltoallv"];
const PASS_COLLECTIVE: &str =
    "pass --collective all_reduce, all_gather, reduce_scatter, broadcast, all_to_all or sendrecv";

keywords! {
    /// The tests that there is a workload for.
    Collective {
        AllReduce = "all_reduce",
        AllGather = "all_gather",
        ReduceScatter = "reduce_scatter",
        Broadcast = "broadcast",
        AllToAll = "all_to_all",
        SendRecv = "sendrecv",
    }
}

impl Collective {
    /// nccl-tests' ratio of busbw to algbw.
    pub(super) fn bus_factor(self, ranks: usize) -> f64 {
        let others = (ranks - 1) as f64 / ranks as f64;
        match self {
            Self::AllReduce => 2.0 * others,
            Self::Broadcast | Self::SendRecv => 1.0,
            Self::AllGather | Self::ReduceScatter | Self::AllToAll => others,
        }
    }

    /// How far a row's busbw is from what this collective would print.
    fn misfit(self, row: &Row, ranks: usize) -> f64 {
        (row.algbw.value * self.bus_factor(ranks) - row.busbw.value).abs()
    }

    fn fits(self, run: &Run, ranks: usize) -> bool {
        run.measured_rows().all(|row| self.misfit(row, ranks) <= 0.02 + 0.02 * row.busbw.value)
    }
}

/// The test that a run names, or else that the command above it does: `all_reduce` for
/// `./build/all_reduce_perf_mpi`.
pub(super) fn test_name(run: &Run) -> Option<&str> {
    let file = run.program.as_ref().or(run.command.as_ref())?.rsplit(['/', '\\']).next()?;
    file.split("_perf").next()
}

/// Whether `--collective` leaves the run in: it does unless the run names another of nccl-tests'
/// programs. A command above the run is weaker evidence, and counts only among several runs.
pub(super) fn may_be(run: &Run, given: Collective, is_alone: bool) -> bool {
    match test_name(run).filter(|_| run.program.is_some() || !is_alone) {
        Some(name) => {
            name.parse().map_or(!NOT_MODELLED.contains(&name), |named: Collective| named == given)
        }
        None => is_alone || by_columns(run).contains(&given),
    }
}

/// The collectives that have the run's `redop` and `root`.
fn by_columns(run: &Run) -> &'static [Collective] {
    use Collective::{AllGather, AllReduce, AllToAll, Broadcast, ReduceScatter, SendRecv};
    let reduces = run.rows.iter().any(|row| row.operator.is_some());
    match (reduces, run.rows.iter().any(|row| row.has_root)) {
        (true, true) => &[],
        (true, false) => &[AllReduce, ReduceScatter, SendRecv],
        (false, true) => &[Broadcast],
        (false, false) => &[AllGather, AllToAll, SendRecv],
    }
}

/// The run's collective. An error is a cause and a remedy. Older versions do not name their test,
/// but the columns and busbw over algbw narrow it down.
pub(super) fn identify(
    run: &Run,
    given: Option<Collective>,
    ranks: usize,
    notes: &mut Vec<String>,
) -> Result<Collective, (String, &'static str)> {
    let not_modelled =
        |name| (format!("there is no workload like {name}_perf"), "import another test");
    let named = test_name(run).map(|name| name.parse().map_err(|_| not_modelled(name)));
    let known = given.map(Ok).or(named).transpose()?;
    let candidates = known.as_ref().map_or(by_columns(run), std::slice::from_ref);
    let first = candidates.first().ok_or_else(|| not_modelled("reduce"))?;
    let mut fitting =
        Vec::from_iter(candidates.iter().copied().filter(|each| each.fits(run, ranks)));
    // sendrecv's ratio is that of an all-reduce on two ranks, and near the others' on many.
    let misfit =
        |each: Collective| run.measured_rows().map(|row| each.misfit(row, ranks)).sum::<f64>();
    let mut doubt = "";
    if let [ref others @ .., Collective::SendRecv] = fitting[..]
        && !others.is_empty()
    {
        if others.iter().all(|&other| misfit(Collective::SendRecv) < misfit(other)) {
            fitting = vec![Collective::SendRecv];
        } else {
            fitting.pop();
            doubt = "; sendrecv_perf would look the same, and needs --collective sendrecv";
        }
    }
    match fitting[..] {
        [only] => {
            notes.extend(known.is_none().then(|| {
                format!("took it for {only}, by its columns and its busbw over algbw{doubt}")
            }));
            Ok(only)
        }
        [] => Err((
            format!("busbw over algbw is not that of {first} on {ranks} ranks"),
            "keep every `# Rank` line, with its group if NCCL_TESTS_SPLIT was set",
        )),
        _ => Err(("the output does not say which collective it is".into(), PASS_COLLECTIVE)),
    }
}
