//! Results of jobs, by iteration and by step.

use super::rates::{four_places, gbytes_s};
use super::time_parts::time_parts;
use crate::engine::Model;
use crate::engine::Scheduler;
use crate::engine::records::{Iteration, WorkloadStats};
use crate::engine::run::Run;
use crate::results::tables::{CsvText, IterationRow, JobSeriesRow, StepRow};
use crate::results::{Distribution, SizeResult, WorkloadResult};
use crate::traffic::RankSpan;
use crate::traffic::job::{Activity, JobGoal, JobPlan};
use crate::units::Time;

impl<S: Scheduler> Run<S> {
    pub(super) fn spans(&self) -> Vec<&RankSpan> {
        sorted_spans(self.scheduler.records().flat_map(|records| &records.spans))
    }

    pub(crate) fn step_rows(&self) -> impl Iterator<Item = StepRow<'_>> {
        self.model.step_rows(self.spans())
    }

    pub(crate) fn iteration_rows(&self) -> impl Iterator<Item = IterationRow<'_>> {
        self.model.iteration_rows(self.workload_stats())
    }

    /// The bins of each job that has an ideal time, up to the end of its last step.
    pub(crate) fn job_series_rows(&self) -> impl Iterator<Item = JobSeriesRow<'_>> {
        let workloads = self.model.program.workloads.iter().zip(&self.job_series);
        let jobs = workloads.filter_map(|(workload, series)| {
            Some((workload, workload.job.as_ref()?, series.as_ref()?))
        });
        jobs.flat_map(|(workload, job, series)| {
            let starts =
                (0..).map(|bin| series.width * bin).take_while(|&start| start < series.end);
            starts.zip(&series.bins).map(|(start, sums)| {
                let end = (start + series.width).min(series.end);
                let whole = (end - start).as_ps() as f64 * job.ranks.len() as f64;
                JobSeriesRow {
                    workload: CsvText(&workload.name),
                    start_us: start.as_us(),
                    end_us: end.as_us(),
                    compute_share: four_places(sums[0] as f64 / whole),
                    exposed_share: four_places(sums[1] as f64 / whole),
                }
            })
        })
    }
}

/// Sorts spans by workload, rank and time.
pub(super) fn sorted_spans<'a>(spans: impl Iterator<Item = &'a RankSpan>) -> Vec<&'a RankSpan> {
    let mut spans = Vec::from_iter(spans);
    spans.sort_unstable_by_key(|span| {
        (span.info.workload, span.info.rank, span.start, span.lane, span.index)
    });
    spans
}

impl Model {
    pub(super) fn step_rows<'a>(
        &'a self,
        spans: Vec<&'a RankSpan>,
    ) -> impl Iterator<Item = StepRow<'a>> {
        spans.into_iter().map(|span| {
            let mark = span.info;
            let workload = &self.program.workloads[usize::from(span.info.workload)];
            let job = workload.job.as_ref().expect("only jobs have spans");
            StepRow {
                workload: CsvText(&workload.name),
                rank: mark.rank,
                gpu: self.fabric.topology.gpu_name(job.ranks[mark.rank as usize]),
                iteration: mark.iteration,
                step: CsvText(&job.labels[mark.label as usize]),
                activity: match mark.activity {
                    Activity::Compute => "compute",
                    Activity::Overlapped => "overlapped",
                    Activity::Blocked | Activity::End => "exposed",
                },
                start_us: span.start.as_us(),
                end_us: span.end.as_us(),
            }
        })
    }

    pub(super) fn iteration_rows(
        &self,
        stats: Vec<WorkloadStats>,
    ) -> impl Iterator<Item = IterationRow<'_>> {
        let jobs = self.program.workloads.iter().zip(stats);
        jobs.filter_map(|(workload, stats)| Some((workload, workload.job.as_ref()?, stats)))
            .flat_map(move |(workload, job, stats)| {
                (0..).zip(completed_iterations(job, &stats)).map(move |(iteration, each)| {
                    IterationRow {
                        workload: CsvText(&workload.name),
                        iteration,
                        size_bytes: match &job.goal {
                            JobGoal::Bandwidth { sizes, .. } => {
                                Some(sizes[iteration as usize % sizes.len()])
                            }
                            JobGoal::Time { .. } => None,
                        },
                        start_us: each.start.as_us(),
                        end_us: each.end.0.as_us(),
                        time_us: duration(&each).as_us(),
                        exposed_communication_us: mean(each.blocked, job.ranks.len()).as_us(),
                        last_rank: each.end.1,
                        last_gpu: self.fabric.topology.gpu_name(job.ranks[each.end.1 as usize]),
                    }
                })
            })
    }
}

