//! The flows that have ended: all of them in distributions, and a bounded number one by one.

use super::Model;
use crate::device::FlowEnd;
use crate::results::Distribution;
use crate::traffic::Program;
use crate::traffic::ideal::Ideal;
use crate::units::Time;

/// A flow beside the time that it would take alone.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Judged {
    pub flow: FlowEnd,
    pub ideal: Time,
}

impl Judged {
    pub fn new(flow: FlowEnd, ideal: &mut Ideal, model: &Model) -> Self {
        Self {
            flow,
            ideal: ideal.fct(
                &model.fabric,
                model.program.connection(flow.connection),
                flow.transfer,
            ),
        }
    }

    pub fn fct(&self) -> Time {
        self.flow.end - self.flow.start
    }

    /// In millionths.
    pub fn slowdown(&self) -> u64 {
        (self.fct().as_ps() as f64 / self.ideal.as_ps() as f64 * 1e6).round() as u64
    }
}

/// One workload's flows.
#[derive(Debug, Clone, Default)]
pub(crate) struct Account {
    pub completed: u64,
    pub last_end: Time,
    pub fct: Distribution,
    pub slowdown: Distribution,
}

impl Account {
    pub fn merge(&mut self, other: &Self) {
        self.completed += other.completed;
        self.last_end = self.last_end.max(other.last_end);
        self.fct.merge(&other.fct);
        self.slowdown.merge(&other.slowdown);
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Ledger {
    pub completed: u64,
    pub last_end: Time,
    /// By workload, up to the last that has had a flow end here.
    pub accounts: Vec<Account>,
    pub listed: Vec<Judged>,
    ideal: Ideal,
}

impl Ledger {
    /// How many of each connection's flows are listed. A large collective has billions.
    pub fn listed_steps(program: &Program) -> u32 {
        ((1 << 19) / program.connections.len()).max(1) as u32
    }

    pub fn record(&mut self, flow: FlowEnd, model: &Model) {
        let judged = Judged::new(flow, &mut self.ideal, model);
        let workload = usize::from(model.program.connection(flow.connection).workload);
        if self.accounts.len() <= workload {
            self.accounts.resize_with(workload + 1, Account::default);
        }
        let account = &mut self.accounts[workload];
        account.completed += 1;
        account.last_end = account.last_end.max(flow.end);
        account.fct.record(judged.fct().as_ps());
        account.slowdown.record(judged.slowdown());
        (self.completed, self.last_end) = (self.completed + 1, self.last_end.max(flow.end));
        if flow.step < Self::listed_steps(&model.program) {
            self.listed.push(judged);
        }
    }
}
