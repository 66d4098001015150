//! Damaged files are read or refused, and never crash the program. `ROCELAB_CASES` runs more.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;

const ODD: [&str; 14] = [
    "",
    "-1",
    "0",
    "99999999999999999999",
    "255",
    "1e308",
    "NaN",
    "é",
    "{",
    "}",
    "\"",
    "7-0",
    "0-4294967295",
    "*",
];

fn mangle(text: &str, dice: &mut SmallRng) -> String {
    let mut parts =
        Vec::from_iter(text.split_inclusive(|c: char| !c.is_alphanumeric()).map(String::from));
    for _ in 0..dice.random_range(1..4) {
        let [place, other] = [(); 2].map(|()| dice.random_range(0..parts.len()));
        // Most damage is to a number, which leaves the syntax whole and so reaches furthest.
        let number = (place..parts.len())
            .find(|&place| parts[place].starts_with(|c: char| c.is_ascii_digit()))
            .unwrap_or(place);
        match dice.random_range(0..6) {
            0 => parts.truncate(place + 1),
            1 => parts.swap(place, other),
            2 => parts[place].clear(),
            _ => {
                parts[number] = ODD[other % ODD.len()].to_owned()
                    + parts[number].trim_start_matches(char::is_alphanumeric)
            }
        }
    }
    parts.concat()
}

#[test]
fn truncated_and_mangled_files_never_panic() {
    let cases = std::env::var("ROCELAB_CASES").map_or(25, |cases| cases.parse().unwrap());
    let counters = "Port Rx PFC2 PFC3\nEthernet0 1 2\nPort TxQ Counter/pkts Drop/pkts\nEthernet0 UC3 4 5\ntx-roce-stats\ntc-max-usage 3 MB\n";
    let mut dice = SmallRng::seed_from_u64(8);
    let mut outcomes = [0; 3];
    for (kind, text) in SWITCHES
        .into_iter()
        .chain([("nic", NIC), ("counters", counters)])
        .chain(PLANS.map(|plan| ("wiring", plan)))
    {
        let sandbox = rack();
        for _ in 0..cases {
            let mangled = mangle(text, &mut dice);
            sandbox.write("f", &mangled);
            let mut ran = if kind == "counters" {
                sandbox.rocelab("import counters f --force")
            } else {
                import(&sandbox, kind, "f")
            };
            if ran.code == Some(0) && !["counters", "wiring"].contains(&kind) {
                ran = sandbox.rocelab(&format!("export {kind} s.json --from f --set switch.queues.3.ecn.pmax=9% --set switch.mtu=4200"));
            }
            assert!(matches!(ran.code, Some(0 | 2)), "{kind}: {}\n{mangled}", ran.err);
            outcomes[ran.code.unwrap() as usize] += 1;
        }
    }
    assert!(outcomes[0] > cases && outcomes[2] > cases, "{outcomes:?}");
}
