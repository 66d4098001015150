//! The output of nccl-tests.

use std::collections::BTreeSet;

use serde_json::json;

use super::imported::ImportedMeasurement;
use super::lines::output_lines;
use super::table::{TableRow, check_row_limit, link_rate, tabulate};
use crate::interop::rows::{at_line, in_file};
use crate::results::{SizeResult, WorkloadResult};
use crate::scenario::values::keywords;
use crate::scenario::{Error, Source};
use crate::units::Rate;

keywords! {
    /// The tests that there is a workload for.
    Collective {
        AllReduce = "all_reduce",
        AllGather = "all_gather",
        ReduceScatter = "reduce_scatter",
        Broadcast = "broadcast",
        AllToAll = "all_to_all",
    }
}

impl Collective {
    /// nccl-tests' ratio of busbw to algbw.
    fn bus_factor(self, ranks: u64) -> f64 {
        let others = (ranks - 1) as f64 / ranks as f64;
        match self {
            Self::AllReduce => 2.0 * others,
            Self::Broadcast => 1.0,
            _ => others,
        }
    }
}

/// What has been read from the output of one or more runs.
#[derive(Debug, Default)]
struct Log {
    test_names: BTreeSet<String>,
    /// The ranks and servers of the run that is being read.
    ranks: u64,
    servers: BTreeSet<String>,
    /// The ranks and servers of the first run. Repeats may have run on other servers.
    first_run: Option<(u64, u64)>,
    /// Whether any row has a reduction operator.
    reduces: bool,
    has_root: bool,
    /// The rows of all runs.
    rows: Vec<SizeResult>,
}

impl Log {
    fn read(&mut self, source: &Source) -> Result<(), Error> {
        let mut columns = Vec::new();
        let rows_before = self.rows.len();
        for (number, line) in output_lines(&source.text) {
            let lower = line.to_lowercase();
            let words = Vec::from_iter(lower.trim_start_matches('#').split_whitespace());
            match words[..] {
                ["collective", "test", "starting:", name] => {
                    _ = self.test_names.insert(name.trim_end_matches("_perf").into())
                }
                ["rank", rank, ..] => {
                    if !columns.is_empty() {
                        self.end_run(source)?;
                        columns.clear();
                    }
                    self.ranks =
                        self.ranks.max(rank.parse::<u32>().map_or(0, |rank| u64::from(rank) + 1));
                    self.servers.extend(
                        words.windows(2).find(|pair| pair[0] == "on").map(|pair| pair[1].into()),
                    );
                }
                ["size", "count", ..] => {
                    columns = words.iter().map(|&word| word.to_owned()).collect()
                }
                [size, count, ..]
                    if !columns.is_empty()
                        && !line.starts_with('#')
                        && [size, count].iter().all(|word| word.parse::<u64>().is_ok()) =>
                {
                    self.read_row(&columns, &words).map_err(|cause| {
                        at_line(source, number, cause, "run the test again, or remove this line")
                    })?;
                    check_row_limit(source, self.rows.len())?;
                }
                _ => {}
            }
        }
        if self.rows.len() == rows_before {
            return Err(in_file(
                source,
                "the file has no table of nccl-tests",
                "give the whole output of a test such as all_reduce_perf",
            ));
        }
        if columns.is_empty() { Ok(()) } else { self.end_run(source) }
    }

    /// Checks the ranks and servers of the run that has been read against the first's.
    fn end_run(&mut self, source: &Source) -> Result<(), Error> {
        let ranks = std::mem::take(&mut self.ranks);
        let servers = std::mem::take(&mut self.servers).len() as u64;
        if ranks < 2 || servers < 2 || !ranks.is_multiple_of(servers) {
            let remedy = "give a test of two or more servers with as many ranks on each, and keep those lines";
            return Err(in_file(
                source,
                format!("the `# Rank` lines name {ranks} ranks on {servers} servers"),
                remedy,
            ));
        }
        match *self.first_run.get_or_insert((ranks, servers)) == (ranks, servers) {
            true => Ok(()),
            false => Err(in_file(
                source,
                "the file has a run with other ranks or servers than the first",
                "import each test by itself",
            )),
        }
    }

