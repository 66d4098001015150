//! One port's registered buffer, completion queue and reliable-connection queue pairs.

use std::ffi::{c_int, c_void};
use std::net::Ipv6Addr;
use std::ptr::null_mut;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::error::{VerbsError, check_pointer, check_status};
use super::work::{BATCH, Completion, CompletionStatus, WorkRequest};
use super::{Device, abi};
use crate::scenario::workload::streams::Verb;

const PAGE: usize = 4096;

/// A part of the registered buffer.
#[derive(Debug, Clone, Copy)]
pub(in crate::lab) struct Region {
    pub offset: usize,
    pub bytes: u32,
}

/// What a peer must know of a queue pair.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(in crate::lab) struct Endpoint {
    pub gid: Ipv6Addr,
    qp_num: u32,
    address: u64,
    rkey: u32,
    /// How many READs the queue pair can have outstanding.
    max_reads: u8,
}

/// The attributes that a queue pair is connected with.
#[derive(Debug, Clone, Copy)]
pub(in crate::lab) struct PathAttributes {
    pub mtu: u32,
    pub traffic_class: u8,
    /// This becomes the PCP, on a VLAN.
    pub service_level: u8,
    pub flow_label: u32,
    /// The ACK timeout is 4.096 us times two to this power; 0 is for ever.
    pub timeout: u8,
    pub retries: u8,
}

struct QueuePair {
    qp: *mut abi::Qp,
    qp_id: u32,
    local: abi::Sge,
    /// The peer's address and key.
    remote: (u64, u32),
}

/// The verbs objects of one port.
pub(in crate::lab) struct PortResources {
    device: Rc<Device>,
    port: u8,
    gid: (u8, Ipv6Addr),
    max_reads: u8,
    /// The buffer. The NIC writes to it, so it is never borrowed. `start` is its first whole page.
    allocation: *mut [u8],
    start: *mut u8,
    bytes: usize,
    pd: *mut c_void,
    mr: *mut abi::Mr,
    cq: *mut c_void,
    pairs: Vec<QueuePair>,
    scratch: Box<Scratch>,
}

/// Arrays that each post and poll reuses.
struct Scratch {
    sends: [abi::SendWr; BATCH],
    sges: [abi::Sge; BATCH],
    receives: [abi::RecvWr; BATCH],
    completions: [abi::Wc; BATCH],
}

impl PortResources {
    /// The buffer starts as `contents`.
    pub fn new(
        device: &Rc<Device>,
        port: u8,
        gid: (u8, Ipv6Addr),
        max_reads: u8,
        contents: &[u8],
        completions: u32,
    ) -> Result<Self, VerbsError> {
        let library = &*device.library;
        let bytes = contents.len();
        let allocation = Box::into_raw(vec![0u8; bytes + PAGE].into_boxed_slice());
        // SAFETY: the allocation has room for `bytes` after its first page boundary, the scratch
        // space is numbers and pointers, and `Drop` skips whatever is still null.
        unsafe {
            let start = allocation.cast::<u8>().add(allocation.cast::<u8>().align_offset(PAGE));
            start.copy_from_nonoverlapping(contents.as_ptr(), bytes);
            let mut queues = Self {
                device: Rc::clone(device),
                port,
                gid,
                max_reads,
                allocation,
                start,
                bytes,
                pd: null_mut(),
                mr: null_mut(),
                cq: null_mut(),
                pairs: Vec::new(),
                scratch: Box::new(std::mem::zeroed()),
            };
            queues.pd = check_pointer("ibv_alloc_pd", (library.ibv_alloc_pd)(device.context))?;
            let access =
                abi::ACCESS_LOCAL_WRITE | abi::ACCESS_REMOTE_WRITE | abi::ACCESS_REMOTE_READ;
            // Some hosts need relaxed ordering to reach the line rate, and perftest and NCCL use it.
            let mr = match library.ibv_reg_mr_iova2 {
                Some(register) => register(
                    queues.pd,
                    start.cast(),
                    bytes,
                    start as u64,
                    access | abi::ACCESS_RELAXED_ORDERING,
                ),
                None => (library.ibv_reg_mr)(queues.pd, start.cast(), bytes, access),
            };
            queues.mr = check_pointer("ibv_reg_mr", mr)?;
            let cq = (library.ibv_create_cq)(
                device.context,
                completions as c_int,
                null_mut(),
                null_mut(),
                0,
            );
            queues.cq = check_pointer("ibv_create_cq", cq)?;
            Ok(queues)
        }
    }

