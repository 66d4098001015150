//! Finds workloads that send nothing, and keys of a workload that its other keys leave without
//! effect.

use super::collector::FindingCollector;
use crate::results::Severity::{Info, Warning};
use crate::scenario::workload::Workload;
use crate::scenario::workload::model::{Model, Sharding};
use crate::scenario::workload::training::{Over, Training};
use crate::scenario::{Document, json};
use crate::traffic::Program;

pub(super) fn check(document: &Document, program: &Program, findings: &mut FindingCollector) {
    for (index, (workload, plan)) in document.workloads.iter().zip(&program.workloads).enumerate() {
        if plan.flows == 0 {
            let is_local =
                program.local_paths.iter().any(|path| usize::from(path.workload) == index);
            report_no_traffic(&plan.name, is_local, findings);
        }
        if plan.job.is_some() && !document.deployed {
            check_clear_to_send(index, workload, findings);
        }
        let mut report = |key: &str, why: &str, fix: &str| {
            findings.add_ineffective(Warning, format!("workloads[{index}].{key}"), why, fix);
        };
        match workload {
            Workload::Incast(spec) if spec.period.is_some() && spec.bursts.0 == 1 => {
                report("period", "there is one burst", "set `bursts`")
            }
            Workload::ManyToMany(spec) if spec.period.is_some() && spec.bursts.0 == 1 => {
                report("period", "there is one burst", "set `bursts`")
            }
            Workload::Model(spec) => check_model(spec, &mut report),
            Workload::Training(spec) => {
                let ranks = plan.job.as_ref().map_or(0, |job| job.ranks.len() as u64);
                check_training(spec, ranks, &mut report)
            }
            _ => {}
        }
    }
}

/// Reports the keys of a job that need clear-to-send, if that is off.
fn check_clear_to_send(index: usize, job: &Workload, findings: &mut FindingCollector) {
    let keys = json(job);
    if keys["clear_to_send"] == true {
        return;
    }
    let place = |key| format!("workloads[{index}].{key}");
    let fix = "set `clear_to_send` to true";
    if !keys["clear_to_send_dscp"].is_null() {
        findings.add_ineffective(Warning, place("clear_to_send_dscp"), "clear-to-send is off", fix);
    }
    if keys["library"] == "nccl" {
        let what = "NCCL's windows and order of peers have no effect, because clear-to-send is off";
        findings.add(Info, "ineffective_setting", place("library"), what.into(), fix.into());
    }
}

/// `is_local` if the workload sends between the GPUs of a server.
fn report_no_traffic(name: &str, is_local: bool, findings: &mut FindingCollector) {
    let (severity, what, fix) = match is_local {
        true => (
            Info,
            "all of this workload's traffic stays inside servers, so the fabric plays no part in its results",
            "give its collectives ranks in more than one server",
        ),
        false => (
            Warning,
            "this workload sends nothing, so its results say nothing of the fabric",
            "give it a collective whose group has more than one rank",
        ),
    };
    findings.add(severity, "no_traffic", format!("workloads.{name}"), what.into(), fix.into());
}

/// `report` takes a key, why it has no effect, and the fix.
fn check_training(spec: &Training, ranks: u64, report: &mut dyn FnMut(&str, &str, &str)) {
    let tensor = spec.parallel.tensor.0;
    let pipeline = spec.parallel.pipeline.0;
    if spec.activations.is_some() && pipeline == 1 {
        report("activations", "the pipeline has one stage", "set `parallel.pipeline`");
    }
    for (key, count, only_repeats_passes) in
        [("layers", spec.layers.0, true), ("microbatches", spec.microbatches.0, pipeline == 1)]
    {
        if count > 1 && only_repeats_passes && spec.forward.is_empty() && spec.backward.is_empty() {
            report(key, "only `forward` and `backward` are repeated", "move the steps there");
        }
    }
    for (index, straggler) in spec.stragglers.iter().enumerate() {
        if straggler.iterations.as_ref().is_some_and(|only| {
            !(0..spec.iterations.0 as u32).any(|iteration| only.contains(iteration))
        }) {
            report(
                &format!("stragglers[{index}].iterations"),
                "the job has none of those iterations",
                "count them from 0",
            );
        }
    }
    for (list, steps) in
        [("forward", &spec.forward), ("backward", &spec.backward), ("steps", &spec.steps)]
    {
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.size.is_some()) {
            let over = step.over.unwrap_or(Over::Data);
            let group_size = match over {
                Over::Tensor => tensor,
                Over::Pipeline => pipeline,
                Over::Expert => spec.parallel.expert.0,
                Over::Data => ranks / tensor / pipeline,
                Over::All => ranks,
            };
            if group_size == 1 {
                report(
                    &format!("{list}[{index}]"),
                    &format!("each {over} group has one rank"),
                    &format!("set `parallel.{over}`, or choose another `over`"),
                );
            }
        }
    }
}

fn check_model(spec: &Model, report: &mut dyn FnMut(&str, &str, &str)) {
    if spec.algorithm.is_some() && spec.sharding != Sharding::None {
        report(
            "algorithm",
            "a sharded job has no AllReduce of gradients",
            "set `sharding` to none",
        );
    }
    if spec.bucket.0.is_some() && (!spec.overlaps() || spec.sharding == Sharding::Full) {
        let fix = "set `overlap`, with `sharding` none or optimizer";
        report("bucket", "this job does not reduce its gradients in buckets", fix);
    }
    let is_shared = spec.parallel.expert.0.map_or(spec.sharding != Sharding::Full, |ep| ep.0 > 1);
    if spec.expert_skew.is_some() && (spec.config.experts() == 0 || !is_shared) {
        report("expert_skew", "no ranks share experts", "remove it, or set `parallel.expert`");
    }
    if spec.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.every > spec.iterations) {
        report(
            "checkpoint.every",
            "the job ends before its first checkpoint",
            "raise `iterations`",
        );
    }
}
