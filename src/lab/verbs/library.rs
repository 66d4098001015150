//! The functions of libibverbs that the agent calls, looked up by name.

use std::ffi::{c_int, c_void};
use std::rc::Rc;

use super::abi;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub(in crate::lab) struct Library {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            /// In rdma-core 28 and later. Unlike `ibv_reg_mr`, it takes the flag for relaxed
            /// ordering.
            pub(super) ibv_reg_mr_iova2: Option<unsafe extern "C" fn(*mut c_void, *mut c_void, usize, u64, u32) -> *mut abi::Mr>,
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
