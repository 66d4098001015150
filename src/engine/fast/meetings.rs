//! What follows when two calls offer a link more than it can send. Samples that met nobody cannot
//! stand for such units, so a meeting asks for new ones.

use super::context::Context;
use super::links::Route;
use super::units::Units;
use crate::engine::Scheduler;

/// A meeting that offers a link this much more than any before it asks for a sample.
const NEW_LOAD: f64 = 1.25;
/// Meetings come in runs, so a minor call is simulated until this many units have met nobody.
const UNMET_UNITS: u32 = 2;
/// How often a call is sampled anew because its samples met nobody. A minor one, which gets a
/// single sample each time, is so twice as often.
const MAX_RELEARNT: u32 = 2;
/// What a meeting is taken to add to a unit's time, for the error of one whose sample had none.
const MEETING_BIAS: f64 = 0.9;

impl Units {
    /// Finds whom a unit meets as it begins, and says whether that is a higher load than before.
    pub fn meet(&mut self, index: usize, route: &Route, context: &Context<impl Scheduler>) -> bool {
        let meeting = self.claims.meeting(index, route, context.links, context.now);
        meeting.calls.iter().for_each(|&other| self.note_meeting(other, context));
        let call = &mut self.calls[index];
        call.has_met = !meeting.calls.is_empty();
        let is_new = meeting.load > NEW_LOAD * call.known_load;
        call.known_load = call.known_load.max(meeting.load);
        is_new
    }

    /// Another call has come to a link of this one's present unit. If that is being skipped as a
    /// minor one that meets nobody, it gains the marks and pauses of one that does.
    fn note_meeting(&mut self, index: usize, context: &Context<impl Scheduler>) {
        let call = &mut self.calls[index];
        let had_met = std::mem::replace(&mut call.has_met, true);
        let Some((used, end)) = call.skipped.as_ref().filter(|_| !had_met) else { return };
        let met = call.sampler.alike(true).filter(|_| call.sampler.is_minor && !used.has_met);
        if let Some(met) = met {
            let pairs = met.counts.iter().zip(used.counts.iter());
            let more = pairs.map(|((link, met), (_, used))| (*link, met.since(used, 1.0)));
            self.counts.add(more.collect(), context.now, context.now.max(*end));
        }
        self.follow_up(index, context);
    }

    /// Has a minor call's next unit simulated, if one of its last has met others.
    pub fn follow_up(&mut self, index: usize, context: &Context<impl Scheduler>) {
        let call = &mut self.calls[index];
        let [free, most] = self.meeting_budget;
        let unmet = u32::from(self.meeting_bytes >= free);
        call.follow_ups =
            if call.has_met { UNMET_UNITS } else { call.follow_ups.saturating_sub(unmet) };
        let bytes = context.model.program.calls[index].unit.fabric_bytes;
        if call.sampler.is_minor && call.follow_ups > 0 && self.meeting_bytes < most {
            self.meeting_bytes += bytes as f64;
            call.sampler.doubt();
        }
    }

    /// Asks for samples if a call's last unit was skipped, and turned out to be like none of them.
    pub fn finish_skipped(&mut self, index: usize, context: &Context<impl Scheduler>) {
        let call = &mut self.calls[index];
        let Some((used, _)) = call.skipped.take() else { return };
        let sampler = &mut call.sampler;
        let plan = &context.model.program.calls[index];
        let least = plan.least_time.scaled(1.0 / f64::from(plan.slices));
        let alone = sampler.alike(false).map_or(least, |sample| sample.time());
        call.tally.meeting_bias_us += match (call.has_met, used.has_met) {
            (true, false) => MEETING_BIAS * used.time().as_us(),
            // Calls that follow each other meet for a moment, which costs their samples nothing.
            (false, true) => -used.time().saturating_sub(alone).min(used.shared).as_us(),
            _ => 0.0,
        };
        if sampler.is_minor {
            if sampler.alike(call.has_met).is_none() && call.relearnt < 2 * MAX_RELEARNT {
                call.relearnt += 1;
                sampler.doubt();
            }
        } else if call.has_met
            && !used.has_met
            && !sampler.knows_meetings()
            && call.relearnt < MAX_RELEARNT
        {
            call.relearnt += 1;
            sampler.relearn();
            self.repeat(index, context);
        }
    }
}
