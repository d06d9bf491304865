//! Derives one strategy's metrics and health from the agent's events and records.

use std::{
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use belay_core::{
    account::BASE_ASSET,
    agent::{Agent, AgentEvent, SubmissionResult},
    facts::Freshness,
    failure::SubmissionStage,
    lifecycle::StrategyState,
    proposal::{LlmTranscript, PlannerResponse, Verdict},
    record::{JournalEntry, JournalRecord},
    text::sanitize_text,
};
use rust_decimal::prelude::ToPrimitive;
use strum::VariantArray;

use super::{
    families::{MetricFamilies, MetricLabels},
    health::{AgentHealth, PipelineStage},
};
use crate::clock::read_wall_clock;

/// Records one strategy's measurements in memory. It performs no I/O, so it never delays trading.
///
/// Clones share the measurements. The default recorder belongs to no registry, so its metrics are not exported.
#[derive(Clone, Default)]
pub struct MetricsRecorder {
    strategy_name: Arc<str>,
    families: Arc<MetricFamilies>,
    health: Arc<Mutex<AgentHealth>>,
}

impl MetricsRecorder {
    pub(super) fn new(strategy_name: &str, families: Arc<MetricFamilies>) -> Self {
        Self { strategy_name: strategy_name.into(), families, health: Arc::default() }
    }

    pub(super) fn strategy_name(&self) -> &str {
        &self.strategy_name
    }

    /// Returns the agent's health, evaluated at the current time.
    pub fn get_health(&self) -> AgentHealth {
        self.lock_health().clone().evaluate_status()
    }

    pub(super) fn update_health_gauge(&self) {
        let is_ok = self.get_health().is_ok;
        self.families.healthy.get_or_create(&self.build_labels()).set(is_ok.into());
    }

    /// Marks the agent as running, and clears the error of its previous run.
    pub(crate) fn record_start(&self) {
        let mut health = self.lock_health();
        health.is_running = true;
        health.error = None;
    }

    /// Marks the agent as stopped, by `error` if it failed. Clears the stages and keeps the last block.
    pub(crate) fn record_stop(&self, error: Option<String>) {
        let mut health = self.lock_health();
        *health = AgentHealth { error, last_block: health.last_block, ..AgentHealth::default() };
    }

    /// Awaits `future` and records its duration for `stage`. Records nothing if it is cancelled.
    pub(crate) async fn time_stage<T>(&self, stage: PipelineStage, future: impl Future<Output = T>) -> T {
        let started_at = Instant::now();
        let output = future.await;
        self.record_duration(stage, started_at.elapsed());
        output
    }

    pub(crate) fn record_duration(&self, stage: PipelineStage, duration: Duration) {
        let labels = self.build_labels_with("stage", stage);
        self.families.stage_seconds.get_or_create(&labels).observe(duration.as_secs_f64());
        let duration_micros = duration.as_micros().try_into().unwrap_or(u64::MAX);
        self.lock_health().stages.entry(stage).or_default().duration_micros = duration_micros;
    }

    pub(crate) fn record_success(&self, stage: PipelineStage) {
        self.update_stage(stage, None);
    }

    pub(crate) fn record_failure(&self, stage: PipelineStage, error: impl Display) {
        self.update_stage(stage, Some(sanitize_text(&error.to_string())));
    }

    pub(crate) fn record_result<T>(&self, stage: PipelineStage, result: &Result<T, impl Display>) {
        match result {
            Ok(_) => self.record_success(stage),
            Err(error) => self.record_failure(stage, error),
        }
    }

    /// Records the result of the stage that produced `event`.
    pub(crate) fn record_event(&self, event: &AgentEvent) {
        match event {
            AgentEvent::ChainObserved { snapshot, logs } => {
                self.record_block(snapshot.block.number);
                if let Err(error) = logs {
                    self.record_failure(PipelineStage::Observe, error);
                }
            }
            AgentEvent::ChainUnavailable { error, .. } => self.record_failure(PipelineStage::Observe, error),
            AgentEvent::Planned(response) => self.record_planner_response(response),
            AgentEvent::Quoted { quote, .. } => self.record_result(PipelineStage::Quote, quote),
            // A review has the verdict `Hold` only if the reviewer returned no usable response.
            AgentEvent::Reviewed { review, .. } if review.verdict == Verdict::Hold => {
                self.record_failure(PipelineStage::Review, &review.reason);
            }
            AgentEvent::Reviewed { .. } => self.record_success(PipelineStage::Review),
            AgentEvent::KeyMissing(message) => self.record_failure(PipelineStage::Sign, message),
            AgentEvent::Signed { .. } => self.record_success(PipelineStage::Sign),
            AgentEvent::Sent { result, .. } => self.record_submission_result(result),
            AgentEvent::SessionLoaded { .. } | AgentEvent::Requested { .. } | AgentEvent::Stopping => {}
        }
    }

    /// Records a step of `agent` that took `duration`, and the state and equity after it.
    pub(crate) fn record_step(&self, agent: &Agent, duration: Duration) {
        self.record_duration(PipelineStage::Validate, duration);
        self.record_success(PipelineStage::Validate);
        for &state in StrategyState::VARIANTS {
            let is_current = state == agent.get_strategy_state();
            self.families.state.get_or_create(&self.build_labels_with("state", state)).set(is_current.into());
        }
        let equity =
            agent.portfolio().and_then(|portfolio| portfolio.to_decimal(BASE_ASSET, portfolio.equity()?).to_f64());
        if let Some(equity) = equity {
            self.families.equity.get_or_create(&self.build_labels()).set(equity);
        } else {
            self.families.equity.remove(&self.build_labels());
        }
    }

    /// Increments the counter of `record`, if it is a decision, an outcome update or an alert.
    pub(crate) fn count_record(&self, record: &JournalRecord) {
        let MetricFamilies { decisions, outcomes, alerts, .. } = &*self.families;
        let counter = match &record.entry {
            JournalEntry::Decision(decision) => {
                decisions.get_or_create(&self.build_labels_with("verdict", decision.result.verdict))
            }
            JournalEntry::OutcomeUpdate(update) => {
                outcomes.get_or_create(&self.build_labels_with("outcome", update.outcome))
            }
            JournalEntry::Alert { kind, .. } => alerts.get_or_create(&self.build_labels_with("kind", kind)),
            _ => return,
        };
        counter.inc();
    }

    /// Records an observation of `block_number`. A repeated observation counts as neither observed nor missed.
    pub(super) fn record_block(&self, block_number: u64) {
        self.record_success(PipelineStage::Observe);
        let previous_block = self.lock_health().last_block.replace(block_number);
        let new_block_count = previous_block.map_or(1, |previous| block_number.saturating_sub(previous));
        let labels = self.build_labels();
        self.families.blocks_observed.get_or_create(&labels).inc_by(new_block_count.min(1));
        self.families.blocks_missed.get_or_create(&labels).inc_by(new_block_count.saturating_sub(1));
    }

    fn record_planner_response(&self, response: &PlannerResponse) {
        if response.error.is_some() {
            self.record_failure(PipelineStage::Plan, &response.proposal.reason);
        } else {
            self.record_success(PipelineStage::Plan);
        }
        if let Some(transcript) = &response.transcript {
            self.record_research_results(transcript);
        }
    }

    fn record_research_results(&self, transcript: &LlmTranscript) {
        let results = &transcript.research_results;
        if results.is_empty() {
            return;
        }
        match results.iter().find(|result| result.freshness != Freshness::Live) {
            Some(result) => {
                let error = format_args!("`{}` is {}", result.source, result.freshness);
                self.record_failure(PipelineStage::Research, error);
            }
            None => self.record_success(PipelineStage::Research),
        }
    }

    fn record_submission_result(&self, result: &SubmissionResult) {
        match result {
            SubmissionResult::Accepted => self.record_success(PipelineStage::Submit),
            SubmissionResult::Rejected(error) | SubmissionResult::Unknown(error) => {
                let stage = match error.stage {
                    SubmissionStage::Sign => PipelineStage::Sign,
                    SubmissionStage::Journal | SubmissionStage::Simulate | SubmissionStage::Submit => {
                        PipelineStage::Submit
                    }
                };
                self.record_failure(stage, error);
            }
        }
    }

    fn update_stage(&self, stage: PipelineStage, error_message: Option<String>) {
        let labels = self.build_labels_with("stage", stage);
        self.families.stage_up.get_or_create(&labels).set(error_message.is_none().into());
        // A success adds 0, so that the series exists before the first failure.
        self.families.stage_failures.get_or_create(&labels).inc_by(error_message.is_some().into());
        let mut health = self.lock_health();
        let last_run = health.stages.entry(stage).or_default();
        last_run.finished_at = read_wall_clock();
        last_run.error = error_message;
    }

    fn build_labels(&self) -> MetricLabels {
        vec![("strategy", self.strategy_name.to_string())]
    }

    fn build_labels_with(&self, name: &'static str, value: impl ToString) -> MetricLabels {
        vec![("strategy", self.strategy_name.to_string()), (name, value.to_string())]
    }

    pub(super) fn lock_health(&self) -> MutexGuard<'_, AgentHealth> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
