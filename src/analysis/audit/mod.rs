//! The audit: what is wrong with a configuration for its traffic, found without simulating.

mod buffers;
mod collector;
mod dcqcn;
mod links;
mod offered_load;
mod paths;
mod settings;
mod workloads;

use crate::fabric::Fabric;
use crate::results::Finding;
use crate::scenario::Document;
use crate::traffic::Program;

/// Runs every check, and returns the findings with the most severe first.
pub(crate) fn audit(document: &Document, fabric: &Fabric, program: &Program) -> Vec<Finding> {
    let mut findings = collector::FindingCollector::default();
    let paths = paths::TrafficPaths::new(fabric, program);
    links::check(fabric, program, &paths, &mut findings);
    dcqcn::check(fabric, program, &mut findings);
    buffers::check(fabric, program, &mut findings);
    settings::check(document, fabric, paths.used_priorities(), &mut findings);
    workloads::check(document, program, &mut findings);
    findings.into_findings()
}
