//! Stored forms of the account's logs.

use alloy_primitives::{Address, B256};

use belay_primitives::account::HaltReason;

use super::{ChainEvent, ChainLog};
use crate::{Amount, DecisionId, stored_enum, stored_struct};

stored_struct!(ChainLog {
    "block" => block: u64,
    "transaction" => transaction: B256,
    "log_index" => log_index: u64,
    "event" => event: ChainEvent,
});

stored_enum!(ChainEvent {
    "traded" => Traded {
        "decision" => decision: DecisionId,
        "count" => trade_nonce: u32,
        "given" => amount_in: Amount,
        "received" => amount_out: Amount,
    },
    "operation_ran" => OperationExecuted {
        "hash" => hash: B256,
        "success" => success: bool,
        "gas_cost" => gas_cost: Amount,
        "revert" => revert_reason: Option<String>,
    },
    "granted" => Granted {
        "number" => number: u32,
        "mandate_hash" => mandate_hash: B256,
        "by" => granted_by: Address,
    },
    "halted" => Halted { "reason" => reason: HaltReason },
    "signature_required" => SignatureRequired,
    "resumed" => Resumed,
    "revoked" => Revoked,
    "funded" => Funded {
        "token" => token: Address,
        "amount" => amount: Amount,
    },
    "withdrawn" => Withdrawn {
        "token" => token: Address,
        "amount" => amount: Amount,
    },
    "owner_traded" => OwnerTraded {
        "give" => token_in: Address,
        "get" => token_out: Address,
        "given" => amount_in: Amount,
        "received" => amount_out: Amount,
    },
    "owner_called" => OwnerCalled { "target" => target: Address },
    "ownership_transferred" => OwnershipTransferred { "to" => to: Address },
});
