//! Dotted keys into an untyped scenario: `--set`, and the layering of overrides.

use serde_json::{Map, Value};

use super::error::{Error, join_key, suggest};

const MAX_DEPTH: usize = 16;

/// A key for some nodes, as `leaf*:switch.mtu`, or for some of their ports, as `leaf0:3:switch.mtu`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ScopedKey<'a> {
    pub nodes: &'a str,
    /// The ports' numbers, or the nodes that they lead to.
    pub ports: Option<&'a str>,
    pub key: &'a str,
}

impl<'a> ScopedKey<'a> {
    pub fn parse(whole: &'a str) -> Option<Self> {
        let is_setting =
            |key: &str| ["switch", "nic", "link"].iter().any(|name| after(key, name).is_some());
        let (nodes, rest) = whole.split_once(':')?;
        match rest.split_once(':').filter(|(_, key)| is_setting(key)) {
            Some((ports, key)) => Some(Self { nodes, ports: Some(ports), key }),
            None => is_setting(rest).then_some(Self { nodes, ports: None, key: rest }),
        }
    }
}

/// `a.b[2].c` and `a.b.2.c` both give `a`, `b`, `2`, `c`.
pub(crate) fn segments(key: &str) -> impl Iterator<Item = &str> {
    key.split(['.', '[', ']']).filter(|segment| !segment.is_empty())
}

/// `a.b[2].c` as `a.b.2.c`.
pub(crate) fn dotted(key: &str) -> String {
    segments(key).collect::<Vec<_>>().join(".")
}

pub(crate) fn get<'a>(root: &'a Value, key: &str) -> Option<&'a Value> {
    segments(key).try_fold(root, |node, segment| match node {
        Value::Array(items) => items.get(segment.parse::<usize>().ok()?),
        _ => node.get(segment),
    })
}

/// The keys that would hide or contradict `key`, and so give way when a later layer sets it.
fn exclusive_with(key: &str) -> &'static [&'static str] {
    match key {
        "cable" => &["delay"],
        "delay" => &["cable"],
        "alpha" => &["xoff", "limit"],
        _ => &[],
    }
}

/// Lays `patch` over `base`: objects merge key by key, and anything else is replaced.
pub(crate) fn merge(base: &mut Value, patch: &Value) -> Result<(), Error> {
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) => {
            patch
                .keys()
                .flat_map(|key| exclusive_with(key))
                .for_each(|other| _ = base.shift_remove(*other));
            for (key, value) in patch {
                // The key moves to the end, since the last entry of a priority map wins.
                let earlier = base.shift_remove(key).unwrap_or_default();
                let slot = base.entry(key).or_insert(earlier);
                merge(slot, value).map_err(|error| error.under(key))?;
            }
        }
        (Value::Object(base), _) => {
            let example = base.keys().next().map_or("key", String::as_str);
            let remedy = format!("write it as {{ \"{example}\": ... }}");
            return Err(Error::new("", "this takes an object", remedy));
        }
        (base, _) => *base = patch.clone(),
    }
    Ok(())
}

/// Puts `value` at `key`, and returns the key with list items named by their index.
pub(crate) fn set(root: &mut Value, key: &str, value: Value) -> Result<String, Error> {
    let dotted = dotted(key);
    if dotted.is_empty() || dotted.matches('.').count() > MAX_DEPTH {
        return Err(Error::new(key, "is not a key", "write it like nic.mtu=1500"));
    }
    let mut node = root;
    let mut rest = dotted.as_str();
    let mut done = String::new();
    while !rest.is_empty() {
        let (head, tail) = rest.split_once('.').unwrap_or((rest, ""));
        if node.is_null() {
            let lists = [
                "overrides",
                "expect",
                "faults",
                "tenants",
                "stragglers",
                "forward",
                "backward",
                "steps",
            ];
            let list = lists.contains(&done.rsplit('.').next().unwrap_or_default());
            *node = if list { Value::Array(Vec::new()) } else { Map::new().into() };
        }
        (node, rest) = match node {
            Value::Object(map) => {
                let head = head.to_ascii_lowercase();
                exclusive_with(&head).iter().for_each(|other| _ = map.shift_remove(*other));
                done = join_key(&done, &head);
                (map.entry(head).or_insert(Value::Null), tail)
            }
            Value::Array(items) => {
                let (index, tail) = find_item(items, rest).map_err(|error| error.under(&done))?;
                if index == items.len() {
                    items.push(Value::Null);
                }
                done = format!("{done}[{index}]");
                (&mut items[index], tail)
            }
            _ => {
                let cause = format!("holds the single value {node}, so it has no key `{head}`");
                return Err(Error::new(&done, cause, format!("set {done} itself")));
            }
        };
    }
    *node = value;
    Ok(done)
}

/// The item that `key` starts with, by name or by index; one past the end appends.
fn find_item<'a>(items: &[Value], key: &'a str) -> Result<(usize, &'a str), Error> {
    let names: Vec<&str> = items.iter().map(name).collect();
    // `key` has dots in place of its brackets, so a name such as `job[1]` is compared likewise.
    let named = names.iter().enumerate();
    let named = named.filter_map(|(index, name)| Some((index, after(key, &dotted(name))?)));
    if let Some((index, tail)) = named.clone().min_by_key(|(_, tail)| tail.len()) {
        let mut alike = named.filter(|(_, other)| other.len() == tail.len());
        return match alike.find(|(other, _)| !names[*other].eq_ignore_ascii_case(names[index])) {
            Some((other, _)) => {
                let cause = format!("a key cannot tell `{}` from `{}`", names[index], names[other]);
                Err(Error::new("", cause, "rename one of them, or give its index"))
            }
            None => Ok((index, tail)),
        };
    }
    let (head, tail) = key.split_once('.').unwrap_or((key, ""));
    let known: Vec<&str> = names.into_iter().filter(|name| !name.is_empty()).collect();
    match head.parse() {
        Ok(index) if index <= items.len() => Ok((index, tail)),
        Err(_) if !known.is_empty() => {
            Err(Error::new("", format!("nothing is named `{head}`"), suggest(head, &known)))
        }
        _ => {
            let remedy = format!("give an index from 0 to {}", items.len().saturating_sub(1));
            Err(Error::new("", format!("has no item `{head}`"), remedy))
        }
    }
}

/// What a list item is called; empty if it has no name.
pub(crate) fn name(item: &Value) -> &str {
    item.get("name").or(item.get("kind")).and_then(Value::as_str).unwrap_or_default()
}

/// What follows `name` at the start of `key`. Names may hold dots themselves.
pub(crate) fn after<'a>(key: &'a str, name: &str) -> Option<&'a str> {
    let (head, tail) = key.split_at_checked(name.len())?;
    let tail = if tail.is_empty() { tail } else { tail.strip_prefix('.')? };
    (!name.is_empty() && head.eq_ignore_ascii_case(name)).then_some(tail)
}
