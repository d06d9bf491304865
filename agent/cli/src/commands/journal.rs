//! `belay log` and `belay explain`.

use belay_core::{lifecycle::StrategyState, proposal::Verdict};
use belay_journal::{RecordFilter, TimeRange};
use clap::value_parser;
use eyre::Result;

use crate::{
    args::{
        date_range::DateRangeArgs,
        journal_source::{JournalSourceArgs, open_active_journal},
    },
    context::CommandContext,
};

/// List the journal's latest records.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  belay log --verdict reject,escalate --since 2h")]
pub struct LogArgs {
    /// The maximum number of records.
    #[arg(short = 'n', long, default_value_t = 20, value_parser = value_parser!(u32).range(1..=100_000))]
    limit: u32,
    /// List only the records that were written in these strategy states.
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', value_parser = parse_state)]
    states: Vec<StrategyState>,
    /// List only the decisions with these verdicts.
    #[arg(long = "verdict", value_name = "VERDICT", value_delimiter = ',', value_parser = parse_verdict)]
    verdicts: Vec<Verdict>,
    #[command(flatten)]
    date_range: DateRangeArgs,
}

impl LogArgs {
    /// Prints one line for each matching record.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let journal = open_active_journal(context)?;
        let TimeRange { since, until } = self.date_range.to_time_range()?;
        let filter = RecordFilter { states: self.states, verdicts: self.verdicts, since, until, before_seq: None };
        let records = journal.list_records(&filter, self.limit as usize)?;
        let log_lines = records.iter().map(|record| journal.build_log_line(record)).collect::<Result<Vec<_>>>()?;
        if log_lines.is_empty() && !context.is_json() {
            context.print_progress("No record matches.");
            return Ok(());
        }
        let text_lines: Vec<_> = log_lines.iter().map(ToString::to_string).collect();
        context.print_result(&log_lines, text_lines.join("\n"))
    }
}

/// A value of `--state` or `--verdict` is not recognised.
#[derive(Debug, thiserror::Error)]
enum ParseFilterError {
    #[error("expected draft, authorised, active, paused, restricted, settling or expired")]
    UnknownState,
    #[error("expected pass, hold, reject or escalate")]
    UnknownVerdict,
}

/// Parses a state's name, ignoring letter case and accepting the spelling `authorized`.
fn parse_state(text: &str) -> Result<StrategyState, ParseFilterError> {
    let name = text.trim().to_ascii_lowercase().replace("authorized", "authorised");
    name.parse().map_err(|_| ParseFilterError::UnknownState)
}

fn parse_verdict(text: &str) -> Result<Verdict, ParseFilterError> {
    text.trim().parse().map_err(|_| ParseFilterError::UnknownVerdict)
}

/// Explain one decision, using only the journal.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay explain 12\n  belay explain 0x3fa2c1 --file journal.jsonl")]
pub struct ExplainArgs {
    /// The decision's number, or a prefix of its id.
    #[arg(value_name = "ID")]
    decision_reference: String,
    #[command(flatten)]
    source: JournalSourceArgs,
}

impl ExplainArgs {
    /// Prints the decision's proposal, inputs, checks and outcome.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let journal = self.source.load_journal(context)?.journal;
        let decision_number = journal.resolve_decision(&self.decision_reference)?;
        let explanation = journal.explain_decision(decision_number)?;
        context.print_result(&explanation, &explanation)
    }
}
