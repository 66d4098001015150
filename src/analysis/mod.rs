//! Judgements on scenarios and results.

mod assumed;
mod expect;

pub(crate) use assumed::assumptions;
pub(crate) use expect::Expectations;
