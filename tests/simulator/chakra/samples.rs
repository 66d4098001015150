//! Other people's traces, under `ROCELAB_SAMPLES`, against the totals that come with them.

use super::*;

#[test]
fn real_files_of_chakra_give_their_known_totals() {
    let Ok(samples) = std::env::var("ROCELAB_SAMPLES") else {
        return eprintln!("skipped: ROCELAB_SAMPLES is not set");
    };
    let sandbox = Sandbox::new();
    let import = |folder: &str, flags: &str| {
        let flags = format!("--out {folder} {flags}");
        sandbox.rocelab(&format!("import chakra {samples}/workloads/chakra/{folder} {flags}"))
    };
    let ran = import("resnet50-ddp", "").expect(0, &["3664 nodes", "kernels count: 14 nodes"]);
    assert_eq!(totals(&ran), ["all_reduce all 5 102,228,128", "broadcast all 2 212,904"]);
    let job = sandbox.rocelab("describe resnet50-ddp/scenario.json --json").expect(0, &[]).json();
    let rows = job["workloads"]["job"]["collectives"].as_array().unwrap().iter();
    let buckets = rows.filter(|row| row["kind"] == "all_reduce");
    let mut buckets = Vec::from_iter(buckets.map(|row| row["size_bytes"].as_u64().unwrap()));
    buckets.sort();
    assert_eq!(buckets, [8_196_000, 9_724_160, 26_255_360, 26_550_272, 31_502_336]);

    let ran = import("astra-allgather-4", "").expect(0, &[]);
    assert_eq!(totals(&ran), ["all_gather all 1 4,194,304"]);

    // With elements of one byte, the totals are in elements.
    let ran = import("stg-dp2-tp2-pp2", "--element-bytes 1").expect(0, &["416 nodes"]);
    let rows = totals(&ran);
    let number = |word: &str| word.replace(',', "").parse::<u64>().unwrap();
    for (kind, count, elements) in [
        ("all_gather", 6, 12_582_912),
        ("reduce_scatter", 4, 8_388_608),
        ("all_reduce", 3, 71_827_456),
        ("send", 1, 1_048_576),
        ("receive", 1, 1_048_576),
    ] {
        let rows = rows.iter().filter(|row| row.starts_with(kind));
        let sum = |column| -> u64 {
            rows.clone().map(|row| number(row.rsplit(' ').nth(column).unwrap())).sum()
        };
        // There is a table for each of the two stages.
        assert_eq!([sum(1), sum(0)], [2 * count, 2 * elements], "{kind}");
    }
}
