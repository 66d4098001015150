//! Congestion control at the sender, with a file for each algorithm.
