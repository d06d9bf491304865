//! Tracks the chain's head, to detect a node that has stopped advancing.

use std::time::{Duration, Instant};

/// How long a node may report no new block before the next endpoint is tried.
pub(super) const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// The highest block that any endpoint has reported.
pub(super) struct ChainHead {
    /// `None` before the first report.
    pub block_number: Option<u64>,
    /// When `block_number` last rose or a stall was last reported.
    pub updated_at: Instant,
}

/// Whether a node's head is advancing.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum HeadStatus {
    Live,
    Stalled,
}

impl ChainHead {
    pub fn new() -> Self {
        Self { block_number: None, updated_at: Instant::now() }
    }

    /// Records a reported head. A stall restarts the timer, so it is reported once per [`STALL_TIMEOUT`].
    pub fn record_block(&mut self, block_number: u64) -> HeadStatus {
        if Some(block_number) > self.block_number {
            self.block_number = Some(block_number);
            self.updated_at = Instant::now();
        } else if self.updated_at.elapsed() > STALL_TIMEOUT {
            self.updated_at = Instant::now();
            return HeadStatus::Stalled;
        }
        HeadStatus::Live
    }
}
