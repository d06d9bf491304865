//! The `buy-and-hold` rule: buys each volatile asset once and never trades it again.

use belay_core::{
    Bps,
    proposal::{Proposal, Side},
    view::PlannerView,
};

use crate::{
    asset_map::AssetMap,
    definition::{RuleDefinition, RulePlanner},
    signal::{Signal, select_proposal},
    weights::{DUST_WEIGHT, WEIGHT, get_live_weight, has_reached_target, iter_volatile_assets, split_weight},
};

/// The registry entry.
pub const RULE: RuleDefinition = RuleDefinition {
    name: "buy-and-hold",
    parameters: &[WEIGHT],
    requires_lending_market: false,
    validate_parameters: None,
    compute_history_window: None,
    build_planner: |config| {
        Ok(Box::new(BuyAndHoldPlanner { total_weight: config.get_parameter(&WEIGHT)?, stages: AssetMap::new() }))
    },
};

struct BuyAndHoldPlanner {
    total_weight: Bps,
    stages: AssetMap<PurchaseStage>,
}

#[derive(Clone, Copy, PartialEq)]
enum PurchaseStage {
    NotStarted,
    InProgress,
    Complete,
}

impl RulePlanner for BuyAndHoldPlanner {
    fn create_proposal(&mut self, view: &PlannerView) -> Proposal {
        let target_weight = split_weight(self.total_weight, view);
        let signals = iter_volatile_assets(view).filter_map(|asset| {
            let weight = get_live_weight(asset)?;
            let is_held = weight >= DUST_WEIGHT;
            // A position that exists in the first view was bought before a restart.
            let initial_stage = if is_held { PurchaseStage::Complete } else { PurchaseStage::NotStarted };
            let stage = self.stages.get_or_insert_with(asset.symbol, || initial_stage);
            *stage = match *stage {
                PurchaseStage::Complete => return None,
                _ if has_reached_target(weight, target_weight) => PurchaseStage::Complete,
                _ if is_held => PurchaseStage::InProgress,
                // A stop or the owner sold the partial position.
                PurchaseStage::InProgress => PurchaseStage::Complete,
                PurchaseStage::NotStarted => PurchaseStage::NotStarted,
            };
            (*stage != PurchaseStage::Complete)
                .then(|| Signal::new(Side::Buy, asset, target_weight, "the opening purchase"))
        });
        select_proposal(view, signals, "the opening purchases are made")
    }
}
