//! The global options that every command receives, and the terminal interaction that depends on them.

use std::{
    fmt::Display,
    io::{self, IsTerminal},
    path::Path,
};

use belay_core::{invalid_input, text::sanitize_text};
use belay_owner::AccountClient;
use belay_strategy::{Strategy, directory::StrategyDirectory, settings::Settings};
use eyre::{Result, ensure};
use serde::Serialize;

use crate::output::{OutputFormat, sanitize_lines, write_stderr, write_stdout};

/// The strategy on which a command acts, and the way that it prints and prompts.
#[derive(Clone)]
pub struct CommandContext {
    /// The strategy directory, from `-C`.
    pub directory: StrategyDirectory,
    /// The format of the result, from `--json`.
    pub output_format: OutputFormat,
    /// Whether `--yes` answers every confirmation prompt.
    pub assume_yes: bool,
    /// The value of `--rpc-url`. [`Self::load_settings`] combines it with the other sources of RPC URLs.
    pub rpc_url: Option<String>,
    /// Builds the definition of the whole command line, for `belay completions`.
    pub build_command_definition: fn() -> clap::Command,
}

impl CommandContext {
    /// Returns a copy of this context that acts on `directory`.
    pub fn with_directory(&self, directory: StrategyDirectory) -> Self {
        Self { directory, ..self.clone() }
    }

    /// Returns whether the result is printed as JSON.
    pub fn is_json(&self) -> bool {
        self.output_format == OutputFormat::Json
    }

    /// Loads the strategy's settings, with `--rpc-url` applied.
    pub fn load_settings(&self) -> Result<Settings> {
        Settings::load(&self.directory, self.rpc_url.as_deref())
    }

    /// Opens the active strategy, which is the paper portfolio at the `shadow` level.
    pub fn open_strategy(&self) -> Result<Strategy> {
        Strategy::open(&self.directory, self.load_settings()?)
    }

    /// Opens the client for the strategy's on-chain account.
    pub fn open_account(&self) -> Result<AccountClient> {
        AccountClient::open(&self.directory, self.load_settings()?)
    }

    /// Prints the command's result to standard output: `json_value` on one line with `--json`, otherwise `text`.
    pub fn print_result(&self, json_value: &impl Serialize, text: impl Display) -> Result<()> {
        let output = match self.output_format {
            OutputFormat::Text => sanitize_lines(text),
            OutputFormat::Json => serde_json::to_string(json_value)?,
        };
        write_stdout(format!("{output}\n").as_bytes())
    }

    /// Prints `text` to standard error, in either output format.
    pub fn print_progress(&self, text: impl Display) {
        write_stderr(text);
    }

    /// Suggests running `subcommand`, such as `deploy`, next. Adds `-C` unless the strategy directory is `.`.
    pub fn print_next_command(&self, subcommand: impl Display) {
        let path = self.directory.path();
        if path == Path::new(".") {
            self.print_progress(format_args!("Next: belay {subcommand}"));
            return;
        }
        let path = path.to_string_lossy();
        let quoted_path = shlex::try_quote(&path).unwrap_or_default();
        self.print_progress(format_args!("Next: belay -C {quoted_path} {subcommand}"));
    }

    /// Asks `question`, and fails unless the user confirms it or passed `--yes`.
    pub fn require_confirmation(&self, question: impl Display) -> Result<()> {
        if self.assume_yes {
            return Ok(());
        }
        let question = sanitize_text(&question.to_string());
        if !self.can_prompt() {
            return Err(invalid_input!("cannot ask \"{question}\" without a terminal: add --yes to confirm").into());
        }
        let is_confirmed =
            dialoguer::Confirm::new().with_prompt(question).default(false).wait_for_newline(true).interact()?;
        ensure!(is_confirmed, "cancelled");
        Ok(())
    }

    /// Returns whether standard input and standard error are terminals and `--yes` is absent.
    pub fn can_prompt(&self) -> bool {
        !self.assume_yes && io::stdin().is_terminal() && io::stderr().is_terminal()
    }
}
