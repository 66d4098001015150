//! A lane's position in its script.

/// How far a lane has got. Each kind of script counts with the fields that it needs.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cursor {
    /// How often the whole has been done.
    pub pass: u64,
    pub(super) round: u64,
    pub(super) stage: u32,
    pub(super) position: u32,
}
