//! The results of a replay. A [`ReplayReport`] serializes as JSON, displays as text, and renders as HTML.

mod chart;
mod comparison;
mod format;
mod html;
mod performance;
mod summary;
mod table;
mod terminal;
mod timestamp;

pub use comparison::ScenarioComparison;
pub(crate) use performance::ALL_CHECKS_KEY;
pub use performance::{
    BlockedExitStats, Drawdown, EquityPoint, LiquidityStats, PerformanceReport, StateChange, WorstDailyReturn,
};
pub use summary::ReplayReport;
pub use timestamp::ReportTimestamp;
