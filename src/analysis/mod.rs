//! Judgements on scenarios and results.

mod expect;

pub(crate) use expect::Expectations;
