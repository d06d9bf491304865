//! Values one snapshot under one session: the balances, their values, and the data that could not be read.
//!
//! A *value* is an [`Amount`] in base units of the base asset.

mod fault;
mod planner_view;

use std::{ops::Range, sync::Arc};

pub use fault::DataFault;
use rust_decimal::Decimal;

use crate::{
    Amount, Bps, Symbol, Timestamp,
    account::{AssetIndex, BASE_ASSET, LossBound, OraclePrices, compute_loss_bound},
    holdings::{Holding, Holdings},
    mandate::{AssetConfig, Mandate, PricingMode},
    session::Session,
    snapshot::{FeedRound, MarketReading, NATIVE_FEED_DECIMALS, NATIVE_TOKEN_DECIMALS, Snapshot},
    text::round_amount,
};

/// An upper estimate of the gas that one trade uses, for comparing its cost with the order's value.
pub const TRADE_GAS: u128 = 250_000;

/// The account treats a balance of at most one whole token divided by this as dust.
const DUST_DIVISOR: u128 = 1_000_000;
/// A price is computed on 10 to this power of whole tokens, which preserves the digits of a price far below one cent.
const PRICE_EXTRA_DECIMALS: u8 = 6;

/// The account's holdings at one block, valued at oracle prices.
#[derive(Clone, Debug)]
pub struct Portfolio {
    /// The mandate and the grant that list the assets.
    pub session: Arc<Session>,
    /// The chain's state.
    pub snapshot: Arc<Snapshot>,
    /// The prices that the account would use at this block.
    pub prices: OraclePrices,
    equity: Option<Amount>,
}

impl Portfolio {
    /// Values `snapshot` under `session`.
    pub fn new(session: Arc<Session>, snapshot: Arc<Snapshot>) -> Self {
        let prices = OraclePrices::from_snapshot(&session.grant, &snapshot);
        let mut portfolio = Self { session, snapshot, prices, equity: None };
        portfolio.equity = portfolio.iter_assets().map(|asset| portfolio.compute_value(asset)).sum();
        portfolio
    }

    /// Returns the session's mandate.
    pub fn mandate(&self) -> &Mandate {
        &self.session.mandate
    }

    /// Returns the value of all holdings, or `None` if any of them cannot be valued.
    pub fn equity(&self) -> Option<Amount> {
        self.equity
    }

    /// Returns whether the session is granted, not revoked and not expired at this block.
    pub fn is_session_live(&self) -> bool {
        self.snapshot.account.is_session_live(&self.session.grant, self.get_timestamp())
    }

    /// Returns the block's timestamp.
    pub fn get_timestamp(&self) -> Timestamp {
        self.snapshot.block.time
    }

    /// Iterates over the index of every asset, the base asset first.
    pub fn iter_assets(&self) -> Range<AssetIndex> {
        0..self.mandate().assets.len()
    }

    /// Iterates over the index of every asset except the base asset.
    pub fn iter_positions(&self) -> Range<AssetIndex> {
        BASE_ASSET + 1..self.mandate().assets.len()
    }

    /// Returns the mandate's settings for `asset`.
    pub fn get_asset_config(&self, asset: AssetIndex) -> &AssetConfig {
        &self.mandate().assets[asset]
    }

    /// Returns the mandate's symbol for `asset`.
    pub fn get_symbol(&self, asset: AssetIndex) -> Symbol {
        self.get_asset_config(asset).symbol
    }

    /// Returns whether `asset` is a lending position.
    pub fn is_lending_asset(&self, asset: AssetIndex) -> bool {
        self.get_asset_config(asset).kind.is_lending()
    }

    /// Returns one whole token of `asset`, in its base units.
    pub fn get_token_unit(&self, asset: AssetIndex) -> Amount {
        Amount(10u128.saturating_pow(self.get_asset_config(asset).decimals.into()))
    }

    /// Returns the mandate's `min_order` as a value.
    pub fn get_min_order_value(&self) -> Amount {
        self.mandate().to_base_units(self.mandate().guardrails.min_order)
    }

    /// Returns the balance of `asset`, or `None` if it could not be read.
    pub fn get_balance(&self, asset: AssetIndex) -> Option<Amount> {
        self.snapshot.assets.get(asset)?.balance
    }

    /// Returns the state of the lending market behind `asset`, if there is one and it was read.
    pub fn get_market(&self, asset: AssetIndex) -> Option<&MarketReading> {
        self.snapshot.assets.get(asset)?.market.as_ref()
    }

    fn get_feed_round(&self, asset: AssetIndex) -> Option<FeedRound> {
        self.snapshot.assets.get(asset)?.round
    }

    fn get_feed_decimals(&self, asset: AssetIndex) -> u8 {
        self.session.grant.assets[asset].feed_decimals
    }

