//! Conversions between the ABI bindings and the account's data model.
//!
//! Every conversion from a `uint256` saturates.

use alloy_primitives::U256;

use super::{
    abi,
    grant::{AssetKind, Grant, GrantedAsset, SequencerConfig},
    halt::HaltReason,
    state::{AccountState, EquityThresholds},
};
use crate::{
    amounts::{Amount, Bps},
    time::{Seconds, Timestamp},
};

impl abi::Ratio {
    /// The ratio that leaves the equity thresholds unchanged.
    pub const ONE: Self = Self { numerator: U256::ONE, denominator: U256::ONE };

    /// Returns `after / before`, the ratio that rescales the equity thresholds, or [`Self::ONE`] if `before` is zero.
    pub fn from_equity_change(before: Amount, after: Amount) -> Self {
        if before.is_zero() { Self::ONE } else { Self { numerator: after.into(), denominator: before.into() } }
    }
}

impl abi::IBelayAccount::describeReturn {
    /// Converts to the latest grant, which is `None` before the first authorisation, and the account's state.
    pub fn into_parts(self) -> (Option<Grant>, AccountState) {
        let state = AccountState::from(&self.state);
        let grant = (state.grant != 0).then(|| Grant::from_abi(self.grant, state.grant));
        (grant, state)
    }
}

impl Grant {
    fn from_abi(grant: abi::Grant, number: u32) -> Self {
        let sequencer = (!grant.sequencer.is_zero()).then(|| SequencerConfig {
            feed: grant.sequencer,
            grace_period: Seconds(grant.sequencerGrace.saturating_to()),
        });
        Self {
            number,
            start: Timestamp(grant.start.saturating_to()),
            expiry: Timestamp(grant.expiry.saturating_to()),
            mandate_hash: grant.mandateHash,
            key: grant.key,
            approver: grant.approver,
            guardian: (!grant.guardian.is_zero()).then_some(grant.guardian),
            sequencer,
            reference_equity: grant.sizedFor.into(),
            turnover_cap: grant.turnoverCap.into(),
            unsigned_cap: grant.unsignedCap.into(),
            loss_budget: grant.lossBudget.into(),
            order_cap: Bps(grant.orderCap.saturating_to()),
            gas_budget: grant.gasBudget.into(),
            exit_gas_reserve: grant.exitGasReserve.into(),
            assets: grant.assets.iter().map(Into::into).collect(),
            venues: grant.venues,
        }
    }
}

impl From<&Grant> for abi::Grant {
    fn from(grant: &Grant) -> Self {
        Self {
            key: grant.key,
            approver: grant.approver,
            guardian: grant.guardian.unwrap_or_default(),
            sequencer: grant.sequencer.map(|sequencer| sequencer.feed).unwrap_or_default(),
            sequencerGrace: U256::from(grant.sequencer.map_or(0, |sequencer| sequencer.grace_period.0)),
            start: U256::from(grant.start.0),
            expiry: U256::from(grant.expiry.0),
            gasBudget: grant.gas_budget.into(),
            exitGasReserve: grant.exit_gas_reserve.into(),
            orderCap: U256::from(grant.order_cap.0),
            turnoverCap: grant.turnover_cap.into(),
            unsignedCap: grant.unsigned_cap.into(),
            lossBudget: grant.loss_budget.into(),
            sizedFor: grant.reference_equity.into(),
            mandateHash: grant.mandate_hash,
            assets: grant.assets.iter().map(Into::into).collect(),
            venues: grant.venues.clone(),
        }
    }
}

impl From<&abi::State> for AccountState {
    fn from(state: &abi::State) -> Self {
        Self {
            grant: state.grant,
            revoked: state.revoked,
            halt: state.halt.to_halt_reason(),
            trade_nonce: state.trades,
            window_index: state.window,
            turnover: state.turnover.into(),
            unsigned_turnover: state.unsignedTurnover.into(),
            signature_required: state.signatureRequired,
            loss: state.loss.into(),
            gas_spent: state.gasSpent.into(),
            thresholds: EquityThresholds {
                capital: state.marks.capital.into(),
                goal: state.marks.goal.into(),
                risk_threshold: state.marks.riskThreshold.into(),
            },
        }
    }
}

impl From<&GrantedAsset> for abi::Asset {
    fn from(asset: &GrantedAsset) -> Self {
        Self {
            token: asset.token,
            kind: asset.kind.into(),
            feed: asset.feed,
            maxAge: U256::from(asset.max_age.0),
            tolerance: U256::from(asset.tolerance.0),
            concentrationCap: U256::from(asset.concentration_cap.0),
            band: U256::from(asset.band.0),
            shareAnchor: asset.share_anchor.into(),
            decimals: U256::from(asset.decimals),
            feedDecimals: U256::from(asset.feed_decimals),
        }
    }
}

impl From<&abi::Asset> for GrantedAsset {
    fn from(asset: &abi::Asset) -> Self {
        Self {
            token: asset.token,
            kind: match asset.kind {
                abi::AssetKind::Vault => AssetKind::Vault,
                abi::AssetKind::Aave => AssetKind::Aave,
                abi::AssetKind::Spot | abi::AssetKind::__Invalid => AssetKind::Token,
            },
            feed: asset.feed,
            max_age: Seconds(asset.maxAge.saturating_to()),
            tolerance: Bps(asset.tolerance.saturating_to()),
            concentration_cap: Bps(asset.concentrationCap.saturating_to()),
            band: Bps(asset.band.saturating_to()),
            share_anchor: asset.shareAnchor.into(),
            decimals: asset.decimals.saturating_to(),
            feed_decimals: asset.feedDecimals.saturating_to(),
        }
    }
}

impl From<AssetKind> for abi::AssetKind {
    fn from(kind: AssetKind) -> Self {
        match kind {
            AssetKind::Token => Self::Spot,
            AssetKind::Vault => Self::Vault,
            AssetKind::Aave => Self::Aave,
        }
    }
}

impl From<EquityThresholds> for abi::Marks {
    fn from(thresholds: EquityThresholds) -> Self {
        Self {
            capital: thresholds.capital.into(),
            goal: thresholds.goal.into(),
            riskThreshold: thresholds.risk_threshold.into(),
        }
    }
}

impl From<HaltReason> for abi::HaltReason {
    fn from(reason: HaltReason) -> Self {
        match reason {
            HaltReason::RiskThreshold => Self::RiskThreshold,
            HaltReason::LossBudget => Self::LossBudget,
            HaltReason::Drawdown => Self::Drawdown,
            HaltReason::Probing => Self::Probing,
            HaltReason::Requested => Self::Requested,
        }
    }
}

impl abi::HaltReason {
    /// Returns `None` for an account that is not halted. An out-of-range value converts to `Requested`.
    pub fn to_halt_reason(self) -> Option<HaltReason> {
        match self {
            Self::None => None,
            Self::RiskThreshold => Some(HaltReason::RiskThreshold),
            Self::LossBudget => Some(HaltReason::LossBudget),
            Self::Drawdown => Some(HaltReason::Drawdown),
            Self::Probing => Some(HaltReason::Probing),
            Self::Requested | Self::__Invalid => Some(HaltReason::Requested),
        }
    }
}
