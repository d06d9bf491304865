//! Rule planners, which propose trades without a language model and serve as baselines for one.
//!
//! This crate is pure, and `belay-core` is its only workspace dependency. Each rule is one module that declares a
//! [`RuleDefinition`]. To add a rule, write that module and list it in [`RULES`]: mandate parsing, validation, diffs
//! and help texts derive from the registry.

mod asset_map;
mod definition;
mod signal;
pub mod testing;
mod weights;

mod buy_and_hold;
mod equal_weight;
mod rebalance;
mod trend;
mod yield_band;

use belay_core::{
    Seconds,
    mandate::{InvalidParameterError, PlannerConfig, RuleConfig},
    proposal::Proposal,
    view::PlannerView,
};
pub use definition::{RuleDefinition, RulePlanner};
pub use yield_band::find_unwind_utilisation;

/// Every rule, in the order in which messages and help texts list them.
pub const RULES: &[RuleDefinition] =
    &[buy_and_hold::RULE, rebalance::RULE, trend::RULE, yield_band::RULE, equal_weight::RULE];

/// The reason that [`build_planner`] failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildPlannerError {
    /// The configuration is for a model planner.
    #[error("the mandate's planner is a model, not a rule")]
    ModelPlanner,
    /// No rule in [`RULES`] has this name.
    #[error("this version of Belay has no rule planner named `{0}`")]
    UnknownRule(String),
    /// A parameter of the rule is missing or has the wrong type.
    #[error("invalid rule planner parameter: {0}")]
    InvalidParameter(#[from] InvalidParameterError),
}

/// Finds the rule that has exactly this `name`.
pub fn find_rule(name: &str) -> Option<&'static RuleDefinition> {
    RULES.iter().find(|rule| rule.name == name)
}

/// Builds the planner that `config` describes. For [`PlannerConfig::Manual`], that planner always holds.
pub fn build_planner(config: &PlannerConfig) -> Result<Box<dyn RulePlanner>, BuildPlannerError> {
    match config {
        PlannerConfig::Manual => Ok(Box::new(ManualPlanner)),
        PlannerConfig::Rule(config) => {
            let rule = find_rule(&config.name).ok_or_else(|| BuildPlannerError::UnknownRule(config.name.clone()))?;
            Ok((rule.build_planner)(config)?)
        }
        PlannerConfig::Model(_) => Err(BuildPlannerError::ModelPlanner),
    }
}

/// Computes how much price history to pass to [`RulePlanner::record_price`] at startup.
///
/// Returns `None` if the rule uses no history, or if [`build_planner`] rejects `config`.
pub fn compute_history_window(config: &RuleConfig) -> Option<Seconds> {
    let compute_window = find_rule(&config.name)?.compute_history_window?;
    compute_window(config).ok()
}

/// Checks the requirements of a rule that involve more than one parameter.
pub fn validate_parameters(config: &RuleConfig) -> Result<(), InvalidParameterError> {
    match find_rule(&config.name).and_then(|rule| rule.validate_parameters) {
        Some(validate) => validate(config),
        None => Ok(()),
    }
}

/// Returns whether `config` is a rule that requires at least one lending market in the mandate.
pub fn requires_lending_market(config: &PlannerConfig) -> bool {
    let PlannerConfig::Rule(config) = config else { return false };
    find_rule(&config.name).is_some_and(|rule| rule.requires_lending_market)
}

struct ManualPlanner;

impl RulePlanner for ManualPlanner {
    fn create_proposal(&mut self, _view: &PlannerView) -> Proposal {
        Proposal::new_hold("the manual planner never proposes by itself")
    }
}
