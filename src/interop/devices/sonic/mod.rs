//! SONiC's `config_db.json`.

mod buffers;
mod database;
mod edit;
mod lookup;
mod maps;
mod read;
mod syntax;
mod write;

pub(super) use database::Database;
pub(super) use read::read;
pub(super) use write::{skeleton, write};
