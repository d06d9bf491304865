//! Runs the planner, its baseline and buy-and-hold through the same scenario.

use std::path::Path;

use belay_core::{
    Amount, Seconds, Timestamp,
    account::BASE_ASSET,
    agent::AgentEvent,
    invalid_input,
    mandate::{Mandate, PlannerConfig, PlanningConfig},
    paper::with_bounded_level,
    portfolio::TRADE_GAS,
};
use belay_journal::Journal;
use belay_planner::{Planner, PlannerBuilder, PlannerSet, model::ModelReviewer};
use eyre::{Result, WrapErr};

use crate::{
    error::ReplayError,
    market::SimulatedMarket,
    performance::PerformanceTracker,
    report::{PerformanceReport, ReplayReport, ScenarioComparison},
    scenario::ReplayScenario,
    simulation::{ReviewRequest, Simulation, SimulationRequest},
    stress::{DEFAULT_SEED, StressScenario},
};

/// The progress value that means completion.
pub(crate) const PROGRESS_SCALE: u64 = 1000;

/// Replays a mandate. Every run starts with the mandate's capital, at the `bounded` level.
#[derive(Clone, Copy)]
pub struct ReplayRunner<'a> {
    /// The mandate to replay.
    pub mandate: &'a Mandate,
    /// Builds the planner and the reviewer. It is called only if the mandate names a model.
    pub model_factory: &'a (dyn Fn(&PlanningConfig) -> Result<PlannerSet> + Sync),
    /// Called periodically with the completed part of the current scenario, in thousandths.
    pub on_progress: &'a (dyn Fn(u64) + Sync),
}

impl<'a> ReplayRunner<'a> {
    /// Creates a runner that reports no progress, and fails if `mandate` names a model.
    pub fn new(mandate: &'a Mandate) -> Self {
        Self { mandate, model_factory: &|_| Err(ReplayError::MissingModelFactory.into()), on_progress: &|_| {} }
    }

    /// Runs every stress scenario with [`DEFAULT_SEED`].
    pub async fn run_stress_scenarios(&self) -> Result<ReplayReport> {
        let mut comparisons = Vec::new();
        for stress_scenario in StressScenario::ALL {
            let scenario = stress_scenario.build_scenario(self.mandate, DEFAULT_SEED);
            comparisons.push(self.compare_with_baselines(&scenario, None).await?);
        }
        Ok(ReplayReport::new(self.mandate, comparisons))
    }

    /// Runs the planner, the baseline and buy-and-hold through `scenario`.
    ///
    /// The planner's journal is written to `journal_directory`, which must be absent or empty.
    pub async fn compare_with_baselines(
        &self,
        scenario: &ReplayScenario,
        journal_directory: Option<&Path>,
    ) -> Result<ScenarioComparison> {
        let report_first_half = |progress: u64| (self.on_progress)(progress / 2);
        let runner = ReplayRunner { on_progress: &report_first_half, ..*self };
        let planner_report = runner.run_scenario(scenario, journal_directory).await?;
        self.add_baselines(planner_report, scenario).await
    }

    /// Runs the baseline and buy-and-hold through `scenario`, and combines their results with `planner_report`.
    pub async fn add_baselines(
        &self,
        planner_report: PerformanceReport,
        scenario: &ReplayScenario,
    ) -> Result<ScenarioComparison> {
        let mut baseline_mandate = self.mandate.clone();
        baseline_mandate.planning.planner = self.mandate.planning.baseline.clone();
        baseline_mandate.planning.reviewer = None;
        let report_second_half = |progress: u64| (self.on_progress)(PROGRESS_SCALE / 2 + progress / 2);
        let runner = ReplayRunner { mandate: &baseline_mandate, on_progress: &report_second_half, ..*self };
        let baseline_report = runner.run_scenario(scenario, None).await?;
        let buy_and_hold_report = simulate_buy_and_hold(self.mandate, scenario);
        Ok(ScenarioComparison::new(self.mandate, scenario, planner_report, baseline_report, buy_and_hold_report))
    }

    /// Runs only the mandate's planner through `scenario`.
    ///
    /// Its journal is written to `journal_directory`, which must be absent or empty.
    pub async fn run_scenario(
        &self,
        scenario: &ReplayScenario,
        journal_directory: Option<&Path>,
    ) -> Result<PerformanceReport> {
        let mandate = with_bounded_level(self.mandate);
        let planners = self.build_planners()?;
        let journal = journal_directory.map(create_journal).transpose()?;
        let simulation = Simulation::new(&mandate, scenario, journal)?;
        self.run_to_completion(simulation, planners, scenario).await
    }

