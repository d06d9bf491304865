//! The calls that a session key can make.

use alloy_primitives::Bytes;

use super::{
    grant::{AssetIndex, BASE_ASSET},
    halt::HaltReason,
};
use crate::{
    amounts::{Amount, Bps},
    time::Timestamp,
};

/// The contents of a user operation's call data, except for a trade's decision id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionCall {
    /// The number of the grant under which the call is valid.
    pub grant: u32,
    /// The last block timestamp at which the call is valid.
    pub deadline: Timestamp,
    /// The action to execute.
    pub action: SessionAction,
}

impl SessionCall {
    /// Returns whether the call is an exit or a restriction, which may spend the grant's `exit_gas_reserve`.
    #[inline]
    pub fn is_protective(&self) -> bool {
        match &self.action {
            SessionAction::Trade(trade) => trade.is_exit(),
            SessionAction::Restrict(_) => true,
        }
    }

    /// Classifies the call for the gas budget.
    #[inline]
    pub fn get_purpose(&self) -> CallPurpose {
        if self.is_protective() { CallPurpose::Protective } else { CallPurpose::Purchase }
    }
}

/// The class of a call, which determines whether it may spend the grant's `exit_gas_reserve`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallPurpose {
    /// A trade into an asset other than the base asset. It may not spend the reserve.
    Purchase,
    /// An exit or a restriction. It may spend the reserve.
    Protective,
}

/// An action that the account accepts from a session key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SessionAction {
    /// Swaps one granted asset for another. No other action transfers tokens.
    Trade(Trade),
    /// Reduces the session's permissions.
    Restrict(Restriction),
}

/// A swap of one granted asset for another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trade {
    /// The asset to sell.
    pub asset_in: AssetIndex,
    /// The asset to buy.
    pub asset_out: AssetIndex,
    /// An index into the grant's `venues`.
    pub venue_index: usize,
    /// A venue-specific parameter, such as a pool's fee tier.
    pub route: u32,
    /// The maximum input, in units of `asset_in`.
    pub max_amount_in: Amount,
    /// The minimum output, in units of `asset_out`.
    pub min_amount_out: Amount,
    /// The account's expected `trade_nonce`, which prevents a retry from executing twice.
    pub trade_nonce: u32,
    /// An approval that exempts the trade from the grant's `unsigned_cap`.
    pub approval: Option<Approval>,
}

impl Trade {
    /// The ratio of two input amounts at or above which they count as equal, because lending markets round amounts.
    pub const FULL_FILL_THRESHOLD: Bps = Bps(9_990);

    /// Returns whether the trade's output is the base asset.
    #[inline]
    pub fn is_exit(&self) -> bool {
        self.asset_out == BASE_ASSET
    }

    /// Returns whether this trade can have emitted a `Traded` event with these values.
    pub fn is_filled_by(&self, trade_nonce: u32, amount_in: Amount, amount_out: Amount) -> bool {
        trade_nonce == self.trade_nonce
            && Self::FULL_FILL_THRESHOLD.mul_floor(amount_in) <= self.max_amount_in
            && amount_out >= self.min_amount_out
    }
}

/// The approver's EIP-712 signature, with the limits that it covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    /// The upper bound on the trade's `max_amount_in`.
    pub max_amount_in: Amount,
    /// The lower bound on the trade's `min_amount_out`.
    pub min_amount_out: Amount,
    /// The last block timestamp at which the approval is valid.
    pub expiry: Timestamp,
    /// The signature over the `TradeApproval` message.
    pub signature: Bytes,
}

/// A reduction of the session's permissions, which the session key or the guardian may apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restriction {
    /// Rejects purchases until the owner resumes the session.
    Halt(HaltReason),
    /// Requires an approval for every purchase in the rest of the session.
    RequireSignature,
    /// Ends the session.
    Revoke,
}
