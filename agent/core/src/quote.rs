//! Orders, and the quotes that a venue returns for them.

mod stored;

use belay_primitives::account::AssetIndex;

use crate::{Amount, failure::QuoteError};

/// A proposal with its symbols resolved to indices and its size to base units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    /// The asset to sell.
    pub asset_in: AssetIndex,
    /// The asset to buy.
    pub asset_out: AssetIndex,
    /// An index into the grant's venues.
    pub venue_index: usize,
    /// The amount to sell, in base units of `asset_in`.
    pub amount: Amount,
    /// Whether a part may be traded if the venue lacks the liquidity for the whole amount.
    pub is_divisible: bool,
}

impl Order {
    const MAX_HALVING_COUNT: u32 = 9;

    /// Iterates over the non-zero amounts to quote: the whole amount and, if the order is divisible, successive halves.
    pub fn iter_slices(&self) -> impl Iterator<Item = Amount> + use<> {
        let amount = self.amount;
        let max_halving_count = if self.is_divisible { Self::MAX_HALVING_COUNT } else { 0 };
        (0..=max_halving_count)
            .map(move |halving_count| Amount(amount.0 >> halving_count))
            .filter(|slice| !slice.is_zero())
    }
}

/// The result of trading one slice of an order on the venue's best route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quote {
    /// The venue's identifier of the route, such as a pool's fee tier.
    pub route: u32,
    /// The amount sold, which is less than the slice if liquidity runs out.
    pub amount_in: Amount,
    /// The amount bought.
    pub amount_out: Amount,
}

/// A quote for each slice that the venue can fill, largest first, or the error of the request.
pub type QuoteResult = Result<Vec<Quote>, QuoteError>;
