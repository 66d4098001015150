//! The lines of a tool's saved output.

/// A tool's lines, numbered from 1, without the tags of `mpirun --tag-output`, which also land
/// inside a line that was printed in pieces. Any other prefix is left, since only a table's heading
/// tells how long it is.
pub(super) fn untagged_lines(text: &str) -> impl Iterator<Item = (usize, String)> {
    let untagged = |line: &str| {
        let pieces = line.split_inclusive(">:").map(|piece| {
            let tag = piece.strip_suffix("<stdout>:").or(piece.strip_suffix("<stderr>:"));
            tag.map_or(piece, |tag| &tag[..tag.rfind('[').unwrap_or(0)])
        });
        Vec::from_iter(pieces).join(" ")
    };
    let lines = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(lines.map(untagged))
}

/// A figure as a tool printed it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Printed {
    pub value: f64,
    /// What the last digit is worth.
    pub step: f64,
}

impl Printed {
    /// `None` unless `text` is a finite number of 0 or more.
    pub fn parse(text: &str) -> Option<Self> {
        let value = text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0)?;
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        Some(Self { value, step: 10f64.powf(exponent.parse::<f64>().ok()? - decimals as f64) })
    }

    /// The most that rounding may have changed the figure, as a share of it.
    pub fn rounding(self) -> f64 {
        self.step / 2.0 / self.value
    }
}
