//! The `belay` binary.
//!
//! This crate owns the command line, the terminal output, the exit codes and the demo. It may depend on every other
//! workspace crate, and no crate depends on it. Logic that the console also needs belongs in `belay-owner` or
//! `belay-runtime`.

mod args;
mod command_line;
mod commands;
mod context;
mod demo;
mod environment;
mod exit_status;
mod inputs;
mod logging;
mod output;
mod shutdown;

use std::{env, process::ExitCode, time::Duration};

use belay_core::InvalidInputError;
use belay_strategy::directory::StrategyDirectory;
use clap::{CommandFactory, Parser};
use eyre::Report;

use crate::{
    command_line::CommandLine,
    commands::Command,
    context::CommandContext,
    output::{OutputFormat, report_error},
};

const WORKER_THREAD_COUNT: usize = 2;
/// Bounds the wait for blocking tasks at exit, because a read of standard input cannot be cancelled.
const RUNTIME_SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(500);

fn main() -> ExitCode {
    if let Err(error) = environment::reexec_without_secret_variables() {
        let error = Report::new(error).wrap_err("cannot restart belay without the environment's private key variables");
        return report_error(&error, OutputFormat::Text);
    }
    let CommandLine { command, global } = match CommandLine::try_parse() {
        Ok(command_line) => command_line,
        Err(error) => return report_usage_error(&error),
    };

    let log_guard = logging::start_logging(global.get_log_format(), global.log_level);
    let context = CommandContext {
        output_format: global.get_output_format(),
        directory: StrategyDirectory::new(global.directory),
        assume_yes: global.assume_yes,
        rpc_url: global.rpc_url,
        build_command_definition: CommandLine::command,
    };
    let result = run_on_runtime(command, &context);
    // Flushes the logs, so that they precede the error message.
    drop(log_guard);

    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => report_error(&error, context.output_format),
    }
}

/// Reports a parsing error as JSON if any argument is `--json`. Otherwise, clap prints the error or help and exits.
fn report_usage_error(error: &clap::Error) -> ExitCode {
    let has_json_flag = env::args_os().any(|argument| argument == "--json");
    if !error.use_stderr() || !has_json_flag {
        error.exit();
    }
    let message = error.to_string().trim_start_matches("error: ").trim_end().to_owned();
    report_error(&InvalidInputError(message).into(), OutputFormat::Json)
}

/// Runs `command` to completion on a new Tokio runtime.
fn run_on_runtime(command: Command, context: &CommandContext) -> eyre::Result<()> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(WORKER_THREAD_COUNT).enable_all().build()?;
    let result = runtime.block_on(command.run(context));
    runtime.shutdown_timeout(RUNTIME_SHUTDOWN_TIMEOUT);
    result
}
