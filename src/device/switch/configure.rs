//! Building a switch, and changing its settings, faults and routes during a run.

use std::sync::Arc;

use super::buffer::{CellSize, Pool, Slice};
use super::fast_path_limits::FastPaths;
use super::memory::Memory;
use super::port::{Port, PortPriority};
use super::state::Switch;
use super::steering::Steering;
use super::timers::Timers;
use crate::device::{Mac, Output, priorities};
use crate::fabric::faults::Impairment;
use crate::fabric::{Fabric, SwitchPlan};
use crate::topology::hash::{self, Purpose};
use crate::topology::{NodeId, PortId, RouteTable};
use crate::units::Time;

impl Switch {
    /// `has_options` says whether any frames will. Only a switch that steers looks for them.
    pub(in crate::device) fn new(
        fabric: &Fabric,
        id: NodeId,
        mailboxes: &[u32],
        has_options: bool,
    ) -> Self {
        let plan = fabric.switch(id);
        let ports = fabric.cables(id).iter().zip(&plan.ports).zip(&plan.buffer.slice_of);
        let mut switch = Self {
            timers: Timers::new(plan.ports.len()),
            ports: ports
                .map(|((cable, rules), &slice)| Port::new(Mac::new(cable, mailboxes), rules, slice))
                .collect(),
            routes: fabric.routes.table(id).clone(),
            steering: (has_options || Steering::is_needed(fabric))
                .then(|| Steering::new(fabric, id)),
            cell_size: CellSize::new(&plan.buffer),
            fast_paths: FastPaths::default(),
            slices: Default::default(),
            slice_count: plan.buffer.ingress_pools.len(),
            egress_pool: Pool::default(),
            memory: Memory::new(),
            random: hash::stream(fabric.seed, Purpose::Node, id.into()),
            arriving_options: Box::default(),
            aggregation: None,
        };
        switch.set_rules(plan);
        switch
    }

    fn set_rules(&mut self, plan: &SwitchPlan) {
        self.egress_pool = Pool::empty(plan.buffer.egress_pool);
        for (slice, &size) in self.slices.iter_mut().zip(&plan.buffer.ingress_pools) {
            *slice = Slice::empty(size, plan.buffer.headroom_pool);
        }
        // New reservations change how much of what is stored counts as shared.
        for (port, rules) in self.ports.iter_mut().zip(&plan.ports) {
            port.set_rules(rules);
            let slice = &mut self.slices[usize::from(port.slice)];
            for PortPriority { queue, group } in &port.priorities.0 {
                slice.shared.used += group.occupancy.shared();
                slice.headroom.used += group.headroom;
                self.egress_pool.used += queue.depth.shared();
            }
        }
        self.fast_paths.set_rules(plan);
        self.refresh_fast_paths();
    }

    pub(in crate::device) fn reconfigure(
        &mut self,
        now: Time,
        fabric: &Fabric,
        id: NodeId,
        out: &mut impl Output,
    ) {
        let plan = fabric.switch(id);
        if self.ports.iter().zip(&plan.ports).all(|(port, new)| Arc::ptr_eq(&port.rules, new))
            && self.ports.iter().all(|port| port.mac.xoff_asserted == 0)
        {
            return self.reconfigure_aggregation_node(now, fabric, id);
        }
        let old_rules: Vec<_> = self.ports.iter().map(|port| port.rules.pause).collect();
        self.set_rules(plan);
        for (number, old) in old_rules.iter().enumerate() {
            let port = &mut self.ports[number];
            port.mac.reconfigure(now, old, &port.rules.pause);
            self.timers.schedule_pfc(now, port, number);
            self.poll_transmit(now, number, out);
            for priority in priorities(self.ports[number].mac.xoff_asserted) {
                self.check_xon(now, number, priority, out);
            }
        }
        self.reconfigure_aggregation_node(now, fabric, id);
    }

    pub(in crate::device) fn impair(
        &mut self,
        now: Time,
        number: usize,
        impairment: Impairment,
        out: &mut impl Output,
    ) {
        let port = &mut self.ports[number];
        self.fast_paths.faulty_links -= u16::from(port.mac.has_link_fault());
        port.mac.impair(now, impairment, &port.rules.pause);
        self.fast_paths.faulty_links += u16::from(port.mac.has_link_fault());
        self.timers.schedule_pfc(now, port, number);
        self.refresh_fast_paths();
        self.poll_transmit(now, number, out);
    }

    pub(in crate::device) fn reroute(&mut self, routes: &RouteTable) {
        self.routes = routes.clone();
    }

    pub(in crate::device) fn mac_mut(&mut self, port: PortId) -> &mut Mac {
        &mut self.ports[usize::from(port)].mac
    }
}
