//! The parts of `infiniband/verbs.h` that the agent uses. Names are the header's own.

use std::ffi::{c_char, c_int, c_void};

/// Declares each struct and, for the test against the header, lists its fields' offsets. A field
/// that the header has inside a union gives its path there. Fields that begin with `_` are not
/// used.
macro_rules! layouts {
    ($($name:ident = $c:literal, $extent:ident { $($field:ident $(= $path:literal)?: $type:ty,)* })*) => {
        $(#[repr(C)]
        #[derive(Clone, Copy)]
        pub(super) struct $name { $(pub $field: $type,)* })*

        #[cfg(test)]
        fn expressions() -> Vec<(String, usize)> {
            let mut all = Vec::new();
            $(
                if stringify!($extent) == "whole" {
                    all.push((format!("sizeof(struct {})", $c), size_of::<$name>()));
                }
                $(let path = *[stringify!($field) $(, $path)?].last().unwrap();
                if !path.starts_with('_') {
                    all.push((format!("offsetof(struct {}, {path})", $c), std::mem::offset_of!($name, $field)));
                    all.push((format!("sizeof(((struct {} *)0)->{path})", $c), size_of::<$type>()));
                })*
            )*
            all
        }
    };
}

layouts! {
    Device = "ibv_device", whole {
        _ops: [usize; 2], _types: [c_int; 2], name: [c_char; 64], _dev_name: [c_char; 64],
        _dev_path: [c_char; 256], ibdev_path: [c_char; 256],
    }
    // The three calls of the data path are inline in C, and go through this table.
    Context = "ibv_context", prefix {
        _device: usize, _before: [usize; 11],
        poll_cq = "ops.poll_cq": unsafe extern "C" fn(*mut c_void, c_int, *mut Wc) -> c_int,
        _between: [usize; 13],
        post_send = "ops.post_send": unsafe extern "C" fn(*mut Qp, *mut SendWr, *mut *mut SendWr) -> c_int,
        post_recv = "ops.post_recv": unsafe extern "C" fn(*mut Qp, *mut RecvWr, *mut *mut RecvWr) -> c_int,
    }
    DeviceAttr = "ibv_device_attr", whole {
        fw_ver: [c_char; 64], _guids_and_sizes: [u64; 4], _ids: [u32; 3], max_qp: c_int, _max_qp_wr: c_int,
        _flags_to_cq: [c_int; 4], max_cqe: c_int, _mr_pd: [c_int; 2], max_qp_rd_atom: c_int, _atoms: [c_int; 2],
        max_qp_init_rd_atom: c_int, _rest: [c_int; 18],
    }
    // Later versions add fields, which `_rest` leaves room for.
    PortAttr = "ibv_port_attr", prefix {
        state: c_int, _max_mtu: c_int, active_mtu: c_int, gid_tbl_len: c_int, _caps: [u32; 4], _lids: [u16; 3],
        _link: [u8; 8], link_layer: u8, _rest: [u8; 81],
    }
    Mr = "ibv_mr", whole { _owners_and_range: [usize; 4], _handle: u32, lkey: u32, rkey: u32, }
    Qp = "ibv_qp", prefix { _owners: [usize; 6], _handle: u32, qp_num: u32, }
    QpCap = "ibv_qp_cap", whole { max_send_wr: u32, max_recv_wr: u32, max_send_sge: u32, max_recv_sge: u32, _inline: u32, }
    QpInitAttr = "ibv_qp_init_attr", whole {
        _context: usize, send_cq: *mut c_void, recv_cq: *mut c_void, _srq: usize, cap: QpCap, qp_type: c_int,
        _sq_sig_all: c_int,
    }
    GlobalRoute = "ibv_global_route", whole {
        dgid: [u64; 2], flow_label: u32, sgid_index: u8, hop_limit: u8, traffic_class: u8,
    }
    AhAttr = "ibv_ah_attr", whole {
        grh: GlobalRoute, _dlid: u16, sl: u8, _path_and_rate: [u8; 2], is_global: u8, port_num: u8,
    }
    QpAttr = "ibv_qp_attr", whole {
        qp_state: c_int, _current: c_int, path_mtu: c_int, _migration: c_int, _qkey: u32, rq_psn: u32, sq_psn: u32,
        dest_qp_num: u32, qp_access_flags: u32, _cap: QpCap, ah_attr: AhAttr, _alternate: AhAttr, _pkeys: [u16; 2],
        _draining: [u8; 2], max_rd_atomic: u8, max_dest_rd_atomic: u8, min_rnr_timer: u8, port_num: u8, timeout: u8,
        retry_cnt: u8, rnr_retry: u8, _alternates: [u8; 2], _rate_limit: u32,
    }
    Sge = "ibv_sge", whole { addr: u64, length: u32, lkey: u32, }
    SendWr = "ibv_send_wr", whole {
        wr_id: u64, next: *mut SendWr, sg_list: *mut Sge, num_sge: c_int, opcode: c_int, send_flags: u32,
        imm_data: u32, remote_addr = "wr.rdma.remote_addr": u64, rkey = "wr.rdma.rkey": u32, _rest: [u64; 9],
    }
    RecvWr = "ibv_recv_wr", whole { wr_id: u64, next: *mut RecvWr, sg_list: *mut Sge, num_sge: c_int, }
    Wc = "ibv_wc", whole {
        wr_id: u64, status: c_int, opcode: c_int, _vendor_err: u32, byte_len: u32, imm_data: u32, _qps: [u32; 2],
        wc_flags: u32, _rest: [u16; 3],
    }
}

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr,)*) => {
        $(pub(super) const $name: $type = $value;)*
        #[cfg(test)]
        const CONSTANTS: &[(&str, usize)] = &[$((concat!("IBV_", stringify!($name)), $value)),*];
    };
}

