//! The same cases, as inputs of `htsim_roce`.

use std::path::Path;
use std::process::Command;

use crate::cases::{Case, Traffic};
use crate::measure::{Outcome, Program, run};

/// What `ecmp_host` costs over `single`, which is htsim's fastest mode.
pub const SLOWER_MODE: f64 = 1.35;

pub struct Htsim {
    pub program: Program,
    pub hops: f64,
    pub is_in_slower_mode: bool,
}

impl Htsim {
    /// `ours` runs the case in rocelab. `None` if this build cannot finish it.
    pub fn new(binary: &Path, case: Case, ours: &Program) -> Outcome<Option<Self>> {
        let folder = tempfile::tempdir()?;
        let hosts = case.fabric.hosts();
        let per_leaf = case.fabric.hosts_per_leaf;
        let links = "Downlink_speed_Gbps 100\nDownlink_Latency_ns 1000";
        let leaf = format!("Tier 0\n{links}\nRadix_Down {per_leaf}\nRadix_Up {per_leaf}\n");
        let spine = format!("Tier 1\n{links}\nRadix_Down {}\n", case.fabric.leaves);
        std::fs::write(
            folder.path().join("fabric.topo"),
            format!("Nodes {hosts}\nTiers 2\nPodsize {hosts}\n{leaf}{spine}"),
        )?;
        let pairs = pairs(case, ours)?;
        std::fs::write(folder.path().join("flows.cm"), matrix(case, &pairs))?;
        let links_crossed =
            pairs.iter().map(|(from, to)| if from / per_leaf == to / per_leaf { 2 } else { 4 });
        let hops = (links_crossed.sum::<u64>() * case.packets) as f64;

        let mut program = Program { binary: binary.canonicalize()?, words: Vec::new(), folder };
        for (mode, is_in_slower_mode) in [("single", false), ("ecmp_host -paths 1", true)] {
            let flags = format!(
                "-nodes {hosts} -topo fabric.topo -tm flows.cm -mtu 4000 -linkspeed 100000 -queue_type lossless_input \
                 -q 100000 -pfc_thresholds 12 15 -seed 13 -logtime 10000 -end 1000000 -host_queue_type prio -strat {mode}"
            );
            program.words = flags.split_whitespace().map(String::from).collect();
            if run(program.command())
                .is_ok_and(|cost| cost.printed.matches(" finished at ").count() == pairs.len())
            {
                return Ok(Some(Self { program, hops, is_in_slower_mode }));
            }
        }
        Ok(None)
    }
}

/// The ends of each flow. A ring's are chunk by chunk, and step by step.
fn pairs(case: Case, ours: &Program) -> Outcome<Vec<(u64, u64)>> {
    let hosts = case.fabric.hosts();
    let each = 0..hosts;
    Ok(match case.traffic {
        Traffic::AllToAll => each
            .flat_map(|from| (0..hosts).map(move |to| (from, to)))
            .filter(|(from, to)| from != to)
            .collect(),
        Traffic::Ring => each
            .flat_map(|chunk| chunk..chunk + steps(case))
            .map(|at| (at % hosts, (at + 1) % hosts))
            .collect(),
        Traffic::Incast => (hosts / 2..hosts).map(|from| (from, 0)).collect(),
        Traffic::Permutation => drawn(ours.command(), ours.folder.path())?,
    })
}

fn steps(case: Case) -> u64 {
    2 * (case.fabric.hosts() - 1)
}

/// The pairs that rocelab's seed gives.
fn drawn(mut ours: Command, folder: &Path) -> Outcome<Vec<(u64, u64)>> {
    #[derive(serde::Deserialize)]
    struct Flow {
        from: String,
        to: String,
    }

    ours.args(["--out", "drawn"]);
    run(ours)?;
    let number = |name: String| name.trim_start_matches("host").parse();
    let flows = csv::Reader::from_path(folder.join("drawn/flows.csv"))?.into_deserialize::<Flow>();
    flows
        .map(|flow| {
            flow.map_err(Into::into).and_then(|Flow { from, to }| Ok((number(from)?, number(to)?)))
        })
        .collect()
}

/// Its packets carry 4000 bytes. Each step of a ring starts when the last is acknowledged.
fn matrix(case: Case, pairs: &[(u64, u64)]) -> String {
    let chain = if case.traffic == Traffic::Ring { steps(case) } else { 1 };
    let mut flows = String::new();
    let mut triggers = Vec::new();
    for (id, (from, to)) in (1..).zip(pairs) {
        let start =
            if (id - 1) % chain == 0 { "start 0".into() } else { format!("trigger {}", id - 1) };
        flows += &format!("{from}->{to} id {id} {start} size {}", 4000 * case.packets);
        if id % chain != 0 {
            flows += &format!(" send_done_trigger {id}");
            triggers.push(format!("trigger id {id} oneshot\n"));
        }
        flows += "\n";
    }
    format!(
        "Nodes {}\nConnections {}\nTriggers {}\n{flows}{}",
        case.fabric.hosts(),
        pairs.len(),
        triggers.len(),
        triggers.concat()
    )
}
