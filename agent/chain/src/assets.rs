//! Reads tokens, price feeds and lending markets.

use alloy::{
    primitives::{Address, U256},
    sol,
};
use belay_core::{
    Amount, Bps, Timestamp,
    account::{AssetKind, BASE_ASSET},
    mandate::AssetConfig,
    snapshot::{AssetReading, FeedRound, MarketReading},
};

use crate::lens::{CallHandle, HELPER_ADDRESS, MARKET_GAS_LIMIT, Multicall, MulticallResults};

sol! {
    function balanceOf(address holder) returns (uint256);
    function decimals() returns (uint8);

    struct RoundData {
        uint256 id;
        int256 answer;
        uint64 startedAt;
        uint64 updatedAt;
    }
    function latestRoundData() returns (RoundData);
    function getRoundData(uint80 id) returns (RoundData);

    struct LendingMarketData {
        uint256 supplyRate;
        uint256 utilisation;
        uint256 totalSupplied;
        uint256 liquidity;
        uint256 withdrawable;
        uint256 supplyCapacity;
        uint256 paused;
        uint256 frozen;
        uint256 badDebt;
    }
    function getAaveMarket(address aToken, address holder) returns (LendingMarketData);
    function getVaultMarket(address vault, address holder) returns (LendingMarketData);
    function getSharePrice(address vault) returns (uint256);
    function getSpotValue(address factory, address token, address base, uint256 amount) returns (uint256);
}

/// The decimals of a normalized feed answer.
const NORMALIZED_FEED_DECIMALS: u32 = 8;
/// The holder that markets are queried for when there is no account, because some reject the zero address.
const PLACEHOLDER_HOLDER: Address = Address::repeat_byte(0xbe);
/// The value of a [`LendingMarketData`] field that the helper could not read.
const UNAVAILABLE_VALUE: U256 = U256::MAX;

/// The decimals that an asset's contracts report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AssetDecimals {
    /// The token's decimals, or `None` if the call failed.
    pub token: Option<u8>,
    /// The feed's decimals, or `None` if the call failed or the asset is a lending position, which has no feed.
    pub feed: Option<u8>,
}

/// A negative answer becomes zero.
impl From<RoundData> for FeedRound {
    fn from(round: RoundData) -> Self {
        Self { answer: U256::try_from(round.answer).unwrap_or_default().into(), updated_at: Timestamp(round.updatedAt) }
    }
}

/// The calls of a multicall that read one price feed.
pub(crate) struct FeedCalls {
    round: CallHandle<latestRoundDataCall>,
    decimals: CallHandle<decimalsCall>,
}

impl FeedCalls {
    pub fn register_calls(multicall: &mut Multicall, feed: Address) -> Self {
        Self {
            round: multicall.add_call(feed, latestRoundDataCall {}),
            decimals: multicall.add_call(feed, decimalsCall {}),
        }
    }

    /// Decodes the latest round, with its answer scaled to [`NORMALIZED_FEED_DECIMALS`].
    pub fn decode_normalized_round(&self, results: &MulticallResults) -> Option<FeedRound> {
        let round = FeedRound::from(results.decode_return(&self.round)?);
        let feed_unit = 10u128.checked_pow(results.decode_return(&self.decimals)?.into())?;
        Some(FeedRound { answer: round.answer.mul_div(10u128.pow(NORMALIZED_FEED_DECIMALS), feed_unit), ..round })
    }
}

/// The calls of a multicall that read one asset. A call that does not apply to the asset's kind is `None`.
pub(crate) struct AssetCalls {
    /// `None` when there is no account, in which case the balance is zero.
    balance: Option<CallHandle<balanceOfCall>>,
    decimals: CallHandle<decimalsCall>,
    feed: Option<FeedCalls>,
    share_price: Option<CallHandle<getSharePriceCall>>,
    pool_price: Option<CallHandle<getSpotValueCall>>,
    aave_market: Option<CallHandle<getAaveMarketCall>>,
    vault_market: Option<CallHandle<getVaultMarketCall>>,
}

impl AssetCalls {
    /// Registers the calls for all `assets`, cheapest first, so that a market that consumes all gas cannot make the
    /// balance and price reads fail.
    pub fn register_calls(
        multicall: &mut Multicall,
        assets: &[AssetConfig],
        uniswap_factory: Address,
        account: Option<Address>,
    ) -> Vec<Self> {
        let mut asset_calls: Vec<_> =
            assets.iter().map(|asset| Self::register_getter_calls(multicall, asset, account)).collect();
        for (calls, asset) in asset_calls.iter_mut().zip(assets).skip(1) {
            calls.register_price_call(multicall, asset, assets[BASE_ASSET].token, uniswap_factory);
        }
        for (calls, asset) in asset_calls.iter_mut().zip(assets) {
            calls.register_market_call(multicall, asset, resolve_holder(account));
        }
        asset_calls
    }

