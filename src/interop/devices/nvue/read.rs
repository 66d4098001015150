//! What each port of a Cumulus switch is set to.

use serde_json::{Value, json};

use super::profile::profile;
use crate::interop::devices::common::words::{
    ParseResult, expand_interfaces, number, number_below,
};
use crate::interop::devices::common::{Config, Device, ImportAccount, Port, weight};
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::scenario::values::Alpha;

fn is_on(word: &str) -> bool {
    ["enable", "enabled", "on", "true"].contains(&word)
}

/// `alpha_1_8`, `alpha_4` or `alpha_infinity`.
fn alpha(word: &str) -> ParseResult<Value> {
    Ok(json!(number::<Alpha>(&word.trim_start_matches("alpha_").replace('_', "/"))?))
}

pub(crate) fn read(config: &Config, account: &mut ImportAccount) -> Result<Device, Error> {
    let mut is_named = false;
    let mut state_given = None;
    let mut lossless = true;
    config.read(&["qos roce"], |words| {
        match words {
            [""] => is_named = true,
            ["enable" | "state", state] => state_given = Some(is_on(state)),
            ["mode", mode] => (is_named, lossless) = (true, *mode != "lossy"),
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    let roce = state_given.unwrap_or(is_named);
    let all = config.section_names("interface");
    let mut device = Device::default();
    let bonds = Vec::from_iter(all.iter().flat_map(|&bond| {
        config
            .peek_values(&[&format!("interface {bond}")], "bond member")
            .into_iter()
            .flat_map(|names| expand_interfaces(names).unwrap_or_default())
            .map(move |member| (member, bond))
    }));
    let bond_of = indexmap::IndexMap::<String, &str>::from_iter(bonds);
    let mut ports = indexmap::IndexSet::<&str>::from_iter(
        all.iter()
            .copied()
            .chain(bond_of.keys().map(String::as_str))
            .filter(|name| name.starts_with("swp") && !name.contains('.')),
    );
    if ports.is_empty() {
        ports.insert("swp1");
    }
    account.assume(match roce {
        true => "the defaults of `qos roce`: PFC on priority 3 unless it is lossy; ECN from 150,000 to 1,500,000 bytes on classes 0 and 3; class 6 strict; an MTU of 9216",
        false => "the defaults without `qos roce`: PCP is trusted, and ECN is on class 0 from 150,000 to 1,500,000 bytes; an MTU of 9216",
    });
    account.assume("automatic headroom and the chip's usual pause threshold, unless the configuration gives them; DSCP alone where both markings are trusted");
    for name in ports {
        let mut port = port(config, name, roce, roce && lossless, account)?;
        port.keys["mtu"] = 9216.into();
        for owner in bond_of.get(name).into_iter().chain([&name]) {
            config.read(&[&format!("interface {owner}")], |words| {
                match words {
                    ["link", "mtu", bytes] => port.keys["mtu"] = number::<u16>(bytes)?.into(),
                    ["qos", "pfc-watchdog", rest @ ..]
                        if rest.last().is_none_or(|state| is_on(state)) =>
                    {
                        let given = |key, usual: u16| {
                            config
                                .read_value(&["qos pfc-watchdog"], key)
                                .map_or(Ok(usual), number)
                                .map(f64::from)
                        };
                        let poll = given("polling-interval", 100)?;
                        port.set_watchdog([poll * given("robustness", 3)?, poll], "drop");
                    }
                    ["qos", "pfc-watchdog", ..] => {
                        port.keys["watchdog"] = json!({ "enabled": false })
                    }
                    _ => return Ok(words[0] == "bond"),
                }
                Ok(true)
            })?;
        }
        device.ports.insert(name.into(), port.into_settings());
    }
    Ok(device)
}

fn port(
    config: &Config,
    name: &str,
    roce: bool,
    lossless: bool,
    account: &mut ImportAccount,
) -> Result<Port, Error> {
    let mut port = Port::all_off();
    let of = |feature| profile(config, name, feature);
    // Markings give a switch priority, and that a traffic class, which is the queue.
    let (mut dscp, mut pcp, mut untrusted): ([u8; 64], [u8; 8], _) =
        (std::array::from_fn(|dscp| dscp as u8 / 8), std::array::from_fn(|pcp| pcp as u8), 0);
    let mut class =
        pcp.map(|priority| if !roce || [3, 6].contains(&priority) { priority } else { 0 });
    port.set_trust(if roce { Trust::Dscp } else { Trust::Pcp });
    config.read(&[&of("mapping")], |words| {
        match words {
            ["trust", kind] => port.set_trust(
                [("l2", Trust::Pcp), ("port", Trust::None)]
                    .into_iter()
                    .find(|(own, _)| own == kind)
                    .map_or(Trust::Dscp, |(_, trust)| trust),
            ),
            ["dscp", marking, "switch-priority", priority] => {
                dscp[usize::from(number_below(marking, 64)?)] = number_below(priority, 8)?
            }
            ["pcp", marking, "switch-priority", priority] => {
                pcp[usize::from(number_below(marking, 8)?)] = number_below(priority, 8)?
            }
            ["port-default-sp", priority] => untrusted = number_below(priority, 8)?,
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    config.read(&["qos egress-queue-mapping default-global"], |words| {
        let ["switch-priority", priority, "traffic-class", own] = words else { return Ok(false) };
        class[usize::from(number_below(priority, 8)?)] = number_below(own, 8)?;
        Ok(true)
    })?;
    let queue_of = |priority: u8| class[usize::from(priority)];
    (port.dscp, port.pcp, port.default_queue) =
        (Some(dscp.map(queue_of)), Some(pcp.map(queue_of)), queue_of(untrusted));

    let mut priorities = Vec::new();
    let mut ways = [true; 2];
    let mut pfc = json!({});
    let mut buffer = [None; 2];
    config.read(&[&of("pfc")], |words| {
        match words {
            ["switch-priority", priority] => priorities.push(number_below(priority, 8)?),
            [way @ ("tx" | "rx"), state] => ways[usize::from(*way == "rx")] = is_on(state),
            [key @ ("port-buffer" | "xoff-threshold"), bytes] => {
                buffer[usize::from(*key != "port-buffer")] = Some(number::<u64>(bytes)?)
            }
            ["xon-threshold", bytes] => pfc["xon"] = number::<u64>(bytes)?.into(),
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    if let Some(size) = buffer[0] {
        account.assume("that headroom is `port-buffer` less `xoff-threshold`");
        pfc["headroom"] = size.saturating_sub(buffer[1].unwrap_or(0)).into();
    }
    config.read(&["qos advance-buffer-config default-global"], |words| {
        match words {
            ["ingress-lossless-buffer", "shared-alpha", word] => pfc["alpha"] = alpha(word)?,
            ["ingress-lossless-buffer", "shared-bytes", bytes] => {
                pfc["xoff"] = number::<u64>(bytes)?.into()
            }
            ["egress-lossy-buffer", "traffic-class", queue, "shared-alpha", word] => {
                port.queues[usize::from(number_below(queue, 8)?)]["egress"]["alpha"] = alpha(word)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    if ways[0] != ways[1] {
        account.assume("PFC in both directions on a port that has it in one, since the model has no other kind");
    }
    priorities.extend((priorities.is_empty() && lossless).then_some(3));
    port.lossless = Some(
        priorities
            .iter()
            .filter(|_| ways.contains(&true))
            .map(|&priority| (queue_of(priority), priority))
            .collect(),
    );

    let mut ramps: [_; 8] = std::array::from_fn(|queue| {
        (queue == 0 || roce && queue == 3, false, [150_000u64, 1_500_000], 100)
    });
    config.read(&[&of("congestion-control")], |words| {
        let ["traffic-class", queue, key, value] = words else { return Ok(false) };
        let (ecn, red, ends, chance) = &mut ramps[usize::from(number_below(queue, 8)?)];
        match *key {
            "ecn" => *ecn = is_on(value),
            "red" => *red = is_on(value),
            "min-threshold" => ends[0] = number(value)?,
            "max-threshold" => ends[1] = number(value)?,
            "probability" => *chance = number_below(value, 101)?,
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    for (queue, (own, (ecn, red, [kmin, kmax], chance))) in
        port.queues.iter_mut().zip(ramps).enumerate()
    {
        for key in [("ecn", ecn), ("wred", red)]
            .into_iter()
            .filter_map(|(key, is_on)| is_on.then_some(key))
        {
            own[key] = json!({ "enabled": true, "kmin": kmin, "kmax": kmax, "pmax": format!("{chance}%") });
        }
        (own["pfc"], own["strict"], own["weight"]) = (
            pfc.clone(),
            (roce && queue == 6).into(),
            if roce && [0, 3].contains(&queue) { 50 } else { 1 }.into(),
        );
    }
    config.read(&[&of("egress-scheduler")], |words| {
        match words {
            ["traffic-class", queue, "mode", mode] => {
                port.queues[usize::from(number_below(queue, 8)?)]["strict"] =
                    (*mode == "strict").into()
            }
            ["traffic-class", queue, "bw-percent", share] => {
                port.queues[usize::from(number_below(queue, 8)?)]["weight"] = weight(share)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    Ok(port)
}
