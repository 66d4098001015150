//! What one pass of a call's channel scripts sends, to the byte.

use crate::topology::{Gpu, NodeId, Topology};
use crate::traffic::script::channel::{ChannelScript, PeerLink};
use crate::traffic::{Amounts, ConnectionId, Program, Script};

#[derive(Debug, Default)]
pub(super) struct PassTraffic {
    pub amounts: Amounts,
    pub connections: Vec<(ConnectionId, u64)>,
    pub local_senders: Vec<(Gpu, u64)>,
}

impl PassTraffic {
    /// The traffic of the program's lanes from `first` on.
    pub fn of(program: &Program, first: usize, topology: &Topology) -> Self {
        let mut traffic = Self::default();
        for lane in &program.lanes[first..] {
            if let Script::Channel(script) = &lane.script {
                traffic.add(program, lane.host, script, topology);
            }
        }
        traffic.local_senders.sort_unstable_by_key(|(gpu, _)| (gpu.host, gpu.index));
        traffic.local_senders.dedup_by(|next, last| {
            last.1 += if next.0 == last.0 { next.1 } else { 0 };
            next.0 == last.0
        });
        traffic
    }

    fn add(&mut self, program: &Program, host: NodeId, script: &ChannelScript, of: &Topology) {
        for stage in &script.stages {
            let senders = u64::from(stage.senders());
            for (output, &link) in stage.outputs.iter().enumerate() {
                let bytes = stage.exact_bytes(output) * senders;
                match link {
                    PeerLink::Fabric { first, stripes, clear_to_send } => {
                        let messages = stage.messages(output);
                        let flows = messages * senders * u64::from(script.stripes);
                        self.amounts.flows += flows;
                        self.amounts.completions += flows + u64::from(clear_to_send) * messages;
                        if of.is_host(program.connection(first).to.host) {
                            self.amounts.fabric_bytes += bytes;
                        }
                        let each = bytes.div_ceil(stripes.into());
                        let ids = first..first + u32::from(stripes);
                        self.connections.extend(ids.map(|id| (id, each)));
                    }
                    PeerLink::Local(id) => {
                        self.amounts.local_bytes += bytes;
                        let index = program.local_paths[id as usize].from;
                        self.local_senders.push((Gpu { host, index }, bytes));
                    }
                    PeerLink::Signal(_) => {}
                }
            }
        }
    }
}
