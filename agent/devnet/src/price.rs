//! US dollar prices: their supported range and their encoding as feed answers.

use std::ops::RangeInclusive;

use alloy::primitives::aliases::I192;
use belay_core::{Timestamp, invalid_input};
use eyre::{Result, ensure};
use rust_decimal::{Decimal, dec};

/// The US dollar prices that the feeds, the pool and the borrower's collateral all support.
pub const PRICE_RANGE: RangeInclusive<Decimal> = dec!(0.0001)..=dec!(10_000_000);

/// The number of decimals in a price feed's answer.
pub const FEED_DECIMALS: u32 = 8;
/// The answer of a price feed for one US dollar.
pub const FEED_UNIT: u64 = 10u64.pow(FEED_DECIMALS);

/// One point of a price path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PricePoint {
    /// The time in the source data. Only the differences between points matter.
    pub time: Timestamp,
    /// The price of WETH, in US dollars.
    pub price: Decimal,
}

/// Returns an invalid-input error if `price` is outside [`PRICE_RANGE`].
pub fn check_price(price: Decimal) -> Result<()> {
    ensure!(
        PRICE_RANGE.contains(&price),
        invalid_input!("a price must be from {} to {} dollars, not {price}", PRICE_RANGE.start(), PRICE_RANGE.end())
    );
    Ok(())
}

/// Converts `price` to a feed answer. Fails if it is outside [`PRICE_RANGE`].
pub fn to_feed_answer(price: Decimal) -> Result<I192> {
    check_price(price)?;
    Ok(I192::try_from((price * Decimal::from(FEED_UNIT)).round().mantissa())?)
}
