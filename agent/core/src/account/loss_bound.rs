//! The maximum loss that an attacker with the session key can cause.
//!
//! docs/security.md derives the formula. Comments here give its symbols in parentheses.

mod parts_per_billion;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use belay_primitives::account::{AccountState, AssetIndex, AssetKind, BASE_ASSET, CallPurpose, Grant};

use self::parts_per_billion::PartsPerBillion;
use super::prices::OraclePrices;
use crate::{Amount, Bps, Seconds, Timestamp, snapshot::Snapshot};

/// The worst case for the rest of a session, at current prices, if no approval is signed and the owner takes no action.
///
/// Amounts are in units of the base asset and rounded up, except where a field says wei.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LossBound {
    /// The equity to which the other amounts apply.
    pub equity: Amount,
    /// The maximum loss excluding gas: `shortfall + lag_loss`, capped at `equity`.
    pub max_loss: Amount,
    /// The loss from fills that are worse than the oracle price.
    pub shortfall: Amount,
    /// The loss from feeds that deviate from the market price, and from vault shares that move within their band.
    pub lag_loss: Amount,
    /// The maximum loss on equity that is added later, as a ratio of the addition.
    pub deposit_loss_rate: Bps,
    /// The remaining gas budget, in wei.
    pub remaining_gas_budget: Amount,
    /// The relay key's balance, in wei. That key is on the same host, so it is compromised too.
    pub relay_gas: Amount,
    /// The maximum value that the attacker can leave in assets other than the base asset, without a stop-loss.
    pub max_exposure: Amount,
    /// Assets that may be held but cannot be valued. The amounts exclude them, and `deposit_loss_rate` applies to them.
    pub unpriced_assets: Vec<AssetIndex>,
}

/// Computes the loss bound of `grant` at `snapshot`.
///
/// `feed_lags` holds each asset's assumed maximum deviation between its feed and the market price.
///
/// A grant whose `number` is 0 has not been submitted. It is evaluated as if it were included now, with unused budgets
/// and an equity of at least its `reference_equity`. The caller must set its assets' decimals.
pub fn compute_loss_bound(grant: &Grant, snapshot: &Snapshot, feed_lags: &[Bps]) -> LossBound {
    if grant.number != 0 {
        return compute_session_bound(grant, &snapshot.account, snapshot, feed_lags, Amount::ZERO);
    }
    let now = snapshot.block.time;
    let expiry = grant.expiry.saturating_sub(grant.start.saturating_duration_since(now));
    let included_grant = reset_share_anchors(Grant { start: now, expiry, ..grant.clone() }, snapshot);
    compute_session_bound(&included_grant, &AccountState::default(), snapshot, feed_lags, grant.reference_equity)
}

/// Computes the bound with the counters in `state`, for an equity of at least `min_equity`.
fn compute_session_bound(
    grant: &Grant,
    state: &AccountState,
    snapshot: &Snapshot,
    feed_lags: &[Bps],
    min_equity: Amount,
) -> LossBound {
    let now = snapshot.block.time;
    let relay_gas = snapshot.gas.relay_balance;
    let values = compute_last_known_values(grant, snapshot);
    let unpriced_assets = (0..values.len()).filter(|&asset| values[asset].is_none()).collect();
    let positions: Vec<_> = (BASE_ASSET + 1..values.len())
        .map(|asset| PositionExposure {
            value: values[asset].unwrap_or_default(),
            tolerance: grant.assets[asset].tolerance.max(grant.assets[BASE_ASSET].tolerance).into(),
            concentration_cap: grant.assets[asset].concentration_cap.into(),
            lag: compute_price_lag(grant, snapshot, feed_lags, asset),
        })
        .collect();
    let equity = values.into_iter().flatten().sum::<Amount>().max(min_equity);
    let current_exposure = positions.iter().map(|position| position.value).sum();

    // `AccountState::is_session_live` does not apply: it is false for the default state of an unsubmitted grant.
    if state.revoked || now >= grant.expiry {
        return LossBound {
            equity,
            relay_gas,
            max_exposure: current_exposure,
            unpriced_assets,
            ..LossBound::default()
        };
    }

    let model = AttackModel {
        grant,
        positions: &positions,
        equity,
        remaining_loss_budget: grant.loss_budget.saturating_sub(state.loss),
        unsigned_turnover: compute_remaining_unsigned_turnover(grant, state, now),
        max_tolerance: positions.iter().map(|position| position.tolerance).max().unwrap_or_default(),
        max_lag: positions.iter().map(|position| position.lag).max().unwrap_or_default(),
    };
    let shortfall = model.compute_shortfall();
    let lag_loss = model.compute_lag_loss();
    let uncapped_loss = shortfall + lag_loss;
    // If the budgets allow a loss above the current equity, the attacker can take the excess from a deposit.
    let deposit_loss_rate = if uncapped_loss > equity { Bps::ONE } else { model.compute_deposit_loss_rate() };
    let position_capacity: Amount = positions.iter().map(|position| position.compute_max_value(equity)).sum();
    LossBound {
        equity,
        max_loss: uncapped_loss.min(equity),
        shortfall,
        lag_loss,
        deposit_loss_rate,
        remaining_gas_budget: state.compute_available_gas_budget(grant, CallPurpose::Protective),
        relay_gas,
        max_exposure: position_capacity.min(current_exposure + model.unsigned_turnover).min(equity),
        unpriced_assets,
    }
}

