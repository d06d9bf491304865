//! Planner construction in live mode and in replay mode.

use belay_core::{
    Seconds,
    mandate::{ModelProvider, PlannerConfig, PlanningConfig, ResearchConfig, ResearchKind},
    testing::build_weth_view,
};
use belay_planner::{
    EndpointResolver, PlannerBuilder, PlannerSet, PlanningMode, TokenUsage, model::LlmEndpoint,
    research::SourceLocation,
};
use eyre::Result;
use rust_decimal::dec;

use crate::{
    mock::MockServer,
    support::{DAILY_TOKENS, build_endpoint, build_model_config, start_buying_provider, start_static_server},
};

struct MockEndpoints {
    planner: MockServer,
    reviewer: MockServer,
    research: MockServer,
}

impl MockEndpoints {
    async fn start() -> Self {
        Self {
            planner: start_buying_provider().await,
            reviewer: start_buying_provider().await,
            research: start_static_server("calm").await,
        }
    }
}

impl EndpointResolver for MockEndpoints {
    fn resolve_planner_endpoint(&self, _: ModelProvider) -> Result<LlmEndpoint> {
        Ok(build_endpoint(&self.planner.url))
    }

    fn resolve_reviewer_endpoint(&self, _: ModelProvider) -> Result<LlmEndpoint> {
        Ok(build_endpoint(&self.reviewer.url))
    }

    fn resolve_research_location(&self, _: &str) -> Result<SourceLocation> {
        Ok(SourceLocation::Url(self.research.url.parse()?))
    }
}

/// Returns a configuration with a model planner, a reviewer and one research source.
fn build_planning_config() -> PlanningConfig {
    let source = ResearchConfig {
        name: "news".into(),
        kind: ResearchKind::Notes,
        pointer: None,
        refresh_interval: Seconds::HOUR,
    };
    PlanningConfig {
        planner: PlannerConfig::Model(build_model_config(ModelProvider::OpenAi)),
        baseline: PlannerConfig::Manual,
        cadence: Seconds::HOUR,
        guidance: String::new(),
        reviewer: Some(build_model_config(ModelProvider::OpenAi)),
        research: vec![source],
        mcp_identities: Vec::new(),
    }
}

/// Builds a planner and a reviewer in `mode`, and sends each the same request twice.
async fn run_two_cycles(endpoints: &MockEndpoints, mode: PlanningMode<'_>) {
    let builder = PlannerBuilder { config: &build_planning_config(), endpoints, mode };
    let PlannerSet { mut planner, reviewer } = builder.build().unwrap();
    let mut reviewer = reviewer.unwrap();
    let view = build_weth_view(dec!(0));
    for _ in 0..2 {
        let proposal = planner.request_proposal(&view, &[]).await.proposal;
        reviewer.review_proposal(&view, &proposal, &[]).await;
    }
}

#[tokio::test]
async fn reads_research_and_restores_token_usage_in_live_mode() {
    let endpoints = MockEndpoints::start().await;
    let token_usage = TokenUsage { planner_token_count: 0, reviewer_token_count: DAILY_TOKENS };
    run_two_cycles(&endpoints, PlanningMode::Live { token_usage }).await;
    assert_eq!(endpoints.planner.requests().len(), 2);
    assert_eq!(endpoints.reviewer.requests().len(), 0);
    assert_eq!(endpoints.research.requests().len(), 1);
}

#[tokio::test]
async fn caches_responses_and_skips_research_in_replay_mode() {
    let endpoints = MockEndpoints::start().await;
    let directory = tempfile::tempdir().unwrap();
    run_two_cycles(&endpoints, PlanningMode::Replay { cache_directory: directory.path() }).await;
    assert_eq!(endpoints.planner.requests().len(), 1);
    assert_eq!(endpoints.reviewer.requests().len(), 1);
    assert_eq!(endpoints.research.requests().len(), 0);
}

#[test]
fn builds_without_endpoints_only_when_no_model_is_configured() {
    let with_reviewer = PlanningConfig { planner: PlannerConfig::Manual, ..build_planning_config() };
    assert!(PlannerBuilder::build_without_models(&with_reviewer).is_none());
    let with_model_planner = PlanningConfig { reviewer: None, ..build_planning_config() };
    assert!(PlannerBuilder::build_without_models(&with_model_planner).is_none());
    let with_rule_only = PlanningConfig { reviewer: None, ..with_reviewer };
    assert!(PlannerBuilder::build_without_models(&with_rule_only).is_some());
}
