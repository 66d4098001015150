//! How much of a line a reader has understood, down to the words left over.

use std::cell::Cell;

/// What a reader made of one line. `true` stands for `Whole`, and `false` for `Nothing`.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Understood {
    #[default]
    Nothing,
    /// All but these words, which the import lists as not modelled.
    AllBut(String),
    Whole,
}

impl From<bool> for Understood {
    fn from(is_whole: bool) -> Self {
        if is_whole { Self::Whole } else { Self::Nothing }
    }
}

impl Understood {
    /// The line but for `words`, of which there may be none.
    pub fn all_but(words: &[&str]) -> Self {
        if words.is_empty() { Self::Whole } else { Self::AllBut(words.join(" ")) }
    }
}

/// The options on a line, in any order. Each look-up consumes the words that it finds.
pub(crate) struct Options<'a> {
    words: Vec<(&'a str, Cell<bool>)>,
}

impl<'a> Options<'a> {
    pub fn new(words: &[&'a str]) -> Self {
        Self { words: words.iter().map(|&word| (word, Cell::new(false))).collect() }
    }

    /// The `N` words after `name`.
    pub fn values<const N: usize>(&self, name: &str) -> Option<[&'a str; N]> {
        let start = self.words.iter().position(|(word, used)| *word == name && !used.get())?;
        let found = self.words.get(start..=start + N)?;
        found.iter().for_each(|(_, used)| used.set(true));
        Some(std::array::from_fn(|index| found[index + 1].0))
    }

    /// The word after `name`.
    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.values(name).map(|[value]| value)
    }

    /// Whether the line has the word `name`.
    pub fn flag(&self, name: &str) -> bool {
        self.values::<0>(name).is_some()
    }

    /// The line but for the words that no look-up consumed.
    pub fn understood(&self) -> Understood {
        let left = self.words.iter().filter(|(_, used)| !used.get()).map(|(word, _)| *word);
        Understood::all_but(&Vec::from_iter(left))
    }
}
