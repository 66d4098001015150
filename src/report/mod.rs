//! Results laid out for people.

mod summary;
mod validation;

pub(crate) use summary::{assumed, summary};
pub(crate) use validation::validation;
