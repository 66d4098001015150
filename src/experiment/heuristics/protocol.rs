//! The lines that pass between rocelab and a heuristic's process. `docs/heuristics.md` describes them.

use std::borrow::Cow;
use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Context, Failure, Offline, Online, Trial};
use crate::results::Observation;

pub(super) const VERSION: u64 = 1;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Request<'a> {
    Start {
        protocol: u64,
        context: Cow<'a, Context>,
        /// The kind, and what it is judged by or how it is joined to the fabric.
        #[serde(flatten)]
        terms: Value,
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
}

/// Speaks for an offline heuristic on standard input and output, until the input ends.
pub fn serve_offline<H: Offline>(start: impl FnMut(&Context) -> H) -> Result<(), Failure> {
    serve(start, |heuristic, request| {
        let Request::Propose { step, trials_left, last } = request else {
            return Err("this heuristic is for --offline".into());
        };
        let mut reply = serde_json::to_value(heuristic.propose(last.as_deref(), trials_left)?)?;
        reply["step"] = step.into();
        Ok(reply)
    })
}

/// Speaks for an online heuristic on standard input and output, until the input ends.
pub fn serve_online<H: Online>(start: impl FnMut(&Context) -> H) -> Result<(), Failure> {
    serve(start, |heuristic, request| {
        let Request::Observe { step, observation } = request else {
            return Err("this heuristic is for --online".into());
        };
        Ok(json!({ "step": step, "set": heuristic.act(&observation)? }))
    })
}

fn serve<H>(
    mut start: impl FnMut(&Context) -> H,
    answer: impl Fn(&mut H, Request) -> Result<Value, Failure>,
) -> Result<(), Failure> {
    let mut heuristic = None;
    for line in std::io::stdin().lines() {
        let reply = match serde_json::from_str(&line?)? {
            Request::Start { context, .. } => {
                heuristic = Some(start(&context));
                json!({ "protocol": VERSION })
            }
            request => {
                answer(heuristic.as_mut().ok_or("a request came before the start")?, request)?
            }
        };
        writeln!(std::io::stdout(), "{reply}")?;
    }
    Ok(())
}
