//! What to do about the doubts on which a verdict depends.

use super::layout::{indented, sanitized, short_key, wrapped};
use crate::analysis::doubts::{Doubt, World};

/// For each doubt that matters: its values, why it is one, and the settings that make it moot. Then
/// the lab test, for the scenario whose path is `scenario`. It is empty if no doubt matters, and
/// has no final newline.
pub(super) fn advice(doubts: &[Doubt], scenario: &str) -> String {
    let mut sentences = advice_sentences(doubts, scenario);
    let Some(lab_test) = sentences.pop() else { return String::new() };
    let item = |text: &String| indented(text, "  ").replacen("  ", "- ", 1);
    Vec::from_iter(sentences.iter().map(item).chain([wrapped(&lab_test)])).join("\n")
}

/// [`advice`] as paragraphs, for the verdict of an HTML page.
pub(super) fn advice_sentences(doubts: &[Doubt], scenario: &str) -> Vec<String> {
    let mut sentences = Vec::from_iter(doubts.iter().filter(|doubt| doubt.matters).map(describe));
    if !sentences.is_empty() {
        let scenario = shlex::try_quote(scenario).unwrap_or("SCENARIO".into());
        sentences.push(sanitized(&format!(
            "`rocelab identify {scenario} --out DIR` writes the lab test that settles {}. A value \
             that you give, in the scenario or with --set, is no doubt.",
            if sentences.len() == 1 { "it" } else { "them" }
        )));
    }
    sentences
}

fn describe(doubt: &Doubt) -> String {
    let Doubt { key, values, reason, moot_with, .. } = doubt;
    let own = values.first().map_or("", String::as_str);
    let others = values.get(1..).unwrap_or_default().join(" or ");
    let reason = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
    let mut text = format!("`{key}` is assumed to be {own}, and may be {others}{reason}.");
    if !moot_with.is_empty() {
        let settings = moot_with.iter().map(|(key, value)| format!("`{key}={value}`"));
        text += &format!(" Setting {} makes it moot.", Vec::from_iter(settings).join(" and "));
    }
    sanitized(&text)
}

/// The shortest name that tells `key` from the other `doubts`.
pub(super) fn short_name(key: &str, doubts: &[Doubt]) -> String {
    short_key(key, &Vec::from_iter(doubts.iter().map(|doubt| doubt.key.clone())))
}

/// A world's name in a table.
pub(super) fn world_name(world: &World, doubts: &[Doubt]) -> String {
    let settings = world.0.iter().map(|(key, value)| (short_name(key, doubts), value.clone()));
    sanitized(&World(settings.collect()).to_string())
}
