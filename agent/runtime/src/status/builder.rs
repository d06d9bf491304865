//! Builds a strategy's status from its directory, its journal and its agent.

use std::collections::BTreeMap;

use belay_core::{
    Amount, Symbol,
    account::{AssetIndex, BASE_ASSET, EquityThresholds},
    agent::{Agent, ParentOrder},
    ladder::build_paper_run_mandate,
    lifecycle::StrategyState,
    mandate::{AutonomyLevel, Mandate},
    portfolio::Portfolio,
    proposal::DecisionOutcome,
    text,
    view::AssetView,
};
use belay_strategy::{Strategy, directory::StrategyDirectory, settings::Settings};
use eyre::{Result, bail};
use rust_decimal::Decimal;

use super::{
    report::{OpenDecision, PositionStatus, StrategyStatus},
    session::{build_session_status, to_base_tokens},
};
use crate::projection::project_state;

impl StrategyStatus {
    /// Reads the status of the strategy in `directory`, which may have neither an account nor a paper run yet.
    pub async fn read(directory: &StrategyDirectory, settings: Settings) -> Result<Self> {
        let directory = directory.resolve_active()?;
        if directory.read_deployment()?.is_some() || (directory.is_paper() && directory.get_journal_path().exists()) {
            return read_status(&Strategy::open(&directory, settings)?).await;
        }
        let mandate = directory.read_mandate()?;
        let mut status = build_undeployed_status(&mandate, mandate.to_thresholds());
        if directory.is_paper() {
            status.is_paper = true;
            status.reason = "the agent has not run yet".into();
            status.permitted_activity = "`belay run` trades on paper";
        }
        Ok(status)
    }
}

/// Reads the chain and returns the status of `strategy` at the latest block.
pub async fn read_status(strategy: &Strategy) -> Result<StrategyStatus> {
    build_status(strategy, &project_state(strategy).await?)
}

/// Builds the status of `strategy` from `agent`. Fails if `agent` has not observed the chain.
pub fn build_status(strategy: &Strategy, agent: &Agent) -> Result<StrategyStatus> {
    let (Some(portfolio), Some(view)) = (agent.portfolio(), agent.build_planner_view()) else {
        bail!("the agent has not observed the chain");
    };
    let mandate = portfolio.mandate();
    let account = &portfolio.snapshot.account;
    let state = agent.get_strategy_state();
    let is_paper = strategy.directory.is_paper();
    let has_session_key = state.has_session() && !is_paper;
    let was_granted = account.grant > 0;
    let thresholds = if was_granted { account.thresholds } else { mandate.to_thresholds() };
    let max_loss = if has_session_key { portfolio.compute_loss_bound().max_loss } else { Amount::ZERO };
    Ok(StrategyStatus {
        state,
        reason: agent.format_state_reason(),
        permitted_activity: state.describe_allowed_actions(),
        is_agent_running: strategy.directory.is_agent_running()?,
        level: if is_paper { AutonomyLevel::Shadow } else { agent.get_effective_level() },
        is_paper,
        account: (!is_paper).then_some(strategy.deployment.account),
        block: Some(portfolio.snapshot.block.number),
        equity: portfolio.equity().map(|equity| to_base_tokens(portfolio, equity)),
        balances: collect_balances(portfolio),
        positions: list_positions(agent, portfolio, view.assets),
        worst_case_loss: to_base_tokens(portfolio, max_loss),
        session: has_session_key.then(|| build_session_status(portfolio)),
        open_decisions: list_open_decisions(strategy, agent)?,
        alerts: agent.agent_state().active_alerts().to_vec(),
        reconciliation_error: agent.find_unreconciled_reason().map(|reason| reason.to_string()),
        draft_note: if was_granted { describe_draft_changes(&strategy.directory, mandate) } else { None },
        ..build_undeployed_status(mandate, thresholds)
    })
}

