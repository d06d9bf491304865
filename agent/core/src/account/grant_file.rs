//! The contents of `grant.json`.

use alloy_primitives::Address;
use belay_primitives::account::{EquityThresholds, Grant};

use crate::Amount;

/// The parameters with which the forge scripts fund an account and authorise a session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GrantFile {
    /// The version of the file format, which is [`Self::VERSION`].
    pub version: u32,
    /// The id of the account's chain.
    pub chain_id: u64,
    /// The address of the account.
    pub account: Address,
    /// The address of the key that submits operations when no bundler does.
    pub relay: Address,
    /// The balance to which the relay is topped up, in wei.
    pub relay_gas: Amount,
    /// The grant to authorise.
    pub grant: Grant,
    /// The equity thresholds to set with the grant.
    pub thresholds: EquityThresholds,
}

impl GrantFile {
    /// The current version of the file format.
    pub const VERSION: u32 = 1;
}
