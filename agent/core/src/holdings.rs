//! The valuation of the account that the journal stores.

mod stored;

use belay_primitives::account::EquityThresholds;
use rust_decimal::Decimal;

use crate::Symbol;

/// The account's balances and equity at one block, in whole tokens. `None` means unreadable or unpriced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holdings {
    /// The block's number.
    pub block: u64,
    /// The value of all holdings, in the base asset.
    pub equity: Option<Decimal>,
    /// Equity without the amounts that lending markets cannot repay now.
    pub liquid_equity: Option<Decimal>,
    /// The account's capital, goal and risk threshold, in base units.
    pub thresholds: EquityThresholds,
    /// One entry for each of the mandate's assets, with the base asset first.
    pub assets: Vec<Holding>,
}

/// One asset's balance and price.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holding {
    /// The asset's symbol in the mandate.
    pub symbol: Symbol,
    /// The balance in whole tokens.
    pub balance: Option<Decimal>,
    /// The oracle price of one whole token, in the base asset.
    pub price: Option<Decimal>,
}
