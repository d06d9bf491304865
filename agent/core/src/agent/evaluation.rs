//! Runs a proposal through the risk checks, requests the quote or review that they need, and applies the verdict.

use std::sync::Arc;

use super::{
    Agent,
    messages::AgentEffect,
    proposal_queue::{PendingProposal, PendingQuote},
    state::{
        approvals::PendingApproval,
        order::{OrderAsset, ParentOrder, PlacedOrder},
    },
};
use crate::{
    InboxId, RequestId, Symbol,
    account::{HaltReason, SessionAction, Trade},
    lifecycle::{ActionKind, StateCause, StrategyState},
    portfolio::Portfolio,
    proposal::{DecisionOutcome, ProposalIntent, Verdict},
    quote::QuoteResult,
    record::{AlertKind, Decision, JournalEntry},
    request::AgentReply,
    risk::{self, CheckKind, ProposalOrigin, RiskCheckInput, RiskContext, RiskEvaluation},
    view::RecentDecision,
};

/// This many explicitly sized orders above the order cap within an hour count as probing, and halt the strategy.
const PROBING_ORDER_COUNT: usize = 3;

/// Why a proposal may not escalate. These limits keep an agent from flooding the approver.
#[derive(Clone, Copy, Debug, strum::Display)]
enum EscalationBlocker {
    #[strum(to_string = "too many proposals already await approval")]
    TooManyPending,
    #[strum(to_string = "an equivalent proposal already awaits approval")]
    EquivalentPending,
    #[strum(to_string = "a proposal for this asset was recently denied")]
    RecentlyDenied,
}

impl Agent {
    pub(super) fn evaluate_proposal(
        &mut self,
        portfolio: &Arc<Portfolio>,
        pending: PendingProposal,
        quote: Option<QuoteResult>,
    ) {
        let context = self.build_risk_context(portfolio, &pending);
        let input = RiskCheckInput {
            origin: pending.origin,
            proposal: pending.proposal,
            parent_decision: pending.parent_decision,
            snapshot: Arc::clone(&portfolio.snapshot),
            context,
            quote,
            review: pending.review,
            signed_approval: pending.signed_approval,
        };
        let order_to_quote = match risk::evaluate_risk_with_portfolio(portfolio, &input) {
            RiskEvaluation::Complete(result) => {
                let decision = Box::new(Decision {
                    number: pending.approved_decision.unwrap_or(self.state.decision_count().next()),
                    input,
                    result,
                    transcript: pending.transcript,
                    planner_error: pending.planner_error,
                    rules_version: Some(risk::RULES_VERSION),
                });
                self.apply_decision(portfolio, decision, pending.inbox_id);
                return;
            }
            RiskEvaluation::NeedsQuote(order) => Some(order),
            RiskEvaluation::NeedsReview => None,
        };
        let RiskCheckInput { origin, proposal, review, signed_approval, .. } = input;
        let pending = PendingProposal { origin, proposal, review, signed_approval, ..pending };
        if let Some(order) = order_to_quote {
            let request_id = self.proposals.begin_quote(pending, Arc::clone(portfolio));
            self.effects.push(AgentEffect::Quote { request_id, order });
        } else {
            let proposal = Box::new(pending.proposal.clone());
            let request_id = self.proposals.begin_review(pending);
            self.effects.push(AgentEffect::Review { request_id, proposal });
        }
    }

    /// Resumes the evaluation on the snapshot that sized the order, unless a trade has been included since or the
    /// decision's approval is no longer pending.
    pub(super) fn handle_quote(&mut self, request_id: RequestId, quote: QuoteResult) {
        let Some(PendingQuote { pending, portfolio, .. }) = self.proposals.complete_quote(request_id) else { return };
        let trade_nonce = portfolio.snapshot.account.trade_nonce;
        let is_nonce_current =
            self.portfolio().is_some_and(|latest| latest.snapshot.account.trade_nonce == trade_nonce);
        let is_approval_current =
            pending.approved_decision.is_none_or(|decision| self.state.approvals.is_pending(decision));
        if is_nonce_current && is_approval_current {
            self.evaluate_proposal(&portfolio, pending, Some(quote));
        } else {
            self.proposals.requeue_proposal(pending);
        }
    }

