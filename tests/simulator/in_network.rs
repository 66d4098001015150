//! Reduction in the switches.
