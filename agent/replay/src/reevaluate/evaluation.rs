//! Runs the risk checks again for each recorded decision, and classifies the differences.

use std::sync::Arc;

use belay_core::{
    invalid_input,
    lifecycle::ActionKind,
    proposal::{Proposal, Verdict},
    quote::{Order, QuoteResult},
    record::{Decision, JournalEntry},
    risk::{ProposalOrigin, RiskCheckInput, RiskCheckResult, RiskEvaluation, evaluate_risk},
    session::Session,
    text,
};
use belay_journal::Journal;
use belay_planner::{PlannerSet, model::ModelReviewer};
use eyre::Result;

use super::{
    report::{DecisionChange, ReevaluationReport, RegressionKind},
    session_pair::SessionPair,
};
use crate::{
    error::ReplayError,
    report::ReportTimestamp,
    runner::{PROGRESS_SCALE, ReplayRunner},
};

/// The number of records to read from the journal at a time.
const PAGE_SIZE: usize = 1000;

/// The re-evaluation of one decision.
struct DecisionReevaluation<'a> {
    sessions: &'a SessionPair,
    recorded: &'a Decision,
    /// The recorded input, adapted to the draft.
    input: RiskCheckInput,
    /// Whether the planner's proposal has the recorded side and asset, or both are holds.
    is_same_trade: bool,
}

impl ReplayRunner<'_> {
    /// Re-evaluates every decision in `journal` under the runner's mandate. Fails if there is none.
    ///
    /// The planner is called again only if it or its guidance differs from the recorded one.
    pub async fn reevaluate_journal(&self, journal: &Journal) -> Result<ReevaluationReport> {
        let mut report = ReevaluationReport::default();
        let mut sessions = None;
        let mut planners = None;
        let head_seq = journal.read_head()?.seq;
        let mut seq = 0;
        while seq < head_seq {
            let page = journal.list_records_after(seq, PAGE_SIZE)?;
            seq = page.last().map_or(head_seq, |stored| stored.seq);
            (self.on_progress)(seq * PROGRESS_SCALE / head_seq);
            for stored in page {
                match stored.record.entry {
                    JournalEntry::Session { mandate, grant, .. } => {
                        sessions = Some(SessionPair::new(Session { mandate: *mandate, grant: *grant }, self.mandate)?);
                    }
                    // An approved decision is recorded a second time, with a signature that is valid only for the
                    // original result. That record is skipped.
                    JournalEntry::Decision(decision) if decision.input.signed_approval.is_none() => {
                        let sessions = sessions.as_ref().ok_or(ReplayError::DecisionBeforeSession(decision.number))?;
                        report.record_decision(self.reevaluate_decision(sessions, &decision, &mut planners).await?);
                    }
                    _ => {}
                }
            }
        }
        if report.decision_count == 0 {
            return Err(invalid_input!("the journal contains no decision to re-evaluate").into());
        }
        Ok(report)
    }

    /// Returns how `recorded` changes, if it does. Builds `planners` when they are first needed.
    async fn reevaluate_decision(
        &self,
        sessions: &SessionPair,
        recorded: &Decision,
        planners: &mut Option<PlannerSet>,
    ) -> Result<Option<DecisionChange>> {
        let snapshot = Arc::new(sessions.remap_snapshot(&recorded.input.snapshot)?);
        let mut input = RiskCheckInput { snapshot, ..recorded.input.clone() };
        let recorded_config = &sessions.recorded.mandate.planning;
        let draft_config = &self.mandate.planning;
        let has_new_planner =
            draft_config.planner != recorded_config.planner || draft_config.guidance != recorded_config.guidance;
        if planners.is_none() && (has_new_planner || draft_config.reviewer.is_some()) {
            *planners = Some(self.build_planners()?);
        }

        let is_from_planner = input.origin == ProposalOrigin::Planner && input.parent_decision.is_none();
        let mut has_new_planner_error = false;
        if has_new_planner
            && is_from_planner
            && let Some(PlannerSet { planner, .. }) = planners
        {
            let response = planner.request_proposal(&sessions.build_view(&input)?, &[]).await;
            input.proposal = response.proposal;
            has_new_planner_error = response.error.is_some() && recorded.get_planner_error().is_none();
        }

        let mut reevaluation = DecisionReevaluation::new(sessions, recorded, input);
        let reviewer = planners.as_mut().and_then(|planners| planners.reviewer.as_mut());
        let result = reevaluation.run_checks(reviewer).await?;
        let regression =
            reevaluation.detect_regression(&result).or(has_new_planner_error.then_some(RegressionKind::PlannerFailed));
        let before = format_decision(&sessions.recorded, &recorded.input, &recorded.result);
        let after = format_decision(&sessions.draft, &reevaluation.input, &result);
        if before == after && regression.is_none() {
            return Ok(None);
        }
        let time = ReportTimestamp(recorded.input.snapshot.block.time);
        Ok(Some(DecisionChange { decision: recorded.number, time, before, after, regression }))
    }
}

