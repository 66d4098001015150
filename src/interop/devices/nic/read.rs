//! Reads what those tools print, and the commands that set the same things.

use std::rc::Rc;

use serde_json::{Value, json};

use super::knobs::KNOBS;
use crate::interop::devices::common::words::{
    ParseResult, number, number_below, number_list, numbered_lines, without_prompt, word_after,
};
use crate::interop::devices::common::{Device, ImportAccount, error_at, priority_map};
use crate::scenario::{Error, Source};

/// Lines that have one of these bear on QoS.
const SIGNS: [&str; 16] = [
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

#[derive(Debug, Default)]
struct Host {
    nic: Value,
    traffic: Value,
    dscp: Option<[usize; 64]>,
    /// By priority: whether it is paused, its receive buffer, its traffic class, and whether DCQCN is off.
    lossless: Option<[bool; 8]>,
    buffer_of: [usize; 8],
    class_of: [Option<usize>; 8],
    dcqcn_off: [Option<bool>; 8],
    buffers: Vec<u64>,
    /// By class: whether it is strict, and its share.
    classes: [(Option<bool>, Option<u8>); 8],
    /// The class that `mlnx_qos` is listing.
    class: usize,
    has_nccl: bool,
    /// The interfaces that `ip link` lists, with their MTUs.
    links: Vec<(String, u32)>,
}

pub(crate) fn read(sources: &[&Source], account: &mut ImportAccount) -> Result<Device, Error> {
    let mut host = Host::default();
    for source in sources {
        let (file, mut has_any): (Rc<str>, _) = (source.name.as_str().into(), false);
        if source.text.contains("8021QAZ") {
            let message = "this is from Broadcom's niccli, which is not read; give the output of `dcb pfc show` and `dcb app show`, which any NIC has";
            return Err(error_at(&(file, 0), message.into()));
        }
        for (number, line) in numbered_lines(&source.text)
            .map(|(number, line)| (number, without_prompt(line).1.trim()))
            .filter(|(_, line)| !line.starts_with('#'))
        {
            let lower = line.to_lowercase();
            let words =
                Vec::from_iter(lower.split_whitespace().map(|word| word.trim_matches(['"', '\''])));
            let mut is_understood =
                host.line(&words).map_err(|message| error_at(&(file.clone(), number), message))?;
            // Of an environment or a command line, only NCCL's own words are ever repeated.
            for (name, value) in words
                .iter()
                .filter(|word| word.starts_with("nccl_"))
                .filter_map(|word| word.split_once('='))
            {
                let is_known = host
                    .variable(name, value.trim_matches(['"', '\'', ';']))
                    .map_err(|message| error_at(&(file.clone(), number), message))?;
                if name.starts_with("nccl_ib_") {
                    account.record(
                        is_known,
                        &file,
                        number,
                        &format!("{}={value}", name.to_uppercase()),
                    );
                }
                (has_any, is_understood) = (true, false);
            }
            has_any |= is_understood;
            let text = if is_understood { own_part(line) } else { signs(line) };
            if !text.is_empty() {
                account.record(is_understood, &file, number, &text);
            }
        }
        if !has_any {
            let message = match () {
                () if source.text.contains("_bytes") || source.text.contains("_requests") => {
                    "these are counters, and not settings; use `rocelab import counters`"
                }
                () => {
                    "it has no setting of a NIC; give the output of mlnx_qos, dcb, mlxconfig, `grep -r . /sys/class/net/IF/ecn` or `env`"
                }
            };
            return Err(error_at(&(file, 0), message.into()));
        }
    }
    host.choose_mtu(sources)?;
    Ok(host.finish(account))
}

/// Of a command line, from the tool's name to the next command. What launches it may have a password.
fn own_part(line: &str) -> String {
    let words = Vec::from_iter(line.split_whitespace());
    let is_start = |word: &&str| {
        ["mlnx_qos", "cma_roce_tos", "mtu", "dscp-prio", "prio-pfc"]
            .iter()
            .any(|tool| word.ends_with(tool))
    };
    let own = words[words.iter().position(is_start).unwrap_or(0)..].iter().copied();
    Vec::from_iter(own.take_while(|word| !word.contains(['|', ';', '&']))).join(" ")
}

/// Of a line that could be anything, only the words that bear on QoS, and no variable's value.
fn signs(line: &str) -> String {
    let names = line.split_whitespace().filter_map(|word| word.split('=').next());
    let bears = |name: &&str| {
        Some(name.to_lowercase()).is_some_and(|name| {
            !name.starts_with("nccl_") && SIGNS.iter().any(|sign| name.contains(sign))
        })
    };
    Vec::from_iter(names.filter(bears)).join(" ")
}

/// `0:off 3:on`, each with its number.
fn pairs<'a>(words: &[&'a str]) -> ParseResult<Vec<(usize, &'a str)>> {
    let pairs = words.iter().map_while(|word| word.split_once(':'));
    let each = pairs.map(|(from, to)| {
        Ok(if from == "all" {
            Vec::from_iter((0..8).map(|each| (each, to)))
        } else {
            vec![(number_below(from, 8)?.into(), to)]
        })
    });
    Ok(each.collect::<ParseResult<Vec<_>>>()?.concat())
}

