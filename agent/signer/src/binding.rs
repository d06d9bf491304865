//! The binding of a key directory to one account.

use alloy::primitives::Address;

/// The only account for which the keys in a key directory may sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccountBinding {
    /// The id of the account's chain.
    pub chain_id: u64,
    /// The address of the account's EntryPoint.
    pub entry_point: Address,
    /// The address of the account.
    pub account: Address,
    /// The account's owner, which is the only permitted recipient of the relay's ETH.
    pub owner: Address,
}
