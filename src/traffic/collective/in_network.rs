//! All-reduce in the switches, as SHARP does it.
//!
//! Each NIC of a server has a tree of switches, and a share of the buffer. The NIC's rank reduces
//! that share inside the server, sends it up, and passes the result on to the server's other ranks.
//! Each link of a tree has a connection in each direction. A switch's lanes cannot tell calls
//! apart, so each call has connections of its own.

use std::collections::BTreeMap;

use super::Planner;
use super::reduction_tree::ReductionTree;
use crate::scenario::Error;
use crate::topology::{Gpu, NodeId, PortId};
use crate::traffic::script::channel::{ChannelScript, PeerLink, Sizes, Stage};
use crate::traffic::script::messages::Spread;
use crate::traffic::transfer::even_share;
use crate::traffic::{LocalPath, Script, SignalId};
use crate::units::Time;

/// The default chunk, which is assumed. A switch passes on only whole chunks.
pub(super) const CHUNK: u64 = 32 << 10;

/// One tree's share of the buffer.
#[derive(Debug, Clone, Copy)]
struct Share {
    size: u64,
    chunks: u64,
    /// The chunks that may be under way.
    credits: u64,
}

impl Share {
    fn stage(self, inputs: Vec<PeerLink>, outputs: Vec<PeerLink>, send_ahead: u64) -> Stage {
        Stage {
            inputs: inputs.into(),
            outputs: outputs.into(),
            count: self.chunks,
            send_ahead: send_ahead.min(self.chunks),
            sizes: Sizes::Even(self.size),
        }
    }
}

/// The two connections of a tree's link.
#[derive(Debug, Clone, Copy)]
struct TreeLink {
    up: PeerLink,
    down: PeerLink,
}

impl Planner<'_, '_> {
    /// Plans all the trees of a call whose ranks are on several `servers`.
    pub(super) fn in_network(&mut self, servers: &[Vec<usize>]) -> Result<(), Error> {
        let topology = &self.builder.fabric.topology;
        let gpus = &self.communicator.gpus;
        // Each server's NICs that lead to a switch, with a rank that has each.
        let nics_of = |server: &Vec<usize>| {
            let of_rank = |&rank: &usize| topology.nics_of(gpus[rank]).map(move |nic| (nic, rank));
            let host = gpus[server[0]].host;
            let mut nics = BTreeMap::from_iter(server.iter().flat_map(of_rank));
            nics.retain(|&nic, _| !topology.is_host(topology.port(host, nic).peer));
            if nics.is_empty() {
                let cause = format!("{} has no switch to reduce in", topology.name(host));
                return Err(Error::new("algorithm", cause, "use a ring"));
            }
            Ok(Vec::from_iter(nics))
        };
        let nics: Vec<_> = servers.iter().map(nics_of).collect::<Result<_, _>>()?;
        let auto = nics.iter().map(Vec::len).max().unwrap_or(1);
        let trees = self.communicator.tuning.channels.map_or(auto, |given| given as usize);
        (0..trees).try_for_each(|tree| {
            self.link_set = 2 * tree as u32;
            let heads = Vec::from_iter(nics.iter().map(|nics| nics[tree % nics.len()]));
            let size = even_share(self.call.size, trees as u64, tree as u64);
            self.reduce(servers, &heads, size)
        })
    }

    /// Plans one tree. `heads` has each server's NIC in the tree, and the rank that uses it.
    fn reduce(
        &mut self,
        servers: &[Vec<usize>],
        heads: &[(PortId, usize)],
        size: u64,
    ) -> Result<(), Error> {
        let fabric = self.builder.fabric;
        let gpus = heads.iter().map(|&(nic, rank)| (self.communicator.gpus[rank], nic));
        let gpus = BTreeMap::from_iter(gpus.map(|(gpu, nic)| ((gpu.host, nic), gpu)));
        let nics = Vec::from_iter(gpus.keys().copied());
        let tree = ReductionTree::choose(self.builder, &nics).ok_or_else(|| {
            let nic = fabric.topology.describe(nics[0].0, nics[0].1);
            let cause = format!("no switch joins {nic} with a NIC of each of the other servers");
            Error::new("algorithm", cause, "add a spine, or use a ring")
        })?;
        let share = self.share(&tree, size)?;
        let mut uplinks = BTreeMap::<NodeId, TreeLink>::new();
        // A switch comes after its parent.
        for (&switch, ports) in &tree.children {
            let mut children = Vec::new();
            for &port in ports {
                let link = fabric.topology.port(switch, port);
                let gpu = gpus.get(&(link.peer, link.peer_port)).copied();
                let child = (gpu.unwrap_or(Gpu { host: link.peer, index: 0 }), link.peer_port);
                let parent = (Gpu { host: switch, index: 0 }, port);
                let up = self.one_way(child, parent)?;
                let down = self.one_way(parent, child)?;
                children.push(TreeLink { up, down });
                uplinks.insert(link.peer, TreeLink { up, down });
            }
            let parent = (switch != tree.root).then(|| uplinks[&switch]);
            self.add_switch_lanes(switch, &children, parent, share)?;
        }
        servers.iter().zip(heads).try_for_each(|(server, &(_, head))| {
            self.add_server_scripts(
                server,
                head,
                uplinks[&self.communicator.gpus[head].host],
                share,
            )
        })
    }

