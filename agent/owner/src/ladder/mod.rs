//! Reads a strategy's autonomy level and the evidence for its promotion to the next one.

mod compliance;
mod status;
mod stored;
mod stress_scenarios;

pub use compliance::read_baseline_curve;
pub use status::LadderStatus;
pub use stress_scenarios::{evaluate_stress_criterion, run_stress_scenarios};
