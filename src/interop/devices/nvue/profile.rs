//! The QoS profiles that a port of NVUE has bound.

use crate::interop::devices::common::Config;

/// The section of the profile that a port uses for a feature, such as `pfc`.
pub(super) fn profile_section(config: &Config, port: &str, feature: &str) -> String {
    format!(
        "qos {feature} {}",
        config
            .read_value(&[&format!("interface {port}")], &format!("qos {feature} profile"))
            .unwrap_or("default-global")
    )
}

/// The section of buffer settings, which holds for all ports.
pub(super) const BUFFERS: &str = "qos advance-buffer-config default-global";
/// The section that maps switch priorities to traffic classes, which holds for all ports.
pub(super) const QUEUE_MAPPING: &str = "qos egress-queue-mapping default-global";
