//! The reviewer's checks, which trust no claim of the planner, and the approval check.

use rust_decimal::{Decimal, dec};

use super::{
    input::{ProposalOrigin, RiskCheckInput},
    limits::compute_autonomous_limit,
    pair::AssetPair,
    violation::{CheckResult, Violation},
};
use crate::{
    Amount,
    lifecycle::ActionKind,
    mandate::AutonomyLevel,
    portfolio::Portfolio,
    proposal::{Citation, ReviewResult, Verdict},
};

/// The relative error that a cited value may have: planners round, and prices move during planning.
const CITATION_RELATIVE_TOLERANCE: Decimal = dec!(0.01);
/// The absolute error that a cited value may have in addition.
const CITATION_ABSOLUTE_TOLERANCE: Decimal = dec!(0.000001);
/// A purchase of at least this multiple of the median trade value is anomalous.
const ANOMALY_SIZE_MULTIPLIER: u128 = 3;

/// Requires at least one citation, and each to match a live fact.
///
/// A proposal that was already reviewed needs only live facts, because its own trades have since changed their values.
pub(super) fn check_evidence(portfolio: &Portfolio, input: &RiskCheckInput) -> CheckResult {
    let is_first_review = input.is_first_review();
    if is_first_review && input.proposal.citations.is_empty() {
        return Err(Violation::NoCitations);
    }
    let view = portfolio.build_view(input.context.level);
    for Citation { fact: name, value: cited_value } in &input.proposal.citations {
        let Some(fact) = view.find_fact(name) else {
            return Err(Violation::UnknownFact { name: name.clone() });
        };
        let Some(actual_value) = fact.get_live_value() else {
            return Err(Violation::FactNotLive { name: name.clone(), freshness: fact.freshness() });
        };
        if is_first_review && !is_within_tolerance(*cited_value, actual_value) {
            return Err(Violation::CitationMismatch { name: name.clone(), cited_value: *cited_value, actual_value });
        }
    }
    Ok(())
}

fn is_within_tolerance(cited_value: Decimal, actual_value: Decimal) -> bool {
    let Some(error) = cited_value.checked_sub(actual_value) else { return false };
    error.abs() <= actual_value * CITATION_RELATIVE_TOLERANCE + CITATION_ABSOLUTE_TOLERANCE
}

/// Escalates an unusually large purchase, and a trade that reverses a recent one.
///
/// An exit is never anomalous for its size. It counts as a reversal only if an agent sells a volatile position.
pub(super) fn check_anomaly(
    portfolio: &Portfolio,
    input: &RiskCheckInput,
    pair: AssetPair,
    value: Amount,
) -> CheckResult {
    let is_operator_exit = pair.is_exit() && input.origin == ProposalOrigin::Operator;
    if is_operator_exit || pair.is_redemption(portfolio) {
        return Ok(());
    }
    if !pair.is_exit()
        && let Some(median_value) = input.context.median_trade_value
        && value >= median_value.mul_div(ANOMALY_SIZE_MULTIPLIER, 1)
    {
        return Err(Violation::AnomalousSize { value, median_value, multiplier: ANOMALY_SIZE_MULTIPLIER });
    }
    if let Some(traded_at) = input.context.last_opposite_trade_at {
        let elapsed = portfolio.get_timestamp().saturating_duration_since(traded_at);
        let reversal_window = portfolio.mandate().guardrails.reversal_window;
        if elapsed < reversal_window {
            return Err(Violation::EarlyReversal { elapsed, reversal_window });
        }
    }
    Ok(())
}

/// Returns whether the mandate names a reviewing model that has not yet seen this proposal.
pub(super) fn is_model_review_required(portfolio: &Portfolio, input: &RiskCheckInput) -> bool {
    portfolio.mandate().planning.reviewer.is_some() && input.is_first_review()
}

/// Adopts the reviewing model's verdict.
pub(super) fn check_model_review(review: &ReviewResult) -> CheckResult {
    if review.verdict != Verdict::Pass {
        return Err(Violation::ModelReviewNotPassed { verdict: review.verdict, reason: review.reason.clone() });
    }
    Ok(())
}

/// Escalates a trade that exceeds the agent's autonomy. `prior_verdict` is the verdict of the earlier checks.
///
/// Holds the trade instead if any check escalates it while no further approval may be requested.
pub(super) fn check_approval(
    portfolio: &Portfolio,
    input: &RiskCheckInput,
    value: Amount,
    prior_verdict: Verdict,
) -> CheckResult {
    let result = check_autonomy(portfolio, input, value);
    let is_escalated = result.is_err() || prior_verdict == Verdict::Escalate;
    if is_escalated
        && input.signed_approval.is_none()
        && let Some(reason) = &input.context.escalation_blocker
    {
        return Err(Violation::EscalationBlocked { reason: reason.clone() });
    }
    result
}

fn check_autonomy(portfolio: &Portfolio, input: &RiskCheckInput, value: Amount) -> CheckResult {
    match (input.get_action_kind(), input.context.level) {
        (ActionKind::ProtectiveExit, _) | (ActionKind::Exit, AutonomyLevel::Bounded) => Ok(()),
        (_, AutonomyLevel::Shadow | AutonomyLevel::Approved) => Err(Violation::LevelRequiresApproval),
        (ActionKind::NewRisk, AutonomyLevel::Bounded) => {
            let limit = compute_autonomous_limit(portfolio, portfolio.equity().unwrap_or_default());
            if value > limit.remaining {
                return Err(Violation::AutonomousLimitExceeded { value, limit });
            }
            Ok(())
        }
    }
}
