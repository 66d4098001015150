//! A lane's position in its script.

/// How far a lane has got. Each kind of script counts with the fields that it needs.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cursor {
    /// The number of complete passes through the script.
    pub pass: u64,
    pub(super) round: u64,
    pub(super) stage: u32,
    pub(super) position: u32,
}
