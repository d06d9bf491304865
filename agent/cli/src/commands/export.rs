//! `belay export`.

use std::io::{self, BufWriter, Write};

use belay_core::invalid_input;
use belay_journal::TimeRange;
use eyre::{Result, WrapErr};

use crate::{
    args::{date_range::DateRangeArgs, journal_source::open_active_journal},
    context::CommandContext,
    exit_status::ExitStatus,
};

const OUTPUT_BUFFER_BYTES: usize = 64 * 1024;

/// Export the journal as CSV or JSON Lines, or print a statement for a period.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  belay export > journal.csv
  belay export --format jsonl > journal.jsonl
  belay export --format statement --since 2027-01-01 --until 2027-01-31")]
pub struct ExportArgs {
    /// The output format [default: csv, or jsonl with --json]
    #[arg(long, ignore_case = true)]
    format: Option<ExportFormat>,
    #[command(flatten)]
    date_range: DateRangeArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ExportFormat {
    /// One row for each record, for a spreadsheet.
    Csv,
    /// An exact copy of every record, for `verify --file` and `explain --file`.
    Jsonl,
    /// Equity, deposits, withdrawals and profit.
    Statement,
}

impl ExportArgs {
    /// Writes the export to standard output.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let directory = context.directory.resolve_active()?;
        let time_range = self.date_range.to_time_range()?;
        let format = self.format.unwrap_or(if context.is_json() { ExportFormat::Jsonl } else { ExportFormat::Csv });
        if directory.is_paper() && format == ExportFormat::Statement {
            return Err(invalid_input!(
                "a statement covers only real money, and this strategy trades on paper: see `belay ladder`"
            )
            .into());
        }

        let journal = open_active_journal(context)?;
        let mut writer = BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, StdoutWriter::default());
        let write_result = match format {
            ExportFormat::Statement => {
                let statement = journal.build_statement(time_range)?;
                return context.print_result(&statement, &statement);
            }
            ExportFormat::Csv if context.is_json() => {
                return Err(invalid_input!("--format csv conflicts with --json: remove one of them").into());
            }
            ExportFormat::Csv => journal.write_csv(time_range, &mut writer),
            ExportFormat::Jsonl if time_range != TimeRange::default() => {
                return Err(invalid_input!(
                    "a jsonl export must contain the whole journal to be verifiable: remove --since and --until"
                )
                .into());
            }
            ExportFormat::Jsonl => journal.write_json_lines(directory.read_deployment()?, &mut writer),
        };
        if writer.get_ref().is_pipe_closed {
            return Err(ExitStatus::Success.into_silent_error());
        }
        let record_count = write_result.wrap_err("the export is incomplete")?;
        context.print_progress(format_args!("Exported {record_count} records."));
        Ok(())
    }
}

/// Writes to standard output, and records whether the reader has closed the pipe, as `head` does.
#[derive(Default)]
struct StdoutWriter {
    is_pipe_closed: bool,
}

impl Write for StdoutWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = io::stdout().write(bytes);
        if let Err(error) = &result {
            self.is_pipe_closed = error.kind() == io::ErrorKind::BrokenPipe;
        }
        result
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
