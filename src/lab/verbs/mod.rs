//! libibverbs, loaded at run time. This is the only module with `unsafe` in it.
//!
//! Each pointer here came from the library, is freed once by its owner's `Drop`, and is used by
//! one thread. An owner holds what it was made from, so that this is freed after it.
#![allow(unsafe_code)]

mod abi;
mod device;
mod queues;

use std::ffi::{c_char, c_int, c_void};
use std::io;
use std::rc::Rc;

pub(super) use device::{Device, DeviceAttributes};
pub(super) use queues::{
    BATCH, Completion, CompletionStatus, Endpoint, PathAttributes, PortResources, Region,
    WorkRequest,
};

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub(super) struct Library {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            /// Since rdma-core 28. Only this one takes the flag for relaxed ordering.
            ibv_reg_mr_iova2: Option<unsafe extern "C" fn(*mut c_void, *mut c_void, usize, u64, u32) -> *mut abi::Mr>,
        }

        impl Library {
            pub fn load(name: &str) -> Result<Rc<Self>, libloading::Error> {
                // SAFETY: the types below are those of the header, and the library stays loaded,
                // since its providers leave code behind that runs at exit.
                unsafe {
                    let library = Box::leak(Box::new(libloading::Library::new(name)?));
                    Ok(Rc::new(Self {
                        $($name: *library.get(stringify!($name))?,)*
                        ibv_reg_mr_iova2: library.get("ibv_reg_mr_iova2").ok().map(|found| *found),
                    }))
                }
            }
        }
    };
}

functions! {
    ibv_get_device_list(*mut c_int) -> *mut *mut abi::Device;
    ibv_free_device_list(*mut *mut abi::Device);
    ibv_open_device(*mut abi::Device) -> *mut abi::Context;
    ibv_close_device(*mut abi::Context) -> c_int;
    ibv_query_device(*mut abi::Context, *mut abi::DeviceAttr) -> c_int;
    ibv_query_port(*mut abi::Context, u8, *mut abi::PortAttr) -> c_int;
    ibv_alloc_pd(*mut abi::Context) -> *mut c_void;
    ibv_dealloc_pd(*mut c_void) -> c_int;
    ibv_reg_mr(*mut c_void, *mut c_void, usize, u32) -> *mut abi::Mr;
    ibv_dereg_mr(*mut abi::Mr) -> c_int;
    ibv_create_cq(*mut abi::Context, c_int, *mut c_void, *mut c_void, c_int) -> *mut c_void;
    ibv_destroy_cq(*mut c_void) -> c_int;
    ibv_create_qp(*mut c_void, *mut abi::QpInitAttr) -> *mut abi::Qp;
    ibv_modify_qp(*mut abi::Qp, *mut abi::QpAttr, c_int) -> c_int;
    ibv_destroy_qp(*mut abi::Qp) -> c_int;
}

/// A call that failed, and why.
#[derive(Debug)]
pub(super) struct VerbsError {
    pub call: &'static str,
    pub cause: io::Error,
}

impl std::fmt::Display for VerbsError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} failed: {}", self.call, self.cause)
    }
}

fn check_pointer<T>(call: &'static str, pointer: *mut T) -> Result<*mut T, VerbsError> {
    if pointer.is_null() {
        Err(VerbsError { call, cause: io::Error::last_os_error() })
    } else {
        Ok(pointer)
    }
}

/// Most calls return the error's number, and some providers return it negated.
fn check_status(call: &'static str, status: c_int) -> Result<(), VerbsError> {
    if status == 0 {
        Ok(())
    } else {
        Err(VerbsError { call, cause: io::Error::from_raw_os_error(status.abs()) })
    }
}

fn c_string(characters: &[c_char]) -> String {
    let bytes = characters.iter().map(|each| each.to_ne_bytes()[0]).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
}
