//! The QoS profiles that a port of NVUE has bound.

use crate::interop::devices::common::Config;

/// The section of a feature's profile that a port has.
pub(super) fn profile(config: &Config, port: &str, feature: &str) -> String {
    format!(
        "qos {feature} {}",
        config
            .read_value(&[&format!("interface {port}")], &format!("qos {feature} profile"))
            .unwrap_or("default-global")
    )
}
