//! Lists a job's calls for a run with `fast`, and cuts its long rings into slices.

use std::sync::Arc;

use super::lanes::JobBuilder;
use super::pass_traffic::PassTraffic;
use crate::scenario::workload::collective::Pattern;
use crate::topology::Gpu;
use crate::traffic::builder::Builder;
use crate::traffic::collective::{Call, closed_form};
use crate::traffic::group_call::{GroupCall, Onset};
use crate::traffic::script::channel::{Sizes, Stage};
use crate::traffic::{Lane, Script};
use crate::units::Time;

/// A slice's least time at an error of 3%. It is long enough for queues and DCQCN to settle.
const SLICE_TIME: Time = Time::from_us(2000);
/// With fewer slices, the samples of a call would be most of it.
const MIN_SLICES: u64 = 8;
/// With fewer messages, filling and draining the ring would take a large part of a slice.
const MIN_MESSAGES: u64 = 16;

/// A call whose lanes have just been added.
pub(super) struct AddedCall<'a> {
    pub first_lane: usize,
    pub label: u32,
    pub call: Call,
    pub gpus: &'a [Gpu],
    /// Each rank with its number for the call.
    pub members: Vec<(usize, u32)>,
    pub is_eager_send: bool,
}

impl JobBuilder {
    /// Does nothing in an exact run.
    pub fn list_call(&self, builder: &mut Builder, added: AddedCall) {
        let AddedCall { first_lane, label, call, gpus, .. } = added;
        let Some(error) = builder.program.fast else { return };
        let members = added.members.iter().map(|&(rank, call)| self.member(rank, call));
        let members = Vec::from_iter(members);
        if members.iter().any(|member| member.scripts == 0) {
            return;
        }
        let topology = &builder.fabric.topology;
        let least_time = closed_form::least_time(builder.fabric, gpus, call);
        let mut traffic = PassTraffic::of(&builder.program, first_lane, topology);
        let whole = traffic.amounts;
        let lanes = &mut builder.program.lanes[first_lane..];
        let slice_time = SLICE_TIME.scaled(0.03 / error * (0.03 / error).sqrt());
        let wanted = least_time.as_ps() / slice_time.as_ps();
        let slices = count_slices(lanes, wanted).filter(|_| builder.may_slice).unwrap_or(1);
        if slices > 1 {
            lanes.iter_mut().for_each(|lane| cut(lane, slices));
            traffic = PassTraffic::of(&builder.program, first_lane, topology);
        }
        let onset = match call.pattern {
            _ if added.is_eager_send => Onset::Sender,
            Pattern::AllToAll | Pattern::SendRecv => Onset::FirstRank,
            _ => Onset::LastRank,
        };
        builder.program.calls.push(GroupCall {
            workload: builder.attributes.workload,
            label,
            members,
            onset,
            uses: call.times,
            slices: slices as u32,
            least_time,
            whole,
            unit: traffic.amounts,
            connections: traffic.connections,
            local_senders: traffic.local_senders,
            is_isolated: false,
        });
    }
}

/// The stage of a lane that is one of NCCL's rings. Its messages are small, so a slice can have
/// fewer of them and keep their size.
fn nccl_ring(lane: &Lane) -> Option<&Stage> {
    let Script::Channel(script) = &lane.script else { return None };
    match &script.stages[..] {
        [stage @ Stage { sizes: Sizes::Ring { slice: Some(_), .. }, .. }] => Some(stage),
        _ => None,
    }
}

/// About `wanted` slices, which leave the fewest messages over. `None` if the call must stay whole.
fn count_slices(lanes: &[Lane], wanted: u64) -> Option<u64> {
    let counts = lanes.iter().map(|lane| nccl_ring(lane).map(|stage| stage.count));
    let messages = counts.min()??;
    let least = (messages / wanted.max(1)).max(MIN_MESSAGES).next_multiple_of(2);
    let each = (least..=least + least / 4).step_by(2).min_by_key(|each| messages % each)?;
    Some((messages / each).min(u32::MAX.into())).filter(|&slices| slices >= MIN_SLICES)
}

/// Makes each pass of a ring's lane one slice, with messages of the ring's mean size.
fn cut(lane: &mut Lane, slices: u64) {
    let Script::Channel(script) = &mut lane.script else { return };
    let script = Arc::make_mut(script);
    script.times = script.times.saturating_mul(slices);
    let stage = &mut script.stages[0];
    let message = stage.exact_bytes(0) / stage.count;
    stage.count = stage.count / slices / 2 * 2;
    let size = message * stage.count;
    stage.sizes =
        Sizes::Ring { size, ranks: 1, first_block: 0, steps: 1, slice: Some(message.max(1)) };
}
