//! The report as plain text.

use std::fmt;

use belay_core::text;

use super::{
    comparison::PORTFOLIO_ROLES,
    performance::StateChange,
    summary::{ASSUMPTIONS_NOTE, ReplayReport},
    table::{RowLevel, TableRow, build_rows},
};

const MAX_DISPLAYED_STATE_CHANGES: usize = 8;

impl fmt::Display for ReplayReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for run in &self.runs {
            writeln!(f, "{}", run.format_title())?;
            for note in &run.notes {
                writeln!(f, "  {note}")?;
            }
            writeln!(f)?;
            write_row(f, "", PORTFOLIO_ROLES)?;
            write_row(
                f,
                "",
                run.list_portfolios().map(|report| format!("({:.20})", text::sanitize_text(&report.name))),
            )?;
            for TableRow { level, label, cells } in build_rows(run, self.base) {
                match level {
                    RowLevel::Main => write_row(f, &label, cells)?,
                    RowLevel::Detail => write_row(f, &format!("  {label}"), cells)?,
                }
            }
            writeln!(f)?;
            // The first change only sets the initial state.
            write_state_changes(f, run.planner.state_changes.get(1..).unwrap_or_default())?;
        }
        write!(f, "{ASSUMPTIONS_NOTE}\n{}", self.format_summary())
    }
}

fn write_row(f: &mut fmt::Formatter<'_>, label: &str, cells: [impl fmt::Display; 3]) -> fmt::Result {
    write!(f, "{label:<24}")?;
    for cell in cells {
        write!(f, " {cell:>17}")?;
    }
    writeln!(f)
}

fn write_state_changes(f: &mut fmt::Formatter<'_>, changes: &[StateChange]) -> fmt::Result {
    if changes.is_empty() {
        return Ok(());
    }
    for change in changes.iter().take(MAX_DISPLAYED_STATE_CHANGES) {
        writeln!(f, "{change}")?;
    }
    if changes.len() > MAX_DISPLAYED_STATE_CHANGES {
        writeln!(f, "later state changes are omitted; --journal records all of them")?;
    }
    writeln!(f)
}
