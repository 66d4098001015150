//! What a command may replace in its output folder, and resuming.
