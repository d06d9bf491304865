//! The simulated market's clock, snapshots and valuations.

use alloy_primitives::B256;
use belay_core::{
    Amount, Seconds, Timestamp,
    account::{AccountState, AssetIndex, AssetKind, BASE_ASSET},
    mandate::{AssetConfig, Mandate},
    snapshot::{
        AssetReading, Block, FeedRound, GasReading, MarketReading, NATIVE_TOKEN_DECIMALS, SequencerReading, Snapshot,
    },
};

use super::{asset::SimulatedAsset, lending::INITIAL_LIQUIDITY_INDEX};
use crate::{
    defaults::DEFAULT_PRICE,
    scenario::{ReplayScenario, StressWindow},
    series::UsdPrice,
};

const WEI_PER_NATIVE_TOKEN: u128 = 10u128.pow(NATIVE_TOKEN_DECIMALS as u32);

/// The chain state that a scenario implies, without an account.
pub struct SimulatedMarket<'a> {
    mandate: &'a Mandate,
    stress_window: Option<StressWindow>,
    pub(super) assets: Vec<SimulatedAsset<'a>>,
    /// The index of the gas token, if the mandate lists it.
    native_asset: Option<AssetIndex>,
    typical_fee: Amount,
    now: Timestamp,
    block_number: u64,
    end_time: Timestamp,
    /// Whether the clock last stopped for an update or for data becoming stale, rather than for a deadline.
    has_update: bool,
}

/// `asset_units` of an asset are worth `base_units` of the base asset.
struct ExchangeRate {
    base_units: u128,
    asset_units: u128,
}

