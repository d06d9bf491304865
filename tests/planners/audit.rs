//! Audits an account's trades from chain data alone, independently of the agent's risk checks.

use alloy::{
    primitives::{Address, Bytes, U64},
    sol_types::SolCall,
};
use belay_core::{
    Timestamp,
    mandate::Mandate,
    snapshot::{AssetReading, Block, FeedRound, Snapshot},
};
use belay_replay::breaches::{ApprovalStatus, BreachAuditor, CountsByRule};
use serde_json::json;

use crate::support::{ChainQueries, Devnet};

alloy::sol! {
    function balanceOf(address holder) returns (uint256);
    function latestRoundData() returns (uint80 id, uint256 answer, uint64 startedAt, uint64 updatedAt);
}

/// The result of [`AccountHistory::audit_trades`].
pub struct AuditReport {
    /// The number of blocks in which a balance changed.
    pub trade_count: usize,
    /// How often each limit of the mandate was exceeded.
    pub breaches: CountsByRule,
}

impl AuditReport {
    /// Returns the number of breaches of all limits.
    pub fn count_breaches(&self) -> usize {
        self.breaches.values().sum::<u64>().try_into().unwrap()
    }
}

/// An account's balances and the oracle prices at each block since the grant.
pub struct AccountHistory {
    account: Address,
    snapshots: Vec<Snapshot>,
    next_block_number: u64,
}

impl AccountHistory {
    /// Starts the history of `account` at the latest block of `devnet`.
    pub async fn from_latest_block(devnet: &Devnet, account: Address) -> Self {
        Self { account, snapshots: Vec::new(), next_block_number: fetch_block_number(devnet).await }
    }

    /// Appends a snapshot for each new block. Call it often, because the node prunes the state of old blocks.
    pub async fn record_new_blocks(&mut self, devnet: &Devnet, mandate: &Mandate) {
        for block_number in self.next_block_number..=fetch_block_number(devnet).await {
            self.snapshots.push(self.fetch_snapshot(devnet, mandate, block_number).await);
            self.next_block_number = block_number + 1;
        }
    }

    /// Checks each block's balance changes against `mandate`, and treats every trade as unapproved.
    pub fn audit_trades(&self, mandate: &Mandate) -> AuditReport {
        let mut auditor = BreachAuditor::new(mandate);
        let mut trade_count = 0;
        auditor.record_grant(&self.snapshots[0]);
        for [previous, after] in self.snapshots.array_windows() {
            // The previous block's balances at this block's prices.
            let mut before = after.clone();
            for (asset, previous_asset) in before.assets.iter_mut().zip(&previous.assets) {
                asset.balance = previous_asset.balance;
            }
            auditor.audit_balance_change(&before, after, ApprovalStatus::Unapproved);
            trade_count += usize::from(before != *after);
        }
        AuditReport { trade_count, breaches: auditor.breaches }
    }

    async fn fetch_snapshot(&self, devnet: &Devnet, mandate: &Mandate, block_number: u64) -> Snapshot {
        let header = devnet.call_rpc("eth_getBlockByNumber", json!([U64::from(block_number), false])).await;
        let time = Timestamp(header["timestamp"].as_str().unwrap().parse::<U64>().unwrap().to());
        let mut assets = Vec::new();
        for asset in &mandate.assets {
            let balance =
                call_at_block(devnet, asset.token, balanceOfCall { holder: self.account }, block_number).await;
            let round = call_at_block(devnet, asset.feed, latestRoundDataCall {}, block_number).await;
            assets.push(AssetReading {
                balance: Some(balance.into()),
                round: Some(FeedRound { answer: round.answer.into(), updated_at: Timestamp(round.updatedAt) }),
                ..AssetReading::default()
            });
        }
        Snapshot { block: Block { number: block_number, time, ..Block::default() }, assets, ..Snapshot::default() }
    }
}

async fn call_at_block<C: SolCall>(devnet: &Devnet, contract: Address, call: C, block_number: u64) -> C::Return {
    let parameters = json!([{ "to": contract, "data": Bytes::from(call.abi_encode()) }, U64::from(block_number)]);
    let return_data: Bytes = devnet.rpc().call_method("eth_call", parameters).await.unwrap();
    C::abi_decode_returns(&return_data).unwrap()
}

async fn fetch_block_number(devnet: &Devnet) -> u64 {
    devnet.rpc().call_method::<U64>("eth_blockNumber", json!([])).await.unwrap().to()
}
