//! Puts together the one-line commands of Junos and NVUE that a terminal or a page has wrapped.

use super::common::words::{numbered_lines, without_prompt};

/// The widths at which terminals cut a line, even inside a word.
const TERMINAL_WIDTHS: [usize; 5] = [72, 80, 100, 120, 132];
/// A shorter line was not wrapped.
const LEAST_WIDTH: usize = 40;

/// The lines with their numbers. A line that starts with one of `verbs` takes in those after it, as
/// long as they start with neither a verb, one of `other_commands`, a prompt nor a mark.
pub(super) fn unwrapped_lines(
    text: &str,
    verbs: &[&str],
    other_commands: &[&str],
) -> Vec<(usize, String)> {
    // Each line, with those that continue it.
    let mut groups = Vec::<(usize, Vec<&str>)>::new();
    let mut is_open = false;
    for (number, line) in numbered_lines(text) {
        let (prompt, rest) = without_prompt(line);
        let first = rest.split_whitespace().next().unwrap_or_default();
        let is_loose = prompt.is_none()
            && (first.starts_with(char::is_alphanumeric)
                || first.starts_with([',', '/', ']', '"', '-'])
                    && !first.starts_with("--")
                    && !first.starts_with("/*")
                || first == "[")
            && !verbs.iter().chain(other_commands).any(|word| word.eq_ignore_ascii_case(first))
            && !rest.trim_end().ends_with(['{', ';', ':']);
        match groups.last_mut().filter(|_| is_open && is_loose) {
            Some((_, parts)) => parts.push(line),
            None => {
                groups.push((number, vec![line]));
                is_open = verbs.iter().any(|verb| verb.eq_ignore_ascii_case(first));
            }
        }
        is_open &= line.len() >= LEAST_WIDTH || line.ends_with('\\');
    }
    let cut = || groups.iter().flat_map(|(_, parts)| &parts[..parts.len() - 1]);
    let is_cut_anywhere = TERMINAL_WIDTHS
        .iter()
        .any(|&width| cut().all(|part| part.len() == width && !part.ends_with('\\')));
    let join = |parts: &[&str]| {
        let parts = Vec::from_iter(parts.iter().map(|part| part.trim_end_matches('\\')));
        parts.join(if is_cut_anywhere { "" } else { " " })
    };
    groups.iter().map(|(number, parts)| (*number, join(parts))).collect()
}
