//! One message of a log: `HOST:PID:TID [GPU] NCCL INFO`, and then keys with their values.

use std::str::FromStr;

const MARK: &str = "NCCL INFO ";

pub(super) struct Message<'a> {
    /// Absent where the prefix has been cut off.
    pub process: Option<(&'a str, u32)>,
    /// The GPU that was current in the thread.
    pub device: u32,
    pub words: Vec<&'a str>,
}

/// The messages in a line that tell of calls or communicators. Processes that share a terminal may
/// put several on one line.
pub(super) fn messages(line: &str) -> impl Iterator<Item = Message<'_>> {
    let parts = line.split(MARK);
    let wanted = parts.clone().zip(parts.skip(1)).filter(|(_, text)| {
        [": opCount", "Init COMPLETE", " localRanks "].iter().any(|key| text.contains(key))
    });
    wanted.map(|(before, text)| {
        let mut prefix = before.split_whitespace().rev();
        // RCCL may put a time between the GPU and the mark.
        let device = prefix
            .by_ref()
            .take(2)
            .find_map(|word| word.strip_prefix('[')?.strip_suffix(']')?.parse().ok());
        Message {
            process: device.and_then(|_| process(prefix.next()?)),
            device: device.unwrap_or(0),
            words: text.split_whitespace().collect(),
        }
    })
}

/// The host and process of `HOST:PID:TID`, less what a launcher has put before it.
fn process(word: &str) -> Option<(&str, u32)> {
    let mut parts = word.rsplit(':').skip(1);
    let id = parts.next()?.parse().ok()?;
    let host = parts.next()?.rsplit(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next()?;
    Some((host, id))
}

impl<'a> Message<'a> {
    /// The name of the call, if the message logs one.
    pub fn call(&self) -> Option<&'a str> {
        self.words.first()?.strip_suffix(':').filter(|_| self.words.get(1) == Some(&"opCount"))
    }

    /// The word after `key`. NCCL writes `key 0- Init COMPLETE`, with no space before the dash.
    pub fn text(&self, key: &str) -> Option<&'a str> {
        let place = self.words.iter().position(|word| *word == key)?;
        self.words.get(place + 1).map(|word| word.trim_end_matches('-'))
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.text(key)?.parse().ok()
    }

    /// The N of a call's `[nranks=N]`.
    pub fn call_ranks(&self) -> Option<u32> {
        self.words
            .iter()
            .find_map(|word| word.strip_prefix("[nranks=")?.strip_suffix(']')?.parse().ok())
    }
}
