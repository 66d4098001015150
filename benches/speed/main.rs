//! The tables of `docs/performance.md`, which has the method.
//!
//! `cargo bench --bench speed -- [--htsim PATH] [--rounds N] [TABLE]...`

mod cases;
mod htsim;
mod measure;

use std::path::{Path, PathBuf};

use cases::Traffic::{AllToAll, Incast, Permutation, Ring};
use cases::{HOSTS_128, HOSTS_1024, HOSTS_8192};
use clap::{Parser, ValueEnum};
use htsim::{Htsim, SLOWER_MODE};
use measure::{Outcome, Program, Rounds, Spread};
use rocelab::Scenario;

#[derive(Parser)]
struct Arguments {
    /// The tables to make [default: all]
    tables: Vec<Table>,
    /// An `htsim_roce` binary; without it, only rocelab is measured
    #[arg(long)]
    htsim: Option<PathBuf>,
    /// Runs of each program, taken in turn; the long ones get as few as 3
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Table {
    Peer,
    Threads,
    Scale,
    Everyday,
}

fn main() -> Outcome<()> {
    if std::env::args_os().nth(1).is_some_and(|first| first == measure::TIME) {
        return measure::time(std::env::args_os().skip(2));
    }
    let Arguments { tables, htsim, rounds, .. } = Arguments::parse();
    let rounds = usize::from(rounds);
    for table in
        Table::value_variants().iter().filter(|table| tables.is_empty() || tables.contains(table))
    {
        match table {
            Table::Peer => peer(htsim.as_deref(), rounds),
            Table::Threads => threads(rounds),
            Table::Scale => scale(rounds),
            Table::Everyday => everyday(rounds),
        }?;
        println!();
    }
    Ok(())
}

fn header(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

fn met(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

fn peer(binary: Option<&Path>, rounds: usize) -> Outcome<()> {
    header(&[
        "Case",
        "Rounds",
        "ns a hop",
        "MB",
        "htsim, ns",
        "htsim, MB",
        "Times less CPU",
        "Target",
    ]);
    for (name, case, target) in [
        ("Permutation, 128 hosts", HOSTS_128.with(Permutation, 5000), 8.0),
        ("Permutation, 1,024 hosts", HOSTS_1024.with(Permutation, 500), 12.0),
        ("Permutation, 8,192 hosts", HOSTS_8192.with(Permutation, 500), 16.0),
        ("All-to-all, 128 ranks", HOSTS_128.with(AllToAll, 25), 12.0),
        ("Ring AllReduce, 128 ranks", HOSTS_128.with(Ring, 125), 8.0),
        ("Incast, 64 to 1", HOSTS_128.with(Incast, 5000), 5.0),
    ] {
        let ours = Program::on_one_thread(&case.scenario())?;
        let theirs = binary.map(|binary| Htsim::new(binary, case, &ours)).transpose()?.flatten();
        let all = Rounds::of(
            &Vec::from_iter([&ours].into_iter().chain(theirs.as_ref().map(|htsim| &htsim.program))),
            rounds,
        )?;
        let cost = all.spread(|round| round[0].ns_a_hop());
        let memory = all.spread(|round| round[0].megabytes);
        print!("| {name} | {} | {cost} | {:.0} ", cost.rounds, memory.high);
        let Some(Htsim { hops, is_in_slower_mode, .. }) = theirs else {
            println!("| {} | | | {target} |", if binary.is_some() { "did not finish" } else { "" });
            continue;
        };
        let (allowance, mark) = if is_in_slower_mode {
            (SLOWER_MODE, format!(", after dividing by {SLOWER_MODE}"))
        } else {
            (1.0, String::new())
        };
        let lead = all.spread(|round| round[1].user * 1e9 / hops / allowance / round[0].ns_a_hop());
        let cost = all.spread(|round| round[1].user * 1e9 / hops);
        let memory = all.spread(|round| round[1].megabytes);
        println!(
            "| {cost} | {:.0} | {lead:.1}{mark} | {target}, {} |",
            memory.high,
            met(lead.median >= target)
        );
    }
    Ok(())
}

fn threads(rounds: usize) -> Outcome<()> {
    header(&["Against one thread", "Rounds", "Times faster", "Target"]);
    let shipped = |name: &str| -> Outcome<_> {
        let scenario =
            Scenario::load(format!("{}/scenarios/{name}.json", env!("CARGO_MANIFEST_DIR")))?;
        Ok(serde_json::from_str(&scenario.to_json())?)
    };
    let sweep = "sweep --vary nic.ack_every=1,2,4,8 --seeds 6";
    for (name, scenario, command, flag, target) in [
        (
            "Permutation, 1,024 hosts, on two",
            HOSTS_1024.with(Permutation, 500).scenario(),
            "run",
            " --threads 2",
            Some(1.6),
        ),
        (
            "Permutation, 8,192 hosts, on two",
            HOSTS_8192.with(Permutation, 500).scenario(),
            "run",
            " --threads 2",
            Some(1.6),
        ),
        (
            "A sweep of 24 runs at 128 hosts, on two",
            HOSTS_128.with(Permutation, 2500).scenario(),
            sweep,
            " --threads 2",
            Some(1.85),
        ),
        (
            "Permutation, 128 hosts, by default",
            HOSTS_128.with(Permutation, 5000).scenario(),
            "run",
            "",
            None,
        ),
        (
            "The same with 25 packets a flow",
            HOSTS_128.with(Permutation, 25).scenario(),
            "run",
            "",
            None,
        ),
        (
            "All-to-all, 128 ranks, by default",
            HOSTS_128.with(AllToAll, 25).scenario(),
            "run",
            "",
            None,
        ),
        ("Incast, 64 to 1, by default", HOSTS_128.with(Incast, 5000).scenario(), "run", "", None),
        ("`scenarios/incast.json`, by default", shipped("incast")?, "run", "", None),
    ] {
        let one = Program::rocelab(&scenario, &format!("{command} --threads 1"))?;
        let all = Rounds::of(
            &[&one, &Program::rocelab(&scenario, &format!("{command}{flag}"))?],
            rounds,
        )?;
        let gain = all.spread(|round| {
            assert!(round[0].printed == round[1].printed, "threads changed the result");
            round[0].wall / round[1].wall
        });
        let target = target.map_or("not slower".into(), |target| {
            format!("{target}, {}", met(gain.median >= target))
        });
        println!("| {name} | {} | {gain:.2} | {target} |", gain.rounds);
    }
    Ok(())
}

fn scale(rounds: usize) -> Outcome<()> {
    header(&["Measure", "Rounds", "Figure", "At most"]);
    let row = |name: &str, figure: Spread, places: usize, most: f64| {
        println!(
            "| {name} | {} | {figure:.places$} | {most}, {} |",
            figure.rounds,
            met(figure.median <= most)
        );
    };
    let program = |case: cases::Case| Program::on_one_thread(&case.scenario());
    let small = program(HOSTS_128.with(Permutation, 5000))?;
    match small.instructions_a_hop()? {
        Some(count) => println!(
            "| Instructions a hop, 128 hosts | 1 | {count:.0} | 800, {} |",
            met(count <= 800.0)
        ),
        None => println!("| Instructions a hop, 128 hosts | | needs valgrind | 800 |"),
    }

    let all = Rounds::of(&[&small, &program(HOSTS_128.with(Permutation, 50_000))?], rounds)?;
    row(
        "Ten times the message: times the CPU",
        all.spread(|round| round[1].user / round[0].user),
        1,
        11.0,
    );
    row(
        "and times the memory",
        all.spread(|round| round[1].megabytes / round[0].megabytes),
        2,
        1.1,
    );

    let large = HOSTS_8192.with(Permutation, 500);
    let set_up = Program::rocelab(&large.scenario(), "run --threads 1 --set stop=1ns")?;
    let all = Rounds::of(&[&program(large)?, &set_up], rounds)?;
    row("Permutation, 8,192 hosts: MB", all.spread(|round| round[0].megabytes), 0, 200.0);
    let share = all.spread(|round| {
        100.0 * (round[1].user + round[1].system) / (round[0].user + round[0].system)
    });
    row("and its set-up, in % of its CPU", share, 1, 5.0);

    let all = Rounds::of(
        &[&program(HOSTS_128.with(AllToAll, 25))?, &program(HOSTS_1024.with(AllToAll, 25))?],
        rounds,
    )?;
    row(
        "All-to-all, 1,024 ranks: times the cost of a hop at 128",
        all.spread(|round| round[1].ns_a_hop() / round[0].ns_a_hop()),
        2,
        2.0,
    );
    row("and MB", all.spread(|round| round[1].megabytes), 0, 1000.0);
    let mut estimates = Vec::from_iter(all.estimate("The all-to-all", 1));

    let tree = Program::on_one_thread(&cases::all_reduce_32768("tree", "16MiB"))?;
    let ring = Program::rocelab(
        &cases::all_reduce_32768("ring", "1GiB"),
        "run --threads 1 --set stop=100us",
    )?;
    let all = Rounds::of(&[&tree, &ring], 1)?;
    row(
        "Tree AllReduce of 16 MiB, 32,768 GPUs: MB",
        all.spread(|round| round[0].megabytes),
        0,
        2000.0,
    );
    row(
        "The first 100 µs of a ring of 1 GiB there: MB",
        all.spread(|round| round[1].megabytes),
        0,
        2000.0,
    );
    estimates.extend(all.estimate("The tree", 0));
    println!("{}", estimates.concat());
    Ok(())
}

fn everyday(rounds: usize) -> Outcome<()> {
    header(&["Case", "Rounds", "Million hops", "Seconds", "ns a hop", "MB"]);
    let mut estimates = String::new();
    for (name, scenario) in cases::everyday() {
        let all = Rounds::of(&[&Program::on_one_thread(&scenario)?], rounds.min(5))?;
        let hops = all.spread(|round| round[0].hops() / 1e6);
        let seconds = all.spread(|round| round[0].user);
        let cost = all.spread(|round| round[0].ns_a_hop());
        let memory = all.spread(|round| round[0].megabytes);
        println!(
            "| {name} | {} | {:.1} | {:.2} | {cost} | {:.0} |",
            cost.rounds, hops.median, seconds.median, memory.high
        );
        estimates.extend(all.estimate(name, 0));
    }
    println!("{estimates}");
    Ok(())
}
