//! The arguments that say which dialect a scenario's switches have.

use clap::Args;

use super::input::parse_fill_base;
use crate::scenario::dialect::{Dialect, SwitchDialect};
use crate::scenario::json;
use crate::scenario::values::Int;
use crate::{Error, Scenario};

#[derive(Debug, Args)]
pub(super) struct DialectArguments {
    /// The switches' system: sonic, eos, nvue, junos or nxos [default: that of the imported configuration]
    #[arg(long, value_name = "NAME")]
    dialect: Option<Dialect>,
    /// For Junos, the bytes that a fill level of 100% stands for [default: as imported, or the queue's dynamic limit]
    #[arg(long, value_name = "SIZE", value_parser = parse_fill_base)]
    fill_base: Option<u64>,
}

impl DialectArguments {
    /// `scenario` with the flags in its `dialects`.
    pub fn apply(&self, scenario: Scenario) -> Result<Scenario, Error> {
        let mut dialects = scenario.document.dialects.clone();
        if let Some(dialect) = self.dialect {
            if dialect == Dialect::Nic {
                let remedy = "name the switches' system; the NICs need no flag";
                return Err(Error::new("--dialect", "`nic` is no switch's", remedy));
            }
            // What an import in this dialect recorded still holds.
            dialects.retain(|entry| entry.dialect == dialect);
            if dialects.iter().all(|entry| entry.on.is_some()) {
                dialects.insert(0, SwitchDialect::new(dialect));
            }
        }
        if let Some(bytes) = self.fill_base {
            let junos = dialects.iter_mut().filter(|entry| entry.dialect == Dialect::Junos);
            if junos.map(|entry| entry.fill_base = Some(Int(bytes))).count() == 0 {
                let remedy = "add --dialect junos, or leave the flag out";
                return Err(Error::new("--fill-base", "only Junos has fill levels", remedy));
            }
        }
        if dialects == scenario.document.dialects {
            return Ok(scenario);
        }
        scenario.with("dialects", &json(&dialects).to_string())
    }
}
