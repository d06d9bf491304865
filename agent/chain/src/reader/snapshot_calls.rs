//! The multicall that reads a strategy's state at every block, and its decoding.

use alloy::primitives::{Address, Bytes};
use belay_core::{
    Amount, Timestamp,
    account::Grant,
    chain_log::ChainLog,
    mandate::Mandate,
    snapshot::{Block, GasReading, SequencerReading, Snapshot},
};

use crate::{
    account::{AccountCalls, AccountNotFoundError},
    assets::{AssetCalls, AssetDecimals, FeedCalls, latestRoundDataCall},
    lens::{CallHandle, MARKET_READER_CODE, Multicall, MulticallResults, POOL_READER_CODE},
    rpc::RpcProvider,
};

/// A strategy's state at one block.
#[derive(Clone, Debug)]
pub struct ChainObservation {
    /// The account's state, balances, prices and gas.
    pub snapshot: Snapshot,
    /// The latest grant, even if it has expired or been revoked.
    pub grant: Option<Grant>,
    /// The account's owner, or `None` when there is no account.
    pub owner: Option<Address>,
    /// The decimals of each asset, in mandate order.
    pub decimals: Vec<AssetDecimals>,
    /// The account's logs from the requested block through the snapshot's block, in chain order.
    pub logs: Vec<ChainLog>,
}

/// The responses for one block, checked for consistency but not yet decoded.
pub(super) struct BlockReading {
    pub results: MulticallResults,
    pub block: Block,
    /// In wei per gas.
    pub gas_price: Amount,
    pub logs: Vec<ChainLog>,
}

/// The encoded multicall and the handles of its calls. It is built once for a mandate.
pub(super) struct SnapshotCalls {
    pub call_data: Bytes,
    pub account: Option<AccountCalls>,
    assets: Vec<AssetCalls>,
    native_feed: FeedCalls,
    sequencer: Option<CallHandle<latestRoundDataCall>>,
    has_relay: bool,
}

impl SnapshotCalls {
    pub fn new(mandate: &Mandate, account: Option<Address>, relay: Option<Address>) -> Self {
        let Mandate { network, assets, .. } = mandate;
        let has_lending_asset = assets.iter().any(|asset| asset.kind.is_lending());
        let helper_code = if has_lending_asset { &MARKET_READER_CODE } else { &POOL_READER_CODE };
        let mut multicall = Multicall::with_helper(helper_code).with_balance_holder(relay.unwrap_or_default());
        // The order of these fields is the order of the calls, and so their priority for gas.
        Self {
            account: account.map(|account| AccountCalls::register_calls(&mut multicall, account, network.entry_point)),
            native_feed: FeedCalls::register_calls(&mut multicall, network.native_feed),
            sequencer: network.sequencer.map(|sequencer| multicall.add_call(sequencer.feed, latestRoundDataCall {})),
            assets: AssetCalls::register_calls(&mut multicall, assets, network.uniswap_factory, account),
            has_relay: relay.is_some(),
            call_data: multicall.encode_call_data(),
        }
    }

    /// Decodes `reading`. `rpc` only names the endpoint in the error.
    pub fn decode_observation(
        &self,
        reading: BlockReading,
        rpc: &RpcProvider,
    ) -> Result<ChainObservation, AccountNotFoundError> {
        let BlockReading { results, block, gas_price, logs } = reading;
        let account = self.account.as_ref().map(|calls| calls.require_reading(&results, rpc)).transpose()?;
        let snapshot = Snapshot {
            block,
            account: account.as_ref().map(|account| account.state).unwrap_or_default(),
            assets: self.assets.iter().map(|calls| calls.decode_reading(&results)).collect(),
            sequencer: results
                .decode_optional_return(&self.sequencer)
                .map(|round| SequencerReading { is_up: round.answer.is_zero(), since: Timestamp(round.startedAt) }),
            gas: GasReading {
                price: gas_price,
                deposit: account.as_ref().map(|account| account.deposit).unwrap_or_default(),
                relay_balance: if self.has_relay { results.holder_balance } else { Amount::ZERO },
                native_round: self.native_feed.decode_normalized_round(&results),
            },
        };
        Ok(ChainObservation {
            snapshot,
            owner: account.as_ref().map(|account| account.owner),
            grant: account.and_then(|account| account.grant),
            decimals: self.assets.iter().map(|calls| calls.decode_decimals(&results)).collect(),
            logs,
        })
    }
}
