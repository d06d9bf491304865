//! The chain state that the agent reads, at one block.

mod stored;

use alloy_primitives::B256;
use belay_primitives::account::AccountState;

use crate::{Amount, Bps, Timestamp};

/// The decimals of the gas token: one whole token is 10 to this power of wei.
pub const NATIVE_TOKEN_DECIMALS: u8 = 18;
/// The decimals of the gas token's dollar feed.
pub const NATIVE_FEED_DECIMALS: u8 = 8;

/// The state of the account, its assets and gas at one block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// The block that was read.
    pub block: Block,
    /// The account's counters and flags.
    pub account: AccountState,
    /// One reading for each of the grant's assets, in the grant's order.
    pub assets: Vec<AssetReading>,
    /// The sequencer's status, or `None` if the grant names no sequencer feed or the feed could not be read.
    pub sequencer: Option<SequencerReading>,
    /// The gas price and the balances that pay for gas.
    pub gas: GasReading,
}

/// Identifies a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Block {
    /// The block's number.
    pub number: u64,
    /// The block's hash.
    pub hash: B256,
    /// The block's timestamp.
    pub time: Timestamp,
}

/// One asset's state. `None` means that a value was not read; it never means zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AssetReading {
    /// The account's balance, in the asset's base units.
    pub balance: Option<Amount>,
    /// The latest round of the asset's dollar feed.
    pub round: Option<FeedRound>,
    /// The spot price of one whole token in the deepest pool, in base units of the base asset.
    pub pool_price: Option<Amount>,
    /// The price of one whole vault share, in base units of the base asset.
    pub share_price: Option<Amount>,
    /// The state of the asset's lending market.
    pub market: Option<MarketReading>,
}

/// A price feed's latest round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeedRound {
    /// The price in the feed's decimals. A negative answer is read as zero; both are rejected.
    pub answer: Amount,
    /// The time of the round.
    pub updated_at: Timestamp,
}

/// The status that an L2 sequencer's uptime feed reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SequencerReading {
    /// Whether the sequencer is running.
    pub is_up: bool,
    /// The time at which the status last changed.
    pub since: Timestamp,
}

/// A lending market's state, with amounts in base units of the base asset. A value that the market does not expose is
/// `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MarketReading {
    /// The annual simple interest rate for suppliers.
    pub supply_rate: Option<Bps>,
    /// The borrowed share of the total supply.
    pub utilisation: Option<Bps>,
    /// The deposits of all suppliers.
    pub total_supplied: Option<Amount>,
    /// The part of the account's position that can be withdrawn now.
    pub withdrawable: Option<Amount>,
    /// The largest deposit that the market accepts: zero if it is paused, frozen or at its cap.
    pub supply_capacity: Option<Amount>,
    /// Whether the market is paused.
    pub paused: Option<bool>,
    /// Whether the market is frozen.
    pub frozen: Option<bool>,
    /// The debt that the protocol reports as backed by no collateral.
    pub bad_debt: Option<Amount>,
}

/// The gas price and the balances that pay for gas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GasReading {
    /// The current price of one unit of gas, in wei.
    pub price: Amount,
    /// The account's deposit at the EntryPoint, in wei.
    pub deposit: Amount,
    /// The relay key's balance, in wei.
    pub relay_balance: Amount,
    /// The gas token's dollar price, with [`NATIVE_FEED_DECIMALS`] decimals.
    pub native_round: Option<FeedRound>,
}
