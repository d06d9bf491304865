//! Planner names: `manual`, each rule in the `belay-rules` registry, and `model`.

use belay_core::{
    InvalidInputError, invalid_input,
    mandate::{ModelConfig, ModelProvider, PlannerConfig},
};
use toml::Value;

use crate::codec::{ValueCodec, ValueError};

/// Lists the names of the planners that use no model.
pub fn list_deterministic_planner_names() -> Vec<&'static str> {
    [PlannerConfig::MANUAL_NAME].into_iter().chain(belay_rules::RULES.iter().map(|rule| rule.name)).collect()
}

/// Lists the names of all planners.
pub fn list_planner_names() -> Vec<&'static str> {
    let mut names = list_deterministic_planner_names();
    names.push(PlannerConfig::MODEL_NAME);
    names
}

/// Formats `names` for a help text, as in `a, b or c`.
pub fn format_choices(names: &[&str]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// Parses a planner's name into its default configuration. For `model`, the model name is left empty.
pub fn parse_planner(name: &str) -> Result<PlannerConfig, InvalidInputError> {
    PlannerCodec.parse_value(name).map_err(|error| invalid_input!("{error}"))
}

/// A planner's name, which parses to the planner's default configuration.
pub struct PlannerCodec;

impl ValueCodec for PlannerCodec {
    type Output = PlannerConfig;

    fn parse_value(&self, text: &str) -> Result<PlannerConfig, ValueError> {
        match text.to_lowercase().replace(['_', ' '], "-").as_str() {
            PlannerConfig::MANUAL_NAME => Ok(PlannerConfig::Manual),
            PlannerConfig::MODEL_NAME => Ok(PlannerConfig::Model(ModelConfig::new(ModelProvider::OpenAi, ""))),
            name if let Some(rule) = belay_rules::find_rule(name) => {
                Ok(PlannerConfig::Rule(rule.build_default_config()))
            }
            _ => Err(ValueError::UnknownChoice { choices: list_planner_names().join(", ") }),
        }
    }

    fn format_value(&self, value: &PlannerConfig) -> Value {
        value.get_name().into()
    }
}
