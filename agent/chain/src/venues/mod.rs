//! The chain-specific part of each venue: its contract, its protocol's contracts and its quotes.
//!
//! To add a swap venue:
//!
//! 1. Write its `IVenue` contract in `contracts/src/venues/` and its quoter in `contracts/lens/`, and run
//!    `scripts/artifacts`.
//! 2. Add a variant to [`Venue`], with its stored name and category.
//! 3. Implement `VenueAdapter` in a new file in this directory, and register it in `get_adapter` below.
//! 4. Deploy the protocol and the venue contract in the devnet's genesis.

mod adapter;
mod lending;
mod uniswap_v3;

use belay_core::{
    mandate::{Mandate, NetworkConfig},
    venue::{Venue, VenueAddresses},
};

pub use self::adapter::ProtocolContract;
pub(crate) use self::adapter::{QuoteRequest, VenueAdapter, VenueQuoteError};
use crate::artifacts::SharedContract;

/// The registry: returns the implementation of `venue`.
pub(crate) fn get_adapter(venue: Venue) -> &'static dyn VenueAdapter {
    match venue {
        Venue::UniswapV3 => &uniswap_v3::UniswapV3Adapter,
        Venue::Lending => &lending::LendingAdapter,
    }
}

/// Computes the address of every venue's contract on `network`, deployed or not.
pub fn compute_venue_addresses(network: &NetworkConfig) -> VenueAddresses {
    VenueAddresses::from_fn(|venue| get_adapter(venue).build_contract(network).address)
}

/// Lists the contracts of the venues that `mandate` allows, in the mandate's order.
pub fn list_venue_contracts(mandate: &Mandate) -> Vec<SharedContract> {
    mandate.venues.iter().map(|&venue| get_adapter(venue).build_contract(&mandate.network)).collect()
}

/// Lists the third-party contracts that the venues of `mandate` require, apart from the assets' tokens.
pub fn list_protocol_contracts(mandate: &Mandate) -> Vec<ProtocolContract> {
    mandate.venues.iter().flat_map(|&venue| get_adapter(venue).list_protocol_contracts(&mandate.network)).collect()
}
