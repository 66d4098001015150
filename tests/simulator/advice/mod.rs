//! Every loss and large delay has a finding that names its cause, and whose advice works.

mod causes;
mod random;
mod steps;

use std::path::Path;

use rocelab::Scenario;
use rocelab::results::Finding;

/// A scenario of the folder beside this file.
fn example(name: &str) -> Scenario {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/simulator/advice/scenarios");
    Scenario::load(folder.join(name).with_extension("json")).unwrap()
}

/// The part of a message that says what to do.
fn advice(finding: &Finding) -> &str {
    let parts = finding.message.split_once(". Next: ").or(finding.message.split_once(". Fix: "));
    parts.map_or("", |(_, advice)| advice)
}
