//! Decoding of the account's logs.

use alloy_primitives::B256;
use alloy_sol_types::SolEventInterface;
use belay_primitives::account::abi::IBelayAccount::IBelayAccountEvents as AbiEvent;

use crate::{DecisionId, chain_log::ChainEvent};

/// Decodes a log of the account. The caller must verify that the account emitted it.
///
/// Returns `None` for an unknown or malformed log, and for `OwnershipOffered`, which does not affect the session.
pub fn decode_account_event(topics: &[B256], data: &[u8]) -> Option<ChainEvent> {
    let chain_event = match AbiEvent::decode_raw_log(topics, data).ok()? {
        AbiEvent::Traded(event) => ChainEvent::Traded {
            decision: DecisionId(event.decision),
            trade_nonce: event.count,
            amount_in: event.given.into(),
            amount_out: event.received.into(),
        },
        AbiEvent::Granted(event) => {
            ChainEvent::Granted { number: event.number, mandate_hash: event.mandateHash, granted_by: event.by }
        }
        AbiEvent::Halted(event) => ChainEvent::Halted { reason: event.reason.to_halt_reason()? },
        AbiEvent::SignatureRequired(_) => ChainEvent::SignatureRequired,
        AbiEvent::Resumed(_) => ChainEvent::Resumed,
        AbiEvent::Revoked(_) => ChainEvent::Revoked,
        AbiEvent::Funded(event) => ChainEvent::Funded { token: event.token, amount: event.amount.into() },
        AbiEvent::Withdrawn(event) => ChainEvent::Withdrawn { token: event.token, amount: event.amount.into() },
        AbiEvent::OwnerTraded(event) => ChainEvent::OwnerTraded {
            token_in: event.give,
            token_out: event.get,
            amount_in: event.given.into(),
            amount_out: event.received.into(),
        },
        AbiEvent::OwnerCalled(event) => ChainEvent::OwnerCalled { target: event.target },
        AbiEvent::OwnershipTransferred(event) => ChainEvent::OwnershipTransferred { to: event.to },
        AbiEvent::OwnershipOffered(_) => return None,
    };
    Some(chain_event)
}
