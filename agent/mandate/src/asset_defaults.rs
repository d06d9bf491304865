//! The default configuration of tokens and lending markets, for both preset and custom assets.

use alloy_primitives::Address;
use belay_core::{
    Bps, Seconds, Symbol,
    account::AssetKind,
    mandate::{AssetConfig, MarketConfig},
};

/// Computes a feed's default `max_age`: its `heartbeat` plus a margin of 10%, clamped to between 10 and 60 minutes.
pub fn compute_max_age(heartbeat: Seconds) -> Seconds {
    heartbeat + (heartbeat / 10).clamp(Seconds::from_minutes(10), Seconds::HOUR)
}

/// Builds the default configuration of a token that `feed` prices.
pub fn build_token_config(
    symbol: Symbol,
    token: Address,
    decimals: u8,
    feed: Address,
    heartbeat: Seconds,
) -> AssetConfig {
    AssetConfig {
        symbol,
        kind: AssetKind::Token,
        token,
        decimals,
        feed,
        heartbeat,
        max_age: compute_max_age(heartbeat),
        tolerance: Bps::from_percent(1),
        feed_lag: Bps::from_percent(1),
        concentration_cap: Bps::from_percent(60),
        stop_loss: None,
        take_profit: None,
        market: None,
    }
}

/// Builds the default configuration of a position in a lending market of USDC.
pub fn build_market_config(symbol: Symbol, kind: AssetKind, token: Address) -> AssetConfig {
    let decimals = if kind == AssetKind::Vault { 18 } else { 6 };
    // A standard ERC-4626 vault does not report these facts.
    let required_facts =
        if kind == AssetKind::Aave { vec!["utilisation".into(), "withdrawable".into()] } else { Vec::new() };
    AssetConfig {
        kind,
        max_age: Seconds::ZERO,
        tolerance: Bps(10),
        feed_lag: Bps(0),
        market: Some(MarketConfig {
            band: Bps(0),
            max_share: Bps::from_percent(10),
            max_utilisation: Bps::from_percent(95),
            required_facts,
        }),
        ..build_token_config(symbol, token, decimals, Address::ZERO, Seconds::ZERO)
    }
}
