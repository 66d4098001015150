//! The lines of `mlnx_qos`, `dcb`, `cma_roce_tos` and `ip link`.

use serde_json::json;

use super::host::{Host, TrafficClass, Tsa};
use super::parameters::tos_byte;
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

fn tsa(name: &str) -> Option<Tsa> {
    match name {
        "strict" => Some(Tsa::Strict),
        "ets" => Some(Tsa::Ets),
        "vendor" => Some(Tsa::Vendor),
        _ => None,
    }
}

/// Parses a buffer's size as `dcb` writes it.
fn buffer_bytes(size: &str) -> ParseResult<u64> {
    match size.trim_end_matches('b').strip_suffix('k') {
        Some(kib) => number::<u32>(kib).map(|kib| u64::from(kib) << 10),
        None => number(size.trim_end_matches('b')),
    }
}

impl Host {
    fn map_dscps(&mut self, dscps: &str, priority: &str) -> ParseResult<()> {
        let priority = number_below(priority, 8)?;
        let map = self.dscp.get_or_insert(std::array::from_fn(|dscp| dscp / 8));
        number_list(&[dscps], 64)
            .map(|all| all.into_iter().for_each(|dscp| map[usize::from(dscp)] = priority.into()))
    }

    fn set_pfc(&mut self, flags: &[&str]) -> ParseResult<()> {
        let flags = items(flags).map(|flag| Ok(number_below(flag, 2)? == 1));
        self.lossless = Some(flags.collect::<ParseResult<Vec<_>>>()?.try_into().map_err(
            |_| "PFC needs a flag for each of the eight priorities; give the whole line",
        )?);
        Ok(())
    }

    fn set_trust(&mut self, kind: &str) -> ParseResult<()> {
        if !["dscp", "pcp"].contains(&kind) {
            return Err(format!("`{kind}` is not a trust state; give dscp or pcp"));
        }
        self.nic["trust"] = json!(kind);
        Ok(())
    }

    fn set_buffers(&mut self, buffers: &[&str]) -> ParseResult<()> {
        for (priority, buffer) in items(buffers).enumerate() {
            self.buffer_of[priority] = number_below(buffer, 8)?.into();
        }
        Ok(())
    }

    fn set_buffer_sizes(&mut self, sizes: &[&str]) -> ParseResult<()> {
        for (buffer, size) in items(sizes).enumerate() {
            self.buffer_sizes[buffer] = number(size)?;
        }
        Ok(())
    }

    /// Reads a command or a line of output, in lower case. Returns whether all of it was
    /// understood, or `None` if it is no known tool's.
    pub fn read_line(&mut self, words: &[&str]) -> ParseResult<Option<bool>> {
        // The first reader to take a line has it.
        let readers =
            [Self::read_mlnx_qos_output, Self::read_command, Self::read_dcb, Self::read_parameter];
        readers.into_iter().find_map(|read| read(self, words).transpose()).transpose()
    }

