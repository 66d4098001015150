//! An export's caveats, written into its files so that the device still takes them.

use serde_json::json;

use crate::interop::devices::common::Dialect;

/// `text` with `heading` and `notes` before it, as the dialect's comments.
pub(super) fn with_caveats(
    dialect: Dialect,
    heading: &str,
    notes: &[String],
    text: &str,
) -> String {
    let mark = match dialect {
        Dialect::Sonic => return with_comment_member(heading, notes, text),
        Dialect::Eos | Dialect::Nxos => '!',
        _ => '#',
    };
    let notes = notes.iter().map(|note| format!("Note: {note}"));
    // A name from a user's file must not end the comment and become a command.
    let comments = [heading.to_owned()]
        .into_iter()
        .chain(notes)
        .map(|line| format!("{mark} {}\n", line.replace(char::is_control, " ")));
    String::from_iter(comments) + text
}

/// A JSON patch with the heading and notes in its first operation. RFC 6902, section 4, has unknown members
/// ignored, and `config apply-patch` obeys that. `config load` would store any member as a table,
/// so a whole configuration is left as it is.
fn with_comment_member(heading: &str, notes: &[String], text: &str) -> String {
    match text.split_once('{') {
        Some((before, after)) if before.contains('[') => {
            let lines = [&[heading.to_owned()], notes].concat();
            format!("{before}{{ \"comment\": {},{after}", json!(lines))
        }
        // SONiC refuses an empty file.
        None if text.is_empty() => "[]\n".into(),
        _ => text.into(),
    }
}