/// The value and limits of one asset other than the base asset.
struct PositionExposure {
    /// The value held (`hᵢ`).
    value: Amount,
    /// The tolerance of an exit from the asset (`tᵢ`).
    tolerance: PartsPerBillion,
    concentration_cap: PartsPerBillion,
    /// The maximum deviation between the account's price and the market price (`gᵢ`).
    lag: PartsPerBillion,
}

impl PositionExposure {
    /// Returns the largest value of this asset that trading can leave in the account.
    fn compute_max_value(&self, equity: Amount) -> Amount {
        self.concentration_cap.mul_ceil(equity).max(self.value)
    }
}

/// The inputs of the formula for a live session.
struct AttackModel<'a> {
    grant: &'a Grant,
    positions: &'a [PositionExposure],
    /// The equity (`E`).
    equity: Amount,
    /// The unspent loss budget (`L`).
    remaining_loss_budget: Amount,
    /// The purchases that need no approval in the rest of the session (`U`).
    unsigned_turnover: Amount,
    /// The largest tolerance of any position (`t`).
    max_tolerance: PartsPerBillion,
    /// The largest lag of any position (`g`).
    max_lag: PartsPerBillion,
}

impl AttackModel<'_> {
    /// Computes the maximum total shortfall against oracle prices.
    fn compute_shortfall(&self) -> Amount {
        let exit_shortfall: Amount =
            self.positions.iter().map(|position| position.tolerance.mul_ceil(position.value)).sum();
        let max_order_value =
            PartsPerBillion::from(self.grant.order_cap).mul_ceil(self.equity).min(self.grant.unsigned_cap);
        let last_purchase_shortfall = self.max_tolerance.mul_ceil(max_order_value);
        let final_exit_shortfall =
            (0..self.positions.len()).map(|index| self.compute_final_exit_shortfall(index)).max().unwrap_or_default();
        let round_trip_shortfall = self.max_tolerance.mul_ceil(self.compute_round_trip_volume());

        let budget_bound =
            self.remaining_loss_budget + self.apply_feed_swing(last_purchase_shortfall + final_exit_shortfall);
        let volume_bound = self.apply_feed_swing(exit_shortfall + round_trip_shortfall);
        budget_bound.min(volume_bound).max(self.apply_feed_swing(exit_shortfall))
    }

    /// Computes the shortfall of selling every position (`F`), if the last purchase was of `purchased_index`.
    ///
    /// That position is within its concentration cap. Equity is allocated to the highest tolerances first.
    fn compute_final_exit_shortfall(&self, purchased_index: usize) -> Amount {
        let mut sorted_positions: Vec<_> = self.positions.iter().enumerate().collect();
        sorted_positions.sort_by_key(|(_, position)| Reverse(position.tolerance));
        let mut unallocated_equity = self.equity;
        let mut shortfall = Amount::ZERO;
        for (index, position) in sorted_positions {
            let max_value = if index == purchased_index {
                position.concentration_cap.mul_ceil(self.equity)
            } else {
                position.compute_max_value(self.equity)
            };
            let value = max_value.min(unallocated_equity);
            unallocated_equity = unallocated_equity.saturating_sub(value);
            shortfall = shortfall + position.tolerance.mul_ceil(value);
        }
        shortfall
    }

    /// Computes the maximum loss from trading at oracle prices that deviate from the market.
    fn compute_lag_loss(&self) -> Amount {
        let exit_loss: Amount = self.positions.iter().map(|position| position.lag.mul_ceil(position.value)).sum();
        exit_loss + self.max_lag.mul_ceil(self.compute_round_trip_volume())
    }

    /// Computes the maximum loss on a deposit, as a ratio of the deposit.
    fn compute_deposit_loss_rate(&self) -> Bps {
        // With a deposit of 10,000 units, the loss in units equals the rate in basis points.
        let deposit = Amount(Bps::ONE.0.into());
        // The deposit itself can be sold. It also raises the order cap and every other asset's concentration cap.
        let cap_increases = self.positions.iter().map(|position| position.concentration_cap.mul_ceil(deposit));
        let min_cap_increase = cap_increases.clone().min().unwrap_or_default();
        let added_capacity = PartsPerBillion::from(self.grant.order_cap).mul_ceil(deposit)
            + cap_increases.sum::<Amount>().saturating_sub(min_cap_increase);
        let volume = if self.unsigned_turnover.is_zero() { deposit } else { deposit + added_capacity };
        let loss = self.apply_feed_swing(self.max_tolerance.mul_ceil(volume)) + self.max_lag.mul_ceil(deposit);
        u32::try_from(loss.min(deposit).0).map_or(Bps::ONE, Bps)
    }

    /// Returns the volume of buying and then selling the whole unsigned turnover (`2 × U`).
    fn compute_round_trip_volume(&self) -> Amount {
        self.unsigned_turnover + self.unsigned_turnover
    }

    /// Multiplies `value` by `(1 + max_lag)²` (`k`).
    ///
    /// A feed can move from one limit of its lag to the other, which inflates any value measured at oracle prices.
    fn apply_feed_swing(&self, value: Amount) -> Amount {
        let inflated_value = value + self.max_lag.mul_ceil(value);
        inflated_value + self.max_lag.mul_ceil(inflated_value)
    }
}

