//! Reads the account's logs. Any condition that could make the result incomplete is an error.

use std::{mem, ops::RangeInclusive, sync::Arc};

use alloy::{
    eips::BlockNumberOrTag,
    primitives::{Address, B256, U64, U256},
    rpc::types::eth::Log,
    sol_types::SolEvent,
};
use belay_core::{
    account::abi::IEntryPoint::{UserOperationEvent, UserOperationRevertReason},
    chain_log::{ChainEvent, ChainLog},
    mandate::AssetConfig,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    account::{AccountCalls, AccountReading},
    events::decode_account_logs,
    lens::{Multicall, MulticallResults, build_multicall_request},
    rpc::{RpcError, RpcProvider, RpcRequest, RpcResponse},
};

/// The most blocks in one `eth_getLogs` request: a common limit of public nodes.
pub(super) const MAX_LOG_BLOCK_RANGE: u64 = 2_000;

/// The fields of `eth_getBlockByNumber`'s result that Belay uses.
#[derive(Deserialize)]
pub(super) struct BlockHeader {
    pub number: U64,
    pub hash: B256,
    pub timestamp: U64,
}

/// Reads the logs that one account emits, and those that the EntryPoint emits for it.
#[derive(Clone)]
pub(super) struct AccountLogReader {
    pub account: Address,
    pub entry_point: Address,
    /// For formatting revert reasons.
    pub assets: Arc<[AssetConfig]>,
}

/// The state of a paginated scan, which has collected the logs in `from_block..next_block`.
#[derive(Clone)]
pub(super) struct LogScan {
    pub from_block: u64,
    pub next_block: u64,
    /// In blocks.
    page_size: u64,
    /// The last page failed for a reason other than its size, so the next success resets `page_size`.
    has_last_page_failed: bool,
    logs: Vec<ChainLog>,
}

impl LogScan {
    pub fn new(from_block: u64) -> Self {
        Self {
            from_block,
            next_block: from_block,
            page_size: MAX_LOG_BLOCK_RANGE,
            has_last_page_failed: false,
            logs: Vec::new(),
        }
    }
}

impl AccountLogReader {
    /// Builds the requests for the account's logs and for the EntryPoint's.
    pub fn build_log_requests(&self, from_block: u64, to_block: BlockNumberOrTag) -> [RpcRequest; 2] {
        let build_request = |address: Address, topics: Value| {
            let filter = json!({ "fromBlock": U64::from(from_block), "toBlock": to_block, "address": address, "topics": topics });
            RpcRequest::new("eth_getLogs", Value::Array(vec![filter]))
        };
        let operation_events = [UserOperationEvent::SIGNATURE_HASH, UserOperationRevertReason::SIGNATURE_HASH];
        [
            build_request(self.account, json!([])),
            build_request(self.entry_point, json!([operation_events, null, self.account.into_word()])),
        ]
    }

    /// Decodes the logs within `blocks` from the responses to [`Self::build_log_requests`].
    ///
    /// Fails if a log of the last block has a hash other than `last_block_hash`, which indicates another fork.
    pub fn parse_logs(
        &self,
        rpc: &RpcProvider,
        responses: impl IntoIterator<Item = RpcResponse>,
        blocks: RangeInclusive<u64>,
        last_block_hash: B256,
    ) -> Result<Vec<ChainLog>, RpcError> {
        let mut logs = Vec::new();
        for response in responses {
            logs.extend(response.parse_result::<Vec<Log>>()?);
        }
        logs.retain(|log| !log.removed && log.block_number.is_none_or(|number| blocks.contains(&number)));
        let last_block = *blocks.end();
        if logs.iter().any(|log| log.block_number == Some(last_block) && log.block_hash != Some(last_block_hash)) {
            return Err(rpc.build_node_behind_error(last_block));
        }
        decode_account_logs(logs, self.account, self.entry_point, &self.assets)
    }