fn items<'a>(words: &[&'a str]) -> impl Iterator<Item = &'a str> {
    words.iter().flat_map(|word| word.split(',')).filter(|item| !item.is_empty()).take(8)
}

impl Host {
    fn map(&mut self, dscps: &str, priority: &str) -> ParseResult<()> {
        let priority = number_below(priority, 8)?;
        let map = self.dscp.get_or_insert(std::array::from_fn(|dscp| dscp / 8));
        number_list(&[dscps], 64)
            .map(|all| all.into_iter().for_each(|dscp| map[usize::from(dscp)] = priority.into()))
    }

    fn pfc(&mut self, flags: &[&str]) -> ParseResult<()> {
        let flags = Vec::from_iter(items(flags).map(|flag| flag == "1"));
        self.lossless = Some(flags.try_into().map_err(
            |_| "PFC needs a flag for each of the eight priorities; give the whole line",
        )?);
        Ok(())
    }

    fn tos(&mut self, byte: &str) -> ParseResult<()> {
        self.traffic["dscp"] = (number::<u8>(byte)? / 4).into();
        Ok(())
    }

    /// Says whether it understood.
    fn line(&mut self, words: &[&str]) -> ParseResult<bool> {
        let has = |name: &str| {
            words.iter().position(|word| *word == name).map(|place| &words[place + 1..])
        };
        match words {
            ["priority", "trust", "state:", kind] => self.nic["trust"] = json!(kind),
            [priority, dscps @ ..]
                if let Some(priority) = priority.strip_prefix("prio:")
                    && dscps.first().is_some_and(|first| first.starts_with("dscp:")) =>
            {
                self.map(&dscps.concat()[5..], priority)?
            }
            ["enabled", flags @ ..] if flags.first().is_some_and(|flag| flag.len() == 1) => {
                self.pfc(flags)?
            }
            ["buffer", places @ ..] if places.len() == 8 => (0..8).try_for_each(|priority| {
                number_below(places[priority], 8)
                    .map(|place| self.buffer_of[priority] = place.into())
            })?,
            ["receive", "buffer", "size", "(bytes):", sizes @ ..] => {
                self.buffers = items(sizes).map(number).collect::<ParseResult<_>>()?
            }
            ["tc:", class, rest @ ..] => {
                self.class = number_below(class, 8)?.into();
                let tsa = word_after(rest, "tsa:").map(|tsa| tsa.trim_end_matches(','));
                self.classes[self.class] = (
                    tsa.filter(|tsa| *tsa != "vendor").map(|tsa| tsa == "strict"),
                    word_after(rest, "bw:")
                        .map(|share| number(share.trim_end_matches('%')))
                        .transpose()?,
                );
                return Ok(word_after(rest, "ratelimit:")
                    .is_none_or(|limit| limit.starts_with("unlimited")));
            }
            ["priority:", priority] => {
                self.class_of[usize::from(number_below(priority, 8)?)] = Some(self.class)
            }
            ["pfc", "configuration:"]
            | ["dscp2prio", "mapping:"]
            | ["priority", "0", ..]
            | ["default", "priority:"] => {}
            _ if let Some(flags) = words
                .iter()
                .position(|word| word.ends_with("mlnx_qos"))
                .map(|place| &words[place + 1..]) =>
            {
                return self.mlnx_qos(flags);
            }
            _ if let Some(flags) = has("cma_roce_tos") => {
                return word_after(flags, "-t")
                    .map_or(Ok(false), |byte| self.tos(byte).map(|()| true));
            }
            [scope, class]
                if let Some(byte) =
                    class.strip_prefix("tclass=").filter(|_| scope.ends_with("global")) =>
            {
                self.tos(byte)?
            }
            [_, name, ..]
                if let Some(([bytes, ..], name)) = has("mtu").zip(name.strip_suffix(':')) =>
            {
                let mtu = number::<u32>(bytes)?;
                self.links.extend((name != "lo").then(|| (name.into(), mtu)))
            }
            _ if let Some([bytes, ..]) = has("mtu")
                && !words[0].starts_with("lo:") =>
            {
                self.nic["mtu"] = number::<u16>(bytes)?.into()
            }
            _ if let Some(rest) = has("dscp-prio") => {
                rest.iter()
                    .map_while(|word| word.split_once(':'))
                    .try_for_each(|(dscp, priority)| self.map(dscp, priority))?;
                // On mlx5 the first such entry makes the port trust DSCP.
                self.nic["trust"] = "dscp".into();
            }
            _ if let Some(rest) = has("prio-pfc") => {
                pairs(rest)?.into_iter().for_each(|(priority, state)| {
                    self.lossless.get_or_insert_default()[priority] = state == "on"
                })
            }
            ["prio-buffer", rest @ ..] => {
                pairs(rest)?.into_iter().try_for_each(|(priority, place)| {
                    number_below(place, 8).map(|place| self.buffer_of[priority] = place.into())
                })?
            }
            ["buffer-size", rest @ ..] => {
                self.buffers = pairs(rest)?
                    .into_iter()
                    .map(|(_, size)| {
                        size.strip_suffix("kb").map_or_else(
                            || number(size.trim_end_matches('b')),
                            |size| number::<u32>(size).map(|size| u64::from(size) << 10),
                        )
                    })
                    .collect::<ParseResult<_>>()?
            }
            ["prio-tc", rest @ ..] => {
                pairs(rest)?.into_iter().try_for_each(|(priority, class)| {
                    number_below(class, 8).map(|class| self.class_of[priority] = Some(class.into()))
                })?
            }
            ["tc-tsa", rest @ ..] => pairs(rest)?.into_iter().for_each(|(class, tsa)| {
                self.classes[class].0 = (tsa != "vendor").then_some(tsa == "strict")
            }),
            ["tc-bw", rest @ ..] => pairs(rest)?.into_iter().try_for_each(|(class, share)| {
                number(share).map(|share| self.classes[class].1 = Some(share))
            })?,
            ["echo", value, ">", path] | ["echo", value, "|", .., path] => {
                return self.knob(path, value);
            }
            // mlxconfig has columns for the default, the present value and that of the next boot.
            [name, _, value, _] | ["*", name, _, value, _] | [name, value]
                if let Some(name) = name.strip_suffix("_p1") =>
            {
                return self.knob(
                    name,
                    value.rsplit('(').next().unwrap_or_default().trim_end_matches(')'),
                );
            }
            [_] | [_, _] if let Some((path, value)) = words.concat().rsplit_once([':', '=']) => {
                return self.knob(path, value);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn mlnx_qos(&mut self, flags: &[&str]) -> ParseResult<bool> {
        let flags = Vec::from_iter(flags.iter().flat_map(|flag| flag.splitn(2, '=')));
        let mut all_known = true;
        for pair in flags.windows(2).filter(|pair| pair[0].starts_with('-')) {
            match (pair[0], &Vec::from_iter(pair[1].split(','))[..]) {
                ("--trust", [kind]) => self.nic["trust"] = json!(kind),
                ("--pfc" | "-f", flags) => self.pfc(flags)?,
                ("--dscp2prio", ["set", dscp, priority]) => self.map(dscp, priority)?,
                ("--prio_tc" | "-p", classes) => {
                    classes.iter().take(8).enumerate().try_for_each(|(priority, class)| {
                        number_below(class, 8)
                            .map(|class| self.class_of[priority] = Some(class.into()))
                    })?
                }
                ("--tsa" | "-s", kinds) => {
                    self.classes.iter_mut().zip(kinds).for_each(|(class, tsa)| {
                        class.0 = (*tsa != "vendor").then_some(*tsa == "strict")
                    })
                }
                ("--tcbw" | "-t", shares) => {
                    self.classes.iter_mut().zip(shares).try_for_each(|(class, share)| {
                        number(share).map(|share| class.1 = Some(share))
                    })?
                }
                (flag, _) => all_known &= ["-i", "--interface"].contains(&flag),
            }
        }
        Ok(all_known)
    }

    fn knob(&mut self, path: &str, value: &str) -> ParseResult<bool> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        match KNOBS.iter().find(|(own, other)| [*own, *other].contains(&name)) {
            Some((knob, _)) => self.nic["dcqcn"][knob] = number::<u32>(value)?.into(),
            None if folder.ends_with("enable") => {
                *self.dcqcn_off[usize::from(number_below(name, 8)?)].get_or_insert_default() |=
                    value == "0"
            }
            None if name == "roce_cc_prio_mask" => {
                self.dcqcn_off = number::<u8>(value)
                    .map(|mask| std::array::from_fn(|priority| Some(mask >> priority & 1 == 0)))?
            }
            None if name == "traffic_class" || name == "default_roce_tos" => self.tos(value)?,
            None if name == "mtu" => self.nic["mtu"] = number::<u16>(value)?.into(),
            None => return Ok(false),
        }
        Ok(true)
    }

    fn variable(&mut self, name: &str, value: &str) -> ParseResult<bool> {
        self.has_nccl = true;
        match name {
            "nccl_ib_tc" => self.tos(value)?,
            "nccl_ib_sl" => self.traffic["pcp"] = (number_below(value, 16)? % 8).into(),
            "nccl_ib_qps_per_connection" => {
                self.traffic["queue_pairs"] = number::<u8>(value)?.into()
            }
            "nccl_ib_retry_cnt" => self.nic["retries"] = number_below(value, 8)?.into(),
            // 0 is for ever, and so in effect is what outlasts the longest run.
            "nccl_ib_timeout" => {
                self.nic["timeout"] = number_below(value, 32)
                    .map(|power| {
                        if (1..29).contains(&power) {
                            format!("{}ns", 4096u64 << power)
                        } else {
                            "0s".into()
                        }
                    })?
                    .into()
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// That of the interface which the other commands name.
    fn choose_mtu(&mut self, sources: &[&Source]) -> Result<(), Error> {
        let text =
            String::from_iter(sources.iter().map(|source| source.text.to_lowercase() + "\n"));
        let words = Vec::from_iter(text.split(|c: char| c.is_whitespace() || c == '/'));
        let named = std::collections::HashSet::<&str>::from_iter(
            words
                .windows(2)
                .filter(|pair| ["-i", "dev", "net"].contains(&pair[0]))
                .map(|pair| pair[1]),
        );
        if self.links.iter().any(|(name, _)| named.contains(name.as_str())) {
            self.links.retain(|(name, _)| named.contains(name.as_str()));
        }
        let Some((first, mtu)) = self.links.first().filter(|_| self.nic["mtu"].is_null()) else {
            return Ok(());
        };
        if let Some((other, _)) = self.links.iter().find(|(_, its)| its != mtu) {
            return Err(Error::new(
                "",
                format!(
                    "{first} and {other} have different MTUs, and nothing says which is the RoCE interface"
                ),
                "give the output of `ip link show dev IF`",
            ));
        }
        self.nic["mtu"] = (*mtu).into();
        Ok(())
    }

    fn finish(mut self, account: &mut ImportAccount) -> Device {
        if self.has_nccl && self.traffic["dscp"].is_null() {
            account.assume("DSCP 0, which is NCCL's own when NCCL_IB_TC is not set");
            self.traffic["dscp"] = 0.into();
        }
        if let Some(dscp) = self.traffic["dscp"].as_u64().filter(|&dscp| dscp > 0) {
            let doubt = if dscp < 16 {
                "; if that number was meant as the DSCP, the ToS byte must be 4 times it, plus 2"
            } else {
                ""
            };
            account.assume(format!("that every workload without its own has DSCP {dscp}, which is the ToS byte over 4{doubt}"));
        }
        self.dscp.into_iter().for_each(|map| self.nic["dscp_map"] = priority_map(&map));
        for priority in 0..8 {
            let mut queue = json!({});
            let (strict, share) =
                self.class_of[priority].map_or((None, None), |class| self.classes[class]);
            self.lossless
                .into_iter()
                .for_each(|lossless| queue["pfc"]["enabled"] = lossless[priority].into());
            strict.into_iter().for_each(|strict| queue["strict"] = strict.into());
            share
                .filter(|_| strict == Some(false))
                .into_iter()
                .for_each(|share| queue["weight"] = share.max(1).into());
            if queue != json!({}) {
                self.nic["queues"][priority.to_string()] = queue;
            }
        }
        let lossless = (0..8).find(|&priority| self.lossless.is_some_and(|all| all[priority]));
        if let Some(&bytes) = lossless
            .and_then(|priority| self.buffers.get(self.buffer_of[priority]))
            .filter(|&&bytes| bytes > 0)
        {
            self.nic["receive"]["buffer"] = bytes.into();
        }
        if let Some(is_off) = self.dcqcn_off[lossless.unwrap_or(3)] {
            self.nic["dcqcn"]["enabled"] = (!is_off).into();
        }
        let unknown = [
            ("mtu", "an MTU of 4200"),
            ("trust", "trust in DSCP"),
            ("queues", "PFC on priority 3"),
            ("dcqcn", "NVIDIA's default DCQCN"),
        ];
        let unknown = Vec::from_iter(
            unknown.iter().filter(|(key, _)| self.nic[key].is_null()).map(|(_, what)| *what),
        );
        if !unknown.is_empty() {
            account.assume(format!(
                "the scenario's own settings for what is not given, which by default are {}",
                unknown.join(", ")
            ));
        }
        Device {
            global: if self.nic.is_null() { json!({}) } else { self.nic },
            traffic: self.traffic,
            ..Device::default()
        }
    }
}
