//! Derives the strategy's state and the required exits from the components, and presents them to the owner and the
//! planner.

use super::{
    Agent, messages::RunMode, state::positions::is_at_utilisation_limit, unreconciled_reason::UnreconciledReason,
};
use crate::{
    Timestamp,
    account::{AssetIndex, BASE_ASSET, HaltReason},
    lifecycle::{self, ActionKind, StateCause},
    mandate::ExpiryPolicy,
    portfolio::Portfolio,
    record::JournalEntry,
    risk::ExitReason,
    text,
    view::{PlannerView, StatusFlags},
};

impl Agent {
    /// Derives the strategy's state again, and records it if its cause has changed.
    pub(super) fn update_strategy_state(&mut self, portfolio: &Portfolio) {
        let cause = lifecycle::find_deciding_cause(|cause| self.is_cause_active(portfolio, cause));
        if cause == self.state.state_cause {
            return;
        }
        let from = self.state.strategy_state;
        self.state.state_cause = cause;
        self.state.strategy_state = cause.to_state();
        self.record_entry(JournalEntry::StateChanged { from, cause, reason: self.format_state_reason() });
        if !self.state.strategy_state.has_session() {
            self.expire_approvals(|_| true, "the session ended");
        }
    }

    pub(super) fn is_cause_active(&self, portfolio: &Portfolio, cause: StateCause) -> bool {
        let mandate = portfolio.mandate();
        let account = &portfolio.snapshot.account;
        let now = portfolio.get_timestamp();
        let session_expiry = portfolio.session.grant.expiry;
        let is_within_lead_time = |end: Timestamp| now + mandate.timeouts.settlement_lead_time >= end;
        match cause {
            StateCause::NeverGranted => account.grant == 0,
            StateCause::Revoked => account.revoked,
            StateCause::SessionExpired => now >= session_expiry,
            StateCause::Halted => self.find_halt_reason(portfolio).is_some(),
            StateCause::ManualIntervention => {
                self.state.manual_intervention().is_some() || self.state.is_key_compromised()
            }
            StateCause::SettlementRequested | StateCause::GoalReached => self.state.settlement_cause() == Some(cause),
            StateCause::TermEnding => {
                self.state.term_start.zip(mandate.term).is_some_and(|(start, term)| is_within_lead_time(start + term))
            }
            StateCause::SessionEnding => {
                mandate.timeouts.at_expiry == ExpiryPolicy::Settle && is_within_lead_time(session_expiry)
            }
            StateCause::OperatorPaused => self.state.is_paused(),
            StateCause::ExternalFault => self.describe_external_fault(portfolio).is_some(),
            StateCause::AgentDown => self.run_mode != RunMode::Plan,
            StateCause::Running => true,
        }
    }

    /// The agent's own reason takes precedence, because the account keeps only the first reason that it receives.
    pub(super) fn find_halt_reason(&self, portfolio: &Portfolio) -> Option<HaltReason> {
        self.state.halt_reason().or(portfolio.snapshot.account.halt)
    }

    /// Describes the first condition outside the agent that makes new risk unsafe.
    fn describe_external_fault(&self, portfolio: &Portfolio) -> Option<String> {
        if let Some(outage) = self.chain_outage.as_ref().or(self.state.event_cursor.read_outage()) {
            return Some(outage.error.to_string());
        }
        let faults = portfolio.list_faults();
        if !faults.is_empty() {
            return Some(format!("could not check: {}", portfolio.format_faults(&faults)));
        }
        if let Some(usd_price) = portfolio.detect_depeg() {
            let symbol = portfolio.get_symbol(BASE_ASSET);
            return Some(format!("{symbol} trades at {} dollars", text::round_amount(usd_price)));
        }
        if portfolio.equity()?.is_zero() {
            return Some("the account holds nothing; `belay fund` deposits capital".into());
        }
        let has_no_thresholds = portfolio.snapshot.account.thresholds.capital.is_zero();
        has_no_thresholds.then(|| "a full withdrawal cleared the risk threshold; `belay authorise` sets one".into())
    }

