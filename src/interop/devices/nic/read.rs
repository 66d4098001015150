//! Reads a host's files line by line, and accounts for each without repeating a secret.

use std::rc::Rc;

use super::host::Host;
use crate::interop::devices::common::words::{numbered_lines, without_prompt};
use crate::interop::devices::common::{ImportAccount, ImportedDevice, error_at};
use crate::scenario::{Error, Source};

/// A word that contains one of these bears on QoS.
const QOS_WORDS: [&str; 16] = [
    "prio",
    "pfc",
    "dscp",
    "trust",
    "tsa",
    "tc-",
    "tc:",
    "buffer",
    "cable",
    "rpg_",
    "cnp",
    "roce_",
    "traffic_class",
    "tclass",
    "cc_",
    "dcbx",
];

pub(crate) fn read(
    sources: &[&Source],
    account: &mut ImportAccount,
) -> Result<ImportedDevice, Error> {
    let mut host = Host::default();
    for source in sources {
        read_file(&mut host, source, account)?;
    }
    host.choose_mtu(sources)?;
    Ok(host.into_device(account))
}

fn read_file(host: &mut Host, source: &Source, account: &mut ImportAccount) -> Result<(), Error> {
    let file: Rc<str> = source.name.as_str().into();
    if source.text.contains("8021QAZ") {
        let message = "this is from Broadcom's niccli, which is not read; give the output of `dcb pfc show` and `dcb app show`, which any NIC has";
        return Err(error_at(&(file, 0), message.into()));
    }
    let mut has_settings = false;
    for (line_number, line) in numbered_lines(&source.text) {
        let line = without_prompt(line).1.trim();
        if line.starts_with('#') {
            continue;
        }
        let locate = |message| error_at(&(file.clone(), line_number), message);
        let lower = line.to_lowercase();
        let words =
            Vec::from_iter(lower.split_whitespace().map(|word| word.trim_matches(['"', '\''])));
        let mut is_understood = host.read_line(&words).map_err(locate)?;
        // From an environment or a command line, only NCCL's own variables are recorded.
        let variables = words.iter().filter(|word| word.starts_with("nccl_"));
        for (name, value) in variables.filter_map(|word| word.split_once('=')) {
            let is_known = host
                .read_nccl_variable(name, value.trim_matches(['"', '\'', ';']))
                .map_err(locate)?;
            if name.starts_with("nccl_ib_") {
                let text = format!("{}={value}", name.to_uppercase());
                account.record(is_known, &file, line_number, &text);
            }
            has_settings = true;
            is_understood = false;
        }
        has_settings |= is_understood;
        let text = if is_understood { own_command(line) } else { qos_words(line) };
        if !text.is_empty() {
            account.record(is_understood, &file, line_number, &text);
        }
    }
    if has_settings {
        return Ok(());
    }
    let message = if source.text.contains("_bytes") || source.text.contains("_requests") {
        "these are counters, and not settings; use `rocelab import counters`"
    } else {
        "the file has no setting of a NIC; give the output of mlnx_qos, dcb, mlxconfig, `grep -r . /sys/class/net/IF/ecn` or `env`"
    };
    Err(error_at(&(file, 0), message.into()))
}

/// An understood line, from the tool's name to the next command. The rest may have a password.
fn own_command(line: &str) -> String {
    let words = Vec::from_iter(line.split_whitespace());
    let is_start = |word: &&str| {
        ["mlnx_qos", "cma_roce_tos", "mtu", "dscp-prio", "prio-pfc"]
            .iter()
            .any(|tool| word.ends_with(tool))
    };
    let command = words[words.iter().position(is_start).unwrap_or(0)..].iter().copied();
    Vec::from_iter(command.take_while(|word| !word.contains(['|', ';', '&']))).join(" ")
}

/// Only the words that bear on QoS, with no variable's value, since the line could hold anything.
fn qos_words(line: &str) -> String {
    let names = line.split_whitespace().filter_map(|word| word.split('=').next());
    let bears_on_qos = |name: &&str| {
        let name = name.to_lowercase();
        !name.starts_with("nccl_") && QOS_WORDS.iter().any(|part| name.contains(part))
    };
    Vec::from_iter(names.filter(bears_on_qos)).join(" ")
}
