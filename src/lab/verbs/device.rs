//! An open RDMA device, and its attributes.

use std::ffi::c_char;
use std::path::PathBuf;
use std::rc::Rc;

use super::error::{VerbsError, check_pointer, check_status};
use super::{Library, abi};

pub(in crate::lab) struct Device {
    pub(super) library: Rc<Library>,
    pub(super) context: *mut abi::Context,
    /// The device's folder in sysfs.
    pub folder: PathBuf,
}

/// The attributes of a device and one of its ports.
#[derive(Debug, Clone)]
pub(in crate::lab) struct DeviceAttributes {
    pub firmware: String,
    pub is_active: bool,
    pub is_ethernet: bool,
    /// The largest path MTU that the port's Ethernet MTU allows.
    pub path_mtu: u32,
    pub gid_table_len: u32,
    pub max_queue_pairs: u32,
    pub max_completions: u32,
    pub max_reads: u8,
}

impl Device {
    /// Opens a device by name. If there is none of that name, the inner error lists the names that
    /// exist.
    pub fn open(
        library: &Rc<Library>,
        name: &str,
    ) -> Result<Result<Rc<Self>, Vec<String>>, VerbsError> {
        // SAFETY: the list has `count` devices until it is freed, and an open one outlives it.
        unsafe {
            let mut count = 0;
            let list = (library.ibv_get_device_list)(&mut count);
            if list.is_null() {
                // The list is null on a kernel without RDMA.
                return Ok(Err(Vec::new()));
            }
            let devices = std::slice::from_raw_parts(list, count as usize);
            let names = Vec::from_iter(devices.iter().map(|&device| c_string(&(*device).name)));
            let opened = names.iter().position(|each| each == name).map(|index| {
                let folder = c_string(&(*devices[index]).ibdev_path).into();
                let context =
                    check_pointer("ibv_open_device", (library.ibv_open_device)(devices[index]))?;
                Ok(Rc::new(Self { library: Rc::clone(library), context, folder }))
            });
            (library.ibv_free_device_list)(list);
            Ok(opened.transpose()?.ok_or(names))
        }
    }

    pub fn attributes(&self, port: u8) -> Result<DeviceAttributes, VerbsError> {
        // SAFETY: both structs are plain numbers, and are at least as large as the library's.
        let (device, port) = unsafe {
            let mut found: (abi::DeviceAttr, abi::PortAttr) = std::mem::zeroed();
            check_status(
                "ibv_query_device",
                (self.library.ibv_query_device)(self.context, &mut found.0),
            )?;
            check_status(
                "ibv_query_port",
                (self.library.ibv_query_port)(self.context, port, &mut found.1),
            )?;
            found
        };
        Ok(DeviceAttributes {
            firmware: c_string(&device.fw_ver),
            is_active: port.state == abi::PORT_ACTIVE,
            is_ethernet: port.link_layer == abi::LINK_LAYER_ETHERNET,
            path_mtu: 256 << (port.active_mtu - abi::MTU_256).clamp(0, 4),
            gid_table_len: port.gid_tbl_len as u32,
            max_queue_pairs: device.max_qp as u32,
            max_completions: device.max_cqe as u32,
            max_reads: device.max_qp_rd_atom.min(device.max_qp_init_rd_atom).clamp(1, 255) as u8,
        })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: every object made from the device held an `Rc` to it, and so has been freed.
        unsafe { (self.library.ibv_close_device)(self.context) };
    }
}

fn c_string(characters: &[c_char]) -> String {
    let bytes = characters.iter().map(|each| each.to_ne_bytes()[0]).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
}
