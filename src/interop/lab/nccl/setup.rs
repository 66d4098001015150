//! What a log says of NCCL's settings and of the network that it used.

use std::collections::BTreeSet;

use crate::interop::devices::NcclEnvironment;

const MAX_LISTED: usize = 32;
/// Parts of the names of NCCL's networks that are not RoCE.
const NOT_ROCE: [&str; 6] = ["socket", "libfabric", "ofi", "efa", "tcp", "fastrak"];

#[derive(Debug, Default, Clone)]
pub(super) struct Setup {
    pub environment: NcclEnvironment,
    /// The variables that shape the traffic, but that the model lacks.
    not_modelled: BTreeSet<String>,
    /// The networks that NCCL said it used, and the one that a variable asked for.
    networks: BTreeSet<String>,
    asked_network: Option<String>,
    has_infiniband_port: bool,
    has_roce_port: bool,
    has_multi_node_nvlink: bool,
    /// The first variable that could not be read: its line, and a cause and remedy in one.
    pub error: Option<(usize, String)>,
}

impl Setup {
    /// Reads the variables in a command, or in an entry of the environment.
    pub fn read_variables(&mut self, number: usize, line: &str) {
        let variables = self.environment.read_line(line).unwrap_or_else(|message| {
            self.error.get_or_insert((number, message));
            Vec::new()
        });
        for variable in variables.iter().filter(|variable| !variable.is_modelled) {
            let name = variable.text.split('=').next().unwrap_or_default();
            let listed = match name {
                "NCCL_ALGO" | "NCCL_PROTO" => &variable.text,
                "NCCL_IB_DISABLE" | "NCCL_IB_HCA" | "NCCL_IB_GID_INDEX" => continue,
                "NCCL_BUFFSIZE" | "NCCL_CROSS_NIC" => name,
                _ if name.starts_with("NCCL_IB_") || name.contains("CHANNELS") => name,
                _ => continue,
            };
            if self.not_modelled.len() < MAX_LISTED {
                self.not_modelled.insert(listed.into());
            }
        }
        let lower = line.to_lowercase().replace(['"', '\''], "");
        for word in lower.split([' ', '\t', ',', ';']) {
            match word.split_once('=') {
                Some(("nccl_ib_disable", "1")) => self.asked_network = Some("socket".into()),
                Some(("nccl_ib_disable", _)) => self.asked_network = None,
                Some(("nccl_net", name)) if is_not_roce(name) => {
                    self.asked_network = Some(name.into());
                }
                _ => {}
            }
        }
    }

    /// Reads what follows `NCCL INFO`, in lower case.
    pub fn read_debug(&mut self, number: usize, message: &str) {
        match Vec::from_iter(message.split_whitespace())[..] {
            [_, "set", "by", "environment", ..] => self.read_variables(number, message),
            ["using", "network", ref name @ ..] if self.networks.len() < MAX_LISTED => {
                self.networks.insert(name.join(" "));
            }
            ["net/ib", ":", "using", ref ports @ ..] => {
                for layer in ports.iter().filter_map(|port| port.split(['/', ';']).nth(1)) {
                    self.has_infiniband_port |= layer == "ib";
                    self.has_roce_port |= layer == "roce";
                }
            }
            [.., "via", path] if path.starts_with("net/socket") => {
                self.networks.insert("socket".into());
            }
            [.., "mnnvl", "1"] => self.has_multi_node_nvlink = true,
            _ => {}
        }
    }

    /// Why the test did not measure RoCE, if the log shows that.
    pub fn other_transport(&self) -> Option<String> {
        let asked = self.asked_network.iter().filter(|_| self.networks.is_empty());
        match self.networks.iter().chain(asked).find(|name| is_not_roce(name)) {
            Some(name) if name == "socket" => {
                Some("the test ran over TCP sockets (NCCL's network `Socket`), not RoCE".into())
            }
            Some(name) => Some(format!("the test ran over NCCL's network `{name}`, not RoCE")),
            None => (self.has_infiniband_port && !self.has_roce_port)
                .then(|| "the test ran over InfiniBand, not RoCE".into()),
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.environment.warnings();
        if self.has_infiniband_port {
            notes.push("WARNING: NCCL had both InfiniBand and RoCE ports, so this may not measure RoCE; choose the ports with NCCL_IB_HCA".into());
        } else if !self.has_roce_port {
            notes.push(
                "assumed RoCE, which the output does not state; with NCCL_DEBUG=INFO it does"
                    .into(),
            );
        }
        if self.has_multi_node_nvlink {
            notes.push("WARNING: NVLink joined the servers (MNNVL), so some or all of the data did not cross the network".into());
        }
        if self.environment.leaves_tos_unset() {
            notes.push("assumed the lossless DSCP 26, since the output has no NCCL_IB_TC; NCCL's own default is DSCP 0, unless the NIC sets a class".into());
        }
        if !self.not_modelled.is_empty() {
            let names = Vec::from_iter(self.not_modelled.iter().map(String::as_str));
            notes.push(format!("not modelled: {}", names.join(", ")));
        }
        notes
    }
}

fn is_not_roce(network: &str) -> bool {
    NOT_ROCE.iter().any(|part| network.contains(part))
}
