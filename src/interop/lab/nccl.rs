//! The output of nccl-tests.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Imported, Row, at_line, check_rows, in_file, lines, link_rate, tabulate};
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
    fn bus_factor(self, ranks: u64) -> f64 {
        let others = (ranks - 1) as f64 / ranks as f64;
        match self {
            Self::AllReduce => 2.0 * others,
            Self::Broadcast => 1.0,
            _ => others,
        }
    }
}

#[derive(Debug, Default)]
struct Log {
    named: BTreeSet<String>,
    ranks: u64,
    servers: BTreeSet<String>,
    reduces: bool,
    has_root: bool,
    lines: Vec<SizeResult>,
}

impl Log {
    fn read(&mut self, source: &Source) -> Result<(), Error> {
        let (mut columns, before) = (Vec::new(), self.lines.len());
        for (number, line) in lines(&source.text) {
            let lower = line.to_lowercase();
            let words = Vec::from_iter(lower.trim_start_matches('#').split_whitespace());
            match words[..] {
                ["collective", "test", "starting:", name] => {
                    _ = self.named.insert(name.trim_end_matches("_perf").into())
                }
                ["rank", rank, ..] => {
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
                    check_rows(source, self.lines.len())?;
                }
                _ => {}
            }
        }
        if self.lines.len() == before {
            return Err(in_file(
                source,
                "it has no table of nccl-tests",
                "give the whole output of a test such as all_reduce_perf",
            ));
        }
        Ok(())
    }

    /// The first of each column is the out-of-place one.
    fn read_row(&mut self, columns: &[String], words: &[&str]) -> Result<(), &'static str> {
        const DAMAGED: &str = "this line of results is cut short, or mixed with other output";
        let cell = |name| words.get(columns.iter().position(|column| column == name)?).copied();
        let number = |name| {
            cell(name)
                .and_then(|word| word.parse().ok())
                .filter(|number: &f64| number.is_finite() && *number >= 0.0)
                .ok_or(DAMAGED)
        };
        let (size, time_us, algbw, busbw) =
            (number("size")?, number("time")?, number("algbw")?, number("busbw")?);
        if number("#wrong").is_ok_and(|wrong| wrong > 0.0) {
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
        self.lines.push(SizeResult {
            size_bytes: size as u64,
            time_us,
            algbw_gbytes_s,
            busbw_gbytes_s: busbw,
        });
        Ok(())
    }

    /// Older versions do not name their test, but the columns and busbw over algbw narrow it down.
    fn collective(&self, given: Option<Collective>) -> Result<Collective, Error> {
        use Collective::{AllGather, AllReduce, AllToAll, Broadcast, ReduceScatter};
        let remedy =
            "pass --collective all_reduce, all_gather, reduce_scatter, broadcast or all_to_all";
        let candidates =
            match (given, &Vec::from_iter(&self.named)[..], self.reduces, self.has_root) {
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
            let off = |line: &SizeResult| {
                (line.algbw_gbytes_s * each.bus_factor(self.ranks) - line.busbw_gbytes_s).abs()
            };
            self.lines.iter().all(|line| off(line) <= 0.02 + 0.02 * line.busbw_gbytes_s)
        };
        match Vec::from_iter(candidates.iter().copied().filter(fits))[..] {
            [only] => Ok(only),
            [] => Err(Error::new(
                "",
                format!(
                    "busbw over algbw is not that of {} on {} ranks",
                    candidates[0], self.ranks
                ),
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
) -> Result<Imported, Error> {
    let (mut log, mut notes) = (Log::default(), Vec::new());
    for source in sources {
        // Repeats may have run on other servers.
        let earlier = (log.ranks, std::mem::take(&mut log.servers).len());
        log.ranks = 0;
        log.read(source)?;
        if log.ranks < 2 || log.servers.len() < 2 || log.ranks % log.servers.len() as u64 != 0 {
            let cause = format!(
                "its `# Rank` lines name {} ranks on {} servers",
                log.ranks,
                log.servers.len()
            );
            return Err(in_file(
                source,
                cause,
                "give a test of two or more servers with as many ranks on each, and keep those lines",
            ));
        }
        if earlier.0 > 0 && earlier != (log.ranks, log.servers.len()) {
            return Err(in_file(
                source,
                "it has other ranks or servers than the file before it",
                "import each test by itself",
            ));
        }
    }
    let (collective, servers) = (log.collective(given)?, log.servers.len() as u64);
    let (factor, gpus) = (collective.bus_factor(log.ranks), log.ranks / servers);
    let row = |line: &SizeResult| {
        let line = SizeResult { busbw_gbytes_s: line.algbw_gbytes_s * factor, ..*line };
        let figures = json!({ "iteration_us": { "mean": line.time_us }, "algbw_gbytes_s": line.algbw_gbytes_s, "busbw_gbytes_s": line.busbw_gbytes_s });
        Row {
            settings: [("workloads.0.size".into(), line.size_bytes.to_string())].into(),
            line,
            figures,
        }
    };
    let rows = Vec::from_iter(log.lines.iter().map(row));
    let fastest =
        rows.iter().map(|row| row.line.busbw_gbytes_s * 8.0 / gpus as f64).fold(0.0, f64::max);
    let link = json!({ "rate": link_rate(rate, fastest, &mut notes) });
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
    Ok(Imported { measurement, notes })
}
