//! A parsed mandate, with every default filled in.

use alloy_primitives::{Address, B256, keccak256};
use belay_primitives::{
    Amount, Bps, Seconds,
    account::{AssetIndex, BASE_ASSET},
};
use rust_decimal::Decimal;

use super::{
    asset::AssetConfig,
    guardrails::Guardrails,
    level::{AutonomyLevel, LadderConfig},
    network::NetworkConfig,
    planning::PlanningConfig,
};
use crate::venue::{self, AssetClass, Venue};

/// The limits and configuration of one strategy. `Decimal` amounts are whole tokens of the base asset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mandate {
    /// The chain and its infrastructure contracts.
    pub network: NetworkConfig,
    /// The amount that the owner deposits.
    pub capital: Decimal,
    /// The equity at which the agent sells all positions.
    pub goal: Option<Decimal>,
    /// The equity at which the agent halts and sells all positions.
    pub risk_threshold: Decimal,
    /// Which trades the agent may execute without approval.
    pub level: AutonomyLevel,
    /// The maximum equity that may trade at [`AutonomyLevel::Approved`].
    pub trial_capital: Decimal,
    /// The strategy's lifetime from its first grant. With `None`, it runs for as long as the owner renews it.
    pub term: Option<Seconds>,
    /// The duration of one grant.
    pub session: Seconds,
    /// The price that stops and the risk threshold are compared with.
    pub pricing: PricingMode,
    /// The address that co-signs escalated trades. `None` means the owner.
    pub approver: Option<Address>,
    /// An address besides the owner that may halt or revoke the session.
    pub guardian: Option<Address>,
    /// The assets that the account may hold, base asset first, in the same order as in the grant.
    pub assets: Vec<AssetConfig>,
    /// The venues that the account may trade on, in the same order as in the grant.
    pub venues: Vec<Venue>,
    /// The limits that the account enforces.
    pub limits: AccountLimits,
    /// The limits that the agent enforces.
    pub guardrails: Guardrails,
    /// The deadlines of orders, approvals and the session.
    pub timeouts: Timeouts,
    /// The planner, its baseline and their inputs.
    pub planning: PlanningConfig,
    /// The evidence that a promotion requires.
    pub ladder: LadderConfig,
}

impl Mandate {
    /// Computes the hash that a grant stores on-chain: Keccak-256 of the mandate's stored JSON form.
    pub fn compute_hash(&self) -> B256 {
        keccak256(serde_json::to_vec(self).expect("serializing a mandate is infallible"))
    }

    /// Finds the index of the asset whose symbol matches `name`.
    pub fn find_asset_index(&self, name: &str) -> Option<AssetIndex> {
        self.assets.iter().position(|asset| asset.symbol.matches_name(name))
    }

    /// Returns the index in `venues` of the venue that trades `asset_in` for `asset_out`, if any does.
    pub fn select_venue(&self, asset_in: AssetIndex, asset_out: AssetIndex) -> Option<usize> {
        let classify_asset = |index: AssetIndex| AssetClass::new(index, self.assets[index].kind);
        venue::select_venue(&self.venues, classify_asset(asset_in), classify_asset(asset_out))
    }

    /// Converts whole tokens of the base asset to its base units, rounding down.
    pub fn to_base_units(&self, amount: Decimal) -> Amount {
        Amount::from_decimal_floor(amount, self.assets[BASE_ASSET].decimals).unwrap_or_default()
    }

    /// Returns the level at which the strategy starts. With real money, only a promotion allows a higher one.
    pub fn get_initial_level(&self) -> AutonomyLevel {
        AutonomyLevel::select_initial_level(&self.network, &self.planning.planner)
    }

    /// Estimates the gas price under normal network load, in wei per unit of gas.
    pub fn estimate_typical_fee(&self) -> Amount {
        self.guardrails.estimate_typical_fee()
    }
}

/// The price that stops and the risk threshold are compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PricingMode {
    /// The oracle price.
    Oracle,
    /// The lower of the oracle price and the pool price.
    LowerOfOracleAndPool,
}

/// The limits that the account contract enforces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccountLimits {
    /// The maximum purchase, as a share of equity at the time of the order.
    pub order_cap: Bps,
    /// The maximum total of purchases per 24 hours, as a share of equity at the grant.
    pub turnover_cap: Bps,
    /// The share of `turnover_cap` that needs no approval. It is granted as zero below [`AutonomyLevel::Bounded`].
    pub unsigned_share: Bps,
    /// The maximum total shortfall against the oracle per session, as a share of equity at the grant.
    pub loss_budget: Bps,
    /// The maximum gas spending per session, in wei.
    pub gas_budget: Amount,
    /// The gas price at which the exit reserve of `gas_budget` is sized, in wei per unit of gas.
    pub crash_fee: Amount,
}

/// The deadlines of orders, approvals and the session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timeouts {
    /// The time from a decision to its operation's deadline.
    pub order: Seconds,
    /// The time after which an unanswered approval request expires.
    pub approval: Seconds,
    /// What happens to positions when the session expires.
    pub at_expiry: ExpiryPolicy,
    /// How long before expiry settlement starts. The expiry warning is raised at four times this lead time.
    pub settlement_lead_time: Seconds,
}

/// What happens to positions when the session expires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpiryPolicy {
    /// Sells volatile positions, because no stop can trigger without a session. Keeps lending positions.
    Settle,
    /// Keeps all positions.
    Hold,
}
