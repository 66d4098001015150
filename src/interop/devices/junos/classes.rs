//! Junos's forwarding classes, and the buffer that their drop profiles refer to.

use indexmap::IndexMap;

use super::bindings::COS;
use crate::interop::devices::common::words::{ParseResult, number, number_below, word_after};
use crate::interop::devices::common::{Config, Hardware};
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
            _ => return Ok(false),
        };
        let class = classes.entry(name).or_insert(ForwardingClass {
            queue: u8::MAX,
            no_loss: false,
            priority: None,
        });
        class.queue = queue.map_or(Ok(class.queue), number)?;
        class.no_loss |= words[2..].contains(&"no-loss");
        class.priority = word_after(words, "pfc-priority")
            .map(|priority| number_below(priority, 8))
            .transpose()?
            .or(class.priority);
        Ok(class.queue < 8 || queue.is_none())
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

/// The bytes that are 100% of a drop profile's fill level.
pub(super) fn full_fill_bytes(
    config: &Config,
    hardware: &Hardware,
    no_loss: bool,
) -> ParseResult<f64> {
    let share = config.read_value(
        &[&format!("{COS} shared-buffer")],
        &format!("egress buffer-partition {} percent", if no_loss { "lossless" } else { "lossy" }),
    );
    let share = share.map_or(Ok(100), number::<u8>)?;
    Ok(hardware.cell_and_buffer_bytes("a fill level in percent")?.1 as f64
        * f64::from(if share == 0 { 100 } else { share })
        / 100.0)
}
