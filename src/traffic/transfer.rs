//! The unit of traffic: a train of equal messages.

/// Messages of one size, back to back on one connection. This is one flow in the results.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Transfer {
    pub size: u64,
    pub messages: u64,
    /// Whether the last message has immediate data, which completes a receive.
    pub immediate: bool,
}

impl Transfer {
    /// One message that nothing waits for.
    pub fn plain(size: u64) -> Self {
        Self { size, messages: 1, immediate: false }
    }

    /// One message that its receiver waits for.
    pub fn signalled(size: u64) -> Self {
        Self { size, messages: 1, immediate: true }
    }

    /// An empty message still takes a packet.
    pub fn packets_per_message(&self, path_mtu: u32) -> u64 {
        self.size.div_ceil(path_mtu.into()).max(1)
    }

    pub fn bytes(&self) -> u64 {
        self.size.saturating_mul(self.messages)
    }
}

/// Part `index` of `size` bytes divided into `parts`. The first parts take a byte each of the
/// remainder.
pub(super) fn even_share(size: u64, parts: u64, index: u64) -> u64 {
    size / parts + u64::from(index < size % parts)
}