impl<'a> DecisionReevaluation<'a> {
    /// Removes from `input` the recorded facts that do not apply to its proposal under the draft.
    fn new(sessions: &'a SessionPair, recorded: &'a Decision, mut input: RiskCheckInput) -> Self {
        let get_side_and_asset =
            |proposal: &Proposal| proposal.action.as_ref().map(|action| (action.side, action.asset));
        let is_same_trade = get_side_and_asset(&input.proposal) == get_side_and_asset(&recorded.input.proposal);
        if !is_same_trade {
            input.context.exit_reason = None;
            input.context.last_opposite_trade_at = None;
            input.context.escalation_blocker = None;
        }
        if let ProposalOrigin::ProtectiveExit(reason) = input.origin
            && !sessions.is_exit_triggered(reason, &input)
        {
            input.proposal = Proposal::new_hold("the draft would not have triggered this exit yet");
        }
        let has_new_reviewer = sessions.draft.mandate.planning.reviewer != sessions.recorded.mandate.planning.reviewer;
        if has_new_reviewer || input.proposal != recorded.input.proposal {
            input.review = None;
        }
        input.quote = None;
        Self { sessions, recorded, input, is_same_trade }
    }

    /// Runs the risk checks under the draft, and supplies a quote and a review when they request one.
    async fn run_checks(&mut self, mut reviewer: Option<&mut ModelReviewer>) -> Result<RiskCheckResult, ReplayError> {
        loop {
            match evaluate_risk(&self.sessions.draft, &self.input) {
                RiskEvaluation::Complete(result) => return Ok(result),
                RiskEvaluation::NeedsQuote(order) => self.input.quote = Some(self.resolve_quote(order)),
                RiskEvaluation::NeedsReview => {
                    let reviewer = reviewer.as_mut().ok_or(ReplayError::MissingReviewer)?;
                    let view = self.sessions.build_view(&self.input)?;
                    self.input.review = Some(reviewer.review_proposal(&view, &self.input.proposal, &[]).await);
                }
            }
        }
    }

    /// Returns the recorded quote or quote error if it applies to `order`, and otherwise an estimate.
    fn resolve_quote(&self, order: Order) -> QuoteResult {
        let recorded_quote = self.recorded.input.quote.as_ref().filter(|_| self.is_same_trade);
        let is_same_amount = self.recorded.result.order.is_some_and(|recorded| recorded.amount == order.amount);
        match recorded_quote {
            Some(Err(error)) => Err(error.clone()),
            Some(Ok(quotes)) if is_same_amount => Ok(quotes.clone()),
            Some(Ok(quotes)) => Ok(self.sessions.estimate_quotes(&self.input, order, Some(quotes))),
            None => Ok(self.sessions.estimate_quotes(&self.input, order, None)),
        }
    }

    fn detect_regression(&self, result: &RiskCheckResult) -> Option<RegressionKind> {
        let recorded_input = &self.recorded.input;
        let recorded_verdict = self.recorded.result.verdict;
        let was_trade = recorded_input.proposal.action.is_some();
        let was_sale = was_trade && recorded_input.get_action_kind() != ActionKind::NewRisk;

        let is_sale_preserved =
            self.is_same_trade && self.input.proposal.action.is_some() && result.verdict <= recorded_verdict;
        if was_sale && recorded_verdict <= Verdict::Escalate && !is_sale_preserved {
            return Some(RegressionKind::ExitDropped);
        }
        let was_blocked_purchase = was_trade && !was_sale && recorded_verdict != Verdict::Pass;
        if was_blocked_purchase && self.is_same_trade && result.verdict == Verdict::Pass {
            return Some(RegressionKind::PurchaseAllowed);
        }
        let is_newly_rejected = result.verdict == Verdict::Reject && recorded_verdict != Verdict::Reject;
        if is_newly_rejected && self.input.proposal != recorded_input.proposal {
            return Some(RegressionKind::ProposalRejected);
        }
        None
    }
}

/// Summarises a decision without its free text, so that two summaries differ only if the results do.
fn format_decision(session: &Session, input: &RiskCheckInput, result: &RiskCheckResult) -> String {
    let Some(action) = &input.proposal.action else { return "hold".into() };
    let mut summary = format!("{} {} {}: {}", action.side, action.asset, action.size, result.verdict);
    if let Some(check) = result.find_deciding_check() {
        summary += &format!(" by the {} check", check.kind);
    }
    if let Some(trade) = &result.trade {
        let asset_in = &session.mandate.assets[trade.asset_in];
        let amount_in = text::round_amount(trade.max_amount_in.to_decimal(asset_in.decimals));
        summary += &format!(", paying {amount_in} {}", asset_in.symbol);
    }
    summary
}