    /// Creates a queue pair with the given depths of send and receive queue. Returns its index,
    /// counting from 0, and its endpoint.
    pub fn create_qp(
        &mut self,
        qp_id: u32,
        region: Region,
        [sends, receives]: [u32; 2],
    ) -> Result<(usize, Endpoint), VerbsError> {
        assert!(region.offset + region.bytes as usize <= self.bytes);
        let address = self.start as u64 + region.offset as u64;
        // SAFETY: the attributes are numbers and pointers to what `self` owns.
        unsafe {
            let mut init = abi::QpInitAttr {
                send_cq: self.cq,
                recv_cq: self.cq,
                qp_type: abi::QPT_RC,
                ..std::mem::zeroed()
            };
            init.cap = abi::QpCap {
                max_send_wr: sends.max(1),
                max_recv_wr: receives.max(1),
                max_send_sge: 1,
                max_recv_sge: 1,
                ..init.cap
            };
            let qp = check_pointer(
                "ibv_create_qp",
                (self.device.library.ibv_create_qp)(self.pd, &mut init),
            )?;
            let local = abi::Sge { addr: address, length: region.bytes, lkey: (*self.mr).lkey };
            self.pairs.push(QueuePair { qp, qp_id, local, remote: (0, 0) });
            let qp_access_flags = abi::ACCESS_REMOTE_WRITE | abi::ACCESS_REMOTE_READ;
            let attributes = abi::QpAttr {
                qp_state: abi::QPS_INIT,
                port_num: self.port,
                qp_access_flags,
                ..std::mem::zeroed()
            };
            self.modify(
                self.pairs.len() - 1,
                attributes,
                abi::QP_PKEY_INDEX | abi::QP_PORT | abi::QP_ACCESS_FLAGS,
            )?;
            let endpoint = Endpoint {
                gid: self.gid.1,
                qp_num: (*qp).qp_num,
                address,
                rkey: (*self.mr).rkey,
                max_reads: self.max_reads,
            };
            Ok((self.pairs.len() - 1, endpoint))
        }
    }

    /// Moves a queue pair to RTR and then to RTS.
    pub fn connect(
        &mut self,
        pair: usize,
        peer: Endpoint,
        path: PathAttributes,
    ) -> Result<(), VerbsError> {
        // SAFETY: the attributes are plain numbers.
        let mut attributes: abi::QpAttr = unsafe { std::mem::zeroed() };
        let gid = peer.gid.octets();
        let max_reads = self.max_reads.min(peer.max_reads);
        attributes.ah_attr.grh = abi::GlobalRoute {
            dgid: [0, 1].map(|half| u64::from_ne_bytes(gid.as_chunks().0[half])),
            flow_label: path.flow_label,
            sgid_index: self.gid.0,
            hop_limit: 64,
            traffic_class: path.traffic_class,
        };
        attributes.ah_attr.sl = path.service_level;
        attributes.ah_attr.is_global = 1;
        attributes.ah_attr.port_num = self.port;
        attributes.path_mtu = abi::MTU_256 + (path.mtu / 256).ilog2() as c_int;
        attributes.dest_qp_num = peer.qp_num;
        attributes.max_rd_atomic = max_reads;
        attributes.max_dest_rd_atomic = max_reads;
        attributes.timeout = path.timeout;
        attributes.retry_cnt = path.retries;
        // After an RNR NAK the sender retries in 10 us, for ever.
        attributes.min_rnr_timer = 1;
        attributes.rnr_retry = 7;
        let rtr_mask = abi::QP_AV
            | abi::QP_PATH_MTU
            | abi::QP_DEST_QPN
            | abi::QP_RQ_PSN
            | abi::QP_MAX_DEST_RD_ATOMIC
            | abi::QP_MIN_RNR_TIMER;
        let rts_mask = abi::QP_TIMEOUT
            | abi::QP_RETRY_CNT
            | abi::QP_RNR_RETRY
            | abi::QP_SQ_PSN
            | abi::QP_MAX_QP_RD_ATOMIC;
        // This step resolves the peer's MAC address, which can time out once on a busy machine.
        let move_to_rtr =
            || self.modify(pair, abi::QpAttr { qp_state: abi::QPS_RTR, ..attributes }, rtr_mask);
        move_to_rtr().or_else(|_| move_to_rtr())?;
        self.pairs[pair].remote = (peer.address, peer.rkey);
        self.modify(pair, abi::QpAttr { qp_state: abi::QPS_RTS, ..attributes }, rts_mask)
    }

    fn modify(
        &self,
        pair: usize,
        mut attributes: abi::QpAttr,
        mask: c_int,
    ) -> Result<(), VerbsError> {
        // SAFETY: the queue pair is ours.
        check_status("ibv_modify_qp", unsafe {
            (self.device.library.ibv_modify_qp)(
                self.pairs[pair].qp,
                &mut attributes,
                mask | abi::QP_STATE,
            )
        })
    }

