//! Selects the agent's next action.
//!
//! One operation is active at a time. The order of precedence is: revocation of a compromised key, protective exits,
//! other restrictions, proposals, and a request to the planner.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::{
    Agent,
    messages::{AgentEffect, RunMode},
    proposal_queue::PendingProposal,
    state::{order::ParentOrder, positions::DueExit},
};
use crate::{
    Bps,
    account::{HaltReason, Restriction, SessionAction},
    lifecycle::StrategyState,
    mandate::{AutonomyLevel, PlannerConfig},
    portfolio::Portfolio,
    proposal::{OrderSize, PlannerResponse, Proposal, ProposalIntent, Side, StrategyAction},
    risk::{ExitReason, ProposalOrigin},
    text,
};

impl Agent {
    pub(super) fn schedule_work(&mut self, portfolio: &Arc<Portfolio>) {
        let can_submit = self.can_submit_operations(portfolio);
        if can_submit {
            self.run_protective_actions(portfolio);
            self.resend_due_operation(portfolio);
        }
        while !self.proposals.is_awaiting_quote() && !(can_submit && self.is_evaluation_blocked()) {
            let Some(pending) = self.select_next_proposal(portfolio) else {
                self.request_plan_if_due(portfolio);
                return;
            };
            self.evaluate_proposal(portfolio, pending, None);
            // The decision may itself have triggered a halt.
            if can_submit && self.state.halt_reason().is_some() {
                self.run_protective_actions(portfolio);
            }
        }
    }

    fn can_submit_operations(&self, portfolio: &Portfolio) -> bool {
        portfolio.is_session_live() && self.chain_outage.is_none()
    }

    fn run_protective_actions(&mut self, portfolio: &Arc<Portfolio>) {
        while !self.state.is_key_compromised() && !self.is_exiting() {
            let Some(exit) = self.select_protective_exit(portfolio) else { break };
            self.proposals.cancel_quote();
            self.evaluate_proposal(portfolio, exit, None);
        }
        self.start_required_restriction(portfolio);
    }

    fn start_required_restriction(&mut self, portfolio: &Portfolio) {
        let Some(restriction) = self.find_required_restriction(portfolio) else { return };
        let block = portfolio.snapshot.block.number;
        if self.last_restriction_block == Some(block) {
            return;
        }
        if restriction != Restriction::Revoke && self.is_exiting() {
            return;
        }
        let action = SessionAction::Restrict(restriction);
        if self.state.orders.find_active_operation().is_some_and(|operation| operation.call().action == action) {
            return;
        }
        self.last_restriction_block = Some(block);
        self.start_operation(portfolio, action, None);
    }

    /// Returns the most severe restriction that the agent's state requires of the account.
    pub(super) fn find_required_restriction(&self, portfolio: &Portfolio) -> Option<Restriction> {
        let account = &portfolio.snapshot.account;
        if self.state.is_key_compromised() {
            return Some(Restriction::Revoke);
        }
        if let Some(reason) = self.state.halt_reason()
            && account.halt.is_none()
        {
            return Some(Restriction::Halt(reason));
        }
        let allows_unsigned_trades = !account.signature_required && !portfolio.session.grant.unsigned_cap.is_zero();
        (allows_unsigned_trades && self.get_effective_level() < AutonomyLevel::Bounded)
            .then_some(Restriction::RequireSignature)
    }

    /// Returns whether a protective exit is being quoted or sent.
    fn is_exiting(&self) -> bool {
        self.proposals.is_quoting_protective_exit() || self.state.orders.is_protective_exit_active()
    }

    /// Proposals wait for a pending operation, so that the limits count it. Once its result is unknown they are
    /// evaluated immediately: new risk is held, and a sale replaces the operation.
    fn is_evaluation_blocked(&self) -> bool {
        self.is_exiting() || self.state.orders.is_active_operation_pending()
    }

