//! The agent's cost for each message, on the tests' double of libibverbs, which completes at once.
//! The double's own work is in the figures, and a real driver's and NIC's are not.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/simulator/lab/double.rs"]
mod double;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/simulator/support.rs"]
mod support;

use support::{at, lone, set};

fn main() {
    println!("| Message | Depth | ns a message | Gb/s that this could feed |\n|---|---|---|---|");
    for (size, messages, depth) in [
        (64u64, 4_000_000u32, 128),
        (4096, 4_000_000, 128),
        (4096, 1_000_000, 1),
        (1 << 20, 200_000, 128),
    ] {
        let changes = format!("flows.flows.0.messages={messages} flows.flows.0.depth={depth}");
        let double = double::Double::new(&set(&lone(&size.to_string()), &changes));
        double.lab(&serde_json::json!({ "nap": null }));
        let result = double.run("replay --repeats 15 --json").json();
        let ns = 1000.0 * at(&result, "/totals/duration_us") / f64::from(messages);
        println!("| {size} B | {depth} | {ns:.0} | {:.0} |", 8.0 * size as f64 / ns);
    }
}
