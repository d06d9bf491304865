//! Checks that a strategy's configuration matches the chain and can run, for `belay doctor` and before every grant.

mod checks;
mod market;
mod report;
mod secrets;

pub use checks::run_diagnostics;
pub(crate) use checks::{check_gas_funding, run_setup_checks};
pub use report::{DiagnosticCheck, DiagnosticReport, DiagnosticStatus};
