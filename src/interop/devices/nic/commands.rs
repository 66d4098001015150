//! A script or a pasted session, as commands and lines of output, each with its interface.

use std::collections::HashMap;

use crate::interop::devices::common::words::{numbered_lines, without_prompt};

/// A line with one of these words is a command, and so no output of the command before it.
const TOOLS: [&str; 9] =
    ["mlnx_qos", "dcb", "cma_roce_tos", "mlxconfig", "echo", "cat", "grep", "ip", "ifconfig"];

/// One command, or one line of output.
pub(super) struct Command {
    /// The numbers of its lines.
    pub lines: std::ops::RangeInclusive<usize>,
    pub text: String,
    /// The interface or RDMA device that it is about, if that is known.
    pub interface: Option<String>,
}

/// The words of a line that is in lower case, without quotes.
pub(super) fn words(lower: &str) -> Vec<&str> {
    lower.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect()
}

/// A script with the value in place of each `$NAME` that is only ever given one list of numbers.
pub(super) fn with_constants(text: &str) -> String {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut constants = HashMap::new();
    let words = bare_lines(text).flat_map(|(_, line)| line.split([' ', '\t', ';']));
    for (name, value) in words.filter_map(|word| word.split_once('=')) {
        let value = value.trim_matches(['"', '\'']);
        let is_plain = (1..=64).contains(&value.len())
            && value.chars().all(|c| c.is_ascii_digit() || c == ',');
        let value = is_plain.then_some(value);
        let known = constants.entry(name).or_insert(value);
        *known = value.filter(|_| *known == value);
    }
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let bare = || part.split_at(part.find(|c| !is_in_name(c)).unwrap_or(part.len()));
        let (name, rest) =
            part.strip_prefix('{').and_then(|inner| inner.split_once('}')).unwrap_or_else(bare);
        match constants.get(name) {
            Some(Some(value)) => expanded.extend([*value, rest]),
            _ => expanded.extend(["$", part]),
        }
    }
    expanded
}

/// The lines without prompts and comments.
pub(super) fn bare_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    numbered_lines(text).map(|(number, line)| {
        // nccl-tests' own `#` may come just before a line of NCCL's log.
        if is_nccl_log(line) {
            return (number, line);
        }
        let line = without_prompt(line.trim()).1;
        let line = match Vec::from_iter(line.split_whitespace().take(5))[..] {
            // Before a command that only shows, a `#` is root's prompt.
            ["#", "mlnx_qos", "-i", _] | ["#", "cat", _] => &line[1..],
            _ if line.starts_with('#') => "",
            _ => line
                .split([' ', '\t'])
                .find(|word| word.starts_with('#'))
                .map_or(line, |word| &line[..word.as_ptr().addr() - line.as_ptr().addr()]),
        };
        (number, line.trim())
    })
}

fn is_nccl_log(line: &str) -> bool {
    line.contains("NCCL INFO") || line.contains("NCCL WARN")
}

/// A file's commands and lines of output. Continued and wrapped lines are joined, and so is a
/// bare value to the command that printed it.
pub(super) fn commands(text: &str) -> Vec<Command> {
    let mut joined = Vec::<(usize, usize, String)>::new();
    let mut is_continued = false;
    for (number, line) in
        bare_lines(text).filter(|(_, line)| !line.is_empty() && !is_nccl_log(line))
    {
        let is_wrapped = line.chars().all(|c| c.is_ascii_digit() || ", \t".contains(c))
            || line.strip_prefix("--").is_some_and(|flag| flag.starts_with(char::is_alphabetic));
        let part = line.trim_end_matches('\\');
        match joined.last_mut().filter(|_| is_continued || is_wrapped) {
            Some((_, last, text)) => {
                *last = number;
                text.extend([" ", part]);
            }
            None => joined.push((number, number, part.into())),
        }
        is_continued = line.ends_with('\\');
    }
    let mut current = None;
    let mut commands = Vec::new();
    for (first, last, text) in &joined {
        for part in
            text.split(';').flat_map(|part| part.split("&&")).flat_map(|part| part.split("||"))
        {
            let lower = part.to_lowercase();
            let words = words(&lower);
            // A script's message may quote a command that it does not run.
            if words.first() == Some(&"echo") && !lower.contains(['>', '|']) {
                continue;
            }
            let named = interface(&words);
            if named.is_some() || words.iter().any(|word| TOOLS.contains(word)) {
                current = named.filter(|name| !name.contains(['$', '*'])).map(String::from);
            }
            commands.push(Command {
                lines: *first..=*last,
                text: part.into(),
                interface: current.clone(),
            });
        }
    }
    commands
}

/// The interface or device that a command or a path names.
fn interface<'a>(words: &[&'a str]) -> Option<&'a str> {
    let in_path = words.iter().find_map(|word| {
        let folders = ["/class/net/", "/class/infiniband/", "/debug/mlx5/"];
        folders.iter().find_map(|folder| word.split_once(folder))?.1.split('/').next()
    });
    let tool = words
        .iter()
        .position(|word| TOOLS.iter().any(|tool| word.rsplit('/').next() == Some(tool)));
    let flags = tool.map_or(&[][..], |index| &words[index..]);
    let is_flag = |word| ["-i", "--interface", "-d", "dev", "ifconfig"].contains(&word);
    let after_flag = flags.windows(2).find(|pair| is_flag(pair[0]));
    let after_set = flags.windows(3).find(|part| part[..2] == ["link", "set"]);
    let name = in_path.or(after_flag.map(|pair| pair[1])).or(after_set.map(|part| part[2]));
    name.map(|name| name.trim_matches(['"', '\'']))
}
