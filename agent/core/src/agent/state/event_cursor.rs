//! The agent's position in the account's logs.
//!
//! The unconfirmed blocks are read again on every head, so a reorg appears as a difference between two reads.

use std::mem;

use crate::{
    Timestamp,
    agent::outage::Outage,
    chain_log::{ChainEvent, ChainLog},
    failure::ChainReadError,
    portfolio::Portfolio,
};

/// The node's logs contain a different number of trades than the account has executed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the account's trade nonce is {trade_nonce}, but its logs contain {logged_trade_count} trades")]
pub struct TradeCountMismatchError {
    /// The number of trades according to the account.
    pub trade_nonce: u32,
    /// The number of trades according to the logs.
    pub logged_trade_count: u32,
}

/// The result of comparing the logs with the account's trade nonce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TradeCountStatus {
    Consistent,
    /// The node may be lagging. The logs must not be used.
    TransientMismatch,
    /// The mismatch outlasted the order timeout, which a lagging node does not explain. The count was reset, so that
    /// exits are tracked while an operator investigates.
    PersistentMismatch(TradeCountMismatchError),
}

/// How far the account's logs have been recorded, and whether they are complete.
#[derive(Clone, Debug, Default)]
pub struct EventCursor {
    pub(super) next_block: u64,
    /// The account's trade count before `next_block`. `None` until logs are first read.
    pub(super) trade_count: Option<u32>,
    /// Logs that are recorded, and that a reorg can still remove.
    pub(super) unconfirmed_logs: Vec<ChainLog>,
    /// Set while observations arrive without logs.
    pub(super) read_outage: Option<Outage<ChainReadError>>,
    /// Set while the logs disagree with the trade nonce. Not stored.
    pub(super) count_mismatch: Option<Outage<TradeCountMismatchError>>,
}

impl EventCursor {
    pub(super) fn new(next_block: u64) -> Self {
        Self { next_block, ..Self::default() }
    }

    /// Returns the first unconfirmed block. Every earlier block is at confirmation depth and recorded.
    pub fn next_block(&self) -> u64 {
        self.next_block
    }

    /// Returns whether `log` is in the journal.
    pub fn has_recorded(&self, log: &ChainLog) -> bool {
        log.block < self.next_block || self.unconfirmed_logs.contains(log)
    }

    pub(crate) fn unconfirmed_logs(&self) -> &[ChainLog] {
        &self.unconfirmed_logs
    }

    pub(crate) fn read_outage(&self) -> Option<&Outage<ChainReadError>> {
        self.read_outage.as_ref()
    }

    pub(crate) fn count_mismatch(&self) -> Option<&Outage<TradeCountMismatchError>> {
        self.count_mismatch.as_ref()
    }

    /// Returns whether the recorded logs contain every fill.
    pub(crate) fn is_complete(&self) -> bool {
        self.count_mismatch.is_none() && self.read_outage.is_none()
    }

    /// Returns whether a reorg can still undo a trade or a withdrawal by the owner.
    pub(crate) fn has_unconfirmed_owner_transfer(&self) -> bool {
        self.unconfirmed_logs
            .iter()
            .any(|log| matches!(log.event, ChainEvent::OwnerTraded { .. } | ChainEvent::Withdrawn { .. }))
    }

    pub(crate) fn record_read_failure(&mut self, error: ChainReadError, now: Timestamp) {
        self.read_outage = Some(Outage::from_previous(self.read_outage.as_ref(), error, now));
    }

    pub(crate) fn clear_read_outage(&mut self) {
        self.read_outage = None;
    }

    /// Detects a trade that the node omitted from `logs`, which start at [`Self::next_block`].
    pub(crate) fn check_trade_count(&mut self, portfolio: &Portfolio, logs: &[ChainLog]) -> TradeCountStatus {
        let trade_nonce = portfolio.snapshot.account.trade_nonce;
        let unconfirmed_count = count_trades(logs);
        let implied_confirmed_count = trade_nonce.saturating_sub(unconfirmed_count);
        let logged_trade_count = *self.trade_count.get_or_insert(implied_confirmed_count) + unconfirmed_count;
        if logged_trade_count == trade_nonce {
            self.count_mismatch = None;
            return TradeCountStatus::Consistent;
        }
        let now = portfolio.get_timestamp();
        let error = TradeCountMismatchError { trade_nonce, logged_trade_count };
        let mismatch = Outage::from_previous(self.count_mismatch.as_ref(), error, now);
        if now < mismatch.since + portfolio.mandate().timeouts.order {
            self.count_mismatch = Some(mismatch);
            return TradeCountStatus::TransientMismatch;
        }
        self.trade_count = Some(implied_confirmed_count);
        self.count_mismatch = None;
        TradeCountStatus::PersistentMismatch(error)
    }

    /// Removes and returns the previous read, for comparison with the one passed to [`Self::set_unconfirmed_logs`].
    pub(crate) fn take_unconfirmed_logs(&mut self) -> Vec<ChainLog> {
        mem::take(&mut self.unconfirmed_logs)
    }

    pub(crate) fn set_unconfirmed_logs(&mut self, logs: Vec<ChainLog>) {
        self.unconfirmed_logs = logs;
    }

    /// Advances past the blocks that are at confirmation depth in `portfolio`'s snapshot, and discards their logs.
    pub(crate) fn advance_past_confirmed(&mut self, portfolio: &Portfolio) {
        let confirmations = portfolio.mandate().network.confirmations;
        let first_unconfirmed_block = (portfolio.snapshot.block.number + 1).saturating_sub(confirmations);
        self.next_block = self.next_block.max(first_unconfirmed_block);
        let confirmed_log_count = self.unconfirmed_logs.partition_point(|log| log.block < first_unconfirmed_block);
        if let Some(trade_count) = &mut self.trade_count {
            *trade_count += count_trades(&self.unconfirmed_logs[..confirmed_log_count]);
        }
        self.unconfirmed_logs.drain(..confirmed_log_count);
    }
}

fn count_trades(logs: &[ChainLog]) -> u32 {
    logs.iter().map(|log| u32::from(matches!(log.event, ChainEvent::Traded { .. }))).sum()
}
