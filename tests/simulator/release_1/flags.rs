//! Scripts that call the program keep working.

use super::fixture;
use crate::support::Sandbox;

#[test]
fn its_commands_flags_and_named_values_still_exist() {
    let sandbox = Sandbox::new();
    for line in std::fs::read_to_string(fixture("flags.txt")).unwrap().lines() {
        let (command, words) = line.split_once(':').unwrap();
        let help = sandbox.rocelab(&format!("{command} -h")).expect(0, &["Usage"]).out;
        // A description may name a flag that is gone, so only the flags' own column counts.
        let flags = help
            .lines()
            .filter_map(|line| line.split_whitespace().take(2).find(|word| word.starts_with("--")));
        let values = help.split("[possible values: ").skip(1);
        let values = values.flat_map(|list| list.split(']').next().unwrap().split(", "));
        let offered: Vec<_> =
            flags.map(|flag| flag.split('[').next().unwrap()).chain(values).collect();
        for word in words.split_whitespace() {
            assert!(offered.contains(&word), "`rocelab {command}` has lost {word}");
        }
    }
}