    /// The switch with the least capacity sets the credits of the whole tree.
    fn share(&self, tree: &ReductionTree, size: u64) -> Result<Share, Error> {
        let fabric = self.builder.fabric;
        let capacity_of =
            |&switch: &NodeId| (fabric.switch(switch).reduction.capacity.get(), switch);
        let (capacity, switch) =
            tree.children.keys().map(capacity_of).min().expect("it has a root");
        if capacity == 0 {
            let cause = format!("{} has no capacity to reduce", fabric.topology.name(switch));
            let remedy = "raise `switch.reduction.capacity`, or use a ring";
            return Err(Error::new("algorithm", cause, remedy));
        }
        let largest = self.communicator.tuning.chunk.unwrap_or(CHUNK);
        let credits = capacity.div_ceil(largest);
        Ok(Share { size, chunks: size.div_ceil(capacity / credits).max(1), credits })
    }

    fn one_way(&mut self, from: (Gpu, PortId), to: (Gpu, PortId)) -> Result<PeerLink, Error> {
        let attributes = self.builder.attributes.clone();
        let first = self.builder.connect_nics(from, to, &attributes)?;
        Ok(PeerLink::Fabric { first, stripes: 1, clear_to_send: false })
    }

    /// A new path from the first GPU of a node to itself.
    fn loopback(&mut self) -> u32 {
        let workload = self.builder.attributes.workload;
        self.builder.program.local_paths.push(LocalPath { workload, from: 0, to: 0 });
        self.builder.program.local_paths.len() as u32 - 1
    }

    fn add_switch_lanes(
        &mut self,
        switch: NodeId,
        children: &[TreeLink],
        parent: Option<TreeLink>,
        share: Share,
    ) -> Result<(), Error> {
        let mut inputs = Vec::from_iter(children.iter().map(|child| child.up));
        let downlinks = Vec::from_iter(children.iter().map(|child| child.down));
        let mut stages = Vec::new();
        if let Some(rate) = self.builder.fabric.switch(switch).reduction.rate {
            self.builder.check_rate(rate, share.size.saturating_mul(self.call.times))?;
            let reduced = vec![PeerLink::Local(self.loopback())];
            stages.push(share.stage(std::mem::replace(&mut inputs, reduced.clone()), reduced, 0));
        }
        match parent {
            None => stages.push(share.stage(inputs, downlinks, 0)),
            Some(TreeLink { up, down }) => stages
                .extend([share.stage(inputs, vec![up], 0), share.stage(vec![down], downlinks, 0)]),
        }
        for stage in stages {
            for output in 0..stage.outputs.len() {
                self.add_traffic(switch, &stage, output)?;
            }
            let script = ChannelScript {
                stages: [stage].into(),
                spread: Spread::Even,
                stripes: 1,
                clear_to_send: None,
                meeting: None,
                step_time: Time::ZERO,
                times: self.call.times,
                start: None,
                done: SignalId::Counter(0),
            };
            self.builder.add_waiting_lane(switch, Script::Channel(script.into()));
        }
        Ok(())
    }

    fn add_server_scripts(
        &mut self,
        server: &[usize],
        head: usize,
        uplink: TreeLink,
        share: Share,
    ) -> Result<(), Error> {
        let [result, credit] = [(); 2].map(|()| PeerLink::Signal(self.loopback()));
        let [mut operands, mut reduced, mut results] =
            [credit, uplink.up, result].map(|link| vec![link]);
        let mut others = vec![(head, share.stage(vec![result], vec![credit], share.credits))];
        // A rank sends its head only enough to cover the latency, so that the trees take turns.
        let inside = self.builder.fabric.topology.inside;
        let round = inside.rate.time_of(share.size.div_ceil(share.chunks)) * server.len() as u64;
        let send_ahead = 2 + 2 * inside.latency.as_ps().div_ceil(round.as_ps().max(1));
        for &rank in server.iter().filter(|&&rank| rank != head) {
            let taken = PeerLink::Signal(self.loopback());
            let scatter = self.peer_link(rank, head)?;
            let gather = self.peer_link(head, rank)?;
            operands.push(scatter);
            reduced.push(taken);
            results.push(gather);
            others.push((rank, share.stage(vec![taken], vec![scatter], send_ahead)));
            others.push((rank, share.stage(vec![gather], Vec::new(), 0)));
        }
        others.push((head, share.stage(vec![uplink.down], results, 0)));
        self.add_script(head, vec![share.stage(operands, reduced, 0)])?;
        for (rank, stage) in others {
            self.add_script(rank, vec![stage])?;
            // A chunk costs one `step_time`, where the head reduces it.
            self.scripts.last_mut().expect("just added").1.step_time = Time::ZERO;
        }
        Ok(())
    }
}
