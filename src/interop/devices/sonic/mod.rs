//! SONiC's `config_db.json`.

mod buffers;
mod database;
mod lookup;
mod read;
mod write;

pub(super) use database::Database;
pub(super) use read::read;
pub(super) use write::{skeleton, write};
