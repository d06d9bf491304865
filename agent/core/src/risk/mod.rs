//! Evaluates a proposal to a verdict: normalisation, the guardrails, the reviewer, then the approval check.
//!
//! [`evaluate_risk`] depends only on its arguments, so `belay verify` can re-derive every verdict from the journal.
//!
//! # Adding a check
//!
//! 1. In `violation.rs`, add a [`CheckKind`] with its stage and stored name, and a `Violation` with its verdict and
//!    message.
//! 2. In `checks.rs`, write the function and call it from `run_checks`.
//!
//! No other file matches exhaustively on either enum. See also [`RULES_VERSION`].

mod checks;
mod input;
mod limits;
mod liquidity;
mod pair;
mod result;
mod review;
mod runner;
mod sizing;
mod stored;
#[cfg(test)]
mod tests;
mod violation;

use std::sync::Arc;

pub use checks::RULES_VERSION;
pub use input::{ExitReason, ProposalOrigin, RiskCheckInput, RiskContext};
pub use result::{CheckOutcome, RiskCheckResult, RiskEvaluation};
use runner::{CheckRunner, EarlyExit};
pub(crate) use sizing::build_sized_order;
pub use violation::{CheckKind, CheckStage};

use crate::{portfolio::Portfolio, proposal::Verdict, session::Session};

/// Runs the checks on `input` under `session`, until they reach a verdict or need a quote or a review.
pub fn evaluate_risk(session: &Arc<Session>, input: &RiskCheckInput) -> RiskEvaluation {
    let portfolio = Portfolio::new(Arc::clone(session), Arc::clone(&input.snapshot));
    evaluate_risk_with_portfolio(&portfolio, input)
}

/// Runs [`evaluate_risk`] with an existing `portfolio`, which must be the valuation of `input.snapshot`.
pub(crate) fn evaluate_risk_with_portfolio(portfolio: &Portfolio, input: &RiskCheckInput) -> RiskEvaluation {
    let Some(action) = input.proposal.action.as_deref() else {
        return RiskEvaluation::Complete(RiskCheckResult::from_verdict(Verdict::Hold));
    };
    let mut runner = CheckRunner::new(portfolio, input);
    match checks::run_checks(&mut runner, action) {
        Ok(()) | Err(EarlyExit::Decided) => RiskEvaluation::Complete(runner.result),
        Err(EarlyExit::NeedsQuote(order)) => RiskEvaluation::NeedsQuote(order),
        Err(EarlyExit::NeedsReview) => RiskEvaluation::NeedsReview,
    }
}
