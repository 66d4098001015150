//! The audit: what is wrong with a configuration for its traffic, found without simulating.

mod buffers;
mod class_on_link;
mod collector;
mod connections;
mod coverage;
mod kmin;
mod links;
mod offered_load;
pub(super) mod paths;
mod priorities;
mod rails;
mod settings;
mod switch_audit;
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
    rails::check(&fabric.topology, &mut findings);
    coverage::check(document, &fabric.topology, &mut findings);
    connections::check(fabric, program, &mut findings);
    let never_marking = kmin::check(fabric, program, &paths, &mut findings);
    buffers::check(fabric, program, &never_marking, &mut findings);
    settings::check(document, fabric, &paths, program, &mut findings);
    workloads::check(document, program, &mut findings);
    findings.into_findings()
}
