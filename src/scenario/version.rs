//! The version of the files that users write.

use serde_json::Value;

use super::decode::decode;
use super::error::Error;
use super::values::Int;

/// The format of scenario and topology files that this build writes.
pub(crate) const VERSION: u64 = 1;

/// Refuses a file of a later format. This comes before its keys are read, as they may be any.
pub(crate) fn check_version(file: &Value) -> Result<(), Error> {
    let Some(version) = file.get("version") else { return Ok(()) };
    match decode::<Int<1, { u64::MAX }>>(version) {
        Ok(Int(..=VERSION)) => Ok(()),
        _ => Err(Error::new(
            "version",
            format!("this rocelab reads format {VERSION}, not {version}"),
            format!("upgrade rocelab, or write \"version\": {VERSION}"),
        )),
    }
}