constants! {
    PORT_ACTIVE: c_int = 4,
    LINK_LAYER_ETHERNET: u8 = 2,
    MTU_256: c_int = 1,
    ACCESS_LOCAL_WRITE: u32 = 1,
    ACCESS_REMOTE_WRITE: u32 = 2,
    ACCESS_REMOTE_READ: u32 = 4,
    ACCESS_RELAXED_ORDERING: u32 = 1 << 20,
    QPT_RC: c_int = 2,
    QPS_INIT: c_int = 1,
    QPS_RTR: c_int = 2,
    QPS_RTS: c_int = 3,
    QP_STATE: c_int = 1,
    QP_ACCESS_FLAGS: c_int = 1 << 3,
    QP_PKEY_INDEX: c_int = 1 << 4,
    QP_PORT: c_int = 1 << 5,
    QP_AV: c_int = 1 << 7,
    QP_PATH_MTU: c_int = 1 << 8,
    QP_TIMEOUT: c_int = 1 << 9,
    QP_RETRY_CNT: c_int = 1 << 10,
    QP_RNR_RETRY: c_int = 1 << 11,
    QP_RQ_PSN: c_int = 1 << 12,
    QP_MAX_QP_RD_ATOMIC: c_int = 1 << 13,
    QP_MIN_RNR_TIMER: c_int = 1 << 15,
    QP_SQ_PSN: c_int = 1 << 16,
    QP_MAX_DEST_RD_ATOMIC: c_int = 1 << 17,
    QP_DEST_QPN: c_int = 1 << 20,
    WR_RDMA_WRITE: c_int = 0,
    WR_RDMA_WRITE_WITH_IMM: c_int = 1,
    WR_SEND: c_int = 2,
    WR_SEND_WITH_IMM: c_int = 3,
    WR_RDMA_READ: c_int = 4,
    SEND_SIGNALED: u32 = 2,
    WC_RETRY_EXC_ERR: c_int = 12,
    WC_RECV: c_int = 1 << 7,
    WC_WITH_IMM: u32 = 2,
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    #[ignore = "needs a C compiler and the headers of libibverbs"]
    fn layouts_and_constants_are_those_of_the_systems_header() {
        let constants = super::CONSTANTS.iter().map(|&(name, value)| (name.into(), value));
        let claims =
            super::expressions().into_iter().chain(constants).map(|(expression, value)| {
                format!("_Static_assert({expression} == {value}, \"we have {value}\");\n")
            });
        let room = format!(
            "_Static_assert(sizeof(struct ibv_port_attr) <= {}, \"\");",
            size_of::<super::PortAttr>()
        );
        let folder = tempfile::tempdir().unwrap();
        let source = format!(
            "#include <stddef.h>\n#include <infiniband/verbs.h>\n{}{room}",
            String::from_iter(claims)
        );
        std::fs::write(folder.path().join("abi.c"), source).unwrap();
        let output = Command::new("cc")
            .args(["-fsyntax-only", "abi.c"])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