    /// Returns one dollar in the units of the base asset's feed.
    fn get_base_feed_unit(&self) -> Amount {
        Amount(10u128.saturating_pow(self.get_feed_decimals(BASE_ASSET).into()))
    }

    /// Returns the value of the balance of `asset` at the oracle price, or `None` if either is unavailable.
    ///
    /// Unpriced dust counts as zero, so that one base unit of a token with no feed cannot disable the risk threshold.
    pub fn compute_value(&self, asset: AssetIndex) -> Option<Amount> {
        let balance = self.get_balance(asset)?;
        if asset == BASE_ASSET || balance.is_zero() {
            return Some(balance);
        }
        self.prices.convert_to_base(asset, balance).or_else(|| {
            let max_dust = Amount(self.get_token_unit(asset).0.div_ceil(DUST_DIVISOR));
            (balance <= max_dust).then_some(Amount::ZERO)
        })
    }

    /// Returns equity with each lending position limited to the amount that can be withdrawn now.
    fn compute_liquid_equity(&self) -> Option<Amount> {
        let compute_liquid_value = |asset| {
            let withdrawable = self.get_market(asset).and_then(|market| market.withdrawable);
            Some(self.compute_value(asset)?.min(withdrawable.unwrap_or(Amount::MAX)))
        };
        self.iter_assets().map(compute_liquid_value).sum()
    }

    /// Returns whether the balance of `asset` is worth a protective exit, or cannot be valued.
    ///
    /// The value must reach a hundredth of a base token, and either `min_order` or the gas cost. Otherwise anyone could
    /// exhaust the gas budget by repeatedly sending small amounts for the agent to sell.
    pub fn has_position(&self, asset: AssetIndex) -> bool {
        let Some(value) = self.compute_value(asset) else { return true };
        let one_cent = Amount(self.get_token_unit(BASE_ASSET).0 / 100);
        value >= one_cent
            && (value >= self.get_min_order_value() || self.estimate_gas_cost().is_none_or(|cost| value >= cost))
    }

    /// Returns the oracle price of one whole token of `asset`, in whole base tokens.
    pub fn get_oracle_price(&self, asset: AssetIndex) -> Option<Decimal> {
        let amount = Amount(self.get_token_unit(asset).0.saturating_mul(10u128.pow(PRICE_EXTRA_DECIMALS.into())));
        let value = self.prices.convert_to_base(asset, amount)?;
        Some(value.to_decimal(self.get_asset_config(BASE_ASSET).decimals + PRICE_EXTRA_DECIMALS))
    }

    /// Returns the price that stops are compared with: the oracle's, or a lower pool price if the mandate uses it.
    pub fn compute_mark_price(&self, asset: AssetIndex) -> Option<Decimal> {
        let oracle_price = self.get_oracle_price(asset)?;
        let Some(pool_price) = self.get_pool_price(asset) else { return Some(oracle_price) };
        Some(oracle_price.min(self.to_decimal(BASE_ASSET, pool_price)))
    }

    /// Returns equity at mark prices, which the risk threshold is compared with.
    pub fn compute_mark_equity(&self) -> Option<Amount> {
        if self.mandate().pricing == PricingMode::Oracle {
            return self.equity;
        }
        self.iter_assets().map(|asset| self.compute_mark_value(asset)).sum()
    }

    fn compute_mark_value(&self, asset: AssetIndex) -> Option<Amount> {
        let oracle_value = self.compute_value(asset)?;
        let Some(pool_price) = self.get_pool_price(asset) else { return Some(oracle_value) };
        let pool_value = self.get_balance(asset)?.mul_div(pool_price.0, self.get_token_unit(asset).0);
        Some(oracle_value.min(pool_value))
    }

    /// Returns the pool price, if it was read and the mandate's pricing mode uses it.
    fn get_pool_price(&self, asset: AssetIndex) -> Option<Amount> {
        if self.mandate().pricing != PricingMode::LowerOfOracleAndPool {
            return None;
        }
        self.snapshot.assets.get(asset)?.pool_price
    }

    /// Returns the base asset's dollar price if it is more than `max_depeg` from one dollar.
    pub fn detect_depeg(&self) -> Option<Decimal> {
        let answer = self.get_feed_round(BASE_ASSET)?.answer;
        let one_dollar = self.get_base_feed_unit();
        let deviation = Amount(answer.0.abs_diff(one_dollar.0));
        let is_depegged = deviation > self.mandate().guardrails.max_depeg.mul_floor(one_dollar);
        is_depegged.then(|| answer.to_decimal(self.get_feed_decimals(BASE_ASSET)))
    }

    /// Estimates one trade's fee in wei, at the current gas price.
    pub fn estimate_trade_fee(&self) -> Amount {
        Amount(self.snapshot.gas.price.0.saturating_mul(TRADE_GAS))
    }

