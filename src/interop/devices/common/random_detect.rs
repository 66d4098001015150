//! The `random-detect` lines of EOS and NX-OS.

use serde_json::Value;

use super::account::ImportAccount;
use super::options::Options;
use super::port::red_curve;
use super::words::{ParseResult, ThresholdUnits};

/// The keys of `ecn` or `wred`. `probability` is the name of the option that gives Pmax.
pub(crate) fn read_random_detect(
    options: &Options,
    probability: &str,
    units: &ThresholdUnits,
    account: &mut ImportAccount,
) -> ParseResult<Value> {
    let threshold = |name: &str| {
        let [amount, unit] = options
            .values(name)
            .ok_or(format!("the line has no whole {name}; give the whole line"))?;
        units.bytes(amount, unit)
    };
    let thresholds = [threshold("minimum-threshold")?, threshold("maximum-threshold")?];
    let percent = options.value(probability);
    if percent.is_none() {
        account.assume(format!(
            "a Pmax of 100% where `random-detect` has no `{probability}`, which is unverified"
        ));
    }
    if options.value("weight").is_some_and(|weight| weight != "0") {
        account.assume("thresholds on the queue's present depth, and not on the average that `weight` asks for");
    }
    red_curve(thresholds, percent)
}
