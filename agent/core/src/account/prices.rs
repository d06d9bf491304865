//! A mirror of the contract's `Pricing` library, which values each granted asset in the base asset.

use alloy_primitives::U256;
use arrayvec::ArrayVec;
use belay_primitives::account::{AssetIndex, AssetKind, BASE_ASSET, Grant, GrantedAsset, MAX_ASSETS};

use super::error::AccountError;
use crate::{Amount, Timestamp, snapshot::Snapshot};

const MAX_FEED_ANSWER: u128 = (1 << 96) - 1;
/// The maximum of a feed answer after it is scaled for an [`ExchangeRate`].
const MAX_SCALED_ANSWER: u128 = (1 << 120) - 1;

/// Every power of ten that fits in a `u128`, indexed by exponent.
const POWERS_OF_TEN: [u128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// A price as a fraction: `asset_amount` units of an asset equal `base_amount` units of the base asset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ExchangeRate {
    base_amount: u128,
    asset_amount: u128,
}

impl ExchangeRate {
    const PAR: Self = Self { base_amount: 1, asset_amount: 1 };

    /// Returns the value of `amount` in units of the base asset, rounded down.
    pub fn compute_value_floor(self, amount: Amount) -> U256 {
        U256::from(amount.0) * U256::from(self.base_amount) / U256::from(self.asset_amount)
    }

    /// Returns the value of `amount` in units of the base asset, rounded up.
    pub fn compute_value_ceil(self, amount: Amount) -> U256 {
        (U256::from(amount.0) * U256::from(self.base_amount)).div_ceil(U256::from(self.asset_amount))
    }
}

/// The price of each granted asset at one block, or the error with which the account rejects that price.
///
/// The base asset is priced at par regardless of its feed, and a lending position needs no feed. Any other token
/// requires the sequencer check to pass, and valid answers from both the base asset's feed and its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OraclePrices(ArrayVec<Result<ExchangeRate, AccountError>, MAX_ASSETS>);

impl OraclePrices {
    /// Prices the assets of `grant` from the readings in `snapshot`.
    pub fn from_snapshot(grant: &Grant, snapshot: &Snapshot) -> Self {
        let mut rates = ArrayVec::new();
        for (index, asset) in grant.assets.iter().enumerate().take(MAX_ASSETS) {
            rates.push(match asset.kind {
                AssetKind::Token if index != BASE_ASSET => compute_token_rate(grant, snapshot, index),
                AssetKind::Token | AssetKind::Aave => Ok(ExchangeRate::PAR),
                AssetKind::Vault => compute_share_rate(asset, snapshot, index),
            });
        }
        Self(rates)
    }

    /// Returns the account's error if `asset` has no usable price.
    pub fn check_price(&self, asset: AssetIndex) -> Result<(), AccountError> {
        self.get_rate(asset).map(drop)
    }

    /// Converts `amount` of `asset` to units of the base asset, rounding down. Returns `None` if it has no price.
    #[inline]
    pub fn convert_to_base(&self, asset: AssetIndex, amount: Amount) -> Option<Amount> {
        let rate = self.0.get(asset)?.as_ref().ok()?;
        Some(if *rate == ExchangeRate::PAR { amount } else { amount.mul_div(rate.base_amount, rate.asset_amount) })
    }

    /// Converts `value` in the base asset to units of `asset`, rounding down. Returns `None` if it has no price.
    #[inline]
    pub fn convert_from_base(&self, asset: AssetIndex, value: Amount) -> Option<Amount> {
        let rate = self.0.get(asset)?.as_ref().ok()?;
        Some(value.mul_div(rate.asset_amount, rate.base_amount))
    }

    pub(super) fn get_rate(&self, asset: AssetIndex) -> Result<ExchangeRate, AccountError> {
        self.0.get(asset).copied().unwrap_or(Err(AccountError::PriceUnusable { asset }))
    }
}

/// Passes if `grant` has no sequencer feed, or if the sequencer has been up for longer than the grace period.
pub(super) fn check_sequencer(grant: &Grant, snapshot: &Snapshot) -> Result<(), AccountError> {
    let Some(config) = grant.sequencer else { return Ok(()) };
    let uptime = snapshot
        .sequencer
        .filter(|reading| reading.is_up && reading.since != Timestamp::EPOCH)
        .and_then(|reading| snapshot.block.time.checked_duration_since(reading.since))
        .ok_or(AccountError::SequencerDown)?;
    if uptime <= config.grace_period {
        return Err(AccountError::SequencerInGracePeriod { uptime, grace_period: config.grace_period });
    }
    Ok(())
}

fn compute_token_rate(grant: &Grant, snapshot: &Snapshot, asset: AssetIndex) -> Result<ExchangeRate, AccountError> {
    check_sequencer(grant, snapshot)?;
    let base_answer = get_feed_answer(grant, snapshot, BASE_ASSET)?;
    let asset_answer = get_feed_answer(grant, snapshot, asset)?;
    let base_decimals = sum_decimals(&grant.assets[BASE_ASSET]);
    let asset_decimals = sum_decimals(&grant.assets[asset]);
    let rate = if base_decimals >= asset_decimals {
        scale_answer(asset_answer, base_decimals - asset_decimals)
            .map(|base_amount| ExchangeRate { base_amount, asset_amount: base_answer })
    } else {
        scale_answer(base_answer, asset_decimals - base_decimals)
            .map(|asset_amount| ExchangeRate { base_amount: asset_answer, asset_amount })
    };
    rate.ok_or(AccountError::PriceUnusable { asset })
}

/// Returns the token's decimals plus its feed's decimals.
fn sum_decimals(asset: &GrantedAsset) -> usize {
    usize::from(asset.decimals) + usize::from(asset.feed_decimals)
}

/// Returns `answer * 10^exponent`, or `None` if that exceeds [`MAX_SCALED_ANSWER`].
fn scale_answer(answer: u128, exponent: usize) -> Option<u128> {
    answer.checked_mul(*POWERS_OF_TEN.get(exponent)?).filter(|scaled| *scaled <= MAX_SCALED_ANSWER)
}

fn compute_share_rate(
    vault: &GrantedAsset,
    snapshot: &Snapshot,
    asset: AssetIndex,
) -> Result<ExchangeRate, AccountError> {
    let share_price = snapshot.assets.get(asset).and_then(|reading| reading.share_price);
    let price = share_price.ok_or(AccountError::PriceUnusable { asset })?;
    let share_unit = *POWERS_OF_TEN.get(usize::from(vault.decimals)).ok_or(AccountError::PriceUnusable { asset })?;
    let (low, high) = vault.compute_share_price_band();
    if !(low..=high).contains(&price) {
        return Err(AccountError::SharePriceOutsideBand { asset, price, low, high });
    }
    Ok(ExchangeRate { base_amount: price.0, asset_amount: share_unit })
}

/// Returns the answer of the feed of `asset` if it is in range, not dated in the future, and no older than `max_age`.
#[inline]
fn get_feed_answer(grant: &Grant, snapshot: &Snapshot, asset: AssetIndex) -> Result<u128, AccountError> {
    let now = snapshot.block.time;
    let max_age = grant.assets[asset].max_age;
    let round = snapshot
        .assets
        .get(asset)
        .and_then(|reading| reading.round)
        .filter(|round| (1..=MAX_FEED_ANSWER).contains(&round.answer.0) && round.updated_at <= now)
        .ok_or(AccountError::PriceUnusable { asset })?;
    let age = now - round.updated_at;
    if age > max_age {
        return Err(AccountError::PriceStale { asset, age, max_age });
    }
    Ok(round.answer.0)
}
