//! Fits text into a chart, without font metrics.

use crate::report::layout::sanitized;

/// The most pixels that a character takes.
const CHARACTER_WIDTH: f64 = 6.9;

/// Shortens `text` to `most` characters. It is cut at its start, since the ends of keys and names
/// are what tell them apart.
pub(super) fn truncated(text: &str, most: usize) -> String {
    match text.chars().count().checked_sub(most + 1) {
        Some(over) => {
            sanitized(&String::from_iter(['…'].into_iter().chain(text.chars().skip(over + 2))))
        }
        None => sanitized(text),
    }
}

/// The most pixels that `text` takes.
pub(super) fn text_width(text: &str) -> i32 {
    (text.chars().count() as f64 * CHARACTER_WIDTH) as i32
}
