//! Initializes a session's planner and reviewer with their history, and measures their requests.

use std::{sync::Arc, time::Instant};

use belay_core::{
    Seconds, Timestamp,
    account::AssetKind,
    failure::{PlannerError, PlannerErrorKind},
    mandate::PlannerConfig,
    proposal::{PlannerResponse, Proposal, ReviewResult},
    record::JournalEntry,
    session::Session,
    view::PlannerView,
};
use belay_journal::{Journal, RecordFilter, RecordKind};
use belay_planner::TokenUsage;
use belay_strategy::Strategy;
use eyre::Result;
use tokio::sync::OnceCell;

use crate::{
    metrics::{MetricsRecorder, PipelineStage},
    planning::{PlannerHandle, PlannerInitialState, PriceSample, build_failed_review},
};

/// The length of the price history that a model planner starts with.
const MODEL_HISTORY_WINDOW: Seconds = Seconds::DAY;
/// The number of recent denial notes that are restored from the journal.
const MAX_RESTORED_NOTES: usize = 10;
/// The number of records that are read to restore the day's token usage.
const MAX_RECORDS_PER_DAY: usize = 100_000;

/// The planner and the reviewer of one mandate.
///
/// They are built by the first request, on that request's task, because loading the price history reads the chain.
pub(super) struct PlannerService {
    strategy: Strategy,
    session: Arc<Session>,
    metrics_recorder: MetricsRecorder,
    planners: OnceCell<PlannerHandle>,
}

impl PlannerService {
    pub fn new(strategy: Strategy, session: Arc<Session>, metrics_recorder: MetricsRecorder) -> Self {
        Self { strategy, session, metrics_recorder, planners: OnceCell::new() }
    }

    /// Runs the planner on `view`. A failure to build it results in a hold, and the next request tries again.
    pub async fn request_proposal(&self, view: &PlannerView) -> PlannerResponse {
        let planners = match self.get_or_init_planners(view.time).await {
            Ok(planners) => planners,
            Err(error) => return PlannerError::new(PlannerErrorKind::Construction, format_args!("{error:#}")).into(),
        };
        let started_at = Instant::now();
        let response = planners.request_proposal(view).await;
        let mut plan_duration = started_at.elapsed();
        if let Some(research_duration) = planners.get_research_duration() {
            self.metrics_recorder.record_duration(PipelineStage::Research, research_duration);
            plan_duration = plan_duration.saturating_sub(research_duration);
        }
        self.metrics_recorder.record_duration(PipelineStage::Plan, plan_duration);
        response
    }

    /// Runs the reviewer on `proposal`. A failure to build it results in a hold.
    pub async fn review_proposal(&self, view: &PlannerView, proposal: &Proposal) -> ReviewResult {
        match self.get_or_init_planners(view.time).await {
            Ok(planners) => {
                self.metrics_recorder.time_stage(PipelineStage::Review, planners.review_proposal(view, proposal)).await
            }
            Err(error) => build_failed_review(format!("{error:#}")),
        }
    }

    /// Passes the owner's denial `note` to the planners. Planners that are built later read it from the journal.
    pub fn add_preference(&self, note: &str) {
        if let Some(planners) = self.planners.get() {
            planners.add_preference(note.into());
        }
    }

    async fn get_or_init_planners(&self, now: Timestamp) -> Result<&PlannerHandle> {
        self.planners.get_or_try_init(|| self.build_planners(now)).await
    }

    async fn build_planners(&self, now: Timestamp) -> Result<PlannerHandle> {
        let config = &self.session.mandate.planning;
        let mut initial_state = PlannerInitialState::default();
        if let Some(window) = get_history_window(&config.planner) {
            initial_state.prices = self.fetch_price_history(now.saturating_sub(window)).await;
        }
        if matches!(config.planner, PlannerConfig::Model(_)) || config.reviewer.is_some() {
            let journal = self.strategy.lock_journal();
            let midnight = now - now % Seconds::DAY;
            initial_state.token_usage = read_token_usage(&journal, midnight)?;
            initial_state.preferences = read_denial_notes(&journal)?;
        }
        PlannerHandle::new(config, &self.strategy.settings, initial_state)
    }

    /// Fetches the feed rounds since `since` of every token except the base asset.
    async fn fetch_price_history(&self, since: Timestamp) -> Vec<PriceSample> {
        let mut samples = Vec::new();
        for (config, granted_asset) in self.session.mandate.assets.iter().zip(&self.session.grant.assets).skip(1) {
            if config.kind != AssetKind::Token {
                continue;
            }
            // A missing history reduces the quality of proposals but not their safety, so an error is ignored.
            let rounds = self.strategy.rpc.fetch_feed_history(config.feed, since).await.unwrap_or_default();
            samples.extend(rounds.iter().map(|round| PriceSample {
                asset: config.symbol,
                time: round.updated_at,
                price: round.answer.to_decimal(granted_asset.feed_decimals),
            }));
        }
        samples
    }
}

/// Returns the length of the price history that `planner` uses, or `None` if it uses none.
fn get_history_window(planner: &PlannerConfig) -> Option<Seconds> {
    match planner {
        PlannerConfig::Rule(rule) => belay_rules::compute_history_window(rule),
        PlannerConfig::Model(_) => Some(MODEL_HISTORY_WINDOW),
        PlannerConfig::Manual => None,
    }
}

/// Sums the model tokens of the decisions since `since`, so that a restart does not reset the daily budgets.
fn read_token_usage(journal: &Journal, since: Timestamp) -> Result<TokenUsage> {
    let filter = RecordFilter { since: Some(since), ..RecordFilter::default() };
    let mut usage = TokenUsage::default();
    for stored in journal.list_records(&filter, MAX_RECORDS_PER_DAY)? {
        let JournalEntry::Decision(decision) = stored.record.entry else { continue };
        if let Some(transcript) = &decision.transcript {
            usage.planner_token_count += transcript.token_count;
        }
        if let Some(review) = &decision.input.review
            && let Some(transcript) = &review.transcript
        {
            usage.reviewer_token_count += transcript.token_count;
        }
    }
    Ok(usage)
}

/// Returns the notes of the latest denials, oldest first.
fn read_denial_notes(journal: &Journal) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for stored in journal.list_latest_records(RecordKind::Denied, u64::MAX, MAX_RESTORED_NOTES)?.into_iter().rev() {
        if let JournalEntry::Denied { note, .. } = stored.record.entry {
            notes.push(note);
        }
    }
    Ok(notes)
}
