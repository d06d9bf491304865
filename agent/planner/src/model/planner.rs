//! The planner that requests proposals from a language model.

use std::time::{Duration, Instant};

use belay_core::{
    Symbol, Timestamp,
    facts::ResearchResult,
    failure::{PlannerError, PlannerErrorKind},
    proposal::{PlannerResponse, Proposal},
    view::PlannerView,
};
use futures::future::join_all;
use rust_decimal::Decimal;

use super::{
    client::{LlmClient, LlmResponse},
    history::PriceHistory,
    prompt,
    provider::LlmRequest,
    structured_output::{add_schema_limits, parse_response},
};
use crate::{
    draft::{DraftProposal, schema::build_draft_schema},
    research::ResearchSource,
};

/// A planner that prompts a model with the view, the price history and research results.
pub struct ModelPlanner {
    client: LlmClient,
    guidance: String,
    research_sources: Vec<ResearchSource>,
    price_history: PriceHistory,
    research_duration: Option<Duration>,
}

impl ModelPlanner {
    /// Creates a planner. `guidance` is the mandate's free-text instruction to models.
    pub fn new(client: LlmClient, guidance: &str, research_sources: Vec<ResearchSource>) -> Self {
        Self {
            client,
            guidance: guidance.into(),
            research_sources,
            price_history: PriceHistory::default(),
            research_duration: None,
        }
    }

    /// Returns the time that the last request spent reading research sources, or `None` if it read none.
    pub fn research_duration(&self) -> Option<Duration> {
        self.research_duration
    }

    /// Adds a price to the history that prompts include. Each asset's prices must arrive oldest first.
    pub fn record_price(&mut self, asset: Symbol, time: Timestamp, price: Decimal) {
        self.price_history.record_price(asset, time, price);
    }

    /// Requests a proposal for `view`, and returns a hold on any failure.
    ///
    /// `preferences` are the owner's notes on denied proposals, oldest first.
    pub async fn request_proposal(&mut self, view: &PlannerView, preferences: &[String]) -> PlannerResponse {
        self.record_view_prices(view);
        let research_results = self.refresh_research(view.time).await;
        let request = self.build_request(view, preferences, &research_results);
        let LlmResponse { text, mut transcript } = self.client.request_completion(&request, view.time).await;
        if let Some(transcript) = &mut transcript {
            transcript.research_results = research_results;
        }
        let response = match text.and_then(|text| parse_proposal(&text, view)) {
            Ok(proposal) => PlannerResponse::from(proposal),
            Err(error) => PlannerResponse::from(error),
        };
        PlannerResponse { transcript, ..response }
    }

    /// Records the live price of every asset except the base asset and lending positions.
    fn record_view_prices(&mut self, view: &PlannerView) {
        for asset in view.assets.iter().skip(1) {
            if asset.market.is_none()
                && let Some(price) = asset.price.get_live_value()
            {
                self.record_price(asset.symbol, view.time, price);
            }
        }
    }

    async fn refresh_research(&mut self, now: Timestamp) -> Vec<ResearchResult> {
        let started_at = Instant::now();
        let results = join_all(self.research_sources.iter_mut().map(|source| source.refresh_result(now))).await;
        self.research_duration = (!results.is_empty()).then(|| started_at.elapsed());
        results
    }

    fn build_request(&self, view: &PlannerView, preferences: &[String], research: &[ResearchResult]) -> LlmRequest {
        let config = self.client.config();
        let sections = [
            prompt::format_preferences(preferences),
            prompt::format_research(research, view.time),
            self.price_history.format_prompt_section(view.time),
            prompt::format_view(view),
        ];
        LlmRequest {
            system_prompt: prompt::build_planner_prompt(&self.guidance, &config.prompt),
            user_prompt: sections.concat(),
            schema: add_schema_limits(build_draft_schema(view), config.provider),
        }
    }
}

fn parse_proposal(response: &str, view: &PlannerView) -> Result<Proposal, PlannerError> {
    let draft: DraftProposal = parse_response(response)?;
    draft.into_proposal(view).map_err(|error| PlannerError::new(PlannerErrorKind::Extractor, error))
}
