//! Junos's forwarding classes.

use indexmap::IndexMap;

use super::bindings::COS;
use crate::interop::devices::common::words::{number, number_below, word_after};
use crate::interop::devices::common::{Config, Understood};
use crate::scenario::Error;

#[derive(Debug, Clone, Copy)]
pub(super) struct ForwardingClass {
    pub queue: u8,
    pub no_loss: bool,
    /// The `pfc-priority`, if one is given.
    pub priority: Option<u8>,
}

/// The unicast forwarding classes by name, the user's own before the built-in ones.
pub(super) fn forwarding_classes(
    config: &Config,
) -> Result<IndexMap<&str, ForwardingClass>, Error> {
    let mut classes = IndexMap::<&str, ForwardingClass>::new();
    config.read(&[&format!("{COS} forwarding-classes")], |words| {
        let (name, queue) = match words {
            ["class", name, rest @ ..] => (*name, word_after(rest, "queue-num")),
            ["queue", queue, name, ..] => (*name, Some(*queue)),
            _ => return Ok(Understood::Nothing),
        };
        let class = classes.entry(name).or_insert(ForwardingClass {
            queue: u8::MAX,
            no_loss: false,
            priority: None,
        });
        let known = ["queue-num", "no-loss", "pfc-priority"];
        let unknown = words[2..]
            .iter()
            .filter(|word| *word != &name && !known.contains(word) && word.parse::<u8>().is_err());
        let unknown = Vec::from_iter(unknown.copied());
        class.queue = queue.map_or(Ok(class.queue), number)?;
        class.no_loss |= words[2..].contains(&"no-loss");
        class.priority = word_after(words, "pfc-priority")
            .map(|priority| number_below(priority, 8))
            .transpose()?
            .or(class.priority);
        let is_unicast = class.queue < 8 || queue.is_none();
        Ok(if is_unicast { Understood::all_but(&unknown) } else { Understood::Nothing })
    })?;
    for (name, queue, no_loss) in [
        ("best-effort", 0, false),
        ("fcoe", 3, true),
        ("no-loss", 4, true),
        ("network-control", 7, false),
    ] {
        let class =
            classes.entry(name).or_insert(ForwardingClass { queue, no_loss, priority: None });
        class.queue = if class.queue == u8::MAX { queue } else { class.queue };
    }
    classes.retain(|_, class| class.queue < 8);
    Ok(classes)
}
