//! NVIDIA Cumulus Linux's NVUE.

mod read;
mod syntax;
mod write;

pub(super) use read::read;
pub(super) use syntax::parse;
pub(super) use write::{skeleton, write};

use super::config::Config;

/// The section of a feature's profile that a port has.
fn profile(config: &Config, port: &str, feature: &str) -> String {
    format!(
        "qos {feature} {}",
        config
            .get(&[&format!("interface {port}")], &format!("qos {feature} profile"))
            .unwrap_or("default-global")
    )
}
