//! The `--file` option, which selects an exported journal in place of the strategy's own.

use std::{fs::File, io::BufReader, path::PathBuf};

use belay_core::invalid_input;
use belay_journal::Journal;
use belay_strategy::directory::Deployment;
use eyre::{Result, WrapErr};

use crate::context::CommandContext;

/// The journal that a command reads.
#[derive(clap::Args)]
pub struct JournalSourceArgs {
    /// Read this JSON Lines export; no strategy directory is needed.
    #[arg(long = "file", value_name = "FILE")]
    pub export_path: Option<PathBuf>,
}

/// A journal that is open for reading.
pub struct LoadedJournal {
    /// The journal's records.
    pub journal: Journal,
    /// The deployment that the export contains, if any. Always `None` for a strategy's own journal.
    pub exported_deployment: Option<Deployment>,
}

impl JournalSourceArgs {
    /// Loads the export if `--file` is given, and otherwise opens the active journal.
    pub fn load_journal(&self, context: &CommandContext) -> Result<LoadedJournal> {
        let Some(path) = &self.export_path else {
            return Ok(LoadedJournal { journal: open_active_journal(context)?, exported_deployment: None });
        };
        let file = File::open(path).wrap_err_with(|| invalid_input!("cannot open {}", path.display()))?;
        let (journal, exported_deployment) = Journal::from_json_lines(BufReader::new(file))
            .wrap_err_with(|| format!("cannot load {}", path.display()))?;
        Ok(LoadedJournal { journal, exported_deployment })
    }
}

/// Opens the active strategy's journal read-only, and prints a notice if it belongs to a paper portfolio.
pub fn open_active_journal(context: &CommandContext) -> Result<Journal> {
    let directory = context.directory.resolve_active()?;
    let journal = Journal::open_read_only(&directory.get_journal_path())?;
    if directory.is_paper() {
        context.print_progress("This is the paper portfolio's journal: all its trades are simulated.");
    }
    Ok(journal)
}
