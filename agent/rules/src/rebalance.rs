//! The `rebalance` rule: keeps each volatile asset at a fixed weight, and trades when the weight has drifted.

use belay_core::{
    Bps,
    mandate::{LooseningRule, ParameterKind, ParameterSpec, PercentRange},
    proposal::{Proposal, Side},
    view::PlannerView,
};

use crate::{
    definition::{RuleDefinition, RulePlanner},
    signal::{Signal, select_proposal},
    weights::{WEIGHT, get_live_weight, iter_volatile_assets, split_weight},
};

const MAX_DRIFT: ParameterSpec = ParameterSpec {
    key: "drift",
    kind: ParameterKind::Percent { range: PercentRange::ANY, default: Bps::from_percent(5) },
    loosening_rule: LooseningRule::Never,
    description: "Deviation from the target share that triggers a trade",
};

/// The registry entry.
pub const RULE: RuleDefinition = RuleDefinition {
    name: "rebalance",
    parameters: &[WEIGHT, MAX_DRIFT],
    requires_lending_market: false,
    validate_parameters: None,
    compute_history_window: None,
    build_planner: |config| {
        Ok(Box::new(RebalancePlanner {
            total_weight: config.get_parameter(&WEIGHT)?,
            max_drift: config.get_parameter(&MAX_DRIFT)?,
        }))
    },
};

struct RebalancePlanner {
    total_weight: Bps,
    max_drift: Bps,
}

impl RulePlanner for RebalancePlanner {
    fn create_proposal(&mut self, view: &PlannerView) -> Proposal {
        let target = split_weight(self.total_weight, view);
        // At least half the target, so that an empty position is bought even if `max_drift` exceeds the target.
        let min_weight = Bps(target.0.saturating_sub(self.max_drift.0).max(target.0 / 2)).to_fraction();
        let max_weight = Bps(target.0 + self.max_drift.0).to_fraction();
        let signals = iter_volatile_assets(view).filter_map(|asset| {
            let weight = get_live_weight(asset)?;
            if weight < min_weight {
                Some(Signal::new(Side::Buy, asset, target, "the weight is below its range"))
            } else if weight > max_weight {
                Some(Signal::new(Side::Sell, asset, target, "the weight is above its range"))
            } else {
                None
            }
        });
        select_proposal(view, signals, "every weight is within its range")
    }
}
