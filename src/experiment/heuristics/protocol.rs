//! The lines that pass between rocelab and a heuristic's process. `docs/heuristics.md` describes them.

use std::borrow::Cow;
use std::io::{self, BufRead, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Context, Failure, Offline, Online, Trial};
use crate::results::Observation;

/// The protocol's versions. Version 2 adds the end of a run, after which another may start.
pub(super) const VERSIONS: [u64; 2] = [1, 2];

/// A line from rocelab to the heuristic.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum HeuristicRequest<'a> {
    Start {
        /// Always 1, since programs of that version may check it.
        protocol: u64,
        /// The versions that the program may answer with.
        #[serde(default)]
        protocols: Vec<u64>,
        context: Cow<'a, Context>,
        /// The heuristic's kind, objective and constraints, and its budget or its control loop.
        #[serde(flatten)]
        parameters: Value,
    },
    Propose {
        step: u64,
        trials_left: u64,
        last: Option<Box<Trial>>,
    },
    Observe {
        step: u64,
        #[serde(flatten)]
        observation: Cow<'a, Observation<'a>>,
    },
    End {
        step: u64,
        /// The reward since the last observation, which is 0 for an offline heuristic.
        reward: f64,
        #[serde(flatten)]
        trial: Box<Trial>,
    },
}

/// Serves an offline heuristic on standard input and output, until the input ends. It calls
/// `start` for each run.
pub fn serve_offline<H: Offline>(start: impl FnMut(&Context) -> H) -> Result<(), Failure> {
    serve(io::stdin().lock(), io::stdout(), start, propose)
}

/// Serves an online heuristic on standard input and output, until the input ends. It calls
/// `start` for each run.
pub fn serve_online<H: Online>(start: impl FnMut(&Context) -> H) -> Result<(), Failure> {
    serve(io::stdin().lock(), io::stdout(), start, act)
}

fn propose(heuristic: &mut impl Offline, request: HeuristicRequest) -> Result<Value, Failure> {
    let (step, trials_left, last) = match request {
        HeuristicRequest::Propose { step, trials_left, last } => (step, trials_left, last),
        HeuristicRequest::End { step, .. } => return Ok(json!({ "step": step })),
        _ => return Err("this heuristic is for --offline".into()),
    };
    let mut reply = serde_json::to_value(heuristic.propose(last.as_deref(), trials_left)?)?;
    reply["step"] = step.into();
    Ok(reply)
}

fn act(heuristic: &mut impl Online, request: HeuristicRequest) -> Result<Value, Failure> {
    match request {
        HeuristicRequest::Observe { step, observation } => {
            Ok(json!({ "step": step, "set": heuristic.act(&observation)? }))
        }
        HeuristicRequest::End { step, reward, trial } => {
            heuristic.end(&trial.result, reward).map(|()| json!({ "step": step }))
        }
        _ => Err("this heuristic is for --online".into()),
    }
}

fn serve<H>(
    input: impl BufRead,
    mut output: impl Write,
    mut start: impl FnMut(&Context) -> H,
    answer: fn(&mut H, HeuristicRequest) -> Result<Value, Failure>,
) -> Result<(), Failure> {
    let mut heuristic = None;
    for line in input.lines() {
        let reply = match serde_json::from_str(&line?)? {
            HeuristicRequest::Start { context, protocols, .. } => {
                heuristic = Some(start(&context));
                json!({ "protocol": if protocols.contains(&2) { 2 } else { 1 } })
            }
            request => {
                answer(heuristic.as_mut().ok_or("a request came before the start")?, request)?
            }
        };
        writeln!(output, "{reply}")?;
        output.flush()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::{Proposal, Settings};
    use super::*;
    use crate::results::View;
    use crate::{Scenario, Simulation};

    /// Answers with parts of its input.
    struct Echo(u32);

    impl Online for Echo {
        fn act(&mut self, seen: &Observation) -> Result<Settings, Failure> {
            Ok(Settings::new().with(&*seen.ports[0].node, self.0))
        }
    }

    impl Offline for Echo {
        fn propose(&mut self, last: Option<&Trial>, left: u64) -> Result<Proposal, Failure> {
            Ok(Proposal::Choose(
                Settings::new().with(last.unwrap().result.totals.flows.to_string(), left),
            ))
        }
    }

    #[test]
    fn a_served_heuristic_reads_what_rocelab_writes() {
        let scenario: Scenario = r#"{ "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 3 },
            "workloads": [{ "kind": "incast", "senders": "host[1-2]", "receiver": "host0", "size": 9 }] }"#.parse().unwrap();
        let served = |request: HeuristicRequest, answer| {
            let start = HeuristicRequest::Start {
                protocol: 1,
                protocols: Vec::new(),
                context: Cow::Owned(Context::of(&scenario).unwrap()),
                parameters: json!({ "kind": "any" }),
            };
            let input = format!("{}\n{}\n", json!(start), json!(request));
            let mut output = Vec::new();
            serve(input.as_bytes(), &mut output, |context| Echo(context.hosts), answer).unwrap();
            String::from_utf8(output).unwrap()
        };
        let mut simulation = Simulation::new(&scenario).unwrap();
        let last = Trial {
            settings: Settings::new(),
            cost: None,
            violations: Vec::new(),
            result: simulation.run(),
        };
        assert_eq!(
            served(
                HeuristicRequest::Propose { step: 4, trials_left: 7, last: Some(last.into()) },
                propose
            ),
            "{\"protocol\":1}\n{\"choose\":{\"2\":\"7\"},\"step\":4}\n"
        );
        assert_eq!(
            served(
                HeuristicRequest::Observe {
                    step: 5,
                    observation: Cow::Owned(simulation.observe(View::Everything))
                },
                act
            ),
            "{\"protocol\":1}\n{\"step\":5,\"set\":{\"host0\":\"3\"}}\n"
        );
    }
}
