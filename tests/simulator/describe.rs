//! `describe`, `init --model` and inference.
