//! The grant: the roles, limits, assets and venues that the owner authorises for one session.

use alloy_primitives::{Address, B256};

use crate::{
    amounts::{Amount, Bps},
    time::{Seconds, Timestamp},
};

/// An index into [`Grant::assets`].
pub type AssetIndex = usize;

/// The index of the base asset. All values are denominated in it, and a trade into it is an exit.
pub const BASE_ASSET: AssetIndex = 0;

/// The maximum length of [`Grant::assets`].
pub const MAX_ASSETS: usize = 8;

/// The length of the fixed, half-open windows in which turnover accumulates. The first begins at [`Grant::start`].
pub const TURNOVER_WINDOW: Seconds = Seconds::DAY;

/// The immutable parameters of one session. [`AccountState`](super::AccountState) holds the mutable counters.
///
/// Amounts are in units of the base asset, except where a field says wei.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    /// The grant's sequence number on its account, from 1. The account assigns it.
    pub number: u32,
    /// The timestamp of the block that included the grant.
    ///
    /// The account overwrites it. If the submitted value was later, the account reduces `expiry` by the difference.
    pub start: Timestamp,
    /// The first second at which the session is expired.
    pub expiry: Timestamp,
    /// The hash of the mandate from which the grant was built.
    pub mandate_hash: B256,
    /// The address of the session key.
    pub key: Address,
    /// The address whose signature exempts a trade from `unsigned_cap`.
    pub approver: Address,
    /// An address that may restrict the session in addition to the owner.
    pub guardian: Option<Address>,
    /// The sequencer uptime check, on a network that has a sequencer.
    pub sequencer: Option<SequencerConfig>,
    /// The equity from which `turnover_cap`, `unsigned_cap` and `loss_budget` were computed.
    pub reference_equity: Amount,
    /// The maximum total value of purchases in one turnover window.
    pub turnover_cap: Amount,
    /// The part of `turnover_cap` that needs no approval.
    pub unsigned_cap: Amount,
    /// The cumulative shortfall against oracle prices at which the account halts purchases.
    pub loss_budget: Amount,
    /// The maximum value of one purchase, as a ratio of equity.
    pub order_cap: Bps,
    /// The maximum total prefund of the session's operations, in wei.
    pub gas_budget: Amount,
    /// The part of `gas_budget` that purchases cannot spend, in wei.
    pub exit_gas_reserve: Amount,
    /// The tradable assets. The first is the base asset.
    pub assets: Vec<GrantedAsset>,
    /// The addresses of the venue contracts through which the session may trade.
    pub venues: Vec<Address>,
}

impl Grant {
    /// Returns the index of the turnover window that contains `time`, or 0 if `time` is before `start`.
    #[inline]
    pub fn compute_window_index(&self, time: Timestamp) -> u64 {
        time.saturating_duration_since(self.start) / TURNOVER_WINDOW
    }
}

/// The parameters of the account's sequencer uptime check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SequencerConfig {
    /// The address of the sequencer uptime feed.
    pub feed: Address,
    /// The uptime that the sequencer must exceed before the account accepts feed prices.
    pub grace_period: Seconds,
}

/// How the account values an asset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AssetKind {
    /// An ERC-20 token that is priced by its own feed.
    #[default]
    Token,
    /// Shares of an ERC-4626 vault of the base asset.
    Vault,
    /// An Aave V3 aToken of the base asset.
    Aave,
}

impl AssetKind {
    /// Returns whether the asset is a lending position in the base asset.
    #[inline]
    pub fn is_lending(self) -> bool {
        self != Self::Token
    }
}

/// One asset of a grant, with its pricing parameters and limits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GrantedAsset {
    /// The address of the token contract.
    pub token: Address,
    /// How the asset is valued.
    pub kind: AssetKind,
    /// The address of the price feed. A lending position has none, because it is valued directly in the base asset.
    pub feed: Address,
    /// The maximum age of the feed's answer.
    pub max_age: Seconds,
    /// The maximum shortfall of a trade against oracle prices, as a ratio of the input's value.
    pub tolerance: Bps,
    /// The maximum value of the position after a purchase, as a ratio of equity.
    pub concentration_cap: Bps,
    /// The maximum deviation of a vault's share price from `share_anchor`, in either direction.
    pub band: Bps,
    /// The price of one whole vault share at authorisation, in units of the base asset. The account sets it.
    pub share_anchor: Amount,
    /// The token's decimals. The account sets it.
    pub decimals: u8,
    /// The decimals of the feed's answer. The account sets it.
    pub feed_decimals: u8,
}

impl GrantedAsset {
    /// Returns the inclusive `(minimum, maximum)` price of one whole vault share that the account accepts.
    #[inline]
    pub fn compute_share_price_band(&self) -> (Amount, Amount) {
        let max_deviation = self.band.mul_floor(self.share_anchor);
        (self.share_anchor.saturating_sub(max_deviation), self.share_anchor + max_deviation)
    }
}
