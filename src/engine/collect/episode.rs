//! The worst episode: its totals, its ports' series and its ranks' steps.

use super::jobs::sorted_spans;
use super::series::bin_between;
use crate::engine::Scheduler;
use crate::engine::episodes::Episode;
use crate::engine::run::Run;
use crate::results::WorstEpisode;
use crate::results::tables::{SeriesRow, StepRow};

impl<S: Scheduler> Run<S> {
    fn episode(&self) -> Option<&Episode> {
        self.episodes.as_ref()?.worst()
    }

    pub(super) fn worst_episode(&self) -> Option<WorstEpisode> {
        let episode = self.episode()?;
        let totals = episode.totals();
        let samples = (1..=episode.bins()).flat_map(|edge| episode.samples(edge));
        Some(WorstEpisode {
            start_us: episode.start.as_us(),
            end_us: episode.end().as_us(),
            ecn_marks: totals.marks,
            pause_frames: totals.pauses,
            paused_us: totals.paused_ps as f64 / 1e6,
            drops: totals.drops,
            peak_queue_bytes: samples.map(|sample| sample.peak_queue_bytes).max().unwrap_or(0),
        })
    }

    /// Every bin of every port that was used in the worst episode, and the steps that overlap it.
    pub(crate) fn episode_rows(
        &self,
    ) -> Option<(impl Iterator<Item = SeriesRow<'_>>, impl Iterator<Item = StepRow<'_>>)> {
        let episode = self.episode()?;
        let series = self.ports().enumerate().flat_map(move |(index, (id, port, _))| {
            let bins = (0..episode.bins()).map(move |bin| {
                let edges = [bin, bin + 1];
                bin_between(
                    edges.map(|edge| episode.edge(edge)),
                    edges.map(|edge| episode.samples(edge)[index]),
                )
            });
            let is_used = bins.clone().any(|bin| {
                bin.wire_bytes | bin.drops | bin.peak_queue_bytes | bin.paused.as_ps() != 0
            });
            bins.filter(move |_| is_used).map(move |bin| self.series_row((id, port), bin))
        });
        Some((series, self.model.step_rows(sorted_spans(episode.spans()))))
    }
}
