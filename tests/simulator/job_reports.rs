//! Reports of jobs that take seconds.
