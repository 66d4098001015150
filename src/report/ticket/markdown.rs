//! Markdown in which text from a user's files stays text.

use crate::report::layout::sanitized;

/// `text` with its markup disarmed, but for spans of code in single backticks.
pub(super) fn text(text: &str) -> String {
    let text = sanitized(text);
    let parts = Vec::from_iter(text.split('`'));
    let inner = parts.get(1..parts.len() - 1).unwrap_or_default();
    if parts.len() % 2 == 0 || inner.iter().any(|part| part.is_empty()) {
        return escaped(&text);
    }
    let part =
        |(index, part): (usize, &&str)| if index % 2 == 0 { escaped(part) } else { code(part) };
    parts.iter().enumerate().map(part).collect()
}

fn escaped(text: &str) -> String {
    let letters = Vec::from_iter(text.chars());
    let is_word = |index: usize| letters.get(index).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (index, &letter) in letters.iter().enumerate() {
        // An underscore inside a word is no emphasis.
        let is_emphasis = letter == '_' && !(is_word(index.wrapping_sub(1)) && is_word(index + 1));
        if is_emphasis || "\\`*[]<>|#&~$".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

/// `text` as a span of code. A backtick would end the span, and a bar a table's cell.
pub(super) fn code(text: &str) -> String {
    format!("`{}`", sanitized(text).replace(['`', '|'], "?"))
}

/// A table whose cells are Markdown already.
pub(super) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows = String::from_iter(rows.into_iter().map(|row| format!("\n| {} |", row.join(" | "))));
    format!("| {} |\n|{}{rows}", header.join(" | "), "---|".repeat(header.len()))
}

/// A list whose items are Markdown already.
pub(super) fn bullets(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items.into_iter().map(|item| format!("- {item}"))).join("\n")
}

/// Joins the blocks that are not empty.
pub(super) fn blocks(blocks: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(blocks.into_iter().filter(|block| !block.is_empty())).join("\n\n")
}
