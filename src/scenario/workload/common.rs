//! The keys that every kind of workload has.

use crate::scenario::values::{Dscp, Int};
use crate::units::Time;

/// A workload's common keys, with their defaults filled in.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Common<'a> {
    pub name: &'a str,
    pub start: Time,
    pub jitter: Time,
    pub dscp: u8,
    pub pcp: u8,
    pub tenant: Option<&'a str>,
    pub timeout: Option<Time>,
}

/// Declares a kind's struct with the common keys in it, since serde cannot both flatten a struct
/// and refuse unknown keys. A closure after the fields fills in defaults that depend on other keys.
/// `with` names the function that gives the default DSCP, if that is not RoCE's.
macro_rules! workload {
    ($kind:ident { $($fields:tt)* } $(, $fill:expr)?) => {
        workload!($kind with "super::common::roce_dscp" { $($fields)* } $(, $fill)?);
    };
    ($kind:ident with $dscp:literal { $($fields:tt)* } $(, $fill:expr)?) => {
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $kind {
            /// Its name in results and in `--set`. The default is its kind.
            #[serde(default)]
            pub name: String,
            $($fields)*
            /// When it starts.
            #[serde(default)]
            pub start: $crate::scenario::values::RunTime,
            /// Each sender starts, and begins each burst, later by a random time of up to this.
            #[serde(default)]
            pub jitter: $crate::scenario::values::RunTime,
            /// The DSCP of its packets. This is not the ToS byte, which is 4 × DSCP + ECN.
            #[serde(default = $dscp)]
            pub dscp: $crate::scenario::values::Dscp,
            /// The PCP of its packets; "auto" is DSCP / 8.
            #[serde(default)]
            pub pcp: $crate::scenario::values::Auto<$crate::scenario::values::Priority>,
            /// The one of `tenants` whose rate limit it shares.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub tenant: Option<String>,
            /// The retransmission timeout of its queue pairs, in place of `nic.timeout`.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub timeout: Option<$crate::scenario::values::RunTime>,
        }

        impl $kind {
            pub(super) fn fill_defaults(&mut self) {
                $(let fill: fn(&mut Self) = $fill; fill(self);)?
            }

            pub fn common(&self) -> super::common::Common<'_> {
                super::common::Common {
                    name: &self.name,
                    start: self.start.0,
                    jitter: self.jitter.0,
                    dscp: self.dscp.0 as u8,
                    pcp: self.pcp.0.map_or(self.dscp.0 / 8, |pcp| pcp.0) as u8,
                    tenant: self.tenant.as_deref(),
                    timeout: self.timeout.map(|timeout| timeout.0),
                }
            }
        }
    };
}
pub(super) use workload;

pub(super) fn roce_dscp() -> Dscp {
    Int(26)
}
