//! Reads a host's files line by line, and accounts for each without repeating a secret.

use std::rc::Rc;

use serde_json::json;

use super::commands::{Command, bare_lines, commands, with_constants, words};
use super::host::{Host, warn};
use super::interfaces;
use crate::analysis::list_first_few;
use crate::interop::devices::common::{ImportAccount, ImportedDevice, error_at};
use crate::scenario::{Error, Source};

/// A word that contains one of these bears on QoS.
const QOS_STEMS: &str = "prio pfc dscp trust tc- tc: buffer cable rpg_ cnp roce_ traffic_class tclass dcbx dcqcn qos pause mtu ratelimit maxrate retrans slow_restart tx_window selective_repeat adaptive_routing clamp_tgt dce_tcp alpha_value rate_reduce";
/// So does a word with one of these between its punctuation.
const QOS_PARTS: [&str; 9] = ["cc", "pcc", "dcb", "ecn", "ets", "tos", "tsa", "tc", "sl"];

pub(crate) fn read(
    sources: &[&Source],
    account: &mut ImportAccount,
) -> Result<ImportedDevice, Error> {
    let host = read_host(sources, account)?;
    let has_flags = host.firmware.is_legacy_dcqcn.or(host.firmware.is_programmable).is_some();
    let device = host.into_device(account);
    if device.global == json!({}) && device.traffic.is_null() && !has_flags {
        return Err(nothing_understood(sources[0]));
    }
    Ok(device)
}

/// Why `script` may not have its effect on the host that `sources` describe.
pub(crate) fn caveats(sources: &[&Source], script: &str) -> Result<Vec<String>, Error> {
    let host = read_host(sources, &mut ImportAccount::default())?;
    let overridden = host.device_tos.filter(|_| script.contains("_TC=")).map(|byte| {
        format!("the device's traffic class of {byte} overrides NCCL's; write the new byte to /sys/class/infiniband/DEVICE/tc/1/traffic_class, or -1 to clear it")
    });
    Ok(host.congestion_control_warning().into_iter().chain(overridden).collect())
}

fn read_host(sources: &[&Source], account: &mut ImportAccount) -> Result<Host, Error> {
    let mut host = Host::default();
    let mut has_understood = false;
    for source in sources {
        let file: Rc<str> = source.name.as_str().into();
        if source.text.contains("8021QAZ") {
            let message = "this is from Broadcom's niccli, which is not read; give the output of `dcb pfc show` and `dcb app show`, which any NIC has";
            return Err(error_at(&(file, 0), message.into()));
        }
        let text = with_constants(&source.text);
        let variables = read_variables(&mut host, &file, &text, account)?;
        let has_settings = read_commands(&mut host, &file, &text, account)?;
        // Beside other files, an environment without NCCL_IB_TC still shows that it is not set.
        if !has_settings && variables.is_empty() {
            return Err(nothing_understood(source));
        }
        has_understood |= has_settings || variables.contains(&true);
    }
    if let Some(source) = sources.first().filter(|_| !has_understood) {
        return Err(nothing_understood(source));
    }
    host.choose_mtu(sources)?;
    Ok(host)
}

fn nothing_understood(source: &Source) -> Error {
    let has = |part| source.text.contains(part);
    let message = if has("NCCL_") {
        "the file gives a value to no variable of NCCL that the model has, such as NCCL_IB_TC; give the job's whole environment, or the output of mlnx_qos with it"
    } else if has("DEVICE_METADATA") || has("\ninterface ") || has("nv set ") {
        "this is a switch's configuration; import it as sonic, eos, nxos, junos or nvue"
    } else if has("_bytes") || has("_requests") {
        "these are counters, and not settings; use `rocelab import counters`"
    } else {
        "the file has no setting of a NIC; give the output of mlnx_qos, dcb, mlxconfig, `grep -r . /sys/class/net/IF/ecn` or `env`"
    };
    error_at(&(source.name.as_str().into(), 0), message.into())
}

/// Reads NCCL's variables. Returns whether each is modelled.
fn read_variables(
    host: &mut Host,
    file: &Rc<str>,
    text: &str,
    account: &mut ImportAccount,
) -> Result<Vec<bool>, Error> {
    let mut are_modelled = Vec::new();
    let mut lines = bare_lines(text).peekable();
    while let Some((number, line)) = lines.next() {
        // Kubernetes gives a variable's value on the line after its name.
        let value = lines.peek().and_then(|(_, next)| next.strip_prefix("value"));
        let line = format!("{line}{}", value.filter(|value| value.starts_with(':')).unwrap_or(""));
        let variables = host.nccl.read_line(&line);
        for variable in variables.map_err(|message| error_at(&(file.clone(), number), message))? {
            account.record(variable.is_modelled, file, number, &variable.text);
            are_modelled.push(variable.is_modelled);
        }
    }
    Ok(are_modelled)
}

