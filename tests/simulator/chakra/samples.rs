//! Other people's traces, under `ROCELAB_SAMPLES`, against the totals that come with them.

use super::*;

#[test]
fn real_files_of_chakra_give_their_known_totals() {
    let Ok(samples) = std::env::var("ROCELAB_SAMPLES") else {
        return eprintln!("skipped: ROCELAB_SAMPLES is not set");
    };
    let import = |folder: &str, flags: &str| {
        Sandbox::new()
            .rocelab(&format!("import chakra {samples}/workloads/chakra/{folder} {flags}"))
    };
    let ran = import("resnet50-ddp", "").expect(0, &["3664 nodes", "kernels count: 14 nodes"]);
    assert_eq!(totals(&ran), ["all_reduce all 5 102,228,128", "broadcast all 2 212,904"]);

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
