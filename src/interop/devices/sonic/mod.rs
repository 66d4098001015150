//! SONiC's `config_db.json`.

mod buffers;
mod database;
mod edit;
mod load;
mod lookup;
mod maps;
mod read;
mod routing;
mod sharing;
mod syntax;
mod updater;
mod write;

pub(super) use database::Database;
pub(super) use read::read;
pub(super) use routing::write_routing;
pub(super) use sharing::share_changes;
pub(super) use write::{skeleton, write};
