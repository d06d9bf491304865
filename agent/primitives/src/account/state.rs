//! The account's mutable state, and the budgets that remain under a grant.

use super::{call::CallPurpose, grant::Grant, halt::HaltReason};
use crate::{amounts::Amount, time::Timestamp};

/// Equity levels that the owner sets, in units of the base asset. `fund` and `withdraw` rescale all by one ratio.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EquityThresholds {
    /// The capital against which profit and loss are measured.
    pub capital: Amount,
    /// The target equity, or zero if there is none.
    pub goal: Amount,
    /// The equity at or below which the account rejects purchases.
    pub risk_threshold: Amount,
}

/// The account's counters and flags at one block.
///
/// Amounts are in units of the base asset, except `gas_spent`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccountState {
    /// The number of the latest grant, or 0 before the first.
    pub grant: u32,
    /// Whether the latest grant is revoked.
    pub revoked: bool,
    /// The cause of the active halt, if there is one.
    pub halt: Option<HaltReason>,
    /// The number of successful trades over the account's lifetime. A new grant does not reset it.
    pub trade_nonce: u32,
    /// The index of the turnover window to which `turnover` and `unsigned_turnover` apply.
    pub window_index: u32,
    /// The total value of purchases in the window.
    pub turnover: Amount,
    /// The part of `turnover` that had no approval.
    pub unsigned_turnover: Amount,
    /// Whether the unsigned allowance is zero for the rest of the session.
    pub signature_required: bool,
    /// The session's cumulative shortfall against oracle prices.
    pub loss: Amount,
    /// The total prefund of the session's operations, in wei.
    pub gas_spent: Amount,
    /// The owner's equity thresholds.
    pub thresholds: EquityThresholds,
}

impl AccountState {
    /// Returns whether a grant exists and is not revoked. It may have expired.
    #[inline]
    pub fn is_granted(&self) -> bool {
        self.grant > 0 && !self.revoked
    }

    /// Returns whether the session key may act at `now` under `grant`, the account's latest.
    #[inline]
    pub fn is_session_live(&self, grant: &Grant, now: Timestamp) -> bool {
        self.is_granted() && now < grant.expiry
    }

    /// Returns the value of further purchases that `grant.turnover_cap` allows in the window that contains `now`.
    #[inline]
    pub fn compute_remaining_turnover(&self, grant: &Grant, now: Timestamp) -> Amount {
        grant.turnover_cap.saturating_sub(self.with_current_window(grant, now).turnover)
    }

    /// Returns the part of [`Self::compute_remaining_turnover`] that needs no approval.
    #[inline]
    pub fn compute_remaining_unsigned_allowance(&self, grant: &Grant, now: Timestamp) -> Amount {
        let allowance = if self.signature_required { Amount::ZERO } else { grant.unsigned_cap };
        allowance
            .saturating_sub(self.with_current_window(grant, now).unsigned_turnover)
            .min(self.compute_remaining_turnover(grant, now))
    }

    /// Returns the largest prefund, in wei, that the account's validation accepts for a call with `purpose`.
    #[inline]
    pub fn compute_available_gas_budget(&self, grant: &Grant, purpose: CallPurpose) -> Amount {
        let reserved = match purpose {
            CallPurpose::Protective => Amount::ZERO,
            CallPurpose::Purchase => grant.exit_gas_reserve,
        };
        grant.gas_budget.saturating_sub(reserved).saturating_sub(self.gas_spent)
    }

    /// Returns the state with its turnover counters reset if `now` is outside the window `window_index`.
    #[inline]
    pub fn with_current_window(self, grant: &Grant, now: Timestamp) -> Self {
        let window_index = u32::try_from(grant.compute_window_index(now)).unwrap_or(u32::MAX);
        if window_index == self.window_index {
            return self;
        }
        Self { window_index, turnover: Amount::ZERO, unsigned_turnover: Amount::ZERO, ..self }
    }
}