    fn build_risk_context(&self, portfolio: &Portfolio, pending: &PendingProposal) -> RiskContext {
        // A pause applies to proposals even while a halt or a settlement determines the strategy's state.
        let is_paused = self.state.is_paused() && self.state.strategy_state.has_session() && !pending.is_protective();
        let state = if is_paused { StrategyState::Paused } else { self.state.strategy_state };
        let state_cause = if is_paused { StateCause::OperatorPaused } else { self.state.state_cause };
        let mut context = RiskContext {
            state,
            state_reason: (!state.is_action_allowed(ActionKind::NewRisk)).then(|| self.format_cause(state_cause)),
            level: self.get_effective_level(),
            chain_outage: self.chain_outage.as_ref().map(|outage| outage.error.to_string()),
            unreconciled_reason: self.find_unreconciled_reason().map(|reason| reason.to_string()),
            exit_reason: None,
            escalation_blocker: None,
            hourly_trade_count: 0,
            median_trade_value: None,
            last_opposite_trade_at: None,
        };
        let Some(action) = pending.proposal.action.as_deref() else { return context };
        let Some(asset) = portfolio.mandate().find_asset_index(action.asset.as_str()) else { return context };
        let symbol = portfolio.get_symbol(asset);
        context.exit_reason = self.find_exit_reason(portfolio, asset);
        context.escalation_blocker = self.find_escalation_blocker(pending, symbol).map(|blocker| blocker.to_string());
        context.hourly_trade_count = self.state.trades.count_hourly_trades(portfolio.get_timestamp());
        context.median_trade_value = self.state.trades.compute_median_value();
        context.last_opposite_trade_at = self.state.trades.find_opposite_trade_time(symbol, action.side);
        context
    }

    fn find_escalation_blocker(&self, pending: &PendingProposal, asset: Symbol) -> Option<EscalationBlocker> {
        if self.state.approvals.is_full() && !pending.is_protective() {
            return Some(EscalationBlocker::TooManyPending);
        }
        if pending.origin == ProposalOrigin::Operator {
            return None;
        }
        if self.state.approvals.has_equivalent(asset, &pending.origin, pending.proposal.get_intent()) {
            return Some(EscalationBlocker::EquivalentPending);
        }
        let position = self.state.find_position(asset)?;
        position.is_escalation_denied(self.state.time).then_some(EscalationBlocker::RecentlyDenied)
    }

    /// Records `decision`, replies to the request `inbox_id`, and acts on the verdict.
    fn apply_decision(&mut self, portfolio: &Portfolio, decision: Box<Decision>, inbox_id: Option<InboxId>) {
        let action = decision.input.proposal.action.as_deref();
        let asset_index = action.and_then(|action| portfolio.mandate().find_asset_index(action.asset.as_str()));
        let asset = asset_index.map(|asset_index| portfolio.get_symbol(asset_index));
        if let Some(asset) = asset {
            let is_repeated_block = self.track_exit_blocker(asset, &decision);
            if is_repeated_block {
                return;
            }
        }
        let number = decision.number;
        let verdict = decision.result.verdict;
        let intent = decision.input.proposal.get_intent();
        self.state.decisions.advance_count(number);
        self.state.approvals.remove_request(number);
        if let Some(request) = inbox_id {
            self.effects.push(AgentEffect::Reply { request, reply: AgentReply::Decided(number) });
        }
        // Most decisions are holds, which need no copy.
        let actionable_decision = (intent != ProposalIntent::Hold).then(|| decision.clone());
        let entry = JournalEntry::Decision(decision);
        let outcome = entry.get_outcome().unwrap_or(DecisionOutcome::NotSubmitted);
        self.record_entry(entry);

        let Some(decision) = actionable_decision else { return };
        let time = portfolio.get_timestamp();
        self.state.decisions.record_decision(RecentDecision { number, time, intent, asset, verdict, outcome });
        match (verdict, decision.result.trade.clone(), asset) {
            (Verdict::Pass, Some(trade), Some(asset)) => self.place_order(portfolio, *decision, *trade, asset),
            (Verdict::Escalate, Some(trade), Some(asset)) => self.request_approval(portfolio, *decision, &trade, asset),
            (Verdict::Reject, ..) => self.detect_probing(portfolio, &decision),
            _ => {}
        }
    }

