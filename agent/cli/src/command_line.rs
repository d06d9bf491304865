//! The top level of the command line: the subcommand and the global options.

use std::path::PathBuf;

use clap::{Args, Parser};
use tracing::Level;

use crate::{commands::Command, output::OutputFormat};

const AFTER_HELP: &str = "\
Examples:
  belay demo
  belay -C my-strategy init 'trade my $10 toward $100, but stop at $5'

Exit codes: 0 success, 1 failure, 2 invalid input, 3 a proposal that was not executed.";

/// The parsed arguments of the process.
#[derive(Parser)]
#[command(name = "belay", version, about, after_help = AFTER_HELP, max_term_width = 120)]
pub struct CommandLine {
    /// The subcommand and its arguments.
    #[command(subcommand)]
    pub command: Command,
    /// The options that every subcommand accepts.
    #[command(flatten)]
    pub global: GlobalArgs,
}

/// The options that are accepted before or after any subcommand.
#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// The strategy directory.
    #[arg(short = 'C', long = "folder", global = true, value_name = "DIR", default_value = ".")]
    pub directory: PathBuf,
    /// Print the result as JSON.
    #[arg(long = "json", global = true)]
    use_json_output: bool,
    /// Skip confirmation prompts.
    #[arg(short = 'y', long = "yes", global = true)]
    pub assume_yes: bool,
    /// The node's RPC URL; separate fallback URLs with commas [env: ETH_RPC_URL]
    #[arg(long, global = true, value_name = "URL")]
    pub rpc_url: Option<String>,
    /// Write logs as JSON Lines.
    #[arg(long = "log-json", global = true)]
    use_json_logs: bool,
    /// The minimum log level: error, warn, info, debug or trace [default: info, or debug with --log-json]
    #[arg(long, global = true, value_name = "LEVEL", env = "BELAY_LOG")]
    pub log_level: Option<Level>,
}

impl GlobalArgs {
    /// Returns the format of the command's result, which `--json` selects.
    pub fn get_output_format(&self) -> OutputFormat {
        if self.use_json_output { OutputFormat::Json } else { OutputFormat::Text }
    }

    /// Returns the format of the logs, which `--log-json` selects.
    pub fn get_log_format(&self) -> OutputFormat {
        if self.use_json_logs { OutputFormat::Json } else { OutputFormat::Text }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn defines_valid_arguments_and_example_for_every_command() {
        CommandLine::command().debug_assert();
        for command in CommandLine::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.contains("Example") && help.contains("belay "), "`{command}` has no example");
        }
    }

    #[test]
    fn parses_global_options_before_and_after_subcommand() {
        for line in ["belay -C a --json --rpc-url u completions zsh", "belay completions zsh -C a --json --rpc-url u"] {
            let global = CommandLine::parse_from(line.split(' ')).global;
            assert_eq!(global.directory.to_str(), Some("a"));
            assert_eq!(global.get_output_format(), OutputFormat::Json);
            assert_eq!(global.rpc_url.as_deref(), Some("u"));
        }
    }

    #[test]
    fn parses_devnet_block_time_within_range() {
        let parse_block_time = |seconds| CommandLine::try_parse_from(["belay", "devnet", "--block-time", seconds]);
        assert!(parse_block_time("2").is_ok());
        assert!(parse_block_time("0").is_err());
        assert!(parse_block_time("61").is_err());
    }
}
