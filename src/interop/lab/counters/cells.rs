//! The words and numbers of a line of counters.

/// Why a line cannot be read, and the remedy.
pub(super) type Problem = (String, &'static str);

const SIZE_UNITS: [&str; 6] = ["bytes", "kb", "mb", "gb", "tb", "pb"];

/// A whole number, whose digits may be grouped as any locale does. `6.080` could be a fraction, and
/// is not one.
pub(super) fn count(text: &str) -> Option<u64> {
    let text = text.trim();
    let text = text.strip_suffix(".0").unwrap_or(text);
    let has_dot_groups = text.matches('.').count() > 1;
    let is_separator =
        |c: char| matches!(c, ',' | '\'' | '’') || c.is_whitespace() || c == '.' && has_dot_groups;
    let groups = Vec::from_iter(text.split(is_separator));
    let is_grouped = match &groups[..] {
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && middle
                    .iter()
                    .all(|group| group.len() == 3 || group.len() == 2 && text.contains(','))
                && last.len() == 3
        }
        _ => true,
    };
    groups.concat().parse().ok().filter(|_| is_grouped)
}

/// A count, or one of NVUE's sizes such as `1.5 KB`, and whether it was rounded.
pub(super) fn scaled_count(cell: &str) -> Option<(u64, bool)> {
    let scaled = || {
        let (amount, unit) = cell.rsplit_once(' ')?;
        match SIZE_UNITS.iter().position(|each| each.eq_ignore_ascii_case(unit))? {
            0 => Some((count(amount)?, false)),
            power => {
                let amount = amount.parse::<f64>().ok().filter(|amount| *amount >= 0.0)?;
                Some(((amount * 1024f64.powi(power as i32)).round() as u64, true))
            }
        }
    };
    count(cell).map(|count| (count, false)).or_else(scaled)
}

/// Whether a device prints this for a counter that it lacks.
pub(super) fn is_absent(cell: &str) -> bool {
    ["n/a", "na", "-", "--", "---"].iter().any(|each| each.eq_ignore_ascii_case(cell))
}

/// Whether a cell is a figure of any kind, or stands for one.
pub(super) fn is_value(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_ascii_digit()) || is_absent(cell)
}

pub(super) fn bad_count(label: &str, cell: &str) -> Problem {
    (
        format!("`{cell}` is not a count that `{label}` can have"),
        "give the whole number, as the device prints it",
    )
}

/// A line's words. A unit or a remark in brackets stays with the word before it.
pub(super) fn cells(line: &str) -> Vec<String> {
    let mut cells = Vec::<String>::new();
    for word in line.split_whitespace().map(|word| word.trim_matches('|')) {
        let lower = word.to_lowercase();
        let is_unit = SIZE_UNITS.contains(&&lower[..]) || lower.ends_with("b/s");
        match cells.last_mut() {
            _ if word.is_empty() => {}
            Some(last) if word.ends_with(')') || is_unit && is_value(last) => {
                last.push(' ');
                last.push_str(word);
            }
            _ => cells.push(word.into()),
        }
    }
    cells
}

/// The line with `6 080` as `6080`, if wider gaps show where its cells end.
pub(super) fn regrouped(line: &str) -> String {
    let line = line.replace('\t', "  ");
    if !line.contains("  ") {
        return line;
    }
    let parts =
        line.split("  ").map(|part| count(part).map_or(part.into(), |count| count.to_string()));
    Vec::from_iter(parts).join("  ")
}

/// A label in lower case, with only its letters and digits.
pub(super) fn plain(label: &str) -> String {
    label.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// Whether a word could name a port, as `Ethernet0`, `et-0/0/1` and `swp1s0` do.
pub(super) fn is_port(word: &str) -> bool {
    word.starts_with(char::is_alphabetic) && word.contains(|c: char| c.is_ascii_digit())
        || word.eq_ignore_ascii_case("cpu")
}

/// The queue or priority that a word such as `3`, `UC3` or `TC3` names. Multicast queues keep their
/// prefix, since their numbers are not priorities.
pub(super) fn queue(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    let number = word.trim_start_matches(char::is_alphabetic);
    let prefix = &word[..word.len() - number.len()];
    let number = number.parse::<u16>().ok()?;
    match prefix {
        "" | "uc" | "all" | "tc" | "voq" | "pg" | "pfc" => Some(number.to_string()),
        "mc" => Some(format!("mc{number}")),
        _ => None,
    }
}
