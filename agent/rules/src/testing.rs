//! Builders for tests and benchmarks.

use belay_core::mandate::{ParameterValue, PlannerConfig};

use crate::find_rule;

/// Builds the configuration of the rule `name` from its defaults and `overrides`, which are key-value pairs.
///
/// # Panics
/// If the rule or one of the keys does not exist.
pub fn build_rule_config(name: &str, overrides: &[(&str, ParameterValue)]) -> PlannerConfig {
    let mut config = find_rule(name).unwrap_or_else(|| panic!("unknown rule `{name}`")).build_default_config();
    for (key, value) in overrides {
        let parameter = config.parameters.iter_mut().find(|parameter| parameter.key == *key);
        parameter.unwrap_or_else(|| panic!("rule `{name}` has no parameter `{key}`")).value = *value;
    }
    PlannerConfig::Rule(config)
}
