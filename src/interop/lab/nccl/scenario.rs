//! The runs of one test as a measurement, with a scenario that is like them.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::collective::Collective;
use super::layout::Layout;
use super::row::Row;
use super::run::Run;
use crate::interop::lab::imported::{ImportedMeasurement, ImportedTest};
use crate::interop::lab::table::{TableRow, link_rate, tabulate};
use crate::results::{SizeResult, WorkloadResult};
use crate::scenario::Error;
use crate::units::Rate;

/// A run that can be imported.
#[derive(Debug)]
pub(super) struct UsableRun {
    pub run: Run,
    pub place: String,
    pub collective: Collective,
    pub layout: Layout,
    pub notes: Vec<String>,
}

impl UsableRun {
    /// The workload's keys that NCCL's variables set.
    fn workload_keys(&self) -> serde_json::Map<String, Value> {
        let keys = self.run.setup.environment.workload_keys();
        let mut keys = keys.as_object().cloned().unwrap_or_default();
        if self.collective != Collective::AllReduce {
            keys.shift_remove("algorithm");
        }
        keys
    }

    /// The scenario without its size and its links' rate. Runs with the same one are repeats.
    pub fn scenario(&self) -> Value {
        let Self { collective, layout, .. } = self;
        let keys = self.workload_keys();
        let selectors = layout.selectors(*collective == Collective::SendRecv);
        let workloads = selectors.iter().enumerate().map(|(group, ranks)| {
            let name = match selectors.len() {
                1 => collective.to_string(),
                _ => format!("{collective}_group{group}"),
            };
            let mut workload =
                json!({ "name": name, "kind": collective, "ranks": ranks, "size": 1 });
            keys.iter().for_each(|(key, value)| workload[key] = value.clone());
            workload
        });
        // Without PXN, data crosses between rails, and the spines must not hold it back.
        let crosses_rails = keys.get("pxn") == Some(&json!(false));
        let spines = usize::from(layout.gpus > 1) * if crosses_rails { layout.servers } else { 1 };
        let mut scenario = json!({
            "version": 1,
            "topology": { "leaves": layout.gpus, "rails": layout.gpus, "spines": spines, "hosts_per_leaf": layout.servers },
            "workloads": Value::from_iter(workloads),
        });
        let nic = self.run.setup.environment.nic_keys();
        if nic != json!({}) {
            scenario["nic"] = nic;
        }
        scenario
    }

    /// The share of algbw that the busiest NIC must have carried.
    fn nic_share(&self, is_rate_given: bool) -> f64 {
        let ranks = self.layout.group_size();
        let servers = self.layout.group_servers() as f64;
        let of_ring = self.collective.bus_factor(ranks) * servers / ranks as f64;
        match self.collective {
            Collective::AllToAll => (servers - 1.0) / servers,
            Collective::SendRecv => 1.0,
            // Trees and reduction inside a server can halve what a ring would send, so a given rate is
            // trusted that far.
            _ if is_rate_given => of_ring / 2.0,
            _ => of_ring,
        }
    }

    /// nccl-tests prints one time, the mean over all groups, so each group's workload gets it.
    fn table_row(&self, row: &Row, groups: usize) -> TableRow {
        let algbw_gbytes_s = row.size_bytes as f64 / row.time_us / 1000.0;
        let busbw_gbytes_s = algbw_gbytes_s * self.collective.bus_factor(self.layout.group_size());
        let size = |group| (format!("workloads.{group}.size"), row.size_bytes.to_string());
        TableRow {
            line: SizeResult {
                size_bytes: row.size_bytes,
                time_us: row.time_us,
                algbw_gbytes_s,
                busbw_gbytes_s,
            },
            settings: (0..groups).map(size).collect(),
            figures: json!({ "iteration_us": { "mean": row.time_us }, "algbw_gbytes_s": algbw_gbytes_s, "busbw_gbytes_s": busbw_gbytes_s }),
        }
    }

    fn assumptions(&self) -> Vec<String> {
        let Layout { servers, groups, .. } = &self.layout;
        let keys = self.workload_keys();
        let mut notes = Vec::new();
        let nic = self.run.setup.environment.nic_keys();
        let nic =
            nic.as_object().into_iter().flatten().map(|(key, value)| format!("nic.{key} {value}"));
        let taken =
            Vec::from_iter(keys.iter().map(|(key, value)| format!("{key} {value}")).chain(nic));
        if !taken.is_empty() {
            notes.push(format!("took from NCCL's variables: {}", taken.join(", ")));
        }
        if groups.len() > 1 {
            let ranks = self.layout.group_size();
            notes.push(format!("{} groups of {ranks} ranks ran at once, and each is a workload; the output has only their mean time, which each is given", groups.len()));
        }
        let algorithm =
            if keys.contains_key("algorithm") { "" } else { ", and the usual algorithm" };
        notes.push(format!("assumed {servers} servers, a NIC for each GPU, a switch for each rail{algorithm}; put the real ones in the scenario"));
        notes
    }
}

/// `runs` are the repeats, or further sizes, of one test.
pub(super) fn measure(runs: &[UsableRun], rate: Option<Rate>) -> Result<ImportedTest, Error> {
    let first = &runs[0];
    let groups = first.layout.groups.len();
    let mut scenario = first.scenario();
    let mut notes =
        Vec::from_iter(IndexSet::<_>::from_iter(runs.iter().flat_map(|each| each.notes.clone())));
    let rows = runs.iter().flat_map(|each| each.run.measured_rows());
    let rows = Vec::from_iter(rows.map(|row| first.table_row(row, groups)));
    let fastest = rows.iter().map(|row| row.line.algbw_gbytes_s * 8.0).fold(0.0, f64::max);
    let link = link_rate(rate, fastest * first.nic_share(rate.is_some()), 10, &mut notes)?;
    scenario["topology"]["host_link"] = json!({ "rate": link });
    notes.extend(first.assumptions());
    let others =
        Vec::from_iter((1..groups).map(|group| format!("{}_group{group}", first.collective)));
    let kind = first.collective.to_string();
    let mut measurement =
        tabulate("nccl-tests", scenario, rows, Vec::new(), |largest| WorkloadResult {
            kind: kind.clone(),
            completion_us: largest.time_us,
            algbw_gbytes_s: Some(largest.algbw_gbytes_s),
            busbw_gbytes_s: Some(largest.busbw_gbytes_s),
            ..WorkloadResult::default()
        });
    let of_first = format!("{kind}_group0");
    for name in others {
        let workloads = &mut measurement.result.workloads;
        workloads.insert(name.clone(), workloads[&of_first].clone());
        for repeat in measurement.measured.points.iter_mut().flat_map(|point| &mut point.repeats) {
            repeat.result["workloads"][&name] = repeat.result["workloads"][&of_first].clone();
        }
    }
    Ok(ImportedTest {
        kind,
        place: first.place.clone(),
        imported: ImportedMeasurement { measurement, notes },
    })
}
