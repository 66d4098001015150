//! The `model` workload.
