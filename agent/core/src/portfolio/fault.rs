//! The reasons that an asset's data is unusable.

use crate::{
    account::{AccountError, AssetIndex, BASE_ASSET},
    mandate::AssetConfig,
};

/// A price or a balance that cannot be relied on at this block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataFault {
    /// The account would reject an asset's price with this error.
    PriceRejected(AccountError),
    /// The base asset's dollar feed is stale or unreadable.
    BaseFeedUnavailable,
    /// The balance of this asset could not be read.
    BalanceUnavailable(AssetIndex),
}

impl DataFault {
    /// Formats the fault with the symbols of the mandate's `assets`.
    pub fn format_message(&self, assets: &[AssetConfig]) -> String {
        match self {
            Self::PriceRejected(error) => error.format_message(assets),
            Self::BaseFeedUnavailable => format!("{}'s dollar price is stale or missing", assets[BASE_ASSET].symbol),
            Self::BalanceUnavailable(asset) => format!("{}'s balance could not be read", assets[*asset].symbol),
        }
    }
}
