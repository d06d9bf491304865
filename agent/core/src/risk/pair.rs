//! Resolves a proposal's symbols to a pair of assets, and the pair to a venue.

use super::violation::{CheckResult, Violation};
use crate::{
    Bps, Symbol,
    account::{AssetIndex, BASE_ASSET},
    portfolio::Portfolio,
    proposal::{Side, StrategyAction},
};

/// The asset that a trade sells and the asset that it buys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AssetPair {
    pub asset_in: AssetIndex,
    pub asset_out: AssetIndex,
}

impl AssetPair {
    /// Returns whether the trade buys the base asset.
    pub fn is_exit(self) -> bool {
        self.asset_out == BASE_ASSET
    }

    /// Returns whether the trade redeems a lending position for its underlying asset, which involves no market price.
    pub(super) fn is_redemption(self, portfolio: &Portfolio) -> bool {
        self.is_exit() && portfolio.is_lending_asset(self.asset_in)
    }

    /// Returns the asset that the proposal names.
    pub(super) fn get_proposal_asset(self) -> AssetIndex {
        if self.is_exit() { self.asset_in } else { self.asset_out }
    }

    /// Returns how far below the oracle price the account lets this pair fill.
    pub(super) fn get_tolerance(self, portfolio: &Portfolio) -> Bps {
        let assets = &portfolio.session.grant.assets;
        assets[self.asset_in].tolerance.max(assets[self.asset_out].tolerance)
    }
}

/// Returns the pair that `action` trades, and validates its stop-loss and take-profit.
pub(super) fn resolve_pair(portfolio: &Portfolio, action: &StrategyAction) -> CheckResult<AssetPair> {
    let asset = resolve_asset(portfolio, action.asset)?;
    if asset == BASE_ASSET {
        return Err(Violation::BaseAssetNamed { symbol: action.asset });
    }
    let pair = match (action.side, action.execution.funding_asset) {
        (Side::Buy, None) => AssetPair { asset_in: BASE_ASSET, asset_out: asset },
        (Side::Buy, Some(symbol)) => AssetPair { asset_in: resolve_asset(portfolio, symbol)?, asset_out: asset },
        (Side::Sell, None) => AssetPair { asset_in: asset, asset_out: BASE_ASSET },
        (Side::Sell, Some(_)) => return Err(Violation::FundingAssetOnSale),
    };
    if pair.asset_in == pair.asset_out {
        return Err(Violation::IdenticalAssets);
    }
    check_exit_prices(portfolio, action, asset)?;
    Ok(pair)
}

fn resolve_asset(portfolio: &Portfolio, symbol: Symbol) -> CheckResult<AssetIndex> {
    portfolio.mandate().find_asset_index(symbol.as_str()).ok_or(Violation::UnknownAsset { symbol })
}

fn check_exit_prices(portfolio: &Portfolio, action: &StrategyAction, asset: AssetIndex) -> CheckResult {
    if action.stop_loss.is_none() && action.take_profit.is_none() {
        return Ok(());
    }
    // Without a price, the freshness check holds the trade.
    let Some(price) = portfolio.get_oracle_price(asset) else { return Ok(()) };
    if let Some(stop_loss) = action.stop_loss
        && stop_loss >= price
    {
        return Err(Violation::StopLossNotBelowPrice { stop_loss, price });
    }
    if let Some(take_profit) = action.take_profit
        && take_profit <= price
    {
        return Err(Violation::TakeProfitNotAbovePrice { take_profit, price });
    }
    Ok(())
}

/// Returns the index of the mandate's venue that trades `pair`.
pub(super) fn select_venue(portfolio: &Portfolio, pair: AssetPair) -> CheckResult<usize> {
    let AssetPair { asset_in, asset_out } = pair;
    portfolio.mandate().select_venue(asset_in, asset_out).ok_or(Violation::NoVenue { asset_in, asset_out })
}
