//! The per-asset configuration of a mandate.

use alloy_primitives::Address;
use belay_primitives::{Bps, Seconds, Symbol, account::AssetKind};

/// An asset that the account may hold, with its price source and limits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssetConfig {
    /// The name by which planners and users refer to the asset.
    pub symbol: Symbol,
    /// Whether the asset is a token or a lending position.
    pub kind: AssetKind,
    /// The token contract.
    pub token: Address,
    /// The token's decimals.
    pub decimals: u8,
    /// The USD price feed. It is the zero address for a lending position.
    pub feed: Address,
    /// The expected interval between updates of `feed`.
    pub heartbeat: Seconds,
    /// The maximum age of a price that a trade may use.
    pub max_age: Seconds,
    /// The maximum shortfall of a fill against the oracle price.
    pub tolerance: Bps,
    /// The assumed deviation of `feed` from the market price. Only the loss bound uses it; no check does.
    pub feed_lag: Bps,
    /// The maximum share of equity in this asset.
    pub concentration_cap: Bps,
    /// The loss from the average cost at which the position is sold.
    pub stop_loss: Option<Bps>,
    /// The gain over the average cost at which the position is sold.
    pub take_profit: Option<Bps>,
    /// The limits of a lending position. `None` for a token.
    pub market: Option<MarketConfig>,
}

/// The limits of a position in a lending market.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MarketConfig {
    /// The maximum deviation of a vault's share price from its value at the grant, in either direction.
    pub band: Bps,
    /// The account's maximum share of the market.
    pub max_share: Bps,
    /// The utilisation at or above which the position is withdrawn.
    pub max_utilisation: Bps,
    /// The market facts that must be live before supplying, such as `utilisation`.
    pub required_facts: Vec<String>,
}
