//! Stored forms of the snapshot that each decision records.

use alloy_primitives::B256;

use belay_primitives::account::AccountState;

use super::{AssetReading, Block, FeedRound, GasReading, MarketReading, SequencerReading, Snapshot};
use crate::{Amount, Bps, Timestamp, stored_struct};

stored_struct!(Snapshot {
    "block" => block: Block,
    "account" => account: AccountState,
    "assets" => assets: Vec<AssetReading>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "sequencer" => sequencer: Option<SequencerReading>,
    "gas" => gas: GasReading,
});

stored_struct!(Block {
    "number" => number: u64,
    "hash" => hash: B256,
    "time" => time: Timestamp,
});

stored_struct!(AssetReading {
    #[serde(skip_serializing_if = "Option::is_none")]
    "balance" => balance: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "round" => round: Option<FeedRound>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "pool_price" => pool_price: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "share_price" => share_price: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "market" => market: Option<MarketReading>,
});

stored_struct!(FeedRound {
    "answer" => answer: Amount,
    "updated_at" => updated_at: Timestamp,
});

stored_struct!(SequencerReading {
    "up" => is_up: bool,
    "since" => since: Timestamp,
});

stored_struct!(MarketReading {
    #[serde(skip_serializing_if = "Option::is_none")]
    "supply_rate" => supply_rate: Option<Bps>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "utilisation" => utilisation: Option<Bps>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "total_supplied" => total_supplied: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "withdrawable" => withdrawable: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "supply_room" => supply_capacity: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "paused" => paused: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "frozen" => frozen: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "bad_debt" => bad_debt: Option<Amount>,
});

stored_struct!(GasReading {
    "price" => price: Amount,
    "deposit" => deposit: Amount,
    "relay_balance" => relay_balance: Amount,
    "native_round" => native_round: Option<FeedRound>,
});
