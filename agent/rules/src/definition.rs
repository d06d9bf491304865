//! The interface that each rule implements.

use belay_core::{
    Seconds, Symbol, Timestamp,
    mandate::{InvalidParameterError, ParameterSpec, RuleConfig, RuleParameter},
    proposal::Proposal,
    view::PlannerView,
};
use rust_decimal::Decimal;

/// A planner that follows a fixed rule.
pub trait RulePlanner: Send {
    /// Proposes a trade or a hold for `view`. A replay calls this on every bar, so a hold should not allocate.
    fn create_proposal(&mut self, view: &PlannerView) -> Proposal;

    /// Records a price from before the first view. The prices of each asset arrive oldest first.
    fn record_price(&mut self, _asset: Symbol, _time: Timestamp, _price: Decimal) {}
}

/// A function of a rule's parameter values.
type ConfigFunction<T> = fn(&RuleConfig) -> Result<T, InvalidParameterError>;

/// A rule's entry in the registry.
#[derive(Clone, Copy, Debug)]
pub struct RuleDefinition {
    /// The rule's `kind` in `mandate.toml`, in kebab case.
    pub name: &'static str,
    /// The rule's keys in `[planner]` or `[baseline]`.
    ///
    /// Mandate hashes cover these keys, their order and their defaults, so a released rule must not change them.
    pub parameters: &'static [ParameterSpec],
    /// Whether a mandate with this rule must contain a lending market.
    pub requires_lending_market: bool,
    /// Checks requirements that involve more than one parameter. Each parameter's range is already checked.
    pub validate_parameters: Option<ConfigFunction<()>>,
    /// Computes how much price history the planner needs at startup.
    pub compute_history_window: Option<ConfigFunction<Seconds>>,
    /// Builds the planner.
    pub build_planner: ConfigFunction<Box<dyn RulePlanner>>,
}

impl RuleDefinition {
    /// Builds the rule's configuration with every parameter at its default.
    pub fn build_default_config(&self) -> RuleConfig {
        let parameters = self
            .parameters
            .iter()
            .map(|spec| RuleParameter { key: spec.key.into(), value: spec.kind.get_default_value() });
        RuleConfig { name: self.name.into(), parameters: parameters.collect() }
    }
}
