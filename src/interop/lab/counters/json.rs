//! Counters as JSON: of `rdma`, `dcb` and `ethtool` on hosts, and of EOS, NVUE and SONiC.

use serde_json::Value;

use super::cells::{Problem, count, is_port, plain, queue};
use super::labels::Known;
use super::nics::{Owner, Tool, counter_name};
use super::reading::{Context, Figure, Reading, ZeroRows};
use super::tables::omits_zeros;
use crate::analysis::counters::bears_on_qos;

/// What to collect in place of telemetry.
pub(super) const SERIES: &str =
    "give it to `import telemetry`; `import counters` reads what devices print";
pub(super) const DUMPS: &str = "`import counters` reads what devices print: save a switch's `show` output for PFC, queues, drops, ECN and the watchdog, or a host's `ethtool -S`, `rdma statistic` or `grep . hw_counters/*`, before the job and after it";

/// The kind of telemetry that a value is, if it is any.
fn telemetry(value: &Value) -> Option<&'static str> {
    let first = value.get(0).unwrap_or(value);
    let has = |keys: &[&str]| keys.iter().any(|key| first.get(key).is_some());
    if has(&["timestamp"]) && has(&["updates", "update", "values"])
        || has(&["notification"])
        || first["update"].is_object()
    {
        Some("gNMI telemetry")
    } else {
        first["data"].get("resultType").map(|_| "Prometheus's telemetry")
    }
}

pub(super) struct JsonReader<'a> {
    pub context: &'a Context,
    pub owner: &'a Owner,
    pub reading: &'a mut Reading,
    /// The file's name.
    pub file: &'a str,
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl JsonReader<'_> {
    pub fn read(&mut self, value: &Value) -> Result<(), Problem> {
        if let Some(kind) = telemetry(value) {
            return Err((format!("the file is {kind}, and not a dump of counters"), SERIES));
        }
        // EOS lists a port only once its watchdog has fired.
        if self.context.command.contains("watchdog") && value["interfaces"].is_object() {
            self.watchdog_table();
        }
        self.walk(&mut Vec::new(), None, value)
    }

    fn watchdog_table(&mut self) {
        for pattern in ["queueN_storms", "queueN_watchdog_drops"] {
            self.reading.add_table(&self.context.node, pattern, ZeroRows::Omitted);
        }
    }

    /// `device` is the NIC that an enclosing object names.
    fn walk<'v>(
        &mut self,
        path: &mut Vec<&'v str>,
        device: Option<&str>,
        value: &'v Value,
    ) -> Result<(), Problem> {
        match (value, &path[..]) {
            (Value::Array(counts), [kind @ ("requests" | "indications")]) => {
                for (priority, count) in counts.iter().enumerate() {
                    let name = format!("{kind}_prio{priority}");
                    self.reading.nics.add(
                        self.owner.device(device),
                        name,
                        &text(count),
                        Tool::Other,
                    )?;
                    self.reading.items += 1;
                }
            }
            (Value::Array(items), _) => {
                items.iter().try_for_each(|item| self.walk(path, device, item))?
            }
            (Value::Object(fields), _) => {
                let named = value["ifname"].as_str().map(|name| match fields.get("port") {
                    Some(port) => format!("{name}/{port}"),
                    None => name.into(),
                });
                for (key, field) in
                    fields.iter().filter(|(key, _)| !["port", "ifindex"].contains(&&key[..]))
                {
                    path.push(key);
                    self.walk(path, named.as_deref().or(device), field)?;
                    path.pop();
                }
            }
            (Value::Number(_) | Value::String(_), [_, ..]) => {
                self.read_figure(path, device, &text(value))?
            }
            _ => {}
        }
        Ok(())
    }

    fn read_figure(
        &mut self,
        path: &[&str],
        device: Option<&str>,
        cell: &str,
    ) -> Result<(), Problem> {
        let (last, parents) = path.split_last().expect("a key");
        if (parents.is_empty() || device.is_some())
            && let Some(name) = counter_name(last)
        {
            let is_read =
                self.reading.nics.add(self.owner.device(device), name, cell, Tool::Rdma)?;
            self.reading.items += usize::from(is_read);
            return Ok(());
        }
        let headings = Vec::from_iter(parents.iter().map(|key| plain(key)));
        // EOS's marks have the queue as their last key.
        let label = if queue(last).is_some() { parents.last().unwrap_or(last) } else { last };
        let is_multicast = headings.iter().any(|key| key == "mcastqueues");
        let own_queue = path.iter().find_map(|key| queue(key));
        let own_queue =
            own_queue.map(|number| if is_multicast { format!("mc{number}") } else { number });
        let named = parents.iter().copied().find(|key| is_port(key) && queue(key).is_none());
        let is_nvue =
            headings.iter().any(|key| key.ends_with("stats")) || self.context.port.is_some();
        let port = named.or(is_nvue.then(|| self.context.port()));
        // NVUE's reply to a command for one group lacks that group's key.
        let groups = self.context.command.split(' ').map(plain);
        let known =
            Known::find(&Vec::from_iter(headings.iter().cloned().chain(groups)), &plain(label));
        let is_wanted = known.is_some() || path.iter().any(|key| bears_on_qos(key));
        match port {
            Some(port) if is_wanted => {
                if headings.iter().any(|key| key == "txqueues") {
                    self.watchdog_table();
                } else if let Some(known) = known.filter(|_| omits_zeros(&self.context.command)) {
                    self.reading.add_table(&self.context.node, known.pattern, ZeroRows::Omitted);
                }
                let part = &path.join("/");
                let figure = Figure { port, queue: own_queue.as_deref(), known, label, part, cell };
                self.reading.add(&self.context.node, &figure)?;
            }
            None if is_wanted && count(cell).is_some() => {
                self.reading
                    .unread
                    .insert(plain(label), format!("{}: the key `{label}`", self.file));
            }
            _ => {}
        }
        Ok(())
    }
}
