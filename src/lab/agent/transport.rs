//! A host's queue pairs for one repeat, on its real NICs.

use std::rc::Rc;

use super::executor::Transport;
use super::preflight::Nic;
use super::sender::queue_size;
use crate::lab::layout::QpLayout;
use crate::lab::verbs::{Completion, Endpoint, PortResources, Region, VerbsError, WorkRequest};
use crate::scenario::Error;
use crate::topology::NodeId;
use crate::topology::hash::{self, Purpose};
use crate::units::Bytes;

/// When data is verified, links send from this many different offsets, so that their data differs.
const SOURCE_OFFSETS: usize = 512;

pub(super) struct VerbsTransport {
    layout: Rc<QpLayout>,
    /// By NIC.
    resources: Vec<PortResources>,
    qps: Vec<LocalQp>,
}

/// Where one of the host's queue pairs is: on which link and side, and on which NIC.
struct LocalQp {
    link: usize,
    side: usize,
    nic: usize,
    index_on_nic: usize,
}

/// The byte that a host sends from an offset. It is never 0, which a receive buffer starts as.
fn pattern(host: NodeId, offset: usize) -> u8 {
    hash::mix(host.into(), Purpose::Workload, &[offset as u64]) as u8 | 1
}

impl VerbsTransport {
    pub fn new(
        layout: &Rc<QpLayout>,
        host: NodeId,
        nics: &[Nic],
    ) -> Result<(Self, Vec<Endpoint>), Error> {
        let qps = Vec::from_iter(
            layout
                .qps_of(host)
                .map(|(link, side)| (link, side, usize::from(layout.links[link].ends[side].1))),
        );
        // A NIC's buffer has the source region first, and then the receive regions. Queue pairs
        // share one receive region unless data is verified.
        let largest_request = qps
            .iter()
            .map(|&(link, ..)| layout.links[link].largest_request as usize)
            .max()
            .unwrap_or(0);
        let source = (largest_request + if layout.verify { SOURCE_OFFSETS } else { 0 })
            .next_multiple_of(4096);
        let mut sizes = vec![source + largest_request.max(1); nics.len()];
        let mut entries = vec![1; nics.len()];
        let regions = Vec::from_iter(qps.iter().map(|&(index, side, nic)| {
            let link = &layout.links[index];
            entries[nic] += queue_size(link.sends[side]) + queue_size(link.receives[side]);
            let offset = match (side, layout.verify) {
                (0, verify) => usize::from(verify) * (index % SOURCE_OFFSETS),
                (_, false) => source,
                (_, true) => {
                    sizes[nic] += link.largest_request as usize;
                    sizes[nic] - link.largest_request as usize
                }
            };
            Region { offset, bytes: link.largest_request }
        }));
        check_memlock(sizes.iter().sum())?;
        let mut transport =
            Self { layout: Rc::clone(layout), resources: Vec::new(), qps: Vec::new() };
        for ((nic, size), entries) in nics.iter().zip(sizes).zip(entries) {
            if entries > nic.attributes.max_completions {
                let cause = format!(
                    "{} has room for {} completions, and the scenario needs {entries}",
                    nic.choice.device, nic.attributes.max_completions
                );
                return Err(Error::new("", cause, "use fewer queue pairs"));
            }
            let contents = Vec::from_iter(
                (0..size).map(|offset| if offset < source { pattern(host, offset) } else { 0 }),
            );
            let resources = PortResources::new(
                &nic.device,
                nic.choice.port,
                (nic.gid.index, nic.gid.address),
                nic.attributes.max_reads,
                &contents,
                entries,
            );
            transport.resources.push(resources.map_err(out_of_memory)?);
        }
        let mut endpoints = Vec::new();
        for (qp_id, ((link, side, nic), region)) in (0..).zip(qps.into_iter().zip(regions)) {
            let sizes =
                [layout.links[link].sends[side], layout.links[link].receives[side]].map(queue_size);
            let (index_on_nic, endpoint) =
                transport.resources[nic].create_qp(qp_id, region, sizes).map_err(out_of_memory)?;
            transport.qps.push(LocalQp { link, side, nic, index_on_nic });
            endpoints.push(endpoint);
        }
        Ok((transport, endpoints))
    }

