//! What `init --model` writes: a rail fabric and a job that suit each other.

mod choice;
mod plan;
mod text;

pub(crate) use choice::Starter;
pub(crate) use plan::Request;
