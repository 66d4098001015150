//! Each vendor's commands for applying a file, keeping it over a reboot, and reading counters.

use super::common::Dialect;

/// A switch system's commands. `IF` stands for an interface.
#[derive(Debug)]
pub(crate) struct Procedure {
    /// Keeps the running configuration over a reboot, where applying it does not.
    pub save: Option<&'static str>,
    pub pfc_frames: &'static str,
    pub ecn_marks: &'static str,
    pub drops: &'static str,
    pub peak_queue: &'static str,
    pub watchdog: &'static str,
}

/// The commands for a host's counters.
pub(crate) const NIC_CNPS: &str = "grep . /sys/class/infiniband/*/ports/*/hw_counters/np_cnp_sent";
pub(crate) const NIC_TIMEOUTS: &str =
    "grep . /sys/class/infiniband/*/ports/*/hw_counters/local_ack_timeout_err";
pub(crate) const NIC_PAUSED: &str = "ethtool -S IF";

const NVUE_COUNTERS: &str = "nv show interface IF qos roce counters";

impl Procedure {
    /// `None` for a host.
    pub fn of(dialect: Dialect) -> Option<Self> {
        Some(match dialect {
            Dialect::Sonic => Self {
                save: Some("sudo config save -y"),
                pfc_frames: "show pfc counters",
                ecn_marks: "show queue wredcounters",
                drops: "show interfaces counters",
                peak_queue: "show queue watermark unicast",
                watchdog: "show pfcwd stats",
            },
            Dialect::Eos => Self {
                save: Some("write memory"),
                pfc_frames: "show priority-flow-control counters",
                ecn_marks: "show qos interfaces ecn counters queue",
                drops: "show interfaces counters discards",
                peak_queue: "show queue-monitor length",
                watchdog: "show priority-flow-control counters watchdog",
            },
            Dialect::Nxos => Self {
                save: Some("copy running-config startup-config"),
                pfc_frames: "show interface priority-flow-control",
                ecn_marks: "show queuing interface IF",
                drops: "show interface counters errors",
                peak_queue: "show hardware internal buffer info pkt-stats peak",
                watchdog: "show queuing pfc-queue detail",
            },
            Dialect::Junos => Self {
                save: None,
                pfc_frames: "show interfaces extensive",
                ecn_marks: "show interfaces queue",
                drops: "show interfaces queue",
                peak_queue: "show interfaces queue buffer-occupancy IF",
                watchdog: "show interfaces extensive",
            },
            Dialect::Nvue => Self {
                save: Some("nv config save"),
                pfc_frames: NVUE_COUNTERS,
                ecn_marks: NVUE_COUNTERS,
                drops: NVUE_COUNTERS,
                peak_queue: NVUE_COUNTERS,
                watchdog: "nv show interface IF qos pfc-watchdog status",
            },
            Dialect::Nic => return None,
        })
    }
}

/// The commands that apply `file` on a device. A SONiC `fragment` is for `config load`.
pub(crate) fn apply_commands(dialect: Dialect, fragment: bool, file: &str) -> Vec<String> {
    let commands: &[&str] = match dialect {
        Dialect::Sonic if fragment => &["sudo config load -y FILE"],
        Dialect::Sonic => &["sudo config apply-patch FILE"],
        Dialect::Eos => &["configure session", "copy flash:FILE session-config", "commit"],
        Dialect::Nxos => &["copy bootflash:FILE running-config"],
        Dialect::Junos => &["configure exclusive", "load set FILE", "commit"],
        Dialect::Nvue => &["sh FILE", "nv config apply"],
        Dialect::Nic => &["IF=INTERFACE sh -e FILE"],
    };
    commands.iter().map(|command| command.replace("FILE", file)).collect()
}
