//! NCCL as it is on the wire.
