//! `expect`: conditions on a result, which make a scenario a regression test.

use serde_json::Value;

use crate::results::metrics::Metric;
use crate::results::metrics::{self, EXACT_RUN, MetricUnit, value_at};
use crate::results::{
    Expectation, Finding, Onsets, RunResult, SlowdownBySize, Totals, WorkloadResult,
};
use crate::scenario::values::Fraction;
use crate::scenario::workload::Workload;
use crate::scenario::{Document, Error, json, path, suggest};
use crate::units::{Bytes, Rate, Time};

/// Whether an operator holds, given how its left side compares with its right.
type Operator = fn(std::cmp::Ordering) -> bool;

/// The longest come first, so that `<=` is not read as `<`.
const OPERATORS: [(&str, Operator); 7] = [
    ("==", |order| order.is_eq()),
    ("!=", |order| order.is_ne()),
    ("<=", |order| order.is_le()),
    (">=", |order| order.is_ge()),
    ("<", |order| order.is_lt()),
    (">", |order| order.is_gt()),
    ("=", |order| order.is_eq()),
];

/// A scenario's `expect` conditions.
#[derive(Debug, Clone)]
pub(crate) struct Expectations(Vec<Condition>);

/// A comparison on a result, such as `totals.drops == 0`.
#[derive(Debug, Clone)]
pub(crate) struct Condition {
    pub text: String,
    left: Vec<String>,
    holds: Operator,
    right: Operand,
}

/// How a condition fared.
#[derive(Debug, Clone)]
pub(crate) struct ConditionResult {
    pub passed: bool,
    pub actual: String,
    /// The distance between the two sides, if both are numbers.
    pub gap: Option<f64>,
    /// The right side if both are numbers, and otherwise 0.
    pub bound: f64,
}

impl ConditionResult {
    /// How badly the condition failed: the logarithm of 1 plus the gap's share of the bound, or of
    /// 1 plus the gap if the bound is 0. A value of twice its bound has a miss of ln 2.
    pub fn miss(&self) -> f64 {
        /// The miss of a condition that is not between two numbers, such as one on `status`.
        const NON_NUMERIC: f64 = 5.0;
        let unit = if self.bound == 0.0 { 1.0 } else { self.bound.abs() };
        match self.gap {
            _ if self.passed => 0.0,
            Some(gap) => (gap / unit).ln_1p().max(1e-6),
            None => NON_NUMERIC,
        }
    }
}

impl Metric {
    /// From a dotted name, which must be that of a number that the scenario's result can have.
    /// It may lack its leading `totals.` or `workloads.`, as it does in the summaries.
    pub fn parse(text: &str, document: &Document) -> Result<Self, Error> {
        let text = text.trim();
        let template = result_template(document);
        let in_section = |section| resolve(&format!("{section}.{text}"), &template).ok();
        let short = |error| ["totals", "workloads"].into_iter().find_map(in_section).ok_or(error);
        match resolve(text, &template).or_else(short)? {
            keys if keys == ["status"] => {
                Err(Error::new("", "`status` is not a number", "name one such as totals.tail_us"))
            }
            keys => Ok(Self::from_keys(keys)),
        }
    }
}

/// The right side of a condition.
#[derive(Debug, Clone)]
enum Operand {
    Literal(Value),
    Key(Vec<String>),
}

impl Expectations {
    /// Refuses, before anything is simulated, a condition that could never be judged.
    pub fn parse(document: &Document) -> Result<Self, Error> {
        let template =
            if document.expect.is_empty() { Value::Null } else { result_template(document) };
        let conditions = document.expect.iter().enumerate().map(|(index, text)| {
            Condition::parse_against(text, &template)
                .map_err(|error| error.under(format!("expect[{index}]")))
        });
        conditions.collect::<Result<_, _>>().map(Self)
    }

    /// Adds to `result` whether each condition holds. A condition on a value that is absent fails.
    pub fn evaluate(&self, result: &mut RunResult) {
        let values = if self.0.is_empty() { Value::Null } else { json(result) };
        for (index, condition) in self.0.iter().enumerate() {
            let ConditionResult { passed, actual, .. } = condition.evaluate(&values);
            if !passed {
                let message = format!("expected {}, but it is {actual}", condition.text);
                result.findings.push(Finding::error(
                    "expectation_failed",
                    format!("expect[{index}]"),
                    message,
                ));
            }
            result.expectations.push(Expectation {
                expect: condition.text.clone(),
                passed,
                actual,
            });
        }
    }
}

impl Condition {
    pub fn parse(text: &str, document: &Document) -> Result<Self, Error> {
        Self::parse_against(text, &result_template(document))
    }

    pub fn evaluate(&self, result: &Value) -> ConditionResult {
        let left = value_at(result, &self.left);
        let right = match &self.right {
            Operand::Literal(value) => Some(value),
            Operand::Key(keys) => value_at(result, keys),
        };
        let numbers = left.and_then(Value::as_f64).zip(right.and_then(Value::as_f64));
        let texts = || Some(left?.as_str()?.cmp(right?.as_str()?));
        ConditionResult {
            passed: numbers
                .map_or_else(texts, |(left, right)| left.partial_cmp(&right))
                .is_some_and(self.holds),
            actual: left.map_or("absent".into(), |value| value.to_string().replace('"', "")),
            gap: numbers.map(|(left, right)| (left - right).abs()),
            bound: numbers.map_or(0.0, |(_, right)| right),
        }
    }

