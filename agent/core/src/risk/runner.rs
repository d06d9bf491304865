//! Accumulates the outcomes of individual checks into one result.

use strum::EnumCount;

use super::{
    input::RiskCheckInput,
    result::{CheckOutcome, RiskCheckResult},
    violation::{CheckKind, CheckResult, Violation},
};
use crate::{portfolio::Portfolio, proposal::Verdict, quote::Order};

/// The reason that the remaining checks do not run.
pub(super) enum EarlyExit {
    /// A check held or rejected the proposal.
    Decided,
    /// The input has no quote for this order.
    NeedsQuote(Order),
    /// The mandate requires a model's review, and the input has none.
    NeedsReview,
}

/// The arguments of one evaluation, and its result so far.
pub(super) struct CheckRunner<'a> {
    pub portfolio: &'a Portfolio,
    pub input: &'a RiskCheckInput,
    pub result: RiskCheckResult,
}

impl<'a> CheckRunner<'a> {
    pub fn new(portfolio: &'a Portfolio, input: &'a RiskCheckInput) -> Self {
        let mut result = RiskCheckResult::from_verdict(Verdict::Pass);
        result.checks.reserve(CheckKind::COUNT);
        Self { portfolio, input, result }
    }

    /// Records a check that must pass, and returns its output. Any violation ends the evaluation.
    pub fn apply_required_check<T>(&mut self, kind: CheckKind, result: CheckResult<T>) -> Result<T, EarlyExit> {
        let output = result.map_err(|violation| self.record_violation(kind, &violation))?;
        self.record_outcome(kind, Verdict::Pass, String::new());
        Ok(output)
    }

    /// Records a check that may escalate. An escalation does not end the evaluation, and a signed approval turns it
    /// into a pass.
    pub fn apply_escalatable_check(&mut self, kind: CheckKind, result: CheckResult) -> Result<(), EarlyExit> {
        let detail = match result {
            Err(violation) if violation.get_verdict() == Verdict::Escalate => violation.format_message(self.portfolio),
            result => return self.apply_required_check(kind, result),
        };
        match &self.input.signed_approval {
            None => self.record_outcome(kind, Verdict::Escalate, detail),
            Some(signed) => {
                self.record_outcome(kind, Verdict::Pass, format!("{detail}; approved by {}", signed.approver));
            }
        }
        Ok(())
    }

    /// Records a `violation` that ends the evaluation.
    pub fn record_violation(&mut self, kind: CheckKind, violation: &Violation) -> EarlyExit {
        self.record_outcome(kind, violation.get_verdict(), violation.format_message(self.portfolio));
        EarlyExit::Decided
    }

    fn record_outcome(&mut self, kind: CheckKind, verdict: Verdict, detail: String) {
        self.result.verdict = self.result.verdict.max(verdict);
        self.result.checks.push(CheckOutcome { kind, verdict, detail });
    }
}
