//! Construction of a mandate's planner and reviewer, for live trading and for replays.

use std::path::Path;

use belay_core::mandate::{ModelConfig, ModelProvider, PlannerConfig, PlanningConfig};
use eyre::Result;

use crate::{
    model::{LlmClient, LlmEndpoint, ModelPlanner, ModelReviewer},
    planner::Planner,
    research::{ResearchSource, SourceLocation},
};

/// Supplies the locations and API keys that a mandate omits. Each method is called only if the mandate needs it.
pub trait EndpointResolver {
    /// Returns the endpoint of the planner's model, which uses `provider`'s API.
    fn resolve_planner_endpoint(&self, provider: ModelProvider) -> Result<LlmEndpoint>;

    /// Returns the endpoint of the reviewer's model, which uses `provider`'s API.
    fn resolve_reviewer_endpoint(&self, provider: ModelProvider) -> Result<LlmEndpoint>;

    /// Returns the location of the research source that the mandate calls `name`.
    fn resolve_research_location(&self, name: &str) -> Result<SourceLocation>;
}

/// The model tokens spent since midnight UTC, which count against each model's `daily_tokens`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenUsage {
    /// Tokens spent by the planner's model.
    pub planner_token_count: u64,
    /// Tokens spent by the reviewer's model.
    pub reviewer_token_count: u64,
}

/// Whether models plan against the current market or against historical data.
#[derive(Clone, Copy, Debug)]
pub enum PlanningMode<'a> {
    /// Reads the research sources and caches no response.
    Live {
        /// The tokens already spent today, so that a restart does not reset the daily budgets.
        token_usage: TokenUsage,
    },
    /// Caches responses, so that a replay is reproducible. Reads no research, which would cause look-ahead bias.
    Replay {
        /// The directory of cached responses. It is created on the first write.
        cache_directory: &'a Path,
    },
}

/// A mandate's planner and its optional reviewer.
pub struct PlannerSet {
    /// Produces proposals.
    pub planner: Planner,
    /// Reviews proposals that passed the guardrails. `None` if the mandate configures no reviewer.
    pub reviewer: Option<ModelReviewer>,
}

/// Builds the [`PlannerSet`] that a mandate configures.
pub struct PlannerBuilder<'a> {
    /// The mandate's planning section.
    pub config: &'a PlanningConfig,
    /// The source of model endpoints and research locations.
    pub endpoints: &'a dyn EndpointResolver,
    /// Selects research, caching and the initial token usage.
    pub mode: PlanningMode<'a>,
}

impl PlannerBuilder<'_> {
    /// Builds the planner and the reviewer without sending a request.
    ///
    /// # Errors
    ///
    /// Fails if an endpoint or a research location that `config` needs is missing or invalid.
    pub fn build(&self) -> Result<PlannerSet> {
        Ok(PlannerSet { planner: self.build_planner()?, reviewer: self.build_reviewer()? })
    }

    /// Builds the set for a `config` that needs no endpoints. Returns `None` if it has a model planner or a reviewer.
    pub fn build_without_models(config: &PlanningConfig) -> Option<PlannerSet> {
        if config.reviewer.is_some() {
            return None;
        }
        Some(PlannerSet { planner: build_rule_planner(&config.planner).ok()?, reviewer: None })
    }

    fn build_planner(&self) -> Result<Planner> {
        let PlannerConfig::Model(model_config) = &self.config.planner else {
            return Ok(build_rule_planner(&self.config.planner)?);
        };
        let endpoint = self.endpoints.resolve_planner_endpoint(model_config.provider)?;
        let client = self.build_client(model_config, endpoint, self.get_token_usage().planner_token_count)?;
        let planner = ModelPlanner::new(client, &self.config.guidance, self.build_research_sources()?);
        Ok(Planner::Model(Box::new(planner)))
    }

    fn build_reviewer(&self) -> Result<Option<ModelReviewer>> {
        let Some(model_config) = &self.config.reviewer else { return Ok(None) };
        let endpoint = self.endpoints.resolve_reviewer_endpoint(model_config.provider)?;
        let client = self.build_client(model_config, endpoint, self.get_token_usage().reviewer_token_count)?;
        Ok(Some(ModelReviewer::new(client, &self.config.guidance)))
    }

    fn build_client(&self, config: &ModelConfig, endpoint: LlmEndpoint, spent_token_count: u64) -> Result<LlmClient> {
        let client = LlmClient::new(config.clone(), endpoint, spent_token_count)?;
        Ok(match self.mode {
            PlanningMode::Live { .. } => client,
            PlanningMode::Replay { cache_directory } => client.with_cache_directory(cache_directory.into()),
        })
    }

    fn build_research_sources(&self) -> Result<Vec<ResearchSource>> {
        let mut sources = Vec::new();
        if let PlanningMode::Live { .. } = self.mode {
            for source_config in &self.config.research {
                let location = self.endpoints.resolve_research_location(&source_config.name)?;
                sources.push(ResearchSource::new(source_config.clone(), location)?);
            }
        }
        Ok(sources)
    }

    fn get_token_usage(&self) -> TokenUsage {
        match self.mode {
            PlanningMode::Live { token_usage } => token_usage,
            PlanningMode::Replay { .. } => TokenUsage::default(),
        }
    }
}

fn build_rule_planner(config: &PlannerConfig) -> Result<Planner, belay_rules::BuildPlannerError> {
    belay_rules::build_planner(config).map(Planner::Rule)
}