    fn parse_against(text: &str, template: &Value) -> Result<Self, Error> {
        let malformed = || {
            Error::new(
                "",
                format!("`{text}` is not a condition"),
                "write it like totals.drops == 0",
            )
        };
        // A workload's name may hold an operator's characters, so the last operator counts.
        let found = OPERATORS
            .iter()
            .rev()
            .filter_map(|(sign, holds)| Some((text.rfind(sign)?, sign, *holds)));
        let (at, sign, holds) =
            found.max_by_key(|(at, sign, _)| at + sign.len()).ok_or_else(malformed)?;
        let left = text[..at].trim();
        let right = text[at + sign.len()..].trim();
        if left.is_empty() || right.is_empty() || text.contains(char::is_control) {
            return Err(malformed());
        }
        let left = resolve(left, template)?;
        let right = match right.trim_matches(['"', '\'']).to_lowercase() {
            word if left == ["status"] => {
                let known = ["complete", "incomplete", "interrupted"];
                if !known.contains(&word.as_str()) {
                    return Err(Error::new(
                        "",
                        format!("`{word}` is not a status"),
                        suggest(&word, &known),
                    ));
                }
                Operand::Literal(word.into())
            }
            word if word.starts_with(char::is_alphabetic) => {
                Operand::Key(resolve(right, template)?)
            }
            _ => Operand::Literal(parse_quantity(right, metrics::unit(&left.join(".")))?.into()),
        };
        Ok(Self { text: text.trim().into(), left, holds, right })
    }
}

/// A plain number, or a quantity converted to `unit`.
fn parse_quantity(text: &str, unit: MetricUnit) -> Result<f64, Error> {
    let bandwidth = text.strip_suffix("GB/s").filter(|_| unit == MetricUnit::GbytesPerSecond);
    let text = bandwidth.unwrap_or(text).trim();
    let converted = match (text.parse::<f64>(), unit) {
        (Ok(number), _) if number.is_finite() => Ok(number),
        (_, MetricUnit::Microseconds) => text.parse().map(Time::as_us),
        (_, MetricUnit::Bytes) => text.parse().map(|bytes: Bytes| bytes.get() as f64),
        (_, MetricUnit::Share) => text.parse().map(|share: Fraction| share.0),
        (_, MetricUnit::Gbps) => text.parse().map(Rate::as_gbps),
        (_, MetricUnit::GbytesPerSecond | MetricUnit::Ratio | MetricUnit::Count) => {
            return Err(Error::new(
                "",
                format!("`{text}` is not a number"),
                "give a plain number or another key",
            ));
        }
    };
    converted.map_err(|cause| Error::from_message("", cause))
}

/// The keys that lead to the value which `dotted` names.
fn resolve(dotted: &str, template: &Value) -> Result<Vec<String>, Error> {
    let mut node = template;
    let mut rest = dotted;
    let mut keys = Vec::new();
    while let Value::Object(map) = node {
        let matches =
            map.iter().filter_map(|(key, child)| Some((key, child, path::after(rest, key)?)));
        let Some((key, child, tail)) = matches.min_by_key(|(_, _, tail)| tail.len()) else {
            let known: Vec<&str> = map.keys().map(String::as_str).collect();
            let word = rest.split('.').next().unwrap_or(rest);
            return Err(Error::new(
                "",
                format!("the result has no value `{dotted}`"),
                suggest(word, &known),
            ));
        };
        keys.push(key.clone());
        node = child;
        rest = tail;
    }
    if !rest.is_empty() || !node.is_number() && keys != ["status"] {
        let cause = format!("`{dotted}` is not a number of the result");
        return Err(Error::new("", cause, "name one such as totals.drops, or status"));
    }
    Ok(keys)
}

/// A result with a zero for every value that this scenario's result could have.
fn result_template(document: &Document) -> Value {
    let mut result =
        RunResult { totals: Totals::filled(), onsets: Onsets::filled(), ..RunResult::filled() };
    // The runs of a sweep do not keep these two.
    result.fabric = None;
    result.worst_episode = None;
    for workload in &document.workloads {
        let mut filled = WorkloadResult::filled();
        filled.slowdown_by_size = Some(SlowdownBySize::filled());
        let has_graph = workload.is_job() && workload.as_collective().is_none();
        if workload.as_collective().is_none() {
            filled.algbw_gbytes_s = None;
            filled.busbw_gbytes_s = None;
        }
        if !has_graph {
            filled.ranks = None;
            filled.exposed_communication_us = None;
            filled.ideal_us = None;
            filled.time_over_ideal = None;
        }
        if !workload.is_job() {
            filled.iterations = None;
            filled.iteration_us = None;
            filled.iteration_stddev_us = None;
        }
        if !matches!(workload, Workload::ElephantsAndMice(_)) {
            filled.mice_fct_us = None;
        }
        result.workloads.insert(workload.common().name.into(), filled);
    }
    let mut template = json(&result);
    template["fast"] = EXACT_RUN["fast"].clone();
    template
}
