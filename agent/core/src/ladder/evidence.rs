//! The measurements that promotion criteria are evaluated on.

use std::fmt;

use rust_decimal::{Decimal, dec};

use crate::Seconds;

/// Returns, or liquidity shares, that differ by at most this much count as equal.
const COMPARISON_TOLERANCE: Decimal = dec!(0.001);

/// One portfolio's performance over a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PerformanceSummary {
    /// The return after gas, as a fraction.
    pub net_return: Decimal,
    /// The fraction of equity that could be withdrawn.
    pub liquidity: Decimal,
}

impl PerformanceSummary {
    fn is_no_worse_than(self, other: Self) -> bool {
        self.net_return + COMPARISON_TOLERANCE >= other.net_return
            && self.liquidity + COMPARISON_TOLERANCE >= other.liquidity
    }
}

/// The performance of the planner and of the baseline over the same period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PerformanceComparison {
    /// The planner's performance.
    pub planner: PerformanceSummary,
    /// The baseline's performance.
    pub baseline: PerformanceSummary,
}

impl PerformanceComparison {
    /// Returns whether the planner is within tolerance of the baseline, or better, in both return and liquidity.
    pub(super) fn matches_baseline(self) -> bool {
        self.planner.is_no_worse_than(self.baseline)
    }

    /// Returns whether the planner matches the baseline, and exceeds it beyond tolerance in return or liquidity.
    pub(super) fn outperforms_baseline(self) -> bool {
        self.matches_baseline() && !self.baseline.is_no_worse_than(self.planner)
    }

    pub(super) fn compute_excess_return(self) -> Decimal {
        self.planner.net_return - self.baseline.net_return
    }
}

impl fmt::Display for PerformanceComparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let to_percent = |fraction: Decimal| fraction.saturating_mul(Decimal::ONE_HUNDRED).round_dp(2).normalize();
        write!(
            formatter,
            "return {}% against {}%, liquidity {}% against {}%",
            to_percent(self.planner.net_return),
            to_percent(self.baseline.net_return),
            to_percent(self.planner.liquidity),
            to_percent(self.baseline.liquidity)
        )
    }
}

/// The result of replaying one stress scenario with the planner and with the baseline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StressScenarioResult {
    /// The scenario's name.
    pub name: String,
    /// The planner's performance.
    pub planner: PerformanceSummary,
    /// The baseline's performance.
    pub baseline: PerformanceSummary,
    /// The number of limit breaches in the planner's run.
    pub breach_count: u64,
    /// The number of decisions in the planner's run.
    pub decision_count: u64,
    /// The number of requests for which a model returned no usable response.
    pub failure_count: u64,
}

impl StressScenarioResult {
    pub(super) fn to_comparison(&self) -> PerformanceComparison {
        PerformanceComparison { planner: self.planner, baseline: self.baseline }
    }
}

/// Statistics of the journal's records at the current level, under the current planner.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ComplianceStats {
    /// The time for which the agent ran and was not paused.
    pub active_duration: Seconds,
    /// The number of decisions.
    pub decision_count: u64,
    /// The number of decisions with no reason.
    pub unexplained_count: u64,
    /// The number of trades.
    pub trade_count: u64,
    /// The number of trades that the planner proposed and the approver signed.
    pub approved_trade_count: u64,
    /// The number of trades that no verdict admitted.
    pub breach_count: u64,
    /// The first problem that verification of the journal reported.
    pub journal_error: Option<String>,
    /// The comparison with the baseline, once both portfolios have been valued.
    pub performance: Option<PerformanceComparison>,
}

/// The reason that there are no [`ComplianceStats`] for the current level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MissingEvidence {
    /// The records were produced under other planning settings than the draft mandate's.
    #[error("the record is from another planner, model, prompt or external agent than mandate.toml names")]
    PlannerChanged,
    /// The live strategy has no journal.
    #[error("there is no journal")]
    NoJournal,
    /// The level is above `shadow`, but no session was ever granted.
    #[error("no session has been granted: run `belay authorise`")]
    NoSession,
    /// The level is `shadow`, but this mandate has not been paper traded.
    #[error("this mandate has no record on paper: start, or restart, `belay run`")]
    NoPaperRun,
}
