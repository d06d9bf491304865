//! The lending venue: ERC-4626 vaults and Aave V3.

use alloy::{primitives::U256, sol};
use belay_core::{
    mandate::NetworkConfig,
    quote::Quote,
    venue::{AssetClass, Venue},
};

use super::adapter::{ProtocolContract, QuoteRequest, VenueAdapter, VenueQuoteError};
use crate::{
    artifacts::{CreationCode, SharedContract, include_creation_code},
    assets::resolve_holder,
    lens::{CallHandle, MARKET_READER_CODE, Multicall, MulticallResults},
};

sol! {
    struct Swap {
        address give;
        uint8 giveKind;
        address get;
        uint8 getKind;
        uint256 amount;
        uint256 route;
    }
    function quoteLending(Swap order, address holder) returns (uint256 amountIn, uint256 amountOut);
}

/// The lending venue has a single route to each market.
const LENDING_ROUTE: u32 = 0;

static VENUE_CODE: CreationCode = include_creation_code!("LendingVenue");

impl SharedContract {
    /// Describes the lending venue contract, which is the same on every network.
    pub fn new_lending_venue() -> Self {
        Self::new("LendingVenue", &VENUE_CODE, &[])
    }
}

pub(super) struct LendingAdapter;

impl VenueAdapter for LendingAdapter {
    fn build_contract(&self, _network: &NetworkConfig) -> SharedContract {
        SharedContract::new_lending_venue()
    }

    /// Each market is reached through its asset's token.
    fn list_protocol_contracts(&self, _network: &NetworkConfig) -> Vec<ProtocolContract> {
        Vec::new()
    }

    /// Quotes only the whole order, because a market's price does not depend on the amount.
    fn build_quote_call(&self, request: &QuoteRequest) -> Result<Multicall, VenueQuoteError> {
        let QuoteRequest { order, asset_in, asset_out, account, .. } = *request;
        if AssetClass::new(order.asset_in, asset_in.kind) == AssetClass::Volatile
            || AssetClass::new(order.asset_out, asset_out.kind) == AssetClass::Volatile
        {
            return Err(VenueQuoteError::UnsupportedPair(Venue::Lending));
        }
        let swap = Swap {
            give: asset_in.token,
            giveKind: asset_in.kind as u8,
            get: asset_out.token,
            getKind: asset_out.kind as u8,
            amount: order.amount.into(),
            route: U256::from(LENDING_ROUTE),
        };
        let call = quoteLendingCall { order: swap, holder: resolve_holder(account) };
        Ok(Multicall::from_helper_call(&MARKET_READER_CODE, call))
    }

    fn decode_quotes(&self, results: &MulticallResults) -> Option<Vec<Quote>> {
        let quote = results.decode_return(&CallHandle::<quoteLendingCall>::FIRST)?;
        Some(vec![Quote { route: LENDING_ROUTE, amount_in: quote.amountIn.into(), amount_out: quote.amountOut.into() }])
    }
}
