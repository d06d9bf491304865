//! A common interface over rule planners and the language-model planner.

use std::time::Duration;

use belay_core::{Symbol, Timestamp, proposal::PlannerResponse, view::PlannerView};
use belay_rules::RulePlanner;
use rust_decimal::Decimal;

use crate::model::ModelPlanner;

/// The planner that a mandate configures.
pub enum Planner {
    /// A deterministic rule, which performs no I/O.
    Rule(Box<dyn RulePlanner>),
    /// A language model.
    Model(Box<ModelPlanner>),
}

impl Planner {
    /// Requests a proposal for `view`. `preferences` are the owner's notes on denied proposals, oldest first.
    pub async fn request_proposal(&mut self, view: &PlannerView, preferences: &[String]) -> PlannerResponse {
        match self {
            Self::Rule(planner) => planner.create_proposal(view).into(),
            Self::Model(planner) => planner.request_proposal(view, preferences).await,
        }
    }

    /// Records a historical price that precedes the next view. Each asset's prices must arrive oldest first.
    pub fn record_price(&mut self, asset: Symbol, time: Timestamp, price: Decimal) {
        match self {
            Self::Rule(planner) => planner.record_price(asset, time, price),
            Self::Model(planner) => planner.record_price(asset, time, price),
        }
    }

    /// Returns the time that the last request spent reading research sources, or `None` if it read none.
    pub fn get_research_duration(&self) -> Option<Duration> {
        match self {
            Self::Rule(_) => None,
            Self::Model(planner) => planner.research_duration(),
        }
    }
}