    fn read_mlnx_qos_output(&mut self, words: &[&str]) -> ParseResult<Option<bool>> {
        match words {
            ["priority", "trust", "state:", kind] => self.set_trust(kind)?,
            ["dcbx", "mode:", mode, ..] => return Ok(Some(*mode == "os")),
            ["cable", "len:", _] => return Ok(Some(false)),
            [priority, dscps @ ..]
                if let Some(priority) = priority.strip_prefix("prio:")
                    && dscps.first().is_some_and(|first| first.starts_with("dscp:")) =>
            {
                self.map_dscps(&dscps.concat()[5..], priority)?
            }
            ["enabled", flags @ ..] if matches!(flags.first(), Some(&("0" | "1"))) => {
                self.set_pfc(flags)?
            }
            ["enabled:", flags @ ..] if items(flags).count() == 8 => self.set_pfc(flags)?,
            ["buffer", buffers @ ..] if buffers.len() == 8 && buffers[0].len() == 1 => {
                self.set_buffers(buffers)?
            }
            ["receive", "buffer", "size", "(bytes):", sizes @ ..] => {
                self.set_buffer_sizes(sizes)?
            }
            ["tc:", class, rest @ ..] => {
                self.listed_class = number_below(class, 8)?.into();
                let tsa = word_after(rest, "tsa:").and_then(|name| tsa(name.trim_end_matches(',')));
                let share =
                    word_after(rest, "bw:").map(|share| number(share.trim_end_matches('%')));
                self.classes[self.listed_class] = TrafficClass { tsa, share: share.transpose()? };
                let limit = word_after(rest, "ratelimit:");
                return Ok(Some(
                    tsa.is_some() && limit.is_none_or(|limit| limit.starts_with("unlimited")),
                ));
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

    /// Reads a command line of `mlnx_qos` or `cma_roce_tos`, or an MTU.
    fn read_command(&mut self, words: &[&str]) -> ParseResult<Option<bool>> {
        let flags_of = |tool: &str| {
            let index = words.iter().position(|word| word.ends_with(tool))?;
            Some(&words[index + 1..])
                .filter(|flags| flags.first().is_some_and(|first| first.starts_with('-')))
        };
        if let Some(flags) = flags_of("mlnx_qos") {
            return self.read_mlnx_qos_flags(flags).map(Some);
        }
        if let Some(flags) = flags_of("cma_roce_tos") {
            // The tool prints the byte, which then follows its pairs of flags and values.
            let printed = flags.chunks_exact(2).remainder().first().copied();
            let printed = printed.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
            let Some(byte) = word_after(flags, "-t").or(printed) else { return Ok(Some(false)) };
            self.cm_tos = tos_byte(byte)?;
            return Ok(Some(true));
        }
        let Some(bytes) = word_after(words, "mtu") else { return Ok(None) };
        // `ip link` numbers its interfaces, and `ifconfig` does not.
        let listed = words.iter().take(2).rev().find_map(|word| word.strip_suffix(':'));
        if words.iter().any(|word| ["set", "ifconfig"].contains(word)) || words[0] == "mtu" {
            self.nic["mtu"] = number::<u16>(bytes)?.into();
        } else if let Some(name) = listed {
            let mtu = number::<u32>(bytes)?;
            let is_in_use = name != "lo" && word_after(words, "state") != Some("down");
            self.links.extend(is_in_use.then(|| (name.into(), mtu)));
        } else {
            return Ok(None);
        }
        Ok(Some(true))
    }

    /// Reads a command line of `dcb`, or a line of its output.
    fn read_dcb(&mut self, words: &[&str]) -> ParseResult<Option<bool>> {
        const MAPS: [&str; 7] =
            ["dscp-prio", "prio-pfc", "prio-buffer", "buffer-size", "prio-tc", "tc-tsa", "tc-bw"];
        let Some(start) = words.iter().position(|word| MAPS.contains(word)) else {
            return Ok(None);
        };
        if words[..start].iter().any(|word| ["del", "flush", "show"].contains(word)) {
            return Ok(Some(false));
        }
        let mut all_known = true;
        for map in words[start..].chunk_by(|_, next| next.contains(':')) {
            all_known &=
                MAPS.contains(&map[0]) && map.len() > 1 && self.read_dcb_map(map[0], &map[1..])?;
        }
        Ok(Some(all_known))
    }

    /// Returns whether every entry was understood.
    fn read_dcb_map(&mut self, name: &str, entries: &[&str]) -> ParseResult<bool> {
        if name == "dscp-prio" {
            for (dscp, priority) in entries.iter().filter_map(|word| word.split_once(':')) {
                self.map_dscps(dscp, priority)?;
            }
            // On mlx5 the first such entry makes the port trust DSCP.
            return self.set_trust("dscp").map(|()| true);
        }
        let mut all_known = true;
        for (index, value) in pairs(entries)? {
            match name {
                "prio-pfc" => self.lossless.get_or_insert_default()[index] = value == "on",
                "prio-buffer" => self.buffer_of[index] = number_below(value, 8)?.into(),
                "buffer-size" => self.buffer_sizes[index] = buffer_bytes(value)?,
                "prio-tc" => self.class_of[index] = Some(number_below(value, 8)?.into()),
                "tc-bw" => self.classes[index].share = Some(number(value)?),
                _ => {
                    self.classes[index].tsa = tsa(value);
                    all_known &= tsa(value).is_some();
                }
            }
        }
        Ok(all_known)
    }

    /// Returns whether every flag was understood.
    fn read_mlnx_qos_flags(&mut self, flags: &[&str]) -> ParseResult<bool> {
        let flags = flags.iter().take_while(|word| !word.contains(['|', '>']));
        let flags = Vec::from_iter(flags.flat_map(|flag| flag.splitn(2, '=')));
        let mut all_known = true;
        for flag in flags.chunk_by(|_, next| !next.starts_with('-')) {
            let values =
                Vec::from_iter(items(&flag[1..]).map(|item| item.trim_matches(['"', '\''])));
            match (flag[0], &values[..]) {
                ("--trust", [kind]) => self.set_trust(kind)?,
                ("--pfc" | "-f", flags) => self.set_pfc(flags)?,
                ("--dscp2prio", ["set", dscp, priority]) => self.map_dscps(dscp, priority)?,
                ("--prio2buffer", buffers) => self.set_buffers(buffers)?,
                ("--buffer_size", sizes) => self.set_buffer_sizes(sizes)?,
                ("--prio_tc" | "-p", classes @ [_, _, _, _, _, _, _, _]) => {
                    for (slot, class) in self.class_of.iter_mut().zip(classes) {
                        *slot = Some(number_below(class, 8)?.into());
                    }
                }
                ("--tsa" | "-s", names @ [_, _, _, _, _, _, _, _]) => {
                    for (class, name) in self.classes.iter_mut().zip(names) {
                        class.tsa = tsa(name);
                        all_known &= class.tsa.is_some();
                    }
                }
                ("--tcbw" | "-t", shares @ [_, _, _, _, _, _, _, _]) => {
                    for (class, share) in self.classes.iter_mut().zip(shares) {
                        class.share = Some(number(share)?);
                    }
                }
                ("-i" | "--interface", [_]) | ("-a", []) => {}
                _ => all_known = false,
            }
        }
        Ok(all_known)
    }
}
