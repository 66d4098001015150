//! NICs' counters: `ethtool -S`, `rdma statistic` as text or JSON, and `hw_counters` by `grep`.

use std::collections::HashMap;

use serde_json::Value;

use super::lines::output_lines;
use crate::results::measured::Counters;

/// The counters by the device that the text names for each, or else under `default_device`.
/// Lines that are not counters are passed over.
pub(crate) fn parse(text: &str, default_device: &str) -> Counters {
    let mut parser = Parser { default_device, ..Parser::default() };
    match serde_json::from_str(text) {
        Ok(Value::Array(links)) => links.iter().for_each(|link| parser.read_json_link(link)),
        Ok(link @ Value::Object(_)) => parser.read_json_link(&link),
        _ => output_lines(text).for_each(|(_, line)| parser.read_line(line)),
    }
    parser.counters
}

#[derive(Default)]
struct Parser<'a> {
    default_device: &'a str,
    counters: Counters,
    /// The device that the last heading named.
    section: String,
    /// How often each device has had each counter.
    occurrences: HashMap<(String, String), usize>,
}

impl Parser<'_> {
    /// A name that comes again is taken for another device's, as in several listings of ethtool.
    fn add(&mut self, machine: &str, device: &str, name: &str, value: &str) {
        let is_name =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let Some(value) = value.trim().replace(',', "").parse().ok().filter(|_| is_name) else {
            return;
        };
        let device =
            format!("{machine}{}", if device.is_empty() { self.default_device } else { device });
        let times = self.occurrences.entry((device.clone(), name.to_lowercase())).or_default();
        *times += 1;
        let device = if *times > 1 { format!("{device} #{times}") } else { device };
        self.counters.entry(device).or_default().insert(name.to_lowercase(), Some(value));
    }

    fn read_json_link(&mut self, link: &Value) {
        let Some(link) = link.as_object() else { return };
        let device = link.get("ifname").and_then(Value::as_str).map_or(String::new(), |name| {
            format!("{name}/{}", link.get("port").unwrap_or(&1.into()))
        });
        for (name, value) in link {
            if !["port", "ifindex"].contains(&name.as_str()) {
                self.add("", &device, name, &value.to_string());
            }
        }
    }

    fn read_line(&mut self, line: &str) {
        // pdsh and clush put the machine first, and list the machines in any order.
        let is_prefixed = |(first, rest): &(&str, &str)| {
            !first.contains([' ', '/']) && (rest.contains([':', '=']) || rest.starts_with("link "))
        };
        let (machine, line) = line
            .split_once(": ")
            .filter(is_prefixed)
            .map_or((String::new(), line), |(machine, rest)| (format!("{machine}/"), rest));
        let words = Vec::from_iter(line.split_whitespace());
        match (&words[..], line.rsplit_once([':', '='])) {
            (["link", device, pairs @ ..], _) => {
                self.section = (*device).into();
                for [name, value] in pairs.as_chunks().0 {
                    self.add(&machine, device, name, value);
                }
            }
            (["Port", port, ..], Some((_, ""))) => {
                self.section = format!("{}/{port}", self.default_device)
            }
            (_, Some((path, value))) => match path.trim().rsplit_once('/') {
                None => self.add(&machine, &self.section.clone(), path.trim(), value),
                Some((folder, name)) if folder.ends_with("counters") || folder == "." => {
                    self.add(&machine, &sysfs_device(folder), name, value)
                }
                Some(_) => {}
            },
            ([name, value], None) => self.add(&machine, &self.section.clone(), name, value),
            _ => {}
        }
    }
}

/// `mlx5_0/1` for `.../infiniband/mlx5_0/ports/1/hw_counters`, or nothing if the path names no
/// device.
fn sysfs_device(folder: &str) -> String {
    let (device, port) = folder.split_once("ports/").unwrap_or_default();
    let device =
        device.trim_end_matches('/').rsplit('/').next().filter(|name| !["", "."].contains(name));
    device.map_or(String::new(), |device| {
        format!("{device}/{}", port.split('/').next().unwrap_or("1"))
    })
}
