//! The decoded logs that concern the account.

mod stored;

use alloy_primitives::{Address, B256};
use belay_primitives::account::HaltReason;

use crate::{Amount, DecisionId};

/// One log and its position in the chain. Equality compares every field, so a reorg appears as a difference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChainLog {
    /// The block's number.
    pub block: u64,
    /// The transaction's hash.
    pub transaction: B256,
    /// The log's index in the block.
    pub log_index: u64,
    /// The decoded event.
    pub event: ChainEvent,
}

/// An event of the account, or of the EntryPoint about the account. Amounts are in their own token's base units.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChainEvent {
    /// The session key traded.
    Traded {
        /// The decision that the trade names.
        decision: DecisionId,
        /// The number of successful trades before this one.
        trade_nonce: u32,
        /// The amount sold.
        amount_in: Amount,
        /// The amount bought.
        amount_out: Amount,
    },
    /// The EntryPoint executed one of the account's user operations.
    OperationExecuted {
        /// The user operation's hash.
        hash: B256,
        /// Whether the call succeeded.
        success: bool,
        /// The fee in wei, which is paid even if the call reverted.
        gas_cost: Amount,
        /// The decoded revert data, if there is any.
        revert_reason: Option<String>,
    },
    /// A session was granted.
    Granted {
        /// The grant's sequence number, from 1.
        number: u32,
        /// The hash of the grant's mandate.
        mandate_hash: B256,
        /// The owner who granted it.
        granted_by: Address,
    },
    /// New risk was halted.
    Halted {
        /// The cause of the halt.
        reason: HaltReason,
    },
    /// The unsigned allowance was set to zero for the rest of the session.
    SignatureRequired,
    /// The owner cleared a halt.
    Resumed,
    /// The session was revoked.
    Revoked,
    /// The owner deposited tokens.
    Funded {
        /// The token's address.
        token: Address,
        /// The amount deposited.
        amount: Amount,
    },
    /// The owner withdrew tokens.
    Withdrawn {
        /// The token's address.
        token: Address,
        /// The amount withdrawn.
        amount: Amount,
    },
    /// The owner traded, which needs no oracle and no session.
    OwnerTraded {
        /// The token sold.
        token_in: Address,
        /// The token bought.
        token_out: Address,
        /// The amount sold.
        amount_in: Amount,
        /// The amount bought.
        amount_out: Amount,
    },
    /// The owner made an arbitrary call from the account.
    OwnerCalled {
        /// The address that was called.
        target: Address,
    },
    /// The account's owner changed.
    OwnershipTransferred {
        /// The new owner.
        to: Address,
    },
}
