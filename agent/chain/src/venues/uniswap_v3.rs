//! The Uniswap V3 venue. A quote's route is the pool's fee tier.

use alloy::{primitives::Address, sol, sol_types::SolValue};
use belay_core::{mandate::NetworkConfig, quote::Quote};

use super::adapter::{ProtocolContract, QuoteRequest, VenueAdapter, VenueQuoteError};
use crate::{
    artifacts::{CreationCode, SharedContract, include_creation_code},
    lens::{CallHandle, Multicall, MulticallResults},
};

sol! {
    struct SwapQuote {
        uint32 fee;
        uint256 amountIn;
        uint256 amountOut;
    }
    function quoteSwap(address factory, address tokenIn, address tokenOut, uint128[] amountsIn) returns (SwapQuote[]);
}

static VENUE_CODE: CreationCode = include_creation_code!("UniswapV3Venue");
static QUOTER_CODE: CreationCode = include_creation_code!("PoolQuoter");

impl SharedContract {
    /// Describes the venue contract for the pools of `uniswap_factory`.
    pub fn new_uniswap_venue(uniswap_factory: Address) -> Self {
        Self::new("UniswapV3Venue", &VENUE_CODE, &uniswap_factory.abi_encode())
    }
}

pub(super) struct UniswapV3Adapter;

impl VenueAdapter for UniswapV3Adapter {
    fn build_contract(&self, network: &NetworkConfig) -> SharedContract {
        SharedContract::new_uniswap_venue(network.uniswap_factory)
    }

    fn list_protocol_contracts(&self, network: &NetworkConfig) -> Vec<ProtocolContract> {
        vec![ProtocolContract { name: "Uniswap's factory", address: network.uniswap_factory }]
    }

    fn build_quote_call(&self, request: &QuoteRequest) -> Result<Multicall, VenueQuoteError> {
        let call = quoteSwapCall {
            factory: request.network.uniswap_factory,
            tokenIn: request.asset_in.token,
            tokenOut: request.asset_out.token,
            amountsIn: request.order.iter_slices().map(|amount| amount.0).collect(),
        };
        Ok(Multicall::from_helper_call(&QUOTER_CODE, call))
    }

    fn decode_quotes(&self, results: &MulticallResults) -> Option<Vec<Quote>> {
        let quotes = results.decode_return(&CallHandle::<quoteSwapCall>::FIRST)?.into_iter().map(|quote| Quote {
            route: quote.fee,
            amount_in: quote.amountIn.into(),
            amount_out: quote.amountOut.into(),
        });
        Some(quotes.collect())
    }
}