/// Reads all but NCCL's variables. Returns whether any line is a known tool's.
fn read_commands(
    host: &mut Host,
    file: &Rc<str>,
    text: &str,
    account: &mut ImportAccount,
) -> Result<bool, Error> {
    let commands = commands(text);
    let left_out = interfaces::left_out(&commands);
    if !left_out.is_empty() {
        let names = list_first_few(left_out.iter().map(|&name| name.to_owned()));
        warn(
            account,
            format!(
                "the interfaces in {file} differ, and the settings of {names} are left out; to import another interface, give its lines alone"
            ),
        );
    }
    let is_left_out = |command: &Command| {
        command.interface.as_deref().is_some_and(|name| left_out.contains(name))
    };
    if let Some(command) =
        interfaces::first_replacement(commands.iter().filter(|each| !is_left_out(each)))
    {
        let line = *command.lines.start();
        if commands.iter().any(|each| ["else", "esac"].contains(&each.text.trim())) {
            let message = "the script has branches, and this line gives a setting another value than an earlier one; give what `mlnx_qos -i IF` shows after the script has run";
            return Err(error_at(&(file.clone(), line), message.into()));
        }
        warn(
            account,
            format!(
                "line {line} of {file} gives a setting another value than an earlier line, and the last value is taken"
            ),
        );
    }
    let mut has_settings = false;
    for command @ Command { lines, text, .. } in &commands {
        let lower = text.to_lowercase();
        let outcome = match is_left_out(command) {
            true => Host::default().read_line(&words(&lower)).map(|known| known.map(|_| false)),
            false => host.read_line(&words(&lower)),
        };
        let outcome = match outcome {
            // Only a shell knows the value of a variable.
            Err(_) if text.contains(['$', '`']) => Some(false),
            _ => outcome.map_err(|message| error_at(&(file.clone(), *lines.start()), message))?,
        };
        has_settings |= outcome.is_some();
        let text = if outcome.is_some() { own_command(text) } else { qos_words(text) };
        for line in lines.clone().filter(|_| !text.is_empty()) {
            account.record(outcome == Some(true), file, line, &text);
        }
    }
    Ok(has_settings)
}

/// A known tool's line, from the tool's name to the next command. The rest may have a password.
fn own_command(line: &str) -> String {
    let words = Vec::from_iter(line.split_whitespace().take(64));
    let is_start = |word: &&str| {
        ["mlnx_qos", "cma_roce_tos", "mlxconfig", "mstconfig", "dcb", "echo", "cat", "mtu"]
            .iter()
            .any(|tool| word.ends_with(tool))
    };
    let command = &words[words.iter().position(is_start).unwrap_or(0)..];
    // A value is piped to `tee`, whose file says what the value is.
    if let [echo, value, ..] = command
        && let Some(path) = command.iter().find(|word| echo.ends_with("echo") && word.contains('/'))
    {
        return format!("echo {value} > {}", path.trim_start_matches('>'));
    }
    Vec::from_iter(command.iter().copied().take_while(|word| !word.contains(['|', '&']))).join(" ")
}

/// Only the words that bear on QoS, with no variable's value, since the line could hold anything.
fn qos_words(line: &str) -> String {
    let words = Vec::from_iter(line.split_whitespace());
    match words[..] {
        // Link-level pause, as `ethtool` sets and shows it.
        _ if words.windows(2).any(|pair| pair == ["ethtool", "-A"]) => return "ethtool -A".into(),
        ["RX:" | "TX:", "on" | "off"] => return line.into(),
        _ => {}
    }
    let bears_on_qos = |name: &&str| {
        let name = name.to_lowercase();
        let is_of_nccl = name.contains("nccl_") || name.contains("rccl_");
        let mut parts = name.split(|c: char| !c.is_alphanumeric());
        !is_of_nccl
            && (QOS_STEMS.split(' ').any(|stem| name.contains(stem))
                || parts.any(|part| QOS_PARTS.contains(&part)))
    };
    // A row of mlxconfig keeps its values.
    let is_value = |word: &&str| {
        word.trim_end_matches(')')
            .rsplit('(')
            .next()
            .is_some_and(|digits| digits.parse::<u16>().is_ok())
    };
    if let ["*", name, values @ ..] | [name, values @ ..] = &words[..]
        && bears_on_qos(name)
        && !name.contains('=')
        && values.iter().all(is_value)
    {
        return line.into();
    }
    let names = words.iter().filter_map(|word| match word.contains(",tclass=") {
        true => Some("tclass"),
        false => word.split('=').next(),
    });
    Vec::from_iter(names.filter(bears_on_qos)).join(" ")
}