    /// Posts from 1 to [`BATCH`] requests, with one ring of the doorbell.
    pub fn post_sends(&mut self, pair: usize, requests: &[WorkRequest]) -> Result<(), VerbsError> {
        assert!((1..=BATCH).contains(&requests.len()));
        let pair = &self.pairs[pair];
        let sends = self.scratch.sends.as_mut_ptr();
        let sges = self.scratch.sges.as_mut_ptr();
        // SAFETY: the indices are within the scratch arrays, each SGE is within the registered
        // buffer, and the library copies the list before it returns.
        unsafe {
            for (index, request) in requests.iter().enumerate() {
                let send = &mut *sends.add(index);
                *sges.add(index) =
                    abi::Sge { length: request.bytes.min(pair.local.length), ..pair.local };
                // To mlx5 an SGE of no bytes means 2 GiB.
                send.num_sge = (request.bytes > 0).into();
                send.sg_list = sges.add(index);
                send.next =
                    if index + 1 < requests.len() { sends.add(index + 1) } else { null_mut() };
                send.opcode = match (request.verb, request.immediate) {
                    (Verb::Write, None) => abi::WR_RDMA_WRITE,
                    (Verb::Write, Some(_)) => abi::WR_RDMA_WRITE_WITH_IMM,
                    (Verb::Send, None) => abi::WR_SEND,
                    (Verb::Send, Some(_)) => abi::WR_SEND_WITH_IMM,
                    (Verb::Read, _) => abi::WR_RDMA_READ,
                };
                send.send_flags = if request.signalled { abi::SEND_SIGNALED } else { 0 };
                send.wr_id = pair.qp_id.into();
                send.imm_data = request.immediate.unwrap_or(0).to_be();
                (send.remote_addr, send.rkey) = pair.remote;
            }
            check_status(
                "ibv_post_send",
                ((*self.device.context).post_send)(pair.qp, sends, &mut null_mut()),
            )
        }
    }

    /// Posts `count` receives, all into the queue pair's one region.
    pub fn post_receives(&mut self, pair: usize, mut count: usize) -> Result<(), VerbsError> {
        let pair = &mut self.pairs[pair];
        let receives = self.scratch.receives.as_mut_ptr();
        let wr_id = pair.qp_id.into();
        let num_sge = (pair.local.length > 0).into();
        let sg_list = &raw mut pair.local;
        while count > 0 {
            let batch = count.min(BATCH);
            // SAFETY: as in `post_sends`.
            unsafe {
                for index in 0..batch {
                    let next = if index + 1 < batch { receives.add(index + 1) } else { null_mut() };
                    *receives.add(index) = abi::RecvWr { wr_id, next, sg_list, num_sge };
                }
                check_status(
                    "ibv_post_recv",
                    ((*self.device.context).post_recv)(pair.qp, receives, &mut null_mut()),
                )?;
            }
            count -= batch;
        }
        Ok(())
    }

    /// Adds at most [`BATCH`] completions to `found`.
    pub fn poll(&mut self, found: &mut Vec<Completion>) -> Result<(), VerbsError> {
        let completions = &mut self.scratch.completions;
        // SAFETY: the array has room for as many as are asked for.
        let count = unsafe {
            ((*self.device.context).poll_cq)(self.cq, BATCH as c_int, completions.as_mut_ptr())
        };
        check_status("ibv_poll_cq", count.min(0))?;
        found.extend(
            completions[..count as usize].iter().map(|each| Completion {
                qp_id: each.wr_id as u32,
                status: match each.status {
                    0 if each.opcode & abi::WC_RECV == 0 => CompletionStatus::Sent,
                    0 => CompletionStatus::Received {
                        bytes: each.byte_len,
                        immediate: (each.wc_flags & abi::WC_WITH_IMM != 0)
                            .then(|| u32::from_be(each.imm_data)),
                    },
                    abi::WC_RETRY_EXC_ERR => CompletionStatus::RetryExceeded,
                    status => CompletionStatus::Failed(status),
                },
            }),
        );
        Ok(())
    }

    /// What a queue pair's region holds now.
    pub fn contents(&self, pair: usize) -> impl Iterator<Item = u8> {
        let abi::Sge { addr, length, .. } = self.pairs[pair].local;
        let offset = (addr - self.start as u64) as usize;
        // SAFETY: `create_qp` checked that the region is within the buffer, which the NIC may be writing.
        (offset..offset + length as usize)
            .map(|index| unsafe { self.start.add(index).read_volatile() })
    }
}

impl Drop for PortResources {
    fn drop(&mut self) {
        let library = &self.device.library;
        // SAFETY: each object is freed before its parent. The buffer is freed only once the NIC can
        // no longer write to it.
        unsafe {
            self.pairs.iter().for_each(|pair| _ = (library.ibv_destroy_qp)(pair.qp));
            if !self.cq.is_null() {
                (library.ibv_destroy_cq)(self.cq);
            }
            if self.mr.is_null() || (library.ibv_dereg_mr)(self.mr) == 0 {
                drop(Box::from_raw(self.allocation));
            }
            if !self.pd.is_null() {
                (library.ibv_dealloc_pd)(self.pd);
            }
        }
    }
}
