//! Stored forms of valuations.

use rust_decimal::Decimal;

use belay_primitives::account::EquityThresholds;

use super::{Holding, Holdings};
use crate::{Symbol, stored_struct};

stored_struct!(Holdings {
    "block" => block: u64,
    "equity" => equity: Option<Decimal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "liquid" => liquid_equity: Option<Decimal>,
    "marks" => thresholds: EquityThresholds,
    "assets" => assets: Vec<Holding>,
});

stored_struct!(Holding {
    "symbol" => symbol: Symbol,
    "balance" => balance: Option<Decimal>,
    "price" => price: Option<Decimal>,
});