    pub(crate) fn build_planners(&self) -> Result<PlannerSet> {
        match PlannerBuilder::build_without_models(&self.mandate.planning) {
            Some(planners) => Ok(planners),
            None => (self.model_factory)(&self.mandate.planning),
        }
    }

    pub(crate) async fn run_to_completion(
        &self,
        mut simulation: Simulation<'_>,
        planners: PlannerSet,
        scenario: &ReplayScenario,
    ) -> Result<PerformanceReport> {
        let PlannerSet { mut planner, mut reviewer } = planners;
        let start_time = scenario.compute_first_time();
        let progress_interval = (scenario.compute_end_time() - start_time) / PROGRESS_SCALE + Seconds(1);
        let mut next_progress_time = start_time;
        let mut failure_count = 0;
        let mut first_failure = None;
        while let Some(request) = simulation.advance_to_next_request()? {
            // A rule planner is called directly, so that no future is created for each bar.
            let event = match (request, &mut planner) {
                (SimulationRequest::Plan(view), Planner::Rule(rule)) => {
                    AgentEvent::Planned(rule.create_proposal(&view).into())
                }
                (SimulationRequest::Plan(view), Planner::Model(model)) => {
                    let response = Box::pin(model.request_proposal(&view, &[])).await;
                    if response.error.is_some() {
                        failure_count += 1;
                        first_failure.get_or_insert_with(|| response.proposal.reason.to_string());
                    }
                    AgentEvent::Planned(response)
                }
                (SimulationRequest::Review(request), _) => request_review(reviewer.as_mut(), request).await?,
            };
            simulation.dispatch_event(event);
            let now = simulation.get_time();
            if now >= next_progress_time {
                (self.on_progress)((now - start_time) / progress_interval);
                next_progress_time = now + progress_interval;
            }
        }
        let planner_name = match &self.mandate.planning.planner {
            PlannerConfig::Model(config) => config.model.clone(),
            config => config.to_string(),
        };
        Ok(PerformanceReport { failure_count, first_failure, ..simulation.into_report(planner_name)? })
    }
}

/// Sends `request` to `reviewer`, and returns the event that carries its result.
pub(crate) async fn request_review(
    reviewer: Option<&mut ModelReviewer>,
    request: ReviewRequest,
) -> Result<AgentEvent, ReplayError> {
    let reviewer = reviewer.ok_or(ReplayError::MissingReviewer)?;
    let review = Box::pin(reviewer.review_proposal(&request.view, &request.proposal, &[])).await;
    Ok(AgentEvent::Reviewed { request_id: request.request_id, review })
}

/// Creates a journal in `directory`, which must be empty so that simulated records never enter a real journal.
pub(crate) fn create_journal(directory: &Path) -> Result<Journal> {
    let path = directory.display();
    std::fs::create_dir_all(directory).wrap_err_with(|| invalid_input!("cannot create {path}"))?;
    if directory.read_dir()?.next().is_some() {
        return Err(invalid_input!("{path} is not empty: the replay's journal needs a new directory").into());
    }
    Journal::open(&directory.join("journal.sqlite"))
}

/// Measures a portfolio that splits the capital evenly over the non-base assets at the start, without any checks.
fn simulate_buy_and_hold(mandate: &Mandate, scenario: &ReplayScenario) -> PerformanceReport {
    let mut market = SimulatedMarket::new(mandate, scenario);
    let mut performance = PerformanceTracker::new(mandate, scenario);
    let asset_count = mandate.assets.len();
    let capital = mandate.to_thresholds().capital;
    let gas_cost_per_trade = market.compute_gas_value(mandate.estimate_typical_fee().mul_div(TRADE_GAS, 1));
    let mut balances = vec![Amount::ZERO; asset_count];
    balances[BASE_ASSET] = capital;
    for asset in BASE_ASSET + 1..asset_count {
        let fill = market.quote_swap(BASE_ASSET, asset, capital.mul_div(1, asset_count as u128 - 1));
        balances[BASE_ASSET] = balances[BASE_ASSET].saturating_sub(fill.amount_in);
        balances[asset] = fill.amount_out;
        performance.record_trade(&market, BASE_ASSET, asset, fill);
        performance.record_gas_cost(gas_cost_per_trade);
    }
    loop {
        if market.is_at_bar_boundary() {
            performance.sample_equity(&market, |asset| market.compute_accrued_balance(asset, balances[asset]));
        }
        if !market.advance_clock(Timestamp::MAX) {
            return performance.into_report("no mandate".into(), &market);
        }
    }
}