/// The iterations that every rank has ended. Training has no barrier, so each of its iterations
/// starts where the last rank ended the one before, and their times add up to the job's.
fn completed_iterations(job: &JobPlan, stats: &WorkloadStats) -> Vec<Iteration> {
    let whole =
        stats.iterations.iter().take_while(|each| each.ranks_ended as usize == job.ranks.len());
    let mut ended: Vec<Iteration> = whole.copied().collect();
    if let JobGoal::Time { .. } = job.goal {
        (1..ended.len()).for_each(|index| ended[index].start = ended[index - 1].end.0);
    }
    ended
}

fn duration(iteration: &Iteration) -> Time {
    iteration.end.0 - iteration.start
}

fn mean(picoseconds: u128, count: usize) -> Time {
    Time::from_ps((picoseconds / count.max(1) as u128) as u64)
}

fn mean_duration(iterations: &[Iteration]) -> Time {
    mean(iterations.iter().map(|each| u128::from(duration(each).as_ps())).sum(), iterations.len())
}

/// Fills in a job's part of `result`. `completion` is `None` until the job has finished.
pub(super) fn summarise(
    job: &JobPlan,
    stats: &WorkloadStats,
    completion: Option<Time>,
    result: &mut WorkloadResult,
) {
    let mut iterations = completed_iterations(job, stats);
    match &job.goal {
        JobGoal::Bandwidth { sizes, bus_factor } => {
            let of_size =
                |index| Vec::from_iter(iterations.iter().copied().skip(index).step_by(sizes.len()));
            let row = |size_bytes, time: Time| {
                let algbw_gbytes_s = gbytes_s(size_bytes, time);
                SizeResult {
                    size_bytes,
                    time_us: time.as_us(),
                    algbw_gbytes_s,
                    busbw_gbytes_s: algbw_gbytes_s * bus_factor,
                }
            };
            if sizes.len() > 1 {
                result.sizes = sizes
                    .iter()
                    .take(iterations.len())
                    .enumerate()
                    .map(|(index, &size)| row(size, mean_duration(&of_size(index))))
                    .collect();
            }
            iterations = of_size(sizes.len() - 1);
            let time = completion
                .map(|whole| if job.iterations == 1 { whole } else { mean_duration(&iterations) });
            let largest = time.map(|time| row(sizes[sizes.len() - 1], time));
            (result.algbw_gbytes_s, result.busbw_gbytes_s) =
                largest.map(|row| (row.algbw_gbytes_s, row.busbw_gbytes_s)).unzip();
        }
        JobGoal::Time { ideal, by_label } => {
            result.title = Some(job.title.clone()).filter(|title| !title.is_empty());
            result.ranks = Some(job.ranks.len() as u64);
            if let Some(took) = completion {
                result.time_parts = time_parts(job, by_label, &stats.label_times, [took, *ideal]);
            }
            let blocked = mean(
                iterations.iter().map(|each| each.blocked).sum(),
                iterations.len() * job.ranks.len(),
            );
            result.exposed_communication_us = (!iterations.is_empty()).then(|| blocked.as_us());
            result.ideal_us = Some(ideal.as_us());
            result.time_over_ideal =
                completion.filter(|_| *ideal > Time::ZERO).map(|time| time.as_us() / ideal.as_us());
        }
    }
    let mut times = Distribution::default();
    let mean_us = mean_duration(&iterations).as_us();
    iterations.iter().for_each(|each| times.record(duration(each).as_ps()));
    let squares: f64 =
        iterations.iter().map(|each| duration(each).as_us() - mean_us).map(|off| off * off).sum();
    result.iterations = Some(iterations.len() as u64);
    result.iteration_us = times.percentiles();
    result.iteration_stddev_us = (iterations.len() > 1)
        .then(|| ((squares / (iterations.len() - 1) as f64).sqrt() * 1e6).round() / 1e6);
}
