//! The part of a mandate that planners are built from. It contains no threshold.

use std::{fmt, str::FromStr};

use belay_primitives::{InvalidInputError, Seconds, invalid_input};

use super::parameters::{ParameterSpec, ParameterType, ParameterValue};

/// The planner, its baseline and their inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlanningConfig {
    /// The planner that proposes trades.
    pub planner: PlannerConfig,
    /// The planner that `planner` is compared with. It is never a model.
    pub baseline: PlannerConfig,
    /// The minimum interval between two requests to the planner.
    pub cadence: Seconds,
    /// The owner's instructions for models.
    pub guidance: String,
    /// The model that reviews each trade.
    pub reviewer: Option<ModelConfig>,
    /// The data sources of a model planner.
    pub research: Vec<ResearchConfig>,
    /// The external agents that may propose trades over MCP.
    pub mcp_identities: Vec<String>,
}

impl PlanningConfig {
    /// Returns whether evidence collected under `other` applies to `self`.
    ///
    /// That requires the same rule and parameters, or the same model, prompt and guidance, and no additional external
    /// agent. A model's timeout and token budget may differ.
    pub fn has_same_planner(&self, other: &Self) -> bool {
        if self.has_additional_external_agent(other) {
            return false;
        }
        match (&self.planner, &other.planner) {
            (PlannerConfig::Model(model), PlannerConfig::Model(other_model)) => {
                model.provider == other_model.provider
                    && model.model == other_model.model
                    && model.prompt == other_model.prompt
                    && self.guidance == other.guidance
            }
            (planner, other_planner) => planner == other_planner,
        }
    }

    /// Returns whether `self` allows an MCP identity that `other` does not.
    pub fn has_additional_external_agent(&self, other: &Self) -> bool {
        self.mcp_identities.iter().any(|identity| !other.mcp_identities.contains(identity))
    }

    /// Returns whether the operator is the only source of proposals.
    pub fn is_operator_only(&self) -> bool {
        self.is_manual() && self.mcp_identities.is_empty()
    }

    /// Returns whether the planner is [`PlannerConfig::Manual`].
    pub fn is_manual(&self) -> bool {
        self.planner == PlannerConfig::Manual
    }

    /// Returns the reason that a promotion needs no comparison with the baseline, if there is one.
    pub fn find_comparison_exemption(&self) -> Option<&'static str> {
        match self.planner {
            PlannerConfig::Manual => self.is_operator_only().then_some("only an operator proposes"),
            PlannerConfig::Rule(_) => (self.planner == self.baseline).then_some("the planner is its own baseline"),
            PlannerConfig::Model(_) => None,
        }
    }
}

/// The source of a strategy's automatic proposals. It displays as its `kind` in `mandate.toml`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlannerConfig {
    /// No automatic proposals.
    Manual,
    /// A rule planner from the `belay-rules` registry.
    Rule(RuleConfig),
    /// A language model.
    Model(ModelConfig),
}

impl PlannerConfig {
    /// The name of [`Self::Manual`].
    pub const MANUAL_NAME: &str = "manual";
    /// The name of [`Self::Model`].
    pub const MODEL_NAME: &str = "model";

    /// Returns the planner's `kind` in `mandate.toml`.
    pub fn get_name(&self) -> &str {
        match self {
            Self::Manual => Self::MANUAL_NAME,
            Self::Rule(rule) => &rule.name,
            Self::Model(_) => Self::MODEL_NAME,
        }
    }
}

impl fmt::Display for PlannerConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.get_name())
    }
}

/// A rule planner's name and parameter values. The `belay-rules` crate defines their meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleConfig {
    /// The rule's name in the registry.
    pub name: String,
    /// All of the rule's parameters, in declaration order, which the mandate's hash depends on.
    pub parameters: Vec<RuleParameter>,
}

/// The value of one parameter of a rule planner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleParameter {
    /// The parameter's [`ParameterSpec::key`].
    pub key: String,
    /// The parameter's value.
    pub value: ParameterValue,
}

impl RuleConfig {
    /// Returns the value of the parameter that `spec` describes. Fails if it is missing or is not a `T`.
    pub fn get_parameter<T: ParameterType>(&self, spec: &ParameterSpec) -> Result<T, InvalidParameterError> {
        self.parameters
            .iter()
            .find(|parameter| parameter.key == spec.key)
            .and_then(|parameter| T::from_parameter_value(parameter.value))
            .ok_or(InvalidParameterError { key: spec.key, requirement: "must be present and of its declared type" })
    }
}

/// A rule parameter violates a requirement of its rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {requirement}")]
pub struct InvalidParameterError {
    /// The key to correct.
    pub key: &'static str,
    /// The requirement, such as ``must be less than `slow` ``.
    pub requirement: &'static str,
}

/// A language model. Its endpoint and credential are settings, so changing them needs no grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelConfig {
    /// The API that serves the model.
    pub provider: ModelProvider,
    /// The model's name at the provider.
    pub model: String,
    /// Text that is appended to the built-in system prompt.
    pub prompt: String,
    /// The timeout of one request.
    pub timeout: Seconds,
    /// The maximum number of tokens per day.
    pub daily_tokens: u64,
}

impl ModelConfig {
    /// Creates the default configuration of `model` at `provider`.
    pub fn new(provider: ModelProvider, model: impl Into<String>) -> Self {
        Self { provider, model: model.into(), prompt: String::new(), timeout: Seconds::MINUTE, daily_tokens: 1_000_000 }
    }
}

/// The API that serves a language model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelProvider {
    /// Any OpenAI-compatible endpoint, including llama.cpp and Ollama.
    OpenAi,
    /// The Anthropic API.
    Anthropic,
}

impl FromStr for ModelProvider {
    type Err = InvalidInputError;

    fn from_str(name: &str) -> Result<Self, InvalidInputError> {
        match name.to_lowercase().as_str() {
            "openai" => Ok(Self::OpenAi),
            "anthropic" => Ok(Self::Anthropic),
            _ => Err(invalid_input!("expected one of: openai, anthropic")),
        }
    }
}

/// A data source of a model planner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResearchConfig {
    /// The source's name. The setting with the same name holds its URL or path.
    pub name: String,
    /// The source's format.
    pub kind: ResearchKind,
    /// For [`ResearchKind::Json`], the JSON pointer (RFC 6901) to the value.
    pub pointer: Option<String>,
    /// The interval between reads.
    pub refresh_interval: Seconds,
}

/// The format of a research source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResearchKind {
    /// An RSS or Atom feed.
    Feed,
    /// A JSON document.
    Json,
    /// Plain text.
    Notes,
}