    fn register_getter_calls(multicall: &mut Multicall, asset: &AssetConfig, account: Option<Address>) -> Self {
        Self {
            balance: account.map(|holder| multicall.add_call(asset.token, balanceOfCall { holder })),
            decimals: multicall.add_call(asset.token, decimalsCall {}),
            feed: (!asset.kind.is_lending()).then(|| FeedCalls::register_calls(multicall, asset.feed)),
            share_price: None,
            pool_price: None,
            aave_market: None,
            vault_market: None,
        }
    }

    fn register_price_call(&mut self, multicall: &mut Multicall, asset: &AssetConfig, base: Address, factory: Address) {
        match asset.kind {
            AssetKind::Token => {
                let one_token = U256::from(10).saturating_pow(U256::from(asset.decimals));
                let call = getSpotValueCall { factory, token: asset.token, base, amount: one_token };
                self.pool_price = Some(multicall.add_call(HELPER_ADDRESS, call));
            }
            AssetKind::Vault => {
                let call = getSharePriceCall { vault: asset.token };
                self.share_price = Some(multicall.add_call_with_gas_limit(MARKET_GAS_LIMIT, HELPER_ADDRESS, call));
            }
            AssetKind::Aave => {}
        }
    }

    fn register_market_call(&mut self, multicall: &mut Multicall, asset: &AssetConfig, holder: Address) {
        match asset.kind {
            AssetKind::Token => {}
            AssetKind::Vault => {
                let call = getVaultMarketCall { vault: asset.token, holder };
                self.vault_market = Some(multicall.add_call_with_gas_limit(MARKET_GAS_LIMIT, HELPER_ADDRESS, call));
            }
            AssetKind::Aave => {
                let call = getAaveMarketCall { aToken: asset.token, holder };
                self.aave_market = Some(multicall.add_call_with_gas_limit(MARKET_GAS_LIMIT, HELPER_ADDRESS, call));
            }
        }
    }

    pub fn decode_reading(&self, results: &MulticallResults) -> AssetReading {
        AssetReading {
            balance: match &self.balance {
                Some(handle) => results.decode_return(handle).map(Amount::from),
                None => Some(Amount::ZERO),
            },
            round: self.feed.as_ref().and_then(|feed| results.decode_return(&feed.round)).map(FeedRound::from),
            pool_price: results.decode_optional_return(&self.pool_price).map(Amount::from),
            share_price: results.decode_optional_return(&self.share_price).map(Amount::from),
            market: self.decode_market(results),
        }
    }

    pub fn decode_decimals(&self, results: &MulticallResults) -> AssetDecimals {
        AssetDecimals {
            token: results.decode_return(&self.decimals),
            feed: self.feed.as_ref().and_then(|feed| results.decode_return(&feed.decimals)),
        }
    }

    /// Returns `None` if the asset has no market or none of the market's values is available.
    fn decode_market(&self, results: &MulticallResults) -> Option<MarketReading> {
        let market = results
            .decode_optional_return(&self.aave_market)
            .or_else(|| results.decode_optional_return(&self.vault_market))?;
        // Without an account the position is simulated, so only the market's liquidity limits a withdrawal.
        let has_account = self.balance.is_some();
        let withdrawable = if has_account { market.withdrawable } else { market.liquidity };
        let reading = MarketReading {
            supply_rate: decode_bps(market.supplyRate),
            utilisation: decode_bps(market.utilisation),
            total_supplied: decode_amount(market.totalSupplied),
            withdrawable: decode_amount(withdrawable),
            supply_capacity: decode_amount(market.supplyCapacity),
            paused: decode_flag(market.paused),
            frozen: decode_flag(market.frozen),
            bad_debt: decode_amount(market.badDebt),
        };
        (reading != MarketReading::default()).then_some(reading)
    }
}

/// Returns the holder to query lending markets for: `account`, or a placeholder if there is none.
pub(crate) fn resolve_holder(account: Option<Address>) -> Address {
    account.unwrap_or(PLACEHOLDER_HOLDER)
}

fn decode_amount(value: U256) -> Option<Amount> {
    (value != UNAVAILABLE_VALUE).then(|| value.into())
}

fn decode_bps(value: U256) -> Option<Bps> {
    (value != UNAVAILABLE_VALUE).then(|| Bps(value.saturating_to()))
}

fn decode_flag(value: U256) -> Option<bool> {
    (value != UNAVAILABLE_VALUE).then(|| !value.is_zero())
}
