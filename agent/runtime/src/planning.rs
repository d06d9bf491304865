//! Builds a mandate's planner and reviewer from the settings, and isolates the agent from their panics.

use std::{panic::AssertUnwindSafe, path::Path, time::Duration};

use belay_core::{
    Symbol, Timestamp,
    failure::{PlannerError, PlannerErrorKind},
    mandate::PlanningConfig,
    proposal::{PlannerResponse, Proposal, ReviewResult, Verdict},
    view::PlannerView,
};
use belay_planner::{Planner, PlannerBuilder, PlannerSet, PlanningMode, TokenUsage, model::ModelReviewer};
use belay_strategy::settings::Settings;
use eyre::Result;
use futures::FutureExt;
use rust_decimal::Decimal;
use tokio::sync::{Mutex, watch};

/// Builds the planner and the reviewer of a replay, which cache model responses in `cache_directory`.
pub fn build_replay_planners(
    config: &PlanningConfig,
    settings: &Settings,
    cache_directory: &Path,
) -> Result<PlannerSet> {
    PlannerBuilder { config, endpoints: settings, mode: PlanningMode::Replay { cache_directory } }.build()
}

/// The history that a new planner and reviewer start with.
#[derive(Default)]
pub(crate) struct PlannerInitialState {
    /// Past prices, in any order.
    pub prices: Vec<PriceSample>,
    /// The model tokens spent since midnight UTC.
    pub token_usage: TokenUsage,
    /// The owner's notes on denied proposals, oldest first.
    pub preferences: Vec<String>,
}

/// A past price of an asset. Samples sort by asset, and then by time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PriceSample {
    pub asset: Symbol,
    pub time: Timestamp,
    /// The price in the base asset.
    pub price: Decimal,
}

/// A live planner and its optional reviewer. Each has its own lock, so a slow plan does not delay a review.
pub(crate) struct PlannerHandle {
    planner: Mutex<Planner>,
    reviewer: Option<Mutex<ModelReviewer>>,
    preferences: watch::Sender<Vec<String>>,
}

impl PlannerHandle {
    /// Builds the planner and the reviewer. Fails only if a setting that `config` needs is missing or invalid.
    pub fn new(config: &PlanningConfig, settings: &Settings, initial_state: PlannerInitialState) -> Result<Self> {
        let PlannerInitialState { mut prices, token_usage, preferences } = initial_state;
        let builder = PlannerBuilder { config, endpoints: settings, mode: PlanningMode::Live { token_usage } };
        let PlannerSet { mut planner, reviewer } = builder.build()?;
        prices.sort_unstable();
        for sample in prices {
            planner.record_price(sample.asset, sample.time, sample.price);
        }
        Ok(Self {
            planner: Mutex::new(planner),
            reviewer: reviewer.map(Mutex::new),
            preferences: watch::Sender::new(preferences),
        })
    }

    /// Adds the owner's note on a denied proposal to later prompts.
    pub fn add_preference(&self, note: String) {
        self.preferences.send_modify(|notes| notes.push(note));
    }

    /// Runs the planner on `view`. A panic becomes a hold with a [`PlannerErrorKind::Panic`] error.
    pub async fn request_proposal(&self, view: &PlannerView) -> PlannerResponse {
        let preferences = self.preferences.borrow().clone();
        let request = async { self.planner.lock().await.request_proposal(view, &preferences).await };
        let response = AssertUnwindSafe(request).catch_unwind().await;
        response.unwrap_or_else(|_| PlannerError::new(PlannerErrorKind::Panic, "panicked").into())
    }

    /// Returns the time that the last plan spent reading research sources, or `None` if it read none.
    pub fn get_research_duration(&self) -> Option<Duration> {
        self.planner.try_lock().ok()?.get_research_duration()
    }

    /// Runs the reviewer on `proposal`. A panic, or a mandate without a reviewer, results in a hold.
    pub async fn review_proposal(&self, view: &PlannerView, proposal: &Proposal) -> ReviewResult {
        let Some(reviewer) = &self.reviewer else {
            return build_failed_review("reviewer: not configured in the mandate");
        };
        let preferences = self.preferences.borrow().clone();
        let request = async { reviewer.lock().await.review_proposal(view, proposal, &preferences).await };
        AssertUnwindSafe(request).catch_unwind().await.unwrap_or_else(|_| build_failed_review("reviewer: panicked"))
    }
}

/// Builds the hold that replaces a review which could not be obtained.
pub(crate) fn build_failed_review(reason: impl Into<String>) -> ReviewResult {
    ReviewResult { verdict: Verdict::Hold, reason: reason.into(), transcript: None }
}
