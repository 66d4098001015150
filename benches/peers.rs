//! CPU time for each data packet-hop, beside htsim on the same fabric and the same flows.
//!
//! `cargo bench --bench peers -- [--htsim PATH] [--rounds N]`. `docs/performance.md` has the method.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::Parser;
use serde::Deserialize;
use wait4::Wait4;

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(Parser)]
struct Arguments {
    /// An `htsim_roce` binary; without it, only rocelab is measured
    #[arg(long)]
    htsim: Option<PathBuf>,
    /// Runs of each program, taken in turn
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// A permutation on a leaf-spine of 100 Gb/s links, with as many spines as hosts under a leaf.
struct Case {
    leaves: u64,
    hosts_per_leaf: u64,
    packets_per_flow: u64,
}

const CASES: [Case; 2] = [
    Case { leaves: 8, hosts_per_leaf: 16, packets_per_flow: 5000 },
    Case { leaves: 32, hosts_per_leaf: 32, packets_per_flow: 500 },
];

#[derive(Deserialize)]
struct Flow {
    from: String,
    to: String,
    path: String,
}

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

impl Case {
    fn hosts(&self) -> u64 {
        self.leaves * self.hosts_per_leaf
    }

    fn rocelab(&self, links: &str) -> Command {
        let Self { leaves, hosts_per_leaf, packets_per_flow } = self;
        let changes = format!(
            "topology.leaves={leaves} topology.spines={hosts_per_leaf} topology.hosts_per_leaf={hosts_per_leaf} \
             topology.host_link.{links} topology.uplink.{links} permutation.hosts=host* permutation.size={}",
            4096 * packets_per_flow
        );
        let mut command = Command::new(env!("CARGO_BIN_EXE_rocelab"));
        command.args(["run", concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/permutation.json")]);
        command
            .args(["--threads", "1"])
            .args(changes.split_whitespace().flat_map(|change| ["--set", change]));
        command
    }

    /// Writes htsim's inputs for `flows`, whose packets carry 4000 bytes.
    fn htsim(&self, binary: &Path, flows: &[Flow], folder: &Path) -> Outcome<Command> {
        let (hosts, links) = (self.hosts(), "Downlink_speed_Gbps 100\nDownlink_Latency_ns 1000");
        let leaf = format!("Tier 0\n{links}\nRadix_Down {0}\nRadix_Up {0}\n", self.hosts_per_leaf);
        let spine = format!("Tier 1\n{links}\nRadix_Down {}\n", self.leaves);
        std::fs::write(
            folder.join("fabric.topo"),
            format!("Nodes {hosts}\nTiers 2\nPodsize {hosts}\n{leaf}{spine}"),
        )?;
        let lines = (1..).zip(flows).map(|(id, Flow { from, to, .. })| {
            format!("{from}->{to} id {id} start 0 size {}\n", 4000 * self.packets_per_flow)
                .replace("host", "")
        });
        std::fs::write(
            folder.join("flows.cm"),
            format!("Nodes {hosts}\nConnections {hosts}\n{}", String::from_iter(lines)),
        )?;
        let flags = format!(
            "-nodes {hosts} -topo fabric.topo -tm flows.cm -mtu 4000 -linkspeed 100000 -queue_type lossless_input \
             -q 100000 -pfc_thresholds 12 15 -seed 13 -logtime 10000 -end 1000000 -host_queue_type prio -strat single"
        );
        let mut command = Command::new(binary.canonicalize()?);
        command.current_dir(folder).args(flags.split_whitespace());
        let finished =
            String::from_utf8_lossy(&command.output()?.stdout).matches(" finished at ").count();
        if finished != flows.len() {
            return Err(format!("htsim finished {finished} of {} flows", flows.len()).into());
        }
        Ok(command)
    }
}

fn measure(command: &mut Command) -> Outcome<Cost> {
    let usage = command.stdout(Stdio::null()).spawn()?.wait4()?;
    if !usage.status.success() {
        return Err(format!("{command:?} ended with {}", usage.status).into());
    }
    Ok(Cost {
        seconds: usage.rusage.utime.as_secs_f64(),
        megabytes: usage.rusage.maxrss as f64 / 1e6,
    })
}

/// The median, and the range.
fn spread(values: impl Iterator<Item = f64>, decimals: usize) -> String {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let [low, middle, high] = [0, values.len() / 2, values.len() - 1].map(|rank| values[rank]);
    format!("{middle:.decimals$} ({low:.decimals$} to {high:.decimals$})")
}

fn main() -> Outcome<()> {
    let arguments = Arguments::parse();
    println!(
        "| Hosts | Program | ns a hop | Over rocelab in the same round | Peak MB |\n|---|---|---|---|---|"
    );
    for case in CASES {
        let folder = tempfile::tempdir()?;
        measure(case.rocelab("delay=1us").arg("--out").arg(folder.path()))?;
        let flows: Vec<Flow> = csv::Reader::from_path(folder.path().join("flows.csv"))?
            .deserialize()
            .collect::<Result<_, _>>()?;
        let hops = flows.iter().map(|flow| flow.path.matches(':').count() as u64).sum::<u64>()
            * case.packets_per_flow;

        let mut programs = vec![
            ("rocelab", case.rocelab("delay=1us")),
            ("rocelab, 3 m cables", case.rocelab("cable=3m")),
        ];
        if let Some(binary) = &arguments.htsim {
            programs.insert(0, ("htsim", case.htsim(binary, &flows, folder.path())?));
        }
        let mut round = || {
            programs.iter_mut().map(|(_, command)| measure(command)).collect::<Outcome<Vec<Cost>>>()
        };
        let rounds = (0..arguments.rounds).map(|_| round()).collect::<Outcome<Vec<_>>>()?;
        let ours = programs.len() - 2;
        for (index, (name, _)) in programs.iter().enumerate() {
            let cost =
                spread(rounds.iter().map(|round| round[index].seconds * 1e9 / hops as f64), 0);
            let ratio =
                spread(rounds.iter().map(|round| round[index].seconds / round[ours].seconds), 2);
            let peak = rounds.iter().map(|round| round[index].megabytes).fold(0.0, f64::max);
            println!("| {} | {name} | {cost} | {ratio} | {peak:.0} |", case.hosts());
        }
    }
    Ok(())
}
