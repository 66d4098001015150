//! The lines of a tool's saved output.

/// A tool's lines, numbered from 1, however they end, and without what a launcher puts before
/// them: `[1,0]<stdout>:` of mpirun, or `0: ` of srun.
pub(super) fn output_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(|line| {
        let line = line.split_once("<stdout>:").map_or(line, |(_, rest)| rest);
        line.split_once(": ")
            .filter(|(rank, _)| rank.trim().parse::<u32>().is_ok())
            .map_or(line, |(_, rest)| rest)
            .trim()
    });
    (1..).zip(lines)
}
