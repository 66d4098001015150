//! What the names of nodes and ports say of their roles.

/// The runs of letters in a name, in lower case.
fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(|c: char| !c.is_ascii_alphabetic()).map(str::to_lowercase)
}

/// Whether a node is named like a switch. `gpu-leaf1` is, and `storage1` and `leaf1-host2` are not.
pub(super) fn is_switch_name(node: &str) -> bool {
    let is_switch = |word: &str| {
        ["leaf", "spine", "switch", "router"].iter().any(|part| word.contains(part))
            || ["tor", "sw"].contains(&word)
    };
    let last = words(node).filter(|word| is_switch(word) || is_host_name(word)).last();
    last.is_some_and(|word| is_switch(&word))
}

pub(super) fn is_host_name(node: &str) -> bool {
    let node = node.to_lowercase();
    let parts = ["host", "serv", "srv", "gpu", "node", "client", "dgx", "hgx", "compute"];
    parts.iter().any(|part| node.replace("service", "").contains(part))
}

pub(super) fn is_nic_name(port: &str) -> bool {
    let port = port.to_lowercase();
    let starts = ["enp", "ens", "eno", "mlx", "rdma", "nic", "ibp", "roce", "bnxt"];
    starts.iter().any(|start| port.starts_with(start))
}

pub(super) fn is_management_node(node: &str) -> bool {
    words(node).any(|word| word.starts_with("oob") || word.ends_with("oob"))
}

/// `mgmt0`, `Management1`, EOS's `Ma1`, the `me0`, `fxp0` and `re0:mgmt-0` of Junos, and BMCs.
pub(super) fn is_management_port(port: &str) -> bool {
    let whole = ["ma", "me", "fxp", "vme", "bmc", "ipmi", "idrac", "ilo"];
    words(port).any(|word| {
        word.starts_with("mgmt") || word.starts_with("management") || whole.contains(&word.as_str())
    })
}

pub(super) fn is_switch_port(port: &str) -> bool {
    let first = words(port).next().unwrap_or_default();
    ["ethernet", "eth", "et", "etp", "swp", "xe", "ge"].contains(&first.as_str())
}
