//! Decodes raw logs into the account's events.

use std::collections::HashMap;

use alloy::{
    primitives::{Address, B256},
    rpc::types::eth::Log,
    sol_types::SolEventInterface,
};
use belay_core::{
    account::abi::{IEntryPoint::IEntryPointEvents, decode_account_event},
    chain_log::{ChainEvent, ChainLog},
    mandate::AssetConfig,
};

use crate::{revert::explain_revert, rpc::RpcError};

/// Decodes the logs that concern `account`, in chain order and without duplicates. `assets` is for revert reasons.
pub fn decode_account_logs(
    mut logs: Vec<Log>,
    account: Address,
    entry_point: Address,
    assets: &[AssetConfig],
) -> Result<Vec<ChainLog>, RpcError> {
    logs.sort_by_key(|log| (log.block_number, log.log_index));
    logs.dedup();
    let mut chain_logs = Vec::new();
    let mut revert_reasons = HashMap::new();
    for log in logs {
        let event = if log.address() == account {
            decode_account_event(log.topics(), &log.data().data)
        } else if log.address() == entry_point {
            decode_entry_point_event(&log, account, assets, &mut revert_reasons)
        } else {
            None
        };
        let Some(event) = event else { continue };
        let Log { block_number: Some(block), transaction_hash: Some(transaction), log_index: Some(log_index), .. } =
            log
        else {
            return Err(RpcError::MalformedResponse("eth_getLogs".into()));
        };
        chain_logs.push(ChainLog { block, transaction, log_index, event });
    }
    Ok(chain_logs)
}

/// The EntryPoint logs an operation's revert reason before its result, so `revert_reasons` holds the reason, by
/// operation hash, until the result is decoded.
fn decode_entry_point_event(
    log: &Log,
    account: Address,
    assets: &[AssetConfig],
    revert_reasons: &mut HashMap<B256, String>,
) -> Option<ChainEvent> {
    match IEntryPointEvents::decode_raw_log(log.topics(), &log.data().data).ok()? {
        IEntryPointEvents::UserOperationRevertReason(event) => {
            revert_reasons.insert(event.userOpHash, explain_revert(&event.revertReason, assets));
            None
        }
        IEntryPointEvents::UserOperationEvent(event) if event.sender == account => {
            Some(ChainEvent::OperationExecuted {
                hash: event.userOpHash,
                success: event.success,
                gas_cost: event.actualGasCost.into(),
                revert_reason: revert_reasons.remove(&event.userOpHash),
            })
        }
        _ => None,
    }
}