    /// Estimates one trade's fee as a value. Returns `None` if the gas token's feed is stale, or if that feed or the
    /// base asset's is missing or zero.
    pub fn estimate_gas_cost(&self) -> Option<Amount> {
        let native_round = self.snapshot.gas.native_round?;
        let age = self.get_timestamp().checked_duration_since(native_round.updated_at)?;
        let base_answer = self.get_feed_round(BASE_ASSET)?.answer;
        if age > self.mandate().network.native_max_age || native_round.answer.is_zero() || base_answer.is_zero() {
            return None;
        }
        // Both intermediate amounts keep the gas token's decimals.
        let native_feed_unit = 10u128.pow(NATIVE_FEED_DECIMALS.into());
        let fee_in_dollars = self.estimate_trade_fee().mul_div(native_round.answer.0, native_feed_unit);
        let fee_in_base_asset = fee_in_dollars.mul_div(self.get_base_feed_unit().0, base_answer.0);
        Some(fee_in_base_asset.mul_div(self.get_token_unit(BASE_ASSET).0, 10u128.pow(NATIVE_TOKEN_DECIMALS.into())))
    }

    /// Returns the first fault in the price or the balance of `asset`.
    pub fn find_fault(&self, asset: AssetIndex) -> Option<DataFault> {
        if let Err(error) = self.prices.check_price(asset) {
            return Some(DataFault::PriceRejected(error));
        }
        if asset == BASE_ASSET && !self.is_base_feed_fresh() {
            return Some(DataFault::BaseFeedUnavailable);
        }
        self.get_balance(asset).is_none().then_some(DataFault::BalanceUnavailable(asset))
    }

    /// Lists each asset's fault. A fault that consecutive assets share, such as a sequencer outage, appears once.
    pub fn list_faults(&self) -> Vec<DataFault> {
        let mut faults: Vec<_> = self.iter_assets().filter_map(|asset| self.find_fault(asset)).collect();
        faults.dedup();
        faults
    }

    /// The account values the base asset at par whatever its feed reports, so the agent checks the feed's age itself.
    fn is_base_feed_fresh(&self) -> bool {
        let Some(round) = self.get_feed_round(BASE_ASSET) else { return false };
        let age = self.get_timestamp().checked_duration_since(round.updated_at);
        age.is_some_and(|age| age <= self.get_asset_config(BASE_ASSET).max_age)
    }

    /// Computes the maximum loss from a stolen session key over the rest of the session.
    pub fn compute_loss_bound(&self) -> LossBound {
        let feed_lags: Vec<_> = self.mandate().assets.iter().map(|asset| asset.feed_lag).collect();
        compute_loss_bound(&self.session.grant, &self.snapshot, &feed_lags)
    }

    /// Converts `amount` from base units of `asset` to whole tokens.
    pub fn to_decimal(&self, asset: AssetIndex, amount: Amount) -> Decimal {
        amount.to_decimal(self.get_asset_config(asset).decimals)
    }

    /// Converts the portfolio to the valuation that the journal stores.
    pub fn to_holdings(&self) -> Holdings {
        let to_tokens = |asset, amount| self.to_decimal(asset, amount).normalize();
        let to_holding = |asset| Holding {
            symbol: self.get_symbol(asset),
            balance: self.get_balance(asset).map(|balance| to_tokens(asset, balance)),
            price: self.get_oracle_price(asset).map(|price| price.normalize()),
        };
        Holdings {
            block: self.snapshot.block.number,
            equity: self.equity.map(|equity| to_tokens(BASE_ASSET, equity)),
            liquid_equity: self.compute_liquid_equity().map(|equity| to_tokens(BASE_ASSET, equity)),
            thresholds: self.snapshot.account.thresholds,
            assets: self.iter_assets().map(to_holding).collect(),
        }
    }

    /// Formats `amount` base units of `asset`, rounded, as in `0.5 WETH`.
    pub fn format_amount(&self, asset: AssetIndex, amount: Amount) -> String {
        format!("{} {}", round_amount(self.to_decimal(asset, amount)), self.get_symbol(asset))
    }

    /// Formats `value`, rounded, as in `100 USDC`.
    pub fn format_value(&self, value: Amount) -> String {
        self.format_amount(BASE_ASSET, value)
    }

    /// Formats `faults` on one line, separated by semicolons.
    pub fn format_faults(&self, faults: &[DataFault]) -> String {
        let messages: Vec<_> = faults.iter().map(|fault| fault.format_message(&self.mandate().assets)).collect();
        messages.join("; ")
    }
}

/// Returns `part` as a share of `total`, rounded down. Returns zero if `total` is zero.
pub fn compute_share(part: Amount, total: Amount) -> Bps {
    Bps(u32::try_from(part.mul_div(Bps::ONE.0.into(), total.0).0).unwrap_or(u32::MAX))
}
