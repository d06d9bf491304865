//! A strategy's status, as `belay status` and the console show it to the owner.

mod builder;
mod report;
mod session;

pub use builder::{build_status, read_status};
pub use report::{LimitUsage, OpenDecision, PositionStatus, SessionStatus, StrategyStatus};
