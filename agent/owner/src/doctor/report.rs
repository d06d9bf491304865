//! The results of diagnostic checks.

use std::fmt::{self, Display};

use belay_core::text::sanitize_text;
use eyre::{Result, ensure};
use serde::Serialize;

/// Aligns each further failure with the first, which follows "error: ".
const FAILURE_SEPARATOR: &str = "\n       ";

/// The severity of a check's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum DiagnosticStatus {
    /// No problem was found.
    #[serde(rename = "ok")]
    Ok,
    /// A problem that does not prevent a grant.
    #[serde(rename = "warning")]
    Warning,
    /// A problem that must be fixed.
    #[serde(rename = "failed")]
    Failed,
}

/// The result of one diagnostic check.
#[derive(Clone, Debug, Serialize)]
pub struct DiagnosticCheck {
    /// The subject of the check, such as "gas" or "WETH feed".
    pub name: String,
    /// The result's severity.
    #[serde(rename = "grade")]
    pub status: DiagnosticStatus,
    /// What was found and, for a problem, its remedy. It is sanitized for display.
    pub detail: String,
}

impl DiagnosticCheck {
    pub(super) fn new(name: impl Display, status: DiagnosticStatus, detail: impl Display) -> Self {
        Self { name: name.to_string(), status, detail: sanitize_text(&detail.to_string()) }
    }

    pub(super) fn new_ok(name: impl Display, detail: impl Display) -> Self {
        Self::new(name, DiagnosticStatus::Ok, detail)
    }

    pub(super) fn new_warning(name: impl Display, detail: impl Display) -> Self {
        Self::new(name, DiagnosticStatus::Warning, detail)
    }

    pub(super) fn new_failure(name: impl Display, detail: impl Display) -> Self {
        Self::new(name, DiagnosticStatus::Failed, detail)
    }
}

/// The results of a sequence of diagnostic checks.
#[derive(Clone, Debug, Default, Serialize)]
pub struct DiagnosticReport {
    /// The results, in the order in which the checks ran.
    pub checks: Vec<DiagnosticCheck>,
}

impl DiagnosticReport {
    /// Returns whether no check failed. Warnings are permitted.
    pub fn has_passed(&self) -> bool {
        self.checks.iter().all(|check| check.status != DiagnosticStatus::Failed)
    }

    /// Fails with one line for each failed check, if there is any.
    pub(crate) fn ensure_passed(&self) -> Result<()> {
        let failures: Vec<_> = self.format_checks_with_status(DiagnosticStatus::Failed).collect();
        ensure!(failures.is_empty(), "{}", failures.join(FAILURE_SEPARATOR));
        Ok(())
    }

    /// Formats each warning as a plan note.
    pub(crate) fn format_warnings(&self) -> Vec<String> {
        let warnings = self.format_checks_with_status(DiagnosticStatus::Warning);
        warnings.map(|warning| format!("Warning: {warning}.")).collect()
    }

    fn format_checks_with_status(&self, status: DiagnosticStatus) -> impl Iterator<Item = String> {
        let checks = self.checks.iter().filter(move |check| check.status == status);
        checks.map(|check| format!("{}: {}", check.name, check.detail))
    }
}

impl Display for DiagnosticReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name_width = self.checks.iter().map(|check| check.name.len()).max().unwrap_or_default();
        for DiagnosticCheck { name, status, detail } in &self.checks {
            let label = match status {
                DiagnosticStatus::Ok => "ok",
                DiagnosticStatus::Warning => "warning",
                DiagnosticStatus::Failed => "FAILED",
            };
            writeln!(formatter, "{label:<7}  {name:<name_width$}  {detail}")?;
        }
        Ok(())
    }
}