    pub fn connect(&mut self, peers: &[Endpoint], progress: impl Fn()) -> Result<(), Error> {
        for (&LocalQp { link, nic, index_on_nic, .. }, &peer) in self.qps.iter().zip(peers) {
            let path = self.layout.links[link].path;
            self.resources[nic].connect(index_on_nic, peer, path).map_err(|error| {
                let address = peer.gid.to_canonical();
                let cause =
                    format!("{} cannot reach {address}: {error}", self.layout.describe(link));
                let remedy = "check the route to that address, and that `address` or `gid_index` \
                              chooses the fabric's network at both ends";
                Error::new("", cause, remedy)
            })?;
            progress();
        }
        Ok(())
    }

    /// Checks the bytes that each queue pair has received, both their number and their values.
    pub fn verify(&self, received_bytes: impl Fn(usize) -> u64) -> Result<(), Error> {
        for (index, qp) in self.qps.iter().enumerate().filter(|(_, qp)| qp.side == 1) {
            let Some(connection) = self.layout.connection(qp.link) else { continue };
            let link = &self.layout.links[qp.link];
            let mut contents = self.resources[qp.nic].contents(qp.index_on_nic).enumerate();
            let wrong = contents.find(|&(offset, byte)| {
                byte != pattern(link.ends[0].0, qp.link % SOURCE_OFFSETS + offset)
            });
            let what = match wrong {
                Some((offset, _)) => format!("delivered a wrong byte at offset {offset}"),
                None if connection.is_read() || received_bytes(index) == link.bytes => continue,
                None => format!("delivered {} of its {} bytes", received_bytes(index), link.bytes),
            };
            return Err(Error::new(
                "",
                format!("{} {what}", self.layout.describe(qp.link)),
                "suspect the NICs and their drivers",
            ));
        }
        Ok(())
    }
}

const MEMLOCK_REMEDY: &str = "raise `ulimit -l` on that machine (memlock in limits.conf, or LimitMEMLOCK of sshd or slurmd), or lower `buffer` in the lab file";

#[cfg(unix)]
fn check_memlock(bytes: usize) -> Result<(), Error> {
    use rustix::process::{Resource, geteuid, getrlimit};
    match getrlimit(Resource::Memlock).current {
        Some(limit) if limit < bytes as u64 && !geteuid().is_root() => {
            let [needed, limit] = [bytes as u64, limit].map(|bytes| Bytes::new(bytes).rounded());
            Err(Error::new(
                "",
                format!("the agent must lock {needed} of memory, and memlock allows {limit}"),
                MEMLOCK_REMEDY,
            ))
        }
        _ => Ok(()),
    }
}

#[cfg(not(unix))]
fn check_memlock(_: usize) -> Result<(), Error> {
    Ok(())
}

/// Blames memlock, since queues are locked in memory too and only the driver knows their size.
fn out_of_memory(error: VerbsError) -> Error {
    Error::new("", error, MEMLOCK_REMEDY)
}

fn data_path_error(error: VerbsError) -> Error {
    Error::new("", error, "look at dmesg on that machine")
}

impl Transport for VerbsTransport {
    fn post_sends(&mut self, qp: usize, requests: &[WorkRequest]) -> Result<(), Error> {
        self.resources[self.qps[qp].nic]
            .post_sends(self.qps[qp].index_on_nic, requests)
            .map_err(data_path_error)
    }

    fn post_receives(&mut self, qp: usize, receives: usize) -> Result<(), Error> {
        self.resources[self.qps[qp].nic]
            .post_receives(self.qps[qp].index_on_nic, receives)
            .map_err(data_path_error)
    }

    fn poll(&mut self, found: &mut Vec<Completion>) -> Result<(), Error> {
        self.resources
            .iter_mut()
            .try_for_each(|resources| resources.poll(found))
            .map_err(data_path_error)
    }
}
