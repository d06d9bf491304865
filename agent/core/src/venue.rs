//! Venues, the contracts through which an account trades, and the rule that selects one for a pair of assets.
//!
//! Code outside the chain crate's venue implementations branches on [`VenueCategory`], never on a particular
//! [`Venue`].

use std::ops::Index;

use alloy_primitives::Address;
use belay_primitives::account::{AssetIndex, AssetKind, BASE_ASSET};
use strum::{EnumCount, VariantArray};

/// A venue that a mandate can allow. It displays as its name in `mandate.toml`.
///
/// The first variant of each category is that category's default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumCount, VariantArray)]
pub enum Venue {
    /// Uniswap V3 pools.
    UniswapV3,
    /// ERC-4626 vaults and Aave V3.
    Lending,
}

crate::stored_enum!(Venue {
    "uniswap_v3" => UniswapV3,
    "lending" => Lending,
});

impl Venue {
    /// Every venue, in declaration order.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The kind of trade that this venue executes.
    pub fn category(self) -> VenueCategory {
        match self {
            Self::UniswapV3 => VenueCategory::Swap,
            Self::Lending => VenueCategory::Lending,
        }
    }

    /// Formats the stored names of all venues as a comma-separated list, in declaration order.
    pub fn format_names() -> String {
        Self::ALL.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
    }
}

impl std::fmt::Display for Venue {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        serde::Serialize::serialize(self, formatter)
    }
}

/// The kind of trade that a venue executes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum VenueCategory {
    /// Exchanges one token for another.
    Swap,
    /// Moves the base asset into, out of or between lending positions.
    Lending,
}

impl VenueCategory {
    /// The category that trades the pair, or `None` for a lending position against a volatile token.
    pub fn from_pair(asset_in: AssetClass, asset_out: AssetClass) -> Option<Self> {
        use AssetClass::{Base, Lending, Volatile};
        match (asset_in, asset_out) {
            (Base | Volatile, Base | Volatile) => Some(Self::Swap),
            (Base | Lending, Base | Lending) => Some(Self::Lending),
            (Lending, Volatile) | (Volatile, Lending) => None,
        }
    }

    /// Returns the venue that a mandate gets for this category if it lists none.
    pub fn get_default_venue(self) -> Venue {
        *Venue::ALL.iter().find(|venue| venue.category() == self).expect("every category has a venue")
    }
}

/// The property of an asset that venue selection depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AssetClass {
    /// The base asset.
    Base,
    /// A token other than the base asset.
    Volatile,
    /// A lending position in the base asset.
    Lending,
}

impl AssetClass {
    /// Classifies the asset of `kind` at `index` in a mandate's asset list.
    pub fn new(index: AssetIndex, kind: AssetKind) -> Self {
        if kind.is_lending() {
            Self::Lending
        } else if index == BASE_ASSET {
            Self::Base
        } else {
            Self::Volatile
        }
    }
}

/// Returns the index of the first of `venues` that trades `asset_in` for `asset_out`, if any does.
pub fn select_venue(venues: &[Venue], asset_in: AssetClass, asset_out: AssetClass) -> Option<usize> {
    let category = VenueCategory::from_pair(asset_in, asset_out)?;
    venues.iter().position(|venue| venue.category() == category)
}

/// Lists the categories that are needed to trade each asset against the base asset, in declaration order.
///
/// `asset_kinds` is in mandate order, so it starts with the base asset.
pub fn list_required_categories(asset_kinds: impl IntoIterator<Item = AssetKind>) -> Vec<VenueCategory> {
    let required: Vec<_> = asset_kinds
        .into_iter()
        .enumerate()
        .filter(|(index, _)| *index != BASE_ASSET)
        .filter_map(|(index, kind)| VenueCategory::from_pair(AssetClass::Base, AssetClass::new(index, kind)))
        .collect();
    VenueCategory::VARIANTS.iter().copied().filter(|category| required.contains(category)).collect()
}

/// Lists the default venue of each category that [`list_required_categories`] returns for `asset_kinds`.
pub fn list_default_venues(asset_kinds: impl IntoIterator<Item = AssetKind>) -> Vec<Venue> {
    list_required_categories(asset_kinds).into_iter().map(VenueCategory::get_default_venue).collect()
}

/// Returns whether one of `venues` is of `category`.
pub fn has_category(venues: &[Venue], category: VenueCategory) -> bool {
    venues.iter().any(|venue| venue.category() == category)
}

/// The contract address of every venue on one network, indexed by [`Venue`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VenueAddresses([Address; Venue::COUNT]);

impl VenueAddresses {
    /// Calls `get_address` once for each venue.
    pub fn from_fn(mut get_address: impl FnMut(Venue) -> Address) -> Self {
        Self(std::array::from_fn(|index| get_address(Venue::ALL[index])))
    }
}

impl Index<Venue> for VenueAddresses {
    type Output = Address;

    fn index(&self, venue: Venue) -> &Address {
        &self.0[venue as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_venue_by_asset_classes() {
        use AssetClass::{Base, Lending, Volatile};
        let venues = [Venue::Lending, Venue::UniswapV3];
        for (first, second, expected) in [
            (Base, Volatile, Some(1)),
            (Volatile, Volatile, Some(1)),
            (Base, Lending, Some(0)),
            (Lending, Lending, Some(0)),
            (Lending, Volatile, None),
        ] {
            assert_eq!(select_venue(&venues, first, second), expected);
            assert_eq!(select_venue(&venues, second, first), expected);
        }
        assert_eq!(select_venue(&[Venue::Lending], Base, Volatile), None);
    }

    #[test]
    fn lists_default_venues_in_category_order() {
        use AssetKind::{Aave, Token, Vault};
        assert_eq!(list_default_venues([Token]), []);
        assert_eq!(list_default_venues([Token, Vault, Aave]), [Venue::Lending]);
        assert_eq!(list_default_venues([Token, Vault, Token]), [Venue::UniswapV3, Venue::Lending]);
    }

    #[test]
    fn displays_stored_name() {
        assert_eq!(Venue::UniswapV3.to_string(), "uniswap_v3");
    }
}
