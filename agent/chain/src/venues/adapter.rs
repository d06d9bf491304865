//! The trait that each venue implements.

use alloy::primitives::Address;
use belay_core::{
    account::AssetIndex,
    mandate::{AssetConfig, NetworkConfig},
    quote::{Order, Quote},
    venue::Venue,
};

use crate::{
    artifacts::SharedContract,
    lens::{Multicall, MulticallResults},
    rpc::RpcError,
};

/// One venue's contracts and quoting. Implementations perform no I/O, so every quote is exactly one round trip.
pub(crate) trait VenueAdapter: Sync {
    /// Describes the venue's `IVenue` contract on `network`: its init code and address.
    fn build_contract(&self, network: &NetworkConfig) -> SharedContract;

    /// Lists the third-party contracts that must exist on `network`, apart from the assets' tokens.
    fn list_protocol_contracts(&self, network: &NetworkConfig) -> Vec<ProtocolContract>;

    /// Builds the multicall that quotes `request`. It must not require the account to hold the input asset.
    fn build_quote_call(&self, request: &QuoteRequest) -> Result<Multicall, VenueQuoteError>;

    /// Decodes the results of [`Self::build_quote_call`], largest slice first. Returns `None` if the call failed.
    fn decode_quotes(&self, results: &MulticallResults) -> Option<Vec<Quote>>;
}

/// A third-party contract that a venue depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProtocolContract {
    /// The contract's name in diagnostics.
    pub name: &'static str,
    /// Its address on the mandate's network.
    pub address: Address,
}

/// An order with the configuration that quoting it requires.
pub(crate) struct QuoteRequest<'a> {
    pub order: &'a Order,
    pub asset_in: &'a AssetConfig,
    pub asset_out: &'a AssetConfig,
    pub network: &'a NetworkConfig,
    /// `None` when the strategy has no account.
    pub account: Option<Address>,
}

/// An order could not be quoted.
#[derive(Debug, thiserror::Error)]
pub(crate) enum VenueQuoteError {
    #[error("the mandate has no asset at index {0}")]
    UnknownAsset(AssetIndex),
    #[error("the mandate has no venue at index {0}")]
    UnknownVenue(usize),
    #[error("the {0} venue does not trade this pair of assets")]
    UnsupportedPair(Venue),
    #[error("the quote call for the {0} venue failed")]
    CallFailed(Venue),
    #[error(transparent)]
    Rpc(#[from] RpcError),
}
