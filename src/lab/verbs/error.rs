//! Failures of libibverbs calls.

use std::ffi::c_int;
use std::io;

/// A call that failed, and why.
#[derive(Debug)]
pub(in crate::lab) struct VerbsError {
    pub call: &'static str,
    pub cause: io::Error,
}

impl std::fmt::Display for VerbsError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} failed: {}", self.call, self.cause)
    }
}

pub(super) fn check_pointer<T>(call: &'static str, pointer: *mut T) -> Result<*mut T, VerbsError> {
    if pointer.is_null() {
        Err(VerbsError { call, cause: io::Error::last_os_error() })
    } else {
        Ok(pointer)
    }
}

/// Most calls return the error's number, and some providers return it negated.
pub(super) fn check_status(call: &'static str, status: c_int) -> Result<(), VerbsError> {
    if status == 0 {
        Ok(())
    } else {
        Err(VerbsError { call, cause: io::Error::from_raw_os_error(status.abs()) })
    }
}
