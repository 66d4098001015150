//! `rocelab run --online`: one run under a heuristic.

use super::heuristics::{ControlArguments, parse_command};
use super::{interrupt, terminal};
use crate::analysis::count;
use crate::experiment::Abort;
use crate::experiment::evaluate::baselines::{BASELINES, Baseline, Tuner};
use crate::experiment::goal::Goal;
use crate::experiment::heuristics::actions::{ActionLog, MAX_ACTIONS};
use crate::experiment::heuristics::child::Program;
use crate::experiment::heuristics::offline::Criteria;
use crate::experiment::heuristics::online::run_steered;
use crate::experiment::heuristics::{Context, Online, Settings};
use crate::{Error, Scenario, Simulation};

/// Runs `simulation` under the heuristic `command` to its end, or to Ctrl-C.
pub(super) fn steer(
    simulation: &mut Simulation,
    scenario: &Scenario,
    command: &str,
    arguments: &ControlArguments,
) -> Result<ActionLog, Error> {
    let control = arguments.control();
    let context = Context::of(scenario)?;
    let mut log = ActionLog::new(control.delay);
    let mut run = |heuristic: &mut dyn Online| {
        let on_change = &mut |time, settings: &Settings| log.add(time, settings);
        match run_steered(simulation, heuristic, &control, &interrupt::is_set, on_change) {
            Ok(reward) => Ok(Some(reward)),
            Err(Abort::BadInput(error)) if !interrupt::is_set() => {
                Err(error.as_heuristic_wrote_it())
            }
            Err(_) => Ok(None),
        }
    };
    if let Some(tuner) = built_in(command) {
        run(&mut *tuner.start(&context, &control))?;
    } else {
        let (_, words) = parse_command(command)?;
        let goal = Goal::new(std::slice::from_ref(scenario), &[], None)?;
        let criteria = Criteria::of(&goal, 0);
        let program = Program::new(&words, arguments.supervision(true), interrupt::flag());
        let mut child = program.start(&context, criteria, control.parameters())?;
        if let Some(reward) = run(&mut child)? {
            program.end(child, reward, || criteria.trial(Settings::new(), simulation.result()))?;
        }
    }
    if log.count > MAX_ACTIONS {
        terminal::note(&format!("warning: only the first {MAX_ACTIONS} changes are listed"));
    }
    Ok(log)
}

fn built_in(name: &str) -> Option<Tuner> {
    BASELINES.iter().find_map(|(known, baseline)| match baseline {
        Baseline::Online(tuner) if *known == name => Some(*tuner),
        _ => None,
    })
}

/// The summary's last paragraph.
pub(super) fn summary(log: &ActionLog) -> String {
    match log.count {
        0 => "\nThe heuristic changed nothing.\n".into(),
        changes => format!(
            "\nThe heuristic made {}, which --out lists in actions.csv.\nFindings name the thresholds that it ended with.\n",
            count(changes, "change")
        ),
    }
}