    /// Advances `scan` through `to_block`, whose hash must be `expected_hash`, if given, and returns all its logs.
    pub async fn complete_scan(
        &self,
        rpc: &RpcProvider,
        mut scan: LogScan,
        to_block: u64,
        expected_hash: Option<B256>,
    ) -> Result<Vec<ChainLog>, RpcError> {
        while scan.next_block <= to_block {
            self.fetch_page(rpc, &mut scan, to_block, expected_hash).await?;
        }
        Ok(scan.logs)
    }

    /// Makes one round trip, which either advances `scan` toward `to_block` or halves its page size.
    pub async fn fetch_page(
        &self,
        rpc: &RpcProvider,
        scan: &mut LogScan,
        to_block: u64,
        expected_hash: Option<B256>,
    ) -> Result<(), RpcError> {
        let first_block = scan.next_block;
        let last_block = to_block.min(first_block.saturating_add(scan.page_size - 1));
        let [account_request, entry_point_request] = self.build_log_requests(first_block, last_block.into());
        // Some nodes silently truncate a range at their head. The header proves that the node has `last_block`.
        let [header_response, log_responses @ ..] =
            rpc.send_batch([RpcRequest::get_block(last_block.into()), account_request, entry_point_request]).await?;
        let header = header_response
            .parse_result::<Option<BlockHeader>>()?
            .filter(|header| last_block < to_block || expected_hash.is_none_or(|hash| hash == header.hash))
            .ok_or_else(|| rpc.build_node_behind_error(last_block))?;

        match self.parse_logs(rpc, log_responses, first_block..=header.number.to(), header.hash) {
            Ok(logs) => {
                scan.logs.extend(logs);
                scan.next_block = last_block + 1;
                if mem::take(&mut scan.has_last_page_failed) {
                    scan.page_size = MAX_LOG_BLOCK_RANGE;
                }
            }
            // Each provider words its range limit differently, so any error response halves the range.
            Err(RpcError::ErrorResponse { .. }) if last_block > first_block => {
                scan.page_size = (last_block - first_block).div_ceil(2);
            }
            Err(error) => {
                scan.has_last_page_failed = true;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Builds the request for the account's counters at `block_number`, for [`Self::has_missing_logs`].
    pub fn build_counters_request(&self, block_number: u64) -> RpcRequest {
        let mut multicall = Multicall::default();
        self.register_counter_calls(&mut multicall);
        build_multicall_request(&multicall.encode_call_data(), block_number.into())
    }

    /// Returns whether the account changed between `counters_response` and `current` by more than `logs` explain, as
    /// happens when a provider's log index lags its state. Returns `false` if the earlier state is unreadable.
    pub fn has_missing_logs(
        &self,
        logs: &[ChainLog],
        counters_response: RpcResponse,
        current: &AccountReading,
    ) -> bool {
        let Ok(results) = MulticallResults::from_response(counters_response) else { return false };
        let calls = self.register_counter_calls(&mut Multicall::default());
        let Some(previous) = calls.decode_reading(&results) else { return false };

        let mut trade_nonce = previous.state.trade_nonce;
        let mut grant_number = previous.state.grant;
        let mut operation_nonce = previous.nonce;
        for log in logs {
            match log.event {
                ChainEvent::Traded { .. } => trade_nonce += 1,
                ChainEvent::Granted { .. } => grant_number += 1,
                ChainEvent::OperationExecuted { .. } => operation_nonce += U256::ONE,
                _ => {}
            }
        }
        let has_changed_flags = previous.state.halt != current.state.halt
            || previous.state.revoked != current.state.revoked
            || previous.state.signature_required != current.state.signature_required;
        trade_nonce < current.state.trade_nonce
            || grant_number < current.state.grant
            || operation_nonce < current.nonce
            || (has_changed_flags && logs.is_empty())
    }

    fn register_counter_calls(&self, multicall: &mut Multicall) -> AccountCalls {
        AccountCalls::register_calls(multicall, self.account, self.entry_point)
    }
}
