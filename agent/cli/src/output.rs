//! Writes results to standard output and all other text to standard error.
//!
//! Commands do not use `println!`, because it panics on a closed pipe.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use belay_core::{InvalidInputError, text::sanitize_text};
use eyre::{Report, Result, WrapErr};
use serde_json::json;

use crate::exit_status::{ExitStatus, SilentExitError};

/// The format of a result or of the logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    /// Human-readable text.
    Text,
    /// One JSON value a line.
    Json,
}

/// Writes `bytes` unchanged. If the reader has closed the pipe, as `head` does, the command ends with exit code 0.
pub fn write_stdout(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ExitStatus::Success.into_silent_error()),
        result => result.wrap_err("cannot write the result to standard output"),
    }
}

/// Writes `text`, sanitized, and a line break. Write errors are ignored, so that they do not interrupt the command.
pub fn write_stderr(text: impl Display) {
    let _ = io::stderr().write_all(format!("{}\n", sanitize_lines(text)).as_bytes());
}

/// Applies [`sanitize_text`] to each line of `text`.
///
/// Line breaks are kept, so callers must still sanitize untrusted text before they embed it in a line.
pub fn sanitize_lines(text: impl Display) -> String {
    text.to_string().lines().map(sanitize_text).collect::<Vec<_>>().join("\n")
}

/// Prints `error` with its causes and returns its exit code. In JSON format, it also prints an error object.
pub fn report_error(error: &Report, format: OutputFormat) -> ExitCode {
    if let Some(&SilentExitError(status)) = error.downcast_ref() {
        return status.into();
    }
    let message = format_error_chain(error);
    let status = classify_error(error);
    write_stderr(format_args!("error: {message}"));
    if format == OutputFormat::Json {
        let error_object = json!({ "error": message, "exit_code": status.to_code() });
        // If this write fails, the exit code still reports the error.
        let _ = write_stdout(format!("{error_object}\n").as_bytes());
    }
    status.into()
}

/// Joins the messages of `error` and its causes, omitting each cause that an earlier message already contains.
fn format_error_chain(error: &Report) -> String {
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// Returns [`ExitStatus::InvalidInput`] if `error` has an [`InvalidInputError`] as its context or as a cause.
fn classify_error(error: &Report) -> ExitStatus {
    let is_invalid_input = error.downcast_ref::<InvalidInputError>().is_some()
        || error.chain().any(|cause| cause.is::<InvalidInputError>());
    if is_invalid_input { ExitStatus::InvalidInput } else { ExitStatus::Failure }
}

#[cfg(test)]
mod tests {
    use belay_core::invalid_input;
    use eyre::eyre;

    use super::*;

    #[test]
    fn returns_exit_code_2_for_invalid_input_cause() {
        let error = Report::new(invalid_input!("line 3")).wrap_err("mandate.toml");
        assert_eq!(format_error_chain(&error), "mandate.toml: line 3");
        assert_eq!(classify_error(&error).to_code(), 2);
    }

    #[test]
    fn returns_exit_code_2_for_invalid_input_context() {
        let error = eyre!("no such file").wrap_err(invalid_input!("run init"));
        assert_eq!(classify_error(&error).to_code(), 2);
    }

    #[test]
    fn returns_exit_code_1_for_other_errors_and_omits_repeated_cause() {
        let error = eyre!("timed out").wrap_err("the node timed out");
        assert_eq!(format_error_chain(&error), "the node timed out");
        assert_eq!(classify_error(&error).to_code(), 1);
    }
}
