//! The output of a risk evaluation. The journal stores each complete result.

use super::violation::CheckKind;
use crate::{account::Trade, proposal::Verdict, quote::Order};

/// A complete result, or the input that the remaining checks need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RiskEvaluation {
    /// The checks reached a verdict.
    Complete(RiskCheckResult),
    /// The checks so far pass. Evaluate again with the venue's quote for this order in the input.
    NeedsQuote(Order),
    /// The checks so far allow the trade. Evaluate again with the reviewing model's response in the input.
    NeedsReview,
}

/// The verdict on a proposal, with the outcome of each check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RiskCheckResult {
    /// The most severe verdict of `checks`, or `Hold` for a proposal with no action.
    pub verdict: Verdict,
    /// The outcomes in execution order. The first hold or rejection ends the list. A proposal with no action has none.
    pub checks: Vec<CheckOutcome>,
    /// The proposal in base units, if it was sized.
    pub order: Option<Order>,
    /// The trade that was admitted, or that awaits approval.
    pub trade: Option<Box<Trade>>,
}

impl RiskCheckResult {
    pub(super) fn from_verdict(verdict: Verdict) -> Self {
        Self { verdict, checks: Vec::new(), order: None, trade: None }
    }

    /// Returns the first check with the overall verdict, unless that verdict is a pass.
    pub fn find_deciding_check(&self) -> Option<&CheckOutcome> {
        self.checks.iter().find(|check| check.verdict == self.verdict && check.verdict != Verdict::Pass)
    }

    /// Compares everything except the checks' `detail`, whose wording may change between releases.
    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        let get_key = |check: &CheckOutcome| (check.kind, check.verdict);
        self.verdict == other.verdict
            && self.order == other.order
            && self.trade == other.trade
            && self.checks.iter().map(get_key).eq(other.checks.iter().map(get_key))
    }
}

/// The outcome of one check, for the owner and the journal. A planner sees only the overall verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckOutcome {
    /// The check that ran.
    pub kind: CheckKind,
    /// The check's verdict.
    pub verdict: Verdict,
    /// The violation's message, or empty if there was no violation.
    pub detail: String,
}