impl<'a> SimulatedMarket<'a> {
    /// Creates the market at the first time at which every series has data.
    pub fn new(mandate: &'a Mandate, scenario: &'a ReplayScenario) -> Self {
        let is_native =
            |config: &AssetConfig| config.kind == AssetKind::Token && config.feed == mandate.network.native_feed;
        let mut market = Self {
            mandate,
            stress_window: scenario.stress_window,
            assets: (0..mandate.assets.len())
                .map(|asset| SimulatedAsset::new(mandate, asset, scenario.find_series(asset)))
                .collect(),
            native_asset: mandate.assets.iter().position(is_native),
            typical_fee: mandate.estimate_typical_fee(),
            now: Timestamp::EPOCH,
            block_number: 0,
            end_time: scenario.compute_end_time(),
            has_update: false,
        };
        let first_time = scenario.compute_first_time();
        while market.now < first_time && market.advance_clock(Timestamp::MAX) {}
        // Discards the interest that accrued before `first_time`.
        for lending_market in market.assets.iter_mut().filter_map(|asset| asset.lending_market.as_mut()) {
            lending_market.liquidity_index = INITIAL_LIQUIDITY_INDEX;
        }
        market
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Returns whether a planner may act now. Equity is sampled at the same times.
    pub fn is_at_bar_boundary(&self) -> bool {
        self.has_update && !self.assets.iter().any(|asset| asset.is_intrabar)
    }

    /// Advances to the next update, or to `deadline` if that is earlier. Returns `false` at the end of the scenario.
    pub fn advance_clock(&mut self, deadline: Timestamp) -> bool {
        let update_time = self.assets.iter().filter_map(|asset| asset.compute_next_update_time(self.now)).min();
        let Some(update_time) = update_time.filter(|time| *time <= self.end_time) else { return false };
        let next_time = deadline.min(update_time);
        let elapsed = if self.now == Timestamp::EPOCH { Seconds::ZERO } else { next_time - self.now };
        self.now = next_time;
        self.has_update = next_time == update_time;
        self.block_number += (elapsed / self.mandate.network.block_time.max(Seconds(1))).max(1);
        for asset in &mut self.assets {
            asset.advance_to_time(next_time, elapsed);
        }
        true
    }

    /// Adds a block with the same time and prices, in which the last operation becomes visible.
    ///
    /// Arbitrage restores the pools' prices, except during a stress window.
    pub fn mine_block(&mut self) {
        self.block_number += 1;
        if self.get_active_stress_window().is_none() {
            for asset in &mut self.assets {
                asset.pool_imbalance = 0;
            }
        }
    }

    /// Returns a snapshot without account state or balances.
    pub fn build_snapshot(&self) -> Snapshot {
        let native_round = match self.native_asset {
            Some(asset) => self.assets[asset].to_round(),
            None => FeedRound { answer: Amount(DEFAULT_PRICE.0.into()), updated_at: self.now },
        };
        Snapshot {
            block: Block { number: self.block_number, hash: B256::ZERO, time: self.now },
            account: AccountState::default(),
            assets: (0..self.assets.len()).map(|asset| self.build_asset_reading(asset)).collect(),
            sequencer: self.mandate.network.sequencer.map(|_| SequencerReading { is_up: true, since: Timestamp(1) }),
            gas: GasReading {
                price: self.get_active_stress_window().map_or(self.typical_fee, |window| window.gas_price),
                native_round: Some(native_round),
                ..GasReading::default()
            },
        }
    }

    fn build_asset_reading(&self, asset: AssetIndex) -> AssetReading {
        let state = &self.assets[asset];
        let has_data = self.has_data(asset);
        let compute_token_price = || self.compute_value(asset, Amount(state.unit_scale));
        match &state.lending_market {
            Some(lending_market) => AssetReading {
                share_price: (state.config.kind == AssetKind::Vault).then(compute_token_price),
                market: Some(if has_data { lending_market.to_reading() } else { MarketReading::default() }),
                ..AssetReading::default()
            },
            None => AssetReading {
                round: Some(state.to_round()),
                pool_price: (has_data && asset != BASE_ASSET).then(compute_token_price),
                ..AssetReading::default()
            },
        }
    }

    pub(super) fn get_active_stress_window(&self) -> Option<&StressWindow> {
        self.stress_window.as_ref().filter(|window| (window.start_time..window.end_time).contains(&self.now))
    }

    pub(super) fn has_data(&self, asset: AssetIndex) -> bool {
        self.assets[asset].has_data(self.now)
    }

    /// Returns the value of `amount` in base units, at the market price rather than the feed's.
    pub fn compute_value(&self, asset: AssetIndex, amount: Amount) -> Amount {
        let ExchangeRate { base_units, asset_units } = self.compute_exchange_rate(asset);
        if base_units == asset_units { amount } else { amount.mul_div(base_units, asset_units) }
    }

    /// Returns the amount of `asset` that is worth `value` base units at the market price.
    pub(super) fn convert_value_to_amount(&self, asset: AssetIndex, value: Amount) -> Amount {
        let ExchangeRate { base_units, asset_units } = self.compute_exchange_rate(asset);
        value.mul_div(asset_units, base_units)
    }

    fn compute_exchange_rate(&self, asset: AssetIndex) -> ExchangeRate {
        let state = &self.assets[asset];
        let base = &self.assets[BASE_ASSET];
        let scale_to_units = |base_tokens: u128, asset_tokens: u128| ExchangeRate {
            base_units: base.unit_scale.saturating_mul(base_tokens),
            asset_units: state.unit_scale.saturating_mul(asset_tokens),
        };
        match &state.lending_market {
            Some(lending_market) if state.config.kind == AssetKind::Vault => {
                scale_to_units(lending_market.liquidity_index, INITIAL_LIQUIDITY_INDEX)
            }
            None if asset != BASE_ASSET => scale_to_units(state.price.0.into(), base.price.0.into()),
            _ => ExchangeRate { base_units: 1, asset_units: 1 },
        }
    }

    /// Returns `initial_balance` plus the interest since the start. Only an aToken's balance grows.
    pub fn compute_accrued_balance(&self, asset: AssetIndex, initial_balance: Amount) -> Amount {
        let state = &self.assets[asset];
        match &state.lending_market {
            Some(lending_market) if state.config.kind == AssetKind::Aave => {
                initial_balance.mul_div(lending_market.liquidity_index, INITIAL_LIQUIDITY_INDEX)
            }
            _ => initial_balance,
        }
    }

    /// Converts `wei` of the gas token to base units.
    pub fn compute_gas_value(&self, wei: Amount) -> Amount {
        let native_price = self.native_asset.map_or(DEFAULT_PRICE, |asset| self.assets[asset].price);
        let base = &self.assets[BASE_ASSET];
        wei.mul_div(native_price.0.into(), base.price.0.into()).mul_div(base.unit_scale, WEI_PER_NATIVE_TOKEN)
    }

    pub fn get_base_price(&self) -> UsdPrice {
        self.assets[BASE_ASSET].price
    }
}
