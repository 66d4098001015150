//! Whether a scenario has the traffic that was measured.

use serde_json::{Value, json};

use super::side::RunSet;
use crate::fabric::Fabric;
use crate::results::measured::{MeasuredPoint, REPLAY, Repeat, SIMULATION};
use crate::scenario::json;
use crate::traffic::Program;
use crate::{Error, Scenario};

/// The traffic of a measurement, against which scenarios and results are checked.
pub(in crate::experiment) struct Traffic<'a> {
    measured: &'a RunSet,
    /// Whether the traffic is known flow by flow. Of a benchmark's, only the outline is known.
    is_exact: bool,
}

impl<'a> Traffic<'a> {
    pub fn of(measured: &'a RunSet) -> Self {
        Self { measured, is_exact: [REPLAY, SIMULATION].contains(&measured.source.as_str()) }
    }

    /// `scenario` at the settings of a point, if it then has that point's traffic.
    pub fn at(&self, scenario: &Scenario, point: &MeasuredPoint) -> Result<Scenario, Error> {
        let is_collective_benchmark = !self.is_exact
            && self.measured.scenario.is_some()
            && scenario.document.workloads[0].as_collective().is_some();
        let unset = ["workloads.0.min_size", "workloads.0.size_factor"]
            .into_iter()
            .filter(|_| is_collective_benchmark);
        let scenario = scenario.with_all(unset.map(|key| (key, "null")))?;
        let Some(theirs) = &self.measured.scenario else { return Ok(scenario) };
        let describe = |scenario: &Scenario| {
            if self.is_exact { exact_traffic(scenario) } else { traffic_outline(scenario) }
        };
        let own = scenario.with_settings(&point.settings);
        let theirs = theirs.with_settings(&point.settings)?;
        // Keys of another kind of workload cannot even be set, and then the kind is what differs.
        let ours = describe(own.as_ref().unwrap_or(&scenario))?;
        let wanted = describe(&theirs)?;
        let program = "program";
        match first_difference("", &ours, &wanted)
            .filter(|_| !self.is_exact || ours[program] != wanted[program])
        {
            Some(difference) => Err(self.mismatch(&difference)),
            None => own,
        }
    }

    /// Checks the traffic of a result that came without its scenario, and returns its runs.
    pub fn check_results<'b>(&self, simulated: &'b RunSet) -> Result<&'b [Repeat], Error> {
        if simulated.points.len() != 1 || self.measured.points.len() != 1 {
            return Err(Error::new(
                "",
                format!("{} has one setting and no scenario", simulated.name),
                "give the scenario, or the whole folder of the run",
            ));
        }
        if !self.is_exact && self.measured.scenario.is_some() {
            return Err(Error::new(
                "",
                format!("{} does not say what traffic it had", simulated.name),
                "give the scenario, or the whole folder of the run",
            ));
        }
        let runs = &simulated.points[0].repeats;
        self.check_runs(runs, &self.measured.points[0].repeats)?;
        Ok(runs)
    }

    /// Checks that two sets of runs have the same workloads, by what their results say.
    pub fn check_runs(&self, own: &[Repeat], theirs: &[Repeat]) -> Result<(), Error> {
        let are_complete = [own, theirs].iter().all(|runs| runs[0].result["status"] == "complete");
        let [own, theirs] = [own, theirs].map(|runs| {
            let each = runs[0].result["workloads"].as_object().into_iter().flatten();
            json!({ "workloads": Value::from_iter(each.map(|(name, result)| {
                (name.clone(), json!({ "kind": result["kind"], "flows": result["flows"], "payload_bytes": result["payload_bytes"].as_u64().filter(|_| are_complete) }))
            })) })
        });
        first_difference("", &own, &theirs)
            .filter(|_| self.is_exact)
            .map_or(Ok(()), |difference| Err(self.mismatch(&difference)))
    }

    fn mismatch(&self, difference: &str) -> Error {
        Error::new(
            "",
            format!("{} measured other traffic: {difference}", self.measured.name),
            "compare runs of the same workloads and seed; the measurement's own scenario is in its folder",
        )
    }
}

/// A scenario's traffic in full. The checksum under `program` decides whether two are the same, and
/// the other keys serve to name the difference.
fn exact_traffic(scenario: &Scenario) -> Result<Value, Error> {
    let document = &scenario.document;
    let (fabric, program) = compile(&scenario.without_fast()?)?;
    let program = format!(
        "{:08x}",
        program.fingerprint(&fabric) ^ crc32fast::hash(json(&document.stop).to_string().as_bytes())
    );
    Ok(
        json!({ "workloads": document.workloads, "tenants": document.tenants, "stop": document.stop, "seed": document.seed, "hosts": fabric.topology.hosts().len(), "program": program }),
    )
}

/// What a benchmark's output can tell of its traffic.
fn traffic_outline(scenario: &Scenario) -> Result<Value, Error> {
    let (fabric, program) = compile(scenario)?;
    let workloads = &scenario.document.workloads;
    let keys = json(&workloads[0]);
    let mut outline = json!({ "workloads": workloads.len(), "kind": keys["kind"] });
    if let Some((_, spec)) = workloads[0].as_collective() {
        (outline["size"], outline["ranks"]) =
            (keys["size"].clone(), fabric.topology.select_gpus(&spec.ranks)?.len().into());
    } else {
        let mut sizes = Vec::from_iter(
            keys["flows"].as_array().into_iter().flatten().map(|flow| flow["size"].clone()),
        );
        sizes.dedup();
        (outline["operation"], outline["size"], outline["queue_pairs"]) =
            (keys["operation"].clone(), sizes.into(), program.connections.len().into());
    }
    Ok(outline)
}

fn compile(scenario: &Scenario) -> Result<(Fabric, Program), Error> {
    let fabric = Fabric::resolve(&scenario.document).map_err(|error| scenario.locate(error))?;
    Program::compile(&scenario.document, &fabric)
        .map(|program| (fabric, program))
        .map_err(|error| scenario.locate(error))
}

/// Describes the first difference between two values, which are under `key`.
fn first_difference(key: &str, own: &Value, theirs: &Value) -> Option<String> {
    let under = |child: &str| if key.is_empty() { child.into() } else { format!("{key}.{child}") };
    let brief = |value: &Value| match value {
        Value::Null => "absent".into(),
        Value::Object(_) => "present".into(),
        Value::Array(items) => format!("a list of {}", items.len()),
        _ => value.to_string(),
    };
    match (own, theirs) {
        (Value::Object(a), Value::Object(b)) => a
            .keys()
            .chain(b.keys())
            .find_map(|child| first_difference(&under(child), &own[child], &theirs[child])),
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => (0..a.len())
            .find_map(|index| first_difference(&under(&index.to_string()), &a[index], &b[index])),
        _ if own == theirs => None,
        _ if key == "program" => {
            Some("the measurement's fabric gives the same workloads other flows".into())
        }
        _ => Some(format!(
            "`{key}` is {} there, and {} in the simulation",
            brief(theirs),
            brief(own)
        )),
    }
}
