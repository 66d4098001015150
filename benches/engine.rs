//! Criterion benchmarks of the engine. Throughput is in data packet-hops.

use criterion::{BatchSize, Criterion, Throughput};
use rocelab::{Scenario, Simulation};

const SHORT_CABLES: &str = "topology.host_link.cable=3m topology.uplink.cable=3m";
const HOSTS_1024: &str =
    "topology.leaves=32 topology.spines=32 topology.hosts_per_leaf=32 permutation.hosts=host*";

fn scenario(name: &str, changes: &str) -> Scenario {
    let file = format!("{}/scenarios/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let changes = changes.split_whitespace().filter_map(|change| change.split_once('='));
    Scenario::load(file).and_then(|base| base.with_all(changes)).expect("a shipped scenario")
}

fn main() {
    let all_to_all = r#"workloads.0={"kind":"all_to_all","ranks":"host*","size":"2MiB"}"#;
    let cases = [
        ("permutation_128", scenario("permutation", "permutation.size=2000KiB")),
        (
            "permutation_128_3m",
            scenario("permutation", &format!("permutation.size=2000KiB {SHORT_CABLES}")),
        ),
        (
            "permutation_1024",
            scenario("permutation", &format!("permutation.size=500KiB {HOSTS_1024}")),
        ),
        ("all_to_all_128", scenario("permutation", all_to_all)),
        ("all_reduce_16", scenario("allreduce", "allreduce.size=16MiB")),
        ("incast_dcqcn", scenario("incast", "")),
        ("incast_pfc", scenario("incast", "switch.queues.3.ecn.enabled=false")),
    ];
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("run");
    for (name, scenario) in &cases {
        let fresh = Simulation::new(scenario).expect("a valid scenario");
        let hops = fresh.clone().run().totals.data_packet_hops.expect("simulated");
        group.throughput(Throughput::Elements(hops)).bench_function(*name, |bencher| {
            bencher.iter_batched(|| fresh.clone(), |mut copy| copy.run(), BatchSize::PerIteration);
        });
    }
    group.finish();
    let large = scenario("permutation", HOSTS_1024);
    criterion.bench_function("set_up/permutation_1024", |bencher| {
        bencher.iter(|| Simulation::new(&large))
    });
    criterion.final_summary();
}
