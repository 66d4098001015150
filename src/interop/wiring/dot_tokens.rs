//! The tokens of Graphviz's DOT language.

const KEYWORDS: [&str; 6] = ["strict", "graph", "digraph", "subgraph", "node", "edge"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    /// A word, a number, HTML in angle brackets, or a string without its quotes.
    Id(&'a str),
    Keyword(&'a str),
    /// `--` or `->`.
    Edge,
    Symbol(char),
    /// Text that no rule takes. It is the last token.
    Invalid,
}

/// Each token with its line, without comments.
pub(super) fn tokens(text: &str) -> Vec<(usize, Token<'_>)> {
    let mut tokens = Vec::new();
    let mut line = 1;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let (length, token) = next(first, rest).unwrap_or((rest.len(), Some(Token::Invalid)));
        tokens.extend(token.map(|token| (line, token)));
        line += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    tokens
}

/// The length of what `text` starts with, and its token unless it is a space or a comment.
fn next(first: char, text: &str) -> Option<(usize, Option<Token<'_>>)> {
    Some(match first {
        _ if first.is_whitespace() => (first.len_utf8(), None),
        _ if first == '#' || text.starts_with("//") => {
            (text.find('\n').unwrap_or(text.len()), None)
        }
        _ if text.starts_with("/*") => (text[2..].find("*/")? + 4, None),
        _ if text.starts_with("--") || text.starts_with("->") => (2, Some(Token::Edge)),
        '{' | '}' | '[' | ']' | ':' | ';' | ',' | '=' => (1, Some(Token::Symbol(first))),
        '"' => {
            let mut is_escaped = false;
            let end = 1 + text[1..].find(|c| {
                let closes = c == '"' && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                closes
            })?;
            (end + 1, Some(Token::Id(&text[1..end])))
        }
        '<' => {
            let mut depth = 0usize;
            let end = text.find(|c| {
                depth = depth + usize::from(c == '<') - usize::from(c == '>');
                depth == 0
            })?;
            (end + 1, Some(Token::Id(&text[..=end])))
        }
        _ => unquoted(text).map(|word| {
            let keyword = KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(word));
            (word.len(), Some(keyword.map_or(Token::Id(word), Token::Keyword)))
        })?,
    })
}

/// A word or a number. Graphviz would read `leaf-1` or `swp1.100` as two nodes, which no plan means.
fn unquoted(text: &str) -> Option<&str> {
    let ends = |(index, c): &(usize, char)| match c {
        '-' => text[*index..].starts_with("--") || text[*index..].starts_with("->"),
        _ => !c.is_ascii_alphanumeric() && !"_.".contains(*c),
    };
    let word = &text[..text.char_indices().find(ends).map_or(text.len(), |(index, _)| index)];
    let is_name = word.starts_with(|c: char| !c.is_ascii_digit()) && !word.contains(['-', '.']);
    let is_number = !word.contains(char::is_alphabetic) && word.parse::<f64>().is_ok();
    (is_name || is_number).then_some(word)
}
