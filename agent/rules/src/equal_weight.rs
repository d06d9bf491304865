//! The `even` rule: divides equity equally among the lending markets, regardless of their rates.
//!
//! It never withdraws. Only the mandate's limits trigger an exit.

use belay_core::{
    Bps,
    proposal::{Proposal, Side},
    view::PlannerView,
};

use crate::{
    definition::{RuleDefinition, RulePlanner},
    signal::{Signal, select_proposal},
    weights::{divide_weight, get_live_weight, has_reached_target},
};

/// The registry entry.
pub const RULE: RuleDefinition = RuleDefinition {
    name: "even",
    parameters: &[],
    requires_lending_market: true,
    validate_parameters: None,
    compute_history_window: None,
    build_planner: |_| Ok(Box::new(EqualWeightPlanner)),
};

struct EqualWeightPlanner;

impl RulePlanner for EqualWeightPlanner {
    fn create_proposal(&mut self, view: &PlannerView) -> Proposal {
        let markets = view.assets.iter().filter(|asset| asset.market.is_some());
        let target_weight = divide_weight(Bps::ONE, markets.clone().count());
        let signals = markets
            .filter(|asset| get_live_weight(asset).is_some_and(|weight| !has_reached_target(weight, target_weight)))
            .map(|asset| Signal::new(Side::Buy, asset, target_weight, "the market has less than its even share"));
        select_proposal(view, signals, "every market has its even share")
    }
}