    /// Returns why the agent cannot be certain of its positions, if it cannot.
    pub fn find_unreconciled_reason(&self) -> Option<UnreconciledReason<'_>> {
        if let Some(description) = self.state.manual_intervention() {
            return Some(UnreconciledReason::ManualIntervention(description));
        }
        if let Some(mismatch) = self.state.event_cursor.count_mismatch() {
            return Some(UnreconciledReason::TradeCountMismatch(mismatch.error));
        }
        if let Some(outage) = self.state.event_cursor.read_outage() {
            return Some(UnreconciledReason::LogsUnavailable(&outage.error));
        }
        self.state.orders.has_unknown_trade().then_some(UnreconciledReason::UnknownTrade)
    }

    /// Returns why any position in `asset` must be sold, if it must.
    pub fn find_exit_reason(&self, portfolio: &Portfolio, asset: AssetIndex) -> Option<ExitReason> {
        let halt_reasons = [self.state.halt_reason(), portfolio.snapshot.account.halt];
        if halt_reasons.contains(&Some(HaltReason::RiskThreshold)) {
            return Some(ExitReason::RiskThreshold);
        }
        if halt_reasons.contains(&Some(HaltReason::Drawdown)) {
            return Some(ExitReason::Drawdown);
        }
        if let Some(position) = self.state.find_position(portfolio.get_symbol(asset))
            && let Some(reason) = position.exit_reason()
        {
            return Some(reason);
        }
        if self.state.settlement_cause().is_some() || self.is_cause_active(portfolio, StateCause::TermEnding) {
            return Some(ExitReason::Settling);
        }
        let is_lending = portfolio.is_lending_asset(asset);
        (self.is_cause_active(portfolio, StateCause::SessionEnding) && !is_lending).then_some(ExitReason::Expiry)
    }

    /// Formats the reason for the current state, for the owner and the journal. It can contain thresholds.
    pub fn format_state_reason(&self) -> String {
        self.format_cause(self.state.state_cause)
    }

    pub(super) fn format_cause(&self, cause: StateCause) -> String {
        match cause {
            StateCause::NeverGranted => "no session has been authorised".into(),
            StateCause::Revoked => "the session was revoked".into(),
            StateCause::SessionExpired => "the session has expired".into(),
            StateCause::Halted => match self.portfolio().and_then(|portfolio| self.find_halt_reason(portfolio)) {
                Some(reason) => reason.to_string(),
                None => "halted".into(),
            },
            StateCause::ManualIntervention => self
                .state
                .manual_intervention()
                .unwrap_or("the session key made a trade that this agent never signed")
                .into(),
            StateCause::SettlementRequested => "the owner asked for positions to be closed".into(),
            StateCause::GoalReached => "equity reached the goal".into(),
            StateCause::TermEnding => "the term is ending".into(),
            StateCause::SessionEnding => "the session is ending, and no stop can fire after it".into(),
            StateCause::OperatorPaused => "an operator paused it".into(),
            StateCause::ExternalFault => {
                self.portfolio().and_then(|portfolio| self.describe_external_fault(portfolio)).unwrap_or_default()
            }
            StateCause::AgentDown => "the agent is not running".into(),
            StateCause::Running => "the agent is running".into(),
        }
    }

    /// Builds the planner's view, which exposes the agent's state only as flags.
    ///
    /// Returns `None` until the chain has been read under the current session.
    pub fn build_planner_view(&self) -> Option<PlannerView> {
        let portfolio = self.portfolio()?;
        let mut view = portfolio.build_view(self.get_effective_level());
        let min_order_value = portfolio.get_min_order_value();
        view.labels = StatusFlags {
            protective_mode: !self.state.strategy_state.is_action_allowed(ActionKind::NewRisk),
            balance_sufficient: portfolio.get_balance(BASE_ASSET).is_some_and(|balance| balance >= min_order_value),
            verification_pending: !self.is_idle() || !self.state.approvals.is_empty(),
            reconciliation_required: self.find_unreconciled_reason().is_some(),
        };
        let is_new_risk_allowed = !view.labels.protective_mode && !view.labels.reconciliation_required;
        for asset in portfolio.iter_positions() {
            view.assets[asset].tradable = is_new_risk_allowed
                && !is_market_closed(portfolio, asset)
                && self.find_exit_reason(portfolio, asset).is_none();
        }
        view.recent_decisions = self.state.decisions.list_recent_decisions();
        Some(view)
    }
}

/// Returns whether the lending market of `asset` accepts no supply, or has reached the mandate's utilisation limit.
fn is_market_closed(portfolio: &Portfolio, asset: AssetIndex) -> bool {
    let supply_capacity = portfolio.get_market(asset).and_then(|market| market.supply_capacity);
    supply_capacity.is_some_and(|capacity| capacity.is_zero()) || is_at_utilisation_limit(portfolio, asset)
}
