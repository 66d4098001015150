//! A stored scenario keeps its numbers.

use rocelab::Scenario;
use serde_json::{Map, Value};

use super::{assert_keeps, fixture};
use crate::support::run;

#[test]
fn its_scenarios_keep_their_totals() {
    let text = std::fs::read_to_string(fixture("totals.json")).unwrap();
    let released: Map<String, Value> = serde_json::from_str(&text).unwrap();
    assert_eq!(released.len(), 26);
    for (file, released) in &released {
        let result = run(&Scenario::load(fixture(file)).unwrap());
        assert_keeps(&serde_json::to_value(result).unwrap(), released, file);
    }
}