fn build_undeployed_status(mandate: &Mandate, thresholds: EquityThresholds) -> StrategyStatus {
    let base = &mandate.assets[BASE_ASSET];
    let to_tokens = |amount: Amount| amount.to_decimal(base.decimals).normalize();
    StrategyStatus {
        state: StrategyState::Draft,
        reason: "no account has been deployed".into(),
        permitted_activity: StrategyState::Draft.describe_allowed_actions(),
        is_agent_running: false,
        level: mandate.level,
        is_paper: false,
        network: mandate.network.name.clone(),
        account: None,
        block: None,
        base: base.symbol,
        equity: Some(Decimal::ZERO),
        capital: to_tokens(thresholds.capital),
        goal: (!thresholds.goal.is_zero()).then(|| to_tokens(thresholds.goal)),
        risk_threshold: to_tokens(thresholds.risk_threshold),
        balances: mandate.assets.iter().map(|asset| (asset.symbol, Some(Decimal::ZERO))).collect(),
        positions: Vec::new(),
        worst_case_loss: Decimal::ZERO,
        session: None,
        open_decisions: Vec::new(),
        alerts: Vec::new(),
        reconciliation_error: None,
        draft_note: None,
    }
}

fn collect_balances(portfolio: &Portfolio) -> BTreeMap<Symbol, Option<Decimal>> {
    let mut balances = BTreeMap::new();
    for asset in portfolio.iter_assets() {
        let balance = portfolio.get_balance(asset).map(|amount| portfolio.to_decimal(asset, amount).normalize());
        balances.insert(portfolio.get_symbol(asset), balance);
    }
    balances
}

fn list_positions(agent: &Agent, portfolio: &Portfolio, asset_views: Vec<AssetView>) -> Vec<PositionStatus> {
    asset_views
        .into_iter()
        .enumerate()
        .filter(|&(asset, _)| asset != BASE_ASSET)
        .map(|(asset, view)| build_position_status(agent, portfolio, asset, view))
        .collect()
}

fn build_position_status(agent: &Agent, portfolio: &Portfolio, asset: AssetIndex, view: AssetView) -> PositionStatus {
    let position = agent.agent_state().find_position(view.symbol);
    let config = portfolio.get_asset_config(asset);
    PositionStatus {
        symbol: view.symbol,
        balance: view.balance.get_live_value().map(|balance| balance.normalize()),
        price: view.price.get_last_value().map(text::round_amount),
        price_freshness: view.price.freshness(),
        price_age: portfolio.get_timestamp().saturating_duration_since(view.price.observed_at),
        value: portfolio.compute_value(asset).map(|value| to_base_tokens(portfolio, value)),
        weight: view.weight.get_live_value().map(|weight| weight.normalize()),
        stop_loss: position.and_then(|position| position.compute_stop_loss_price(config)).map(text::round_amount),
        take_profit: position.and_then(|position| position.compute_take_profit_price(config)).map(text::round_amount),
        exit_reason: agent.find_exit_reason(portfolio, asset).filter(|_| portfolio.has_position(asset)),
        market: view.market,
    }
}

/// Lists the decisions that await approval, followed by those in flight.
fn list_open_decisions(strategy: &Strategy, agent: &Agent) -> Result<Vec<OpenDecision>> {
    let agent_state = agent.agent_state();
    let mut decisions = Vec::new();
    for approval in agent_state.pending_approvals() {
        decisions.push(build_open_decision(strategy, &approval.parent_order, DecisionOutcome::AwaitingApproval)?);
    }
    for operation in agent_state.operations() {
        if operation.is_in_flight()
            && let Some(order) = operation.order()
        {
            decisions.push(build_open_decision(strategy, &order.parent_order, operation.get_outcome())?);
        }
    }
    Ok(decisions)
}

fn build_open_decision(strategy: &Strategy, order: &ParentOrder, outcome: DecisionOutcome) -> Result<OpenDecision> {
    let proposal = match &order.proposal.action {
        Some(action) => format!("{} {}, {}", action.side, action.asset, action.size),
        None => String::new(),
    };
    let id = strategy.lock_journal().find_decision_id(order.decision)?.unwrap_or_default();
    Ok(OpenDecision { number: order.decision, id, outcome, proposal })
}

/// Returns a notice if `mandate.toml` is unreadable or differs from `active_mandate`.
fn describe_draft_changes(directory: &StrategyDirectory, active_mandate: &Mandate) -> Option<String> {
    let draft = match directory.read_mandate() {
        Ok(draft) => draft,
        Err(error) => return Some(format!("the granted version is in effect; the draft cannot be read: {error:#}")),
    };
    if directory.is_paper() {
        let is_changed = build_paper_run_mandate(&draft) != *active_mandate;
        return is_changed.then(|| "mandate.toml has changed: the next `belay run` starts a new paper run".into());
    }
    let is_changed = draft.compute_hash() != active_mandate.compute_hash();
    is_changed.then(|| "mandate.toml has changed; the granted version is in effect until `belay authorise`".into())
}
