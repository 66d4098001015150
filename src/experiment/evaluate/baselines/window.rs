//! The `sliding-window` heuristic. It slides each switch's Kmin and Kmax together:
//! down on pauses or drops, and up when there are only marks.

use crate::experiment::heuristics::{Context, Failure, Online, Settings};
use crate::results::Observation;

const FIRST_STEP: u64 = 64_000;
const LEAST_STEP: u64 = 1000;
const LEAST_KMIN: u64 = 5000;

/// One switch's state. Sizes are bytes.
#[derive(Debug, Clone)]
struct SwitchWindow {
    kmin: u64,
    step: u64,
    was_up: Option<bool>,
    /// Pauses plus drops, and ECN marks, at the last observation.
    counts: [u64; 2],
}

impl SwitchWindow {
    /// Returns whether Kmin moved. The step halves at each reversal.
    fn slide(&mut self, counts: [u64; 2]) -> bool {
        let [pauses_and_drops, marks] = std::mem::replace(&mut self.counts, counts);
        let up = counts[0] == pauses_and_drops;
        if up && counts[1] == marks {
            return false;
        }
        if self.was_up.replace(up) == Some(!up) {
            self.step = (self.step / 2).max(LEAST_STEP);
        }
        let kmin = if up {
            self.kmin + self.step
        } else {
            self.kmin.saturating_sub(self.step).max(LEAST_KMIN.min(self.kmin))
        };
        std::mem::replace(&mut self.kmin, kmin) != kmin
    }
}

pub(in crate::experiment) struct SlidingWindow<'a> {
    context: &'a Context,
    windows: std::collections::HashMap<&'a str, SwitchWindow>,
}

impl<'a> SlidingWindow<'a> {
    pub fn new(context: &'a Context) -> Self {
        let window = SwitchWindow {
            kmin: context.kmin_bytes,
            step: FIRST_STEP,
            was_up: None,
            counts: [0; 2],
        };
        Self {
            context,
            windows: context.switches.iter().map(|name| (name.as_str(), window.clone())).collect(),
        }
    }
}

impl Online for SlidingWindow<'_> {
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure> {
        let context = self.context;
        let mut changes = Vec::new();
        for ports in observation.ports.chunk_by(|a, b| a.node == b.node) {
            let Some(window) = self.windows.get_mut(&*ports[0].node) else { continue };
            let pauses_and_drops = ports.iter().map(|port| port.pauses_sent + port.drops).sum();
            let marks = ports.iter().map(|port| port.ecn_marks).sum();
            if window.slide([pauses_and_drops, marks]) {
                let curve = context.ecn(
                    window.kmin,
                    window.kmin + context.kmax_bytes.saturating_sub(context.kmin_bytes),
                    context.pmax,
                );
                changes.extend(
                    curve
                        .iter()
                        .map(|(key, value)| (format!("{}:{key}", ports[0].node), value.to_owned())),
                );
            }
        }
        Ok(changes.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kmin_falls_on_pauses_rises_on_marks_and_halves_its_step_on_each_reversal() {
        let mut window =
            SwitchWindow { kmin: 200_000, step: FIRST_STEP, was_up: None, counts: [0; 2] };
        let path = [[0, 0], [0, 5], [0, 9], [1, 20], [2, 20], [2, 20], [2, 21]]
            .map(|counts| (window.slide(counts), window.kmin / 1000));
        assert_eq!(
            path,
            [
                (false, 200),
                (true, 264),
                (true, 328),
                (true, 296),
                (true, 264),
                (false, 264),
                (true, 280)
            ]
        );
    }
}
