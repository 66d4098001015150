//! Why packets were dropped, as the rules for each kind of loss report it.

use super::context::RunContext;
use crate::results::Severity;
use crate::results::evidence::{DropEvidence, NodePort};

pub(super) struct LossCause {
    pub code: &'static str,
    /// Drops with the same code and kind make one finding.
    pub kind: &'static str,
    pub severity: Severity,
    pub place: String,
    /// Follows "because".
    pub because: String,
    pub next: String,
}

impl LossCause {
    /// A cause whose place is the port that dropped.
    pub fn new(
        run: &RunContext,
        drops: &DropEvidence,
        [code, kind]: [&'static str; 2],
        because: String,
        next: String,
    ) -> Self {
        Self {
            code,
            kind,
            severity: Severity::Warning,
            place: run.port_name(drops.place),
            because,
            next,
        }
    }
}

impl RunContext<'_> {
    /// The port that the dropped packets last left by, or were to leave by.
    pub(super) fn sending_port(&self, drops: &DropEvidence) -> NodePort {
        let is_egress = ["egress_limit", "wred", "watchdog"].contains(&drops.reason);
        if is_egress { drops.place } else { self.peer(drops.place) }
    }

    /// The slow flows that were under way at the port that dropped, while it did.
    /// Where the buffer was full, only those of the dropped priority count. ACKs and CNPs belong
    /// to flows that go the other way, so none count for them.
    pub(super) fn flows_at_loss(&self, drops: &DropEvidence) -> Vec<usize> {
        if drops.packets == drops.acks + drops.cnps {
            return Vec::new();
        }
        let span = (drops.first, drops.last);
        let port = self.sending_port(drops);
        let mut flows = self.flows_during(port, span);
        if port == drops.place {
            flows.retain(|&flow| self.priority_at(flow, port) == drops.priority);
        } else if ["link_down", "link_error", "mtu_exceeded"].contains(&drops.reason) {
            flows.extend(self.flows_during(drops.place, span));
        }
        flows
    }
}
