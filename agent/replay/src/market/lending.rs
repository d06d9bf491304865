//! A simulated lending market.

use belay_core::{Amount, Bps, Seconds, account::BASE_ASSET, mandate::Mandate, snapshot::MarketReading};

use crate::{
    defaults::{DEFAULT_SUPPLY_RATE, DEFAULT_UTILISATION, compute_default_market_size},
    series::LendingSample,
};

/// The liquidity index at the start of a replay, which represents 1.
pub const INITIAL_LIQUIDITY_INDEX: u128 = 1_000_000_000_000_000;

/// A lending market that follows a series of samples. Amounts are in base units.
pub struct SimulatedLendingMarket {
    /// The number of base units in a dollar.
    unit_scale: u128,
    supply_rate: Bps,
    utilisation: Bps,
    supplied: Amount,
    cash: Amount,
    /// The strategy's net withdrawals. The samples do not reflect them, so they are deducted from `cash`.
    pub withdrawn: Amount,
    /// The current value of a deposit of [`INITIAL_LIQUIDITY_INDEX`] made at the start.
    pub liquidity_index: u128,
}

impl SimulatedLendingMarket {
    pub fn new(mandate: &Mandate) -> Self {
        let unit_scale = 10u128.saturating_pow(mandate.assets[BASE_ASSET].decimals.into());
        let supplied = Amount(unit_scale).mul_div(compute_default_market_size(mandate).into(), 1);
        Self {
            unit_scale,
            supply_rate: DEFAULT_SUPPLY_RATE,
            utilisation: DEFAULT_UTILISATION,
            supplied,
            cash: DEFAULT_UTILISATION.to_complement().mul_floor(supplied),
            withdrawn: Amount::ZERO,
            liquidity_index: INITIAL_LIQUIDITY_INDEX,
        }
    }

    /// Adopts the values of `sample`. A missing rate or cash amount is derived from the utilisation.
    pub fn apply_sample(&mut self, sample: LendingSample) {
        let to_base_units = |dollars: u64| Amount(self.unit_scale).mul_div(dollars.into(), 1);
        self.utilisation = sample.utilisation.unwrap_or(self.utilisation);
        self.supply_rate = sample.supply_rate.unwrap_or_else(|| compute_supply_rate(self.utilisation));
        self.supplied = sample.supplied.map_or(self.supplied, to_base_units);
        self.cash = sample.cash.map_or(self.utilisation.to_complement().mul_floor(self.supplied), to_base_units);
    }

    pub fn accrue_interest(&mut self, elapsed: Seconds) {
        let annual_interest = self.supply_rate.mul_floor(Amount(self.liquidity_index));
        let interest = annual_interest.mul_div(elapsed.0.into(), Seconds::YEAR.0.into());
        self.liquidity_index = self.liquidity_index.saturating_add(interest.0);
    }

    pub fn compute_available_cash(&self) -> Amount {
        self.cash.saturating_sub(self.withdrawn)
    }

    pub fn to_reading(&self) -> MarketReading {
        MarketReading {
            supply_rate: Some(self.supply_rate),
            utilisation: Some(self.utilisation),
            total_supplied: Some(self.supplied),
            withdrawable: Some(self.compute_available_cash()),
            supply_capacity: Some(self.supplied),
            paused: Some(false),
            frozen: Some(false),
            bad_debt: Some(Amount::ZERO),
        }
    }
}

/// Returns the supply rate when borrowers pay 1% at zero utilisation, 4% at 90% and 16% at 100%.
fn compute_supply_rate(Bps(utilisation): Bps) -> Bps {
    const KINK: u32 = 9_000;
    let borrow_rate = if utilisation <= KINK { 100 + utilisation / 30 } else { 400 + (utilisation - KINK) * 6 / 5 };
    Bps(borrow_rate * utilisation / Bps::ONE.0)
}
