//! The `trace` workload, and Chakra traces.