    /// Returns a proposal to sell the next position that is due for an exit, and records the attempt.
    fn select_protective_exit(&mut self, portfolio: &Portfolio) -> Option<PendingProposal> {
        let exit = self.state.positions.select_due_exit(portfolio, |asset| self.find_exit_reason(portfolio, asset))?;
        let symbol = portfolio.get_symbol(exit.asset);
        self.state.positions.record_exit_attempt(symbol, portfolio.snapshot.block.number);
        let rationale = self.format_exit_rationale(portfolio, exit);
        let action = StrategyAction::new(Side::Sell, symbol, OrderSize::Share(Bps::ONE), rationale);
        let proposal = Proposal::from_action(action, Vec::new());
        Some(PendingProposal::new(ProposalOrigin::ProtectiveExit(exit.reason), proposal))
    }

    fn format_exit_rationale(&self, portfolio: &Portfolio, exit: DueExit) -> String {
        let config = portfolio.get_asset_config(exit.asset);
        let symbol = config.symbol;
        let position = self.state.find_position(symbol);
        let format_trigger = |name: &str, price: Option<Decimal>| {
            format!("{symbol} reached its {name}, {}", text::round_amount(price.unwrap_or_default()))
        };
        match exit.reason {
            ExitReason::RiskThreshold => {
                let threshold = portfolio.format_value(portfolio.snapshot.account.thresholds.risk_threshold);
                format!("equity fell to the risk threshold, {threshold}")
            }
            ExitReason::Drawdown => HaltReason::Drawdown.to_string(),
            ExitReason::StopLoss => {
                format_trigger("stop-loss", position.and_then(|position| position.compute_stop_loss_price(config)))
            }
            ExitReason::TakeProfit => {
                format_trigger("take-profit", position.and_then(|position| position.compute_take_profit_price(config)))
            }
            ExitReason::MarketLimit => format!("{symbol}'s utilisation reached the mandate's hard limit"),
            ExitReason::Settling => "the strategy is settling".into(),
            ExitReason::Expiry => "the session is about to expire, and no stop can fire after it".into(),
        }
    }

    /// Selects an approved decision, or else a queued proposal, or else the remainder of a partly filled one.
    fn select_next_proposal(&mut self, portfolio: &Portfolio) -> Option<PendingProposal> {
        let can_submit = self.can_submit_operations(portfolio);
        let has_logs = self.state.event_cursor.read_outage().is_none();
        // Skip stored purchases while logs are unavailable: the state check would hold them, which discards them.
        let is_eligible =
            |order: &ParentOrder| can_submit && (has_logs || order.proposal.get_intent() == ProposalIntent::Reduce);
        if let Some(approved) = self.state.approvals.find_approved(is_eligible) {
            return Some(PendingProposal::from_approval(approved));
        }
        if let Some(pending) = self.proposals.dequeue_proposal() {
            return Some(pending);
        }
        let remainder = self.state.positions.begin_remainder_attempt(portfolio.snapshot.block.number, is_eligible)?;
        Some(PendingProposal::from_remainder(remainder))
    }

    fn request_plan_if_due(&mut self, portfolio: &Portfolio) {
        if self.is_planner_enabled(portfolio)
            && self.can_planner_act(portfolio)
            && self.planner_schedule.is_request_due(portfolio)
            && !self.proposals.is_planner_awaiting_review()
        {
            self.planner_schedule.record_request(Arc::clone(&portfolio.snapshot));
            self.effects.push(AgentEffect::Plan);
        }
    }

    fn is_planner_enabled(&self, portfolio: &Portfolio) -> bool {
        self.run_mode == RunMode::Plan
            && portfolio.mandate().planning.planner != PlannerConfig::Manual
            && self.get_effective_level() > AutonomyLevel::Shadow
            && self.chain_outage.is_none()
            && !self.state.is_paused()
    }

    /// A restricted strategy runs its planner only while it holds a position that no protective exit is selling.
    fn can_planner_act(&self, portfolio: &Portfolio) -> bool {
        match self.state.strategy_state {
            StrategyState::Active => true,
            StrategyState::Restricted => portfolio
                .iter_positions()
                .any(|asset| portfolio.has_position(asset) && self.find_exit_reason(portfolio, asset).is_none()),
            _ => false,
        }
    }

    pub(super) fn handle_planner_response(&mut self, response: PlannerResponse) {
        self.planner_schedule.record_response(&response.proposal);
        self.proposals.enqueue_planner_response(response);
    }
}
