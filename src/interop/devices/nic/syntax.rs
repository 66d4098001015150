//! The lines of each tool that shows or sets a NIC's QoS.

use serde_json::json;

use super::host::{Host, TrafficClass};
use super::knobs::KNOBS;
use crate::interop::devices::common::words::{
    ParseResult, number, number_below, number_list, word_after,
};

/// Parses `dcb`'s pairs, such as `0:off 3:on` or `all:off`.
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

/// Up to eight items of a list that has commas or spaces between them.
fn items<'a>(words: &[&'a str]) -> impl Iterator<Item = &'a str> {
    words.iter().flat_map(|word| word.split(',')).filter(|item| !item.is_empty()).take(8)
}

/// The words that follow `name`.
fn words_after<'a>(words: &'a [&'a str], name: &str) -> Option<&'a [&'a str]> {
    words.iter().position(|word| *word == name).map(|index| &words[index + 1..])
}

/// Whether a transmission selection algorithm is strict. `vendor` does not say.
fn is_strict(tsa: &str) -> Option<bool> {
    (tsa != "vendor").then_some(tsa == "strict")
}

impl Host {
    fn map_dscps(&mut self, dscps: &str, priority: &str) -> ParseResult<()> {
        let priority = number_below(priority, 8)?;
        let map = self.dscp.get_or_insert(std::array::from_fn(|dscp| dscp / 8));
        number_list(&[dscps], 64)
            .map(|all| all.into_iter().for_each(|dscp| map[usize::from(dscp)] = priority.into()))
    }

    fn set_pfc(&mut self, flags: &[&str]) -> ParseResult<()> {
        let flags = Vec::from_iter(items(flags).map(|flag| flag == "1"));
        self.lossless = Some(flags.try_into().map_err(
            |_| "PFC needs a flag for each of the eight priorities; give the whole line",
        )?);
        Ok(())
    }

    fn set_tos(&mut self, byte: &str) -> ParseResult<()> {
        self.traffic["dscp"] = (number::<u8>(byte)? / 4).into();
        Ok(())
    }

    /// Reads a line in lower case. Returns whether it was understood.
    pub fn read_line(&mut self, words: &[&str]) -> ParseResult<bool> {
        // Each returns `None` for a line that is not its own, and the first to take a line has it.
        let readers =
            [Self::read_mlnx_qos_output, Self::read_command, Self::read_dcb, Self::read_parameter];
        for read in readers {
            if let Some(is_understood) = read(self, words)? {
                return Ok(is_understood);
            }
        }
        Ok(false)
    }

    fn read_mlnx_qos_output(&mut self, words: &[&str]) -> ParseResult<Option<bool>> {
        match words {
            ["priority", "trust", "state:", kind] => self.nic["trust"] = json!(kind),
            [priority, dscps @ ..]
                if let Some(priority) = priority.strip_prefix("prio:")
                    && dscps.first().is_some_and(|first| first.starts_with("dscp:")) =>
            {
                self.map_dscps(&dscps.concat()[5..], priority)?
            }
            ["enabled", flags @ ..] if flags.first().is_some_and(|flag| flag.len() == 1) => {
                self.set_pfc(flags)?
            }
            ["buffer", buffers @ ..] if buffers.len() == 8 => {
                for (priority, buffer) in buffers.iter().enumerate() {
                    self.buffer_of[priority] = number_below(buffer, 8)?.into();
                }
            }
            ["receive", "buffer", "size", "(bytes):", sizes @ ..] => {
                self.buffer_sizes = items(sizes).map(number).collect::<ParseResult<_>>()?
            }
            ["tc:", class, rest @ ..] => {
                self.listed_class = number_below(class, 8)?.into();
                let tsa = word_after(rest, "tsa:").map(|tsa| tsa.trim_end_matches(','));
                let share =
                    word_after(rest, "bw:").map(|share| number(share.trim_end_matches('%')));
                self.classes[self.listed_class] =
                    TrafficClass { is_strict: tsa.and_then(is_strict), share: share.transpose()? };
                let limit = word_after(rest, "ratelimit:");
                return Ok(Some(limit.is_none_or(|limit| limit.starts_with("unlimited"))));
            }
            ["priority:", priority] => {
                self.class_of[usize::from(number_below(priority, 8)?)] = Some(self.listed_class)
            }
            ["pfc", "configuration:"]
            | ["dscp2prio", "mapping:"]
            | ["priority", "0", ..]
            | ["default", "priority:"] => {}
            _ => return Ok(None),
        }
        Ok(Some(true))
    }

    /// Reads a command line of `mlnx_qos` or `cma_roce_tos`, a traffic class, or an MTU.
    fn read_command(&mut self, words: &[&str]) -> ParseResult<Option<bool>> {
        match words {
            _ if let Some(index) = words.iter().position(|word| word.ends_with("mlnx_qos")) => {
                return self.read_mlnx_qos_flags(&words[index + 1..]).map(Some);
            }
            _ if let Some(flags) = words_after(words, "cma_roce_tos") => {
                match word_after(flags, "-t") {
                    Some(byte) => self.set_tos(byte)?,
                    None => return Ok(Some(false)),
                }
            }
            [scope, class]
                if let Some(byte) =
                    class.strip_prefix("tclass=").filter(|_| scope.ends_with("global")) =>
            {
                self.set_tos(byte)?
            }
            [_, name, ..]
                if let Some(([bytes, ..], name)) =
                    words_after(words, "mtu").zip(name.strip_suffix(':')) =>
            {
                let mtu = number::<u32>(bytes)?;
                self.links.extend((name != "lo").then(|| (name.into(), mtu)))
            }
            _ if let Some([bytes, ..]) = words_after(words, "mtu")
                && !words[0].starts_with("lo:") =>
            {
                self.nic["mtu"] = number::<u16>(bytes)?.into()
            }
            _ => return Ok(None),
        }
        Ok(Some(true))
    }

    /// Reads a command line of `dcb`, or a line of its output.
    fn read_dcb(&mut self, words: &[&str]) -> ParseResult<Option<bool>> {
        match words {
            _ if let Some(rest) = words_after(words, "dscp-prio") => {
                for (dscp, priority) in rest.iter().map_while(|word| word.split_once(':')) {
                    self.map_dscps(dscp, priority)?;
                }
                // On mlx5 the first such entry makes the port trust DSCP.
                self.nic["trust"] = "dscp".into();
            }
            _ if let Some(rest) = words_after(words, "prio-pfc") => {
                for (priority, state) in pairs(rest)? {
                    self.lossless.get_or_insert_default()[priority] = state == "on";
                }
            }
            ["prio-buffer", rest @ ..] => {
                for (priority, buffer) in pairs(rest)? {
                    self.buffer_of[priority] = number_below(buffer, 8)?.into();
                }
            }
            ["buffer-size", rest @ ..] => {
                let bytes = |size: &str| match size.strip_suffix("kb") {
                    Some(kib) => number::<u32>(kib).map(|kib| u64::from(kib) << 10),
                    None => number(size.trim_end_matches('b')),
                };
                self.buffer_sizes = pairs(rest)?
                    .into_iter()
                    .map(|(_, size)| bytes(size))
                    .collect::<ParseResult<_>>()?;
            }
            ["prio-tc", rest @ ..] => {
                for (priority, class) in pairs(rest)? {
                    self.class_of[priority] = Some(number_below(class, 8)?.into());
                }
            }
            ["tc-tsa", rest @ ..] => {
                for (class, tsa) in pairs(rest)? {
                    self.classes[class].is_strict = is_strict(tsa);
                }
            }
            ["tc-bw", rest @ ..] => {
                for (class, share) in pairs(rest)? {
                    self.classes[class].share = Some(number(share)?);
                }
            }
            _ => return Ok(None),
        }
        Ok(Some(true))
    }

    /// Reads a write to sysfs, a row of `mlxconfig`, or a `path:value` line of `grep`.
    fn read_parameter(&mut self, words: &[&str]) -> ParseResult<Option<bool>> {
        let is_understood = match words {
            ["echo", value, ">", path] | ["echo", value, "|", .., path] => {
                self.read_knob(path, value)?
            }
            // mlxconfig has columns for the default, the present value and that of the next boot.
            [name, _, value, _] | ["*", name, _, value, _] | [name, value]
                if let Some(name) = name.strip_suffix("_p1") =>
            {
                self.read_knob(
                    name,
                    value.rsplit('(').next().unwrap_or_default().trim_end_matches(')'),
                )?
            }
            [_] | [_, _] if let Some((path, value)) = words.concat().rsplit_once([':', '=']) => {
                self.read_knob(path, value)?
            }
            _ => return Ok(None),
        };
        Ok(Some(is_understood))
    }

    /// Returns whether every flag was understood.
    fn read_mlnx_qos_flags(&mut self, flags: &[&str]) -> ParseResult<bool> {
        let flags = Vec::from_iter(flags.iter().flat_map(|flag| flag.splitn(2, '=')));
        let mut all_known = true;
        for pair in flags.windows(2).filter(|pair| pair[0].starts_with('-')) {
            match (pair[0], &Vec::from_iter(pair[1].split(','))[..]) {
                ("--trust", [kind]) => self.nic["trust"] = json!(kind),
                ("--pfc" | "-f", flags) => self.set_pfc(flags)?,
                ("--dscp2prio", ["set", dscp, priority]) => self.map_dscps(dscp, priority)?,
                ("--prio_tc" | "-p", classes) => {
                    classes.iter().take(8).enumerate().try_for_each(|(priority, class)| {
                        number_below(class, 8)
                            .map(|class| self.class_of[priority] = Some(class.into()))
                    })?
                }
                ("--tsa" | "-s", kinds) => self
                    .classes
                    .iter_mut()
                    .zip(kinds)
                    .for_each(|(class, tsa)| class.is_strict = is_strict(tsa)),
                ("--tcbw" | "-t", shares) => {
                    self.classes.iter_mut().zip(shares).try_for_each(|(class, share)| {
                        number(share).map(|share| class.share = Some(share))
                    })?
                }
                (flag, _) => all_known &= ["-i", "--interface"].contains(&flag),
            }
        }
        Ok(all_known)
    }

    /// Reads a parameter by its path or name. Returns whether it is a known one.
    fn read_knob(&mut self, path: &str, value: &str) -> ParseResult<bool> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        match KNOBS.iter().find(|(sysfs, debugfs)| [*sysfs, *debugfs].contains(&name)) {
            Some((knob, _)) => self.nic["dcqcn"][knob] = number::<u32>(value)?.into(),
            None if folder.ends_with("enable") => {
                *self.dcqcn_off[usize::from(number_below(name, 8)?)].get_or_insert_default() |=
                    value == "0"
            }
            None if name == "roce_cc_prio_mask" => {
                self.dcqcn_off = number::<u8>(value)
                    .map(|mask| std::array::from_fn(|priority| Some(mask >> priority & 1 == 0)))?
            }
            None if name == "traffic_class" || name == "default_roce_tos" => self.set_tos(value)?,
            None if name == "mtu" => self.nic["mtu"] = number::<u16>(value)?.into(),
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Reads a variable in lower case. Returns whether it is a known one.
    pub fn read_nccl_variable(&mut self, name: &str, value: &str) -> ParseResult<bool> {
        self.has_nccl = true;
        match name {
            "nccl_ib_tc" => self.set_tos(value)?,
            "nccl_ib_sl" => self.traffic["pcp"] = (number_below(value, 16)? % 8).into(),
            "nccl_ib_qps_per_connection" => {
                self.traffic["queue_pairs"] = number::<u8>(value)?.into()
            }
            "nccl_ib_retry_cnt" => self.nic["retries"] = number_below(value, 8)?.into(),
            // 0 means no timeout, and so in effect does one that outlasts the longest run.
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
}
