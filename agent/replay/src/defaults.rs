//! The market values that a replay assumes where no file provides them.

use belay_core::{Bps, mandate::Mandate};
use rust_decimal::prelude::ToPrimitive;

use crate::series::UsdPrice;

/// The price of a token that has no file, and of the gas token if the mandate does not list it.
pub const DEFAULT_PRICE: UsdPrice = UsdPrice(2_500 * UsdPrice::ONE.0);
/// The annual supply rate of a lending market that has no file.
pub const DEFAULT_SUPPLY_RATE: Bps = Bps::from_percent(4);
/// The utilisation of a lending market until a sample provides one.
pub const DEFAULT_UTILISATION: Bps = Bps::from_percent(70);

/// Returns a lending market's default total supply in dollars, large enough that the capital is a small share of it.
pub fn compute_default_market_size(mandate: &Mandate) -> u64 {
    mandate.capital.to_u64().unwrap_or(u64::MAX).saturating_mul(50).max(10_000_000)
}
