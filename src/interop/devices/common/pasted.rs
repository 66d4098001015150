//! The commands in a pasted or saved session of EOS or NX-OS: without prompts, banners and
//! comments, and with wrapped lines joined.

use super::vocabulary::is_in;
use super::words::{numbered_lines, without_prompt};

/// The first words of the commands that are long enough for a terminal or a page to wrap.
const LONG_COMMANDS: &str = "random-detect pause qos priority-flow-control match dlb-interface";

/// Words that are found inside those commands, and that begin no command.
const OPTIONS: &str = "minimum-threshold maximum-threshold max-mark-probability drop-probability \
    weight ecn cap-average bytes kbytes mbytes segments cells packets microseconds milliseconds \
    buffer-size pause-threshold resume-threshold pfc-cos to traffic-class timeout \
    polling-interval recovery-time forced auto no-drop interface-multiplier disable-action";

/// No terminal is narrower than this, so a shorter line was not cut inside a number.
const MIN_WIDTH: usize = 72;

/// One command.
pub(super) struct Line {
    /// The number of its first line in the file.
    pub number: usize,
    /// It is 0 after a prompt or a pager's debris, which hide it.
    pub indentation: usize,
    /// The words, with one space between them.
    pub text: String,
    /// Whether a blank line or an unindented comment comes before it.
    pub follows_gap: bool,
    /// Whether its prompt shows that no section is open.
    pub is_at_top_prompt: bool,
}

pub(super) fn lines(text: &str) -> Vec<Line> {
    let width = numbered_lines(text).map(|(_, raw)| raw.len()).max().unwrap_or(0).max(MIN_WIDTH);
    let mut lines = Vec::<Line>::new();
    let mut banner_end = None::<String>;
    let mut follows_gap = false;
    let mut follows_full_line = false;
    for (number, raw) in numbered_lines(text) {
        if banner_end.is_some() {
            banner_end.take_if(|end| raw.contains(end.as_str()));
            continue;
        }
        let (prompt, line) = without_prompt(raw);
        let words = line.split_whitespace().take_while(|word| !word.starts_with(['!', '#']));
        let text = with_lower_case_keywords(&Vec::from_iter(words));
        let indentation = if line == raw { raw.len() - raw.trim_start().len() } else { 0 };
        let may_split_number = follows_full_line && indentation == 0;
        follows_full_line = raw.len() == width && !raw.ends_with(' ');
        if text.starts_with("banner ") {
            banner_end = end_of_banner(line);
        } else if text.is_empty() {
            follows_gap |= line == raw && (indentation == 0 || raw.trim().is_empty());
        } else if let Some(last) = lines.last_mut().filter(|_| prompt.is_none())
            && let Some(joint) = joint(&last.text, &text, may_split_number)
        {
            last.text += &format!("{joint}{text}");
        } else {
            let is_at_top_prompt = prompt.is_some_and(|prompt| !prompt.contains("(config-"));
            lines.push(Line { number, indentation, text, follows_gap, is_at_top_prompt });
            follows_gap = false;
        }
    }
    lines
}

/// The text that ends a banner, unless the banner ends on its first line.
fn end_of_banner(line: &str) -> Option<String> {
    let Some(first) = line.split_whitespace().nth(2) else { return Some("EOF".into()) };
    let message = &line[line.find(first)?..];
    first.chars().next().filter(|&mark| message.matches(mark).count() == 1).map(String::from)
}

/// What goes between `command` and `rest`, if `rest` is the wrapped end of `command`.
fn joint(command: &str, rest: &str, may_split_number: bool) -> Option<&'static str> {
    let first = command.trim_start_matches("no ").split(' ').next()?;
    let [last, next] = [command.rsplit(' ').next()?, rest.split(' ').next()?];
    let is_number = next.starts_with(|c: char| c.is_ascii_digit())
        && next.chars().all(|c| c.is_ascii_digit() || ",-.".contains(c));
    if last.ends_with(',') && (first == "interface" || is_in(LONG_COMMANDS, first)) {
        Some("")
    } else if !is_in(LONG_COMMANDS, first) {
        None
    } else if is_in(OPTIONS, &format!("{last}{next}"))
        || is_number && may_split_number && last.ends_with(|c: char| c.is_ascii_digit())
    {
        Some("")
    } else {
        (is_number || is_in(OPTIONS, next)).then_some(" ")
    }
}

/// The devices take keywords in any case, but tell names apart by theirs.
fn with_lower_case_keywords(words: &[&str]) -> String {
    let text = words.join(" ");
    if !text.starts_with(|c: char| c.is_ascii_uppercase()) {
        return text;
    }
    let lower = text.to_ascii_lowercase();
    let command = lower.trim_end_matches(" apply").trim_end_matches(" no-stats");
    let takes_name = ["class", "policy-map", "service-p", "qos profile", "platform trident mmu"]
        .iter()
        .any(|start| command.trim_start_matches("no ").starts_with(start));
    let name = command.rfind(' ').map_or(0, |space| space + 1)..command.len();
    let is_built_in =
        ["c-", "class-default"].iter().any(|start| lower[name.clone()].starts_with(start));
    match takes_name && !is_built_in {
        true => [&lower[..name.start], &text[name.clone()], &lower[name.end..]].concat(),
        false => lower,
    }
}
