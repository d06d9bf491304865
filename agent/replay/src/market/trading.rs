//! Quotes and fills against the simulated pools and lending markets.

use belay_core::{
    Amount, Bps,
    account::{AssetIndex, BASE_ASSET},
    failure::QuoteError,
    local,
    quote::{Order, Quote, QuoteResult},
};

use super::state::SimulatedMarket;

/// The value of each side of a constant-product pool in whole base tokens, as on the devnet.
const POOL_DEPTH: u128 = 25_000_000;
/// The devnet's pool fee, converted from hundredths of a basis point.
const POOL_FEE: Bps = Bps(local::POOL_FEE / 100);

#[derive(Clone, Copy)]
enum SwapDirection {
    BaseToAsset,
    AssetToBase,
}

impl SimulatedMarket<'_> {
    /// Quotes each slice of `order` that has a non-zero output. Fails if either asset is in a data gap.
    pub fn quote_order(&self, order: &Order) -> QuoteResult {
        for asset in [order.asset_in, order.asset_out] {
            if asset != BASE_ASSET && !self.has_data(asset) {
                let symbol = self.assets[asset].config.symbol;
                return Err(QuoteError::new(format_args!("the file has no data on {symbol} for this time")));
            }
        }
        let quotes = order.iter_slices().map(|amount| self.quote_swap(order.asset_in, order.asset_out, amount));
        Ok(quotes.filter(|quote| !quote.amount_out.is_zero()).collect())
    }

    /// Quotes a trade of up to `max_amount_in`, routed through the base asset.
    ///
    /// A withdrawal is limited to the lending market's available cash.
    pub fn quote_swap(&self, asset_in: AssetIndex, asset_out: AssetIndex, max_amount_in: Amount) -> Quote {
        let amount_in = match &self.assets[asset_in].lending_market {
            Some(lending_market) => {
                max_amount_in.min(self.convert_value_to_amount(asset_in, lending_market.compute_available_cash()))
            }
            None => max_amount_in,
        };
        let value_in = self.compute_value(asset_in, amount_in);
        let proceeds = self.compute_pool_output(asset_in, value_in, SwapDirection::AssetToBase);
        let value_out = self.compute_pool_output(asset_out, proceeds, SwapDirection::BaseToAsset);
        Quote {
            route: if self.has_pool(asset_in) || self.has_pool(asset_out) { local::POOL_FEE } else { 0 },
            amount_in,
            amount_out: self.convert_value_to_amount(asset_out, value_out),
        }
    }

    fn has_pool(&self, asset: AssetIndex) -> bool {
        asset != BASE_ASSET && self.assets[asset].lending_market.is_none()
    }

    fn compute_pool_depth(&self) -> Amount {
        match self.get_active_stress_window() {
            Some(window) => window.pool_depth,
            None => Amount(POOL_DEPTH.saturating_mul(self.assets[BASE_ASSET].unit_scale)),
        }
    }

    /// Returns the output of the pool of `asset` for `value_in`, both in base units at the market price.
    ///
    /// An asset without a pool converts at no cost.
    fn compute_pool_output(&self, asset: AssetIndex, value_in: Amount, direction: SwapDirection) -> Amount {
        if !self.has_pool(asset) {
            return value_in;
        }
        let depth = self.compute_pool_depth();
        let base_reserve = Amount(depth.0.saturating_add_signed(self.assets[asset].pool_imbalance).max(1));
        let asset_reserve = depth.mul_div(depth.0, base_reserve.0);
        let net_value_in = POOL_FEE.to_complement().mul_floor(value_in);
        match direction {
            SwapDirection::BaseToAsset => asset_reserve.mul_div(net_value_in.0, (base_reserve + net_value_in).0),
            SwapDirection::AssetToBase => base_reserve.mul_div(net_value_in.0, (asset_reserve + net_value_in).0),
        }
    }

    /// Updates the pools' reserves and the lending markets' cash for an executed trade.
    pub fn apply_fill(&mut self, asset_in: AssetIndex, asset_out: AssetIndex, fill: Quote) {
        let value_in = self.compute_value(asset_in, fill.amount_in);
        let value_out = self.compute_value(asset_out, fill.amount_out);
        let to_signed = |value: Amount| i128::try_from(value.0).unwrap_or(i128::MAX);
        self.assets[asset_in].pool_imbalance -= to_signed(value_out);
        self.assets[asset_out].pool_imbalance += to_signed(value_in);
        if let Some(lending_market) = &mut self.assets[asset_in].lending_market {
            lending_market.withdrawn = lending_market.withdrawn + value_in;
        }
        if let Some(lending_market) = &mut self.assets[asset_out].lending_market {
            lending_market.withdrawn = lending_market.withdrawn.saturating_sub(value_out);
        }
    }

    /// Returns how much of `position_value` could be converted to the base asset now, within the asset's tolerance.
    pub fn compute_liquid_value(&self, asset: AssetIndex, position_value: Amount) -> Amount {
        if asset == BASE_ASSET {
            return position_value;
        }
        if !self.has_data(asset) {
            return Amount::ZERO;
        }
        let state = &self.assets[asset];
        let liquidity = match &state.lending_market {
            Some(lending_market) => lending_market.compute_available_cash(),
            None => state.config.tolerance.mul_floor(self.compute_pool_depth()),
        };
        position_value.min(liquidity)
    }
}