    /// Updates the position after a protective exit or a remainder was evaluated. Returns whether the same check
    /// blocked the previous attempt: an exit that is retried on every block is recorded only when that check changes.
    fn track_exit_blocker(&mut self, asset: Symbol, decision: &Decision) -> bool {
        let input = &decision.input;
        let action_kind = input.get_action_kind();
        let is_protective = action_kind == ActionKind::ProtectiveExit;
        if (!is_protective && input.parent_decision.is_none()) || input.signed_approval.is_some() {
            return false;
        }
        let blocking_check = decision
            .result
            .find_deciding_check()
            .filter(|check| check.verdict >= Verdict::Hold)
            .map(|check| check.kind);
        let is_transient = matches!(
            blocking_check,
            Some(CheckKind::Liquidity | CheckKind::Freshness | CheckKind::Account | CheckKind::Rate)
        );
        let is_retried = is_protective || (is_transient && action_kind == ActionKind::Exit);
        let latest_block = self.get_latest_block();
        let position = self.state.positions.get_or_insert_position(asset);
        if !is_retried {
            position.discard_remainder();
            return false;
        }
        let Some(check) = blocking_check else {
            position.clear_exit_blocker();
            return false;
        };
        position.record_exit_blocker(check, self.state.time, latest_block)
    }

    fn place_order(&mut self, portfolio: &Portfolio, decision: Decision, trade: Trade, asset: Symbol) {
        let Decision { number, input, .. } = decision;
        let sized_order = risk::build_sized_order(portfolio, &input);
        self.state.positions.get_or_insert_position(asset).admit_action(input.proposal.action.as_deref());
        let to_order_asset = |asset_index| {
            let config = portfolio.get_asset_config(asset_index);
            OrderAsset { symbol: config.symbol, decimals: config.decimals }
        };
        let order = PlacedOrder {
            parent_order: ParentOrder { decision: number, origin: input.origin, proposal: input.proposal },
            asset_in: to_order_asset(trade.asset_in),
            asset_out: to_order_asset(trade.asset_out),
            value: portfolio.prices.convert_to_base(trade.asset_in, trade.max_amount_in).unwrap_or_default(),
            requested_amount: sized_order.map_or(trade.max_amount_in, |sized| sized.order.amount),
            is_partial: sized_order.is_some_and(|sized| sized.is_partial),
        };
        self.start_operation(portfolio, SessionAction::Trade(trade), Some(Box::new(order)));
    }

    fn request_approval(&mut self, portfolio: &Portfolio, decision: Decision, trade: &Trade, asset: Symbol) {
        let Decision { number, input, result, .. } = decision;
        let detail = format!(
            "decision {number} would trade {} for at least {}: {}",
            portfolio.format_amount(trade.asset_in, trade.max_amount_in),
            portfolio.format_amount(trade.asset_out, trade.min_amount_out),
            result.find_deciding_check().map_or("", |check| &check.detail),
        );
        self.record_entry(JournalEntry::Alert { kind: AlertKind::ApprovalPending, detail });
        let timeout_at = portfolio.get_timestamp() + portfolio.mandate().timeouts.approval;
        self.state.approvals.add_request(PendingApproval {
            parent_order: ParentOrder { decision: number, origin: input.origin, proposal: input.proposal },
            asset,
            max_amount_in: trade.max_amount_in,
            min_amount_out: trade.min_amount_out,
            expires_at: timeout_at.min(portfolio.session.grant.expiry),
            signed_approval: None,
        });
    }

    fn detect_probing(&mut self, portfolio: &Portfolio, rejected: &Decision) {
        if !is_oversize_order(portfolio, rejected) {
            return;
        }
        if self.state.trades.record_oversize_order(portfolio.get_timestamp()) >= PROBING_ORDER_COUNT {
            self.state.controls.trigger_halt(HaltReason::Probing);
            self.update_strategy_state(portfolio);
        }
    }
}

/// Returns whether `rejected` is an explicitly sized purchase above the order cap that failed on its size.
fn is_oversize_order(portfolio: &Portfolio, rejected: &Decision) -> bool {
    let deciding_check = rejected.result.find_deciding_check().map(|check| check.kind);
    if !matches!(deciding_check, Some(CheckKind::Balance | CheckKind::Exposure)) {
        return false;
    }
    let Some(equity) = portfolio.equity() else { return false };
    let order_cap = portfolio.session.grant.order_cap.mul_floor(equity);
    risk::build_sized_order(portfolio, &rejected.input)
        .is_some_and(|sized| sized.has_explicit_size && !sized.to_pair().is_exit() && sized.value > order_cap)
}
