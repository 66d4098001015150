//! nccl-tests and perftest logs, as they are really saved.
