//! The result of a re-evaluation.

use std::fmt;

use belay_core::DecisionNumber;
use serde::Serialize;

use crate::report::ReportTimestamp;

/// The maximum number of listed regressions, and separately of other changes.
const MAX_LISTED_CHANGES: u64 = 200;

/// The decisions that change under a draft mandate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ReevaluationReport {
    /// The number of decisions that were re-evaluated.
    #[serde(rename = "decisions")]
    pub decision_count: u64,
    /// The number of decisions that change, including regressions.
    #[serde(rename = "changed")]
    pub changed_count: u64,
    /// The number of changes that are regressions.
    #[serde(rename = "regressions")]
    pub regression_count: u64,
    /// The first 200 regressions and the first 200 other changes, in journal order.
    pub changes: Vec<DecisionChange>,
}

/// A decision whose result differs under the draft.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DecisionChange {
    /// The decision's number in the journal.
    pub decision: DecisionNumber,
    /// The time of the decision's snapshot.
    pub time: ReportTimestamp,
    /// A summary of the recorded result.
    pub before: String,
    /// A summary of the result under the draft.
    pub after: String,
    /// Set if the change is a regression.
    pub regression: Option<RegressionKind>,
}

/// A change that makes the strategy less safe. The JSON values are fixed, and the displayed text is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
pub enum RegressionKind {
    /// A sale that passed or was escalated is dropped, or gets a stricter verdict.
    #[serde(rename = "an exit that was made is no longer made")]
    #[strum(to_string = "an exit that was made is no longer made")]
    ExitDropped,
    /// A purchase that did not pass now passes.
    #[serde(rename = "a purchase that was stopped, or went to a person, now runs alone")]
    #[strum(to_string = "a purchase that was refused or escalated now runs without approval")]
    PurchaseAllowed,
    /// The new planner's proposal is rejected, whereas the recorded one was not.
    #[serde(rename = "the planner proposes what the rules reject")]
    #[strum(to_string = "the planner proposes a trade that the checks reject")]
    ProposalRejected,
    /// The new planner fails, whereas the recorded one did not.
    #[serde(rename = "the model gave no usable answer")]
    #[strum(to_string = "the model gave no usable response")]
    PlannerFailed,
}

impl ReevaluationReport {
    /// Counts one decision. `change` is `None` if its result is the same.
    pub(super) fn record_decision(&mut self, change: Option<DecisionChange>) {
        self.decision_count += 1;
        let Some(change) = change else { return };
        self.changed_count += 1;
        let category_count = if change.regression.is_some() {
            self.regression_count += 1;
            self.regression_count
        } else {
            self.changed_count - self.regression_count
        };
        if category_count <= MAX_LISTED_CHANGES {
            self.changes.push(change);
        }
    }
}

impl fmt::Display for ReevaluationReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for DecisionChange { decision, time, before, after, regression } in &self.changes {
            write!(f, "#{decision} {time}")?;
            if let Some(regression) = regression {
                write!(f, "  REGRESSION: {regression}")?;
            }
            writeln!(f, "\n  was: {before}\n  now: {after}")?;
        }
        write!(f, "{} of {} decisions change", self.changed_count, self.decision_count)?;
        if self.changes.len() as u64 != self.changed_count {
            write!(f, " ({} listed)", self.changes.len())?;
        }
        write!(f, "; regressions: {}.", self.regression_count)
    }
}