    /// Of two columns with one name the first is read, which is the out-of-place one.
    fn read_row(&mut self, columns: &[String], words: &[&str]) -> Result<(), &'static str> {
        // Before version 2.13 a test that reduces nothing left `redop` blank.
        let is_blank = |index: usize| {
            columns[index] == "redop"
                && words.get(index).is_some_and(|word| word.parse::<f64>().is_ok())
        };
        let columns = Vec::from_iter(
            (0..columns.len())
                .filter(|&index| !is_blank(index))
                .map(|index| columns[index].as_str()),
        );
        const DAMAGED: &str = "this line of results is cut short, or mixed with other output";
        let cell = |name| words.get(columns.iter().position(|&column| column == name)?).copied();
        let number = |name| {
            cell(name)
                .and_then(|word| word.parse().ok())
                .filter(|number: &f64| number.is_finite() && *number >= 0.0)
                .ok_or(DAMAGED)
        };
        let size = number("size")?;
        let time_us = number("time")?;
        let algbw = number("algbw")?;
        let busbw = number("busbw")?;
        if columns.iter().zip(words).any(|(&column, word)| {
            column == "#wrong" && word.parse::<f64>().is_ok_and(|wrong| wrong > 0.0)
        }) {
            return Err("the collective gave wrong values here");
        }
        // Sizes under one element for each rank come out as 0.
        if size == 0.0 {
            return Ok(());
        }
        let algbw_gbytes_s = size / time_us / 1000.0;
        if time_us == 0.0 || (algbw_gbytes_s - algbw).abs() > 0.01 + 0.02 * algbw {
            return Err(DAMAGED);
        }
        self.reduces |= cell("redop").is_some_and(|operation| operation != "none");
        self.has_root |= number("root").is_ok();
        self.rows.push(SizeResult {
            size_bytes: size as u64,
            time_us,
            algbw_gbytes_s,
            busbw_gbytes_s: busbw,
        });
        Ok(())
    }

    /// Older versions do not name their test, but the columns and busbw over algbw narrow it down.
    fn collective(&self, given: Option<Collective>, ranks: u64) -> Result<Collective, Error> {
        use Collective::{AllGather, AllReduce, AllToAll, Broadcast, ReduceScatter};
        let remedy =
            "pass --collective all_reduce, all_gather, reduce_scatter, broadcast or all_to_all";
        let candidates =
            match (given, &Vec::from_iter(&self.test_names)[..], self.reduces, self.has_root) {
                (_, [_, _, ..], ..) => {
                    return Err(Error::new(
                        "",
                        "these are different tests",
                        "import each by itself",
                    ));
                }
                (Some(given), ..) => vec![given],
                (_, [name], ..) => vec![name.parse().map_err(|_| {
                    Error::new(
                        "",
                        format!("there is no workload like {name}_perf"),
                        "import another test",
                    )
                })?],
                (_, _, true, true) => {
                    return Err(Error::new(
                        "",
                        "there is no workload like reduce_perf",
                        "import another test",
                    ));
                }
                (_, _, true, false) => vec![AllReduce, ReduceScatter],
                (_, _, false, true) => vec![Broadcast],
                (_, _, false, false) => vec![AllGather, AllToAll],
            };
        let fits = |each: &Collective| {
            let error = |line: &SizeResult| {
                (line.algbw_gbytes_s * each.bus_factor(ranks) - line.busbw_gbytes_s).abs()
            };
            self.rows.iter().all(|line| error(line) <= 0.02 + 0.02 * line.busbw_gbytes_s)
        };
        match Vec::from_iter(candidates.iter().copied().filter(fits))[..] {
            [only] => Ok(only),
            [] => Err(Error::new(
                "",
                format!("busbw over algbw is not that of {} on {} ranks", candidates[0], ranks),
                "keep every `# Rank` line, and import each test by itself",
            )),
            _ => Err(Error::new("", "the output does not say which collective it is", remedy)),
        }
    }
}

/// Several files are repeats, or further sizes, of one test.
pub(crate) fn import(
    sources: &[Source],
    given: Option<Collective>,
    rate: Option<Rate>,
) -> Result<ImportedMeasurement, Error> {
    let mut log = Log::default();
    let mut notes = Vec::new();
    sources.iter().try_for_each(|source| log.read(source))?;
    let (ranks, servers) = log.first_run.expect("a file without a run is refused");
    let collective = log.collective(given, ranks)?;
    if given.is_none() && log.test_names.is_empty() {
        notes.push(format!("took it for {collective}, by its columns and its busbw over algbw; sendrecv_perf can look the same, and is not modelled"));
    }
    let factor = collective.bus_factor(ranks);
    let gpus = ranks / servers;
    let row = |line: &SizeResult| {
        let line = SizeResult { busbw_gbytes_s: line.algbw_gbytes_s * factor, ..*line };
        let figures = json!({ "iteration_us": { "mean": line.time_us }, "algbw_gbytes_s": line.algbw_gbytes_s, "busbw_gbytes_s": line.busbw_gbytes_s });
        TableRow {
            settings: [("workloads.0.size".into(), line.size_bytes.to_string())].into(),
            line,
            figures,
        }
    };
    let rows = Vec::from_iter(log.rows.iter().map(row));
    // The share of algbw that each NIC must have carried.
    let nic_share = match collective {
        Collective::AllToAll => (servers - 1) as f64 / servers as f64,
        // Trees and reduction inside a server can halve what a ring would send, so a given rate is
        // trusted that far.
        _ if rate.is_some() => factor / gpus as f64 / 2.0,
        _ => factor / gpus as f64,
    };
    let fastest =
        rows.iter().map(|row| row.line.algbw_gbytes_s * 8.0 * nic_share).fold(0.0, f64::max);
    let link = json!({ "rate": link_rate(rate, fastest, 10, &mut notes)? });
    notes.push(format!("assumed {servers} servers, a NIC for each GPU, a switch for each rail, and the usual algorithm; put the real ones in the scenario"));
    let scenario = json!({
        "version": 1,
        "topology": { "leaves": gpus, "rails": gpus, "spines": u8::from(gpus > 1), "hosts_per_leaf": servers, "host_link": link },
        "workloads": [{ "name": collective, "kind": collective, "ranks": "host*", "size": 1 }],
    });
    let measurement =
        tabulate("nccl-tests", scenario, rows, Vec::new(), |largest| WorkloadResult {
            kind: collective.to_string(),
            completion_us: largest.time_us,
            algbw_gbytes_s: Some(largest.algbw_gbytes_s),
            busbw_gbytes_s: Some(largest.busbw_gbytes_s),
            ..WorkloadResult::default()
        });
    Ok(ImportedMeasurement { measurement, notes })
}