/// Returns the value of the purchases that need no approval, in the window at `now` and all later ones.
fn compute_remaining_unsigned_turnover(grant: &Grant, state: &AccountState, now: Timestamp) -> Amount {
    if state.halt.is_some() || state.signature_required || state.loss >= grant.loss_budget {
        return Amount::ZERO;
    }
    let last_window_index = grant.compute_window_index(grant.expiry - Seconds(1));
    let later_window_count = last_window_index - grant.compute_window_index(now);
    state.compute_remaining_unsigned_allowance(grant, now) + grant.unsigned_cap.mul_div(later_window_count.into(), 1)
}

/// Returns the `lag` for which the account's price of `asset` is within a factor of `1 + lag` of the market price.
fn compute_price_lag(grant: &Grant, snapshot: &Snapshot, feed_lags: &[Bps], asset: AssetIndex) -> PartsPerBillion {
    let granted_asset = &grant.assets[asset];
    match granted_asset.kind {
        AssetKind::Aave => PartsPerBillion::default(),
        AssetKind::Token => {
            let asset_lag = feed_lags.get(asset).copied().unwrap_or(Bps::ONE);
            let base_lag = feed_lags.get(BASE_ASSET).copied().unwrap_or(Bps::ONE);
            compute_cross_rate_lag(asset_lag, base_lag).max(compute_cross_rate_lag(base_lag, asset_lag))
        }
        AssetKind::Vault => {
            let (min_price, max_price) = granted_asset.compute_share_price_band();
            let price = snapshot.assets.get(asset).and_then(|reading| reading.share_price).unwrap_or(min_price);
            // A share price is rounded down by up to one unit.
            PartsPerBillion::from_relative_excess(price + Amount(1), min_price)
                .max(PartsPerBillion::from_relative_excess(max_price, price))
        }
    }
}

/// Returns `(1 + numerator_lag) / (1 - denominator_lag) - 1`, the error of a ratio of two feeds.
fn compute_cross_rate_lag(numerator_lag: Bps, denominator_lag: Bps) -> PartsPerBillion {
    let numerator = Amount(u128::from(Bps::ONE.0) + u128::from(numerator_lag.0));
    let denominator = Amount(denominator_lag.to_complement().0.into());
    PartsPerBillion::from_relative_excess(numerator, denominator)
}

/// Values each balance at its last price, ignoring the price's age, the vault bands and the sequencer's status.
///
/// Those conditions block the attacker only temporarily, so they do not reduce the bound.
fn compute_last_known_values(grant: &Grant, snapshot: &Snapshot) -> Vec<Option<Amount>> {
    let mut relaxed_grant = reset_share_anchors(Grant { sequencer: None, ..grant.clone() }, snapshot);
    for asset in &mut relaxed_grant.assets {
        asset.max_age = Seconds::MAX;
    }
    let prices = OraclePrices::from_snapshot(&relaxed_grant, snapshot);
    let compute_value = |asset: AssetIndex| match snapshot.assets.get(asset)?.balance? {
        Amount::ZERO => Some(Amount::ZERO),
        balance => prices.convert_to_base(asset, balance),
    };
    (0..grant.assets.len()).map(compute_value).collect()
}

/// Sets each asset's `share_anchor` to its share price in `snapshot`, or to zero if it has none.
fn reset_share_anchors(mut grant: Grant, snapshot: &Snapshot) -> Grant {
    for (asset, reading) in grant.assets.iter_mut().zip(&snapshot.assets) {
        asset.share_anchor = reading.share_price.unwrap_or_default();
    }
    grant
}
