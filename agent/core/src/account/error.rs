//! The errors with which the account or the EntryPoint rejects a call.

use alloy_primitives::Address;
use belay_primitives::account::{AssetIndex, HaltReason};

use crate::{Amount, Seconds, Timestamp};

/// A custom error of the account contract with its arguments, or an EntryPoint error code.
///
/// Amounts are in units of the base asset, except where a field states another unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccountError {
    /// The caller lacks the role that the function requires.
    Unauthorised {
        /// The caller's address.
        caller: Address,
    },
    /// The account was called during another of its calls.
    ReentrantCall,
    /// A grant lacks a session key or an approver, or its key is also the approver or the owner.
    InvalidRoles,
    /// A grant's limits are inconsistent, or it lists too many assets or venues.
    InvalidLimits,
    /// An asset of a grant is a duplicate or has invalid parameters.
    InvalidAsset {
        /// The invalid asset.
        asset: AssetIndex,
    },
    /// No grant exists, or the latest is revoked.
    NoSession,
    /// The call is for a grant other than the latest.
    GrantMismatch {
        /// The grant number in the call.
        provided: u32,
        /// The account's latest grant number.
        current: u32,
    },
    /// The grant has expired.
    SessionExpired {
        /// The grant's expiry.
        expiry: Timestamp,
    },
    /// The block is later than the call's deadline.
    DeadlinePassed {
        /// The call's deadline.
        deadline: Timestamp,
    },
    /// The operation has a paymaster, or its call data is not a session call.
    ForbiddenOperation,
    /// The operation's prefund exceeds the gas budget that is available to it.
    GasBudgetExceeded {
        /// The prefund, in wei.
        requested: Amount,
        /// The available gas budget, in wei.
        remaining: Amount,
    },
    /// The trade's nonce differs from the account's.
    TradeNonceMismatch {
        /// The trade nonce in the call.
        provided: u32,
        /// The account's trade nonce.
        current: u32,
    },
    /// An asset or the venue is not in the grant, or the two assets are the same.
    TradeNotAllowed {
        /// The trade's input asset.
        asset_in: AssetIndex,
        /// The trade's output asset.
        asset_out: AssetIndex,
        /// The trade's venue index.
        venue: usize,
    },
    /// The block is later than the approval's expiry.
    ApprovalExpired {
        /// The approval's expiry.
        expiry: Timestamp,
    },
    /// The trade's limits are looser than its approval's.
    ApprovalLimitsExceeded {
        /// The approved maximum input, in units of the input token.
        max_amount_in: Amount,
        /// The approved minimum output, in units of the output token.
        min_amount_out: Amount,
    },
    /// An earlier trade consumed the approval.
    ApprovalUsed,
    /// The approval is not the approver's signature of this trade.
    InvalidApprovalSignature,
    /// The uptime feed is unusable or reports that the sequencer is down.
    SequencerDown,
    /// The sequencer's uptime does not exceed the grace period.
    SequencerInGracePeriod {
        /// The time since the sequencer restarted.
        uptime: Seconds,
        /// The grant's grace period.
        grace_period: Seconds,
    },
    /// An asset's price is missing or out of range, or has a future timestamp.
    PriceUnusable {
        /// The asset without a usable price.
        asset: AssetIndex,
    },
    /// A feed's answer is older than the grant allows.
    PriceStale {
        /// The feed's asset.
        asset: AssetIndex,
        /// The age of the answer.
        age: Seconds,
        /// The grant's maximum age.
        max_age: Seconds,
    },
    /// A vault's share price is outside the band around its anchor.
    SharePriceOutsideBand {
        /// The vault.
        asset: AssetIndex,
        /// The price of one whole share.
        price: Amount,
        /// The minimum accepted price.
        low: Amount,
        /// The maximum accepted price.
        high: Amount,
    },
    /// A token's balance cannot be read or is out of range.
    BalanceUnreadable {
        /// The token's address.
        token: Address,
    },
    /// The venue took more input than the order and the balance allow.
    ExcessiveAmountIn {
        /// The actual input, in units of the input token.
        amount_in: Amount,
        /// The maximum input, in units of the input token.
        max_amount_in: Amount,
    },
    /// The venue returned less output than the order requires.
    InsufficientAmountOut {
        /// The actual output, in units of the output token.
        amount_out: Amount,
        /// The minimum output, in units of the output token.
        min_amount_out: Amount,
    },
    /// The fill's shortfall against oracle prices exceeds the tolerance.
    ToleranceExceeded {
        /// The input's value minus the output's value.
        shortfall: Amount,
        /// The largest shortfall that the tolerance allows.
        max_shortfall: Amount,
    },
    /// The account is halted and the trade is not an exit.
    ExitsOnly {
        /// The cause of the halt.
        reason: HaltReason,
    },
    /// The session's cumulative shortfall has reached its loss budget.
    LossBudgetExhausted {
        /// The cumulative shortfall.
        loss: Amount,
        /// The grant's loss budget.
        budget: Amount,
    },
    /// Equity is at or below the risk threshold.
    AtRiskThreshold {
        /// The total value of the assets that have a price.
        equity: Amount,
        /// The risk threshold.
        threshold: Amount,
    },
    /// A risk halt was requested while equity is above the risk threshold.
    AboveRiskThreshold {
        /// The account's equity.
        equity: Amount,
        /// The risk threshold.
        threshold: Amount,
    },
    /// A purchase's value exceeds the order cap.
    OrderCapExceeded {
        /// The value of the input.
        value: Amount,
        /// The order cap at the equity before the trade.
        cap: Amount,
    },
    /// A purchase would raise a position above its concentration cap.
    ConcentrationExceeded {
        /// The position's value after the trade.
        position_value: Amount,
        /// The concentration cap at the equity after the trade.
        cap: Amount,
    },
    /// A purchase's value exceeds the remaining turnover.
    TurnoverExceeded {
        /// The value of the input.
        value: Amount,
        /// The remaining turnover in the current window.
        remaining: Amount,
    },
    /// A purchase without an approval exceeds the remaining unsigned allowance.
    ApprovalRequired {
        /// The value of the input.
        value: Amount,
        /// The remaining unsigned allowance in the current window.
        remaining: Amount,
    },
    /// The EntryPoint rejected the operation.
    EntryPoint {
        /// The ERC-4337 error code: 23 for `AA23`.
        code: u8,
    },
}
