//! Results laid out for people.

mod summary;

pub(crate) use summary::summary;
