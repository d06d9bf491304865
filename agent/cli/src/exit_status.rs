//! The exit codes of the process.

use std::process::ExitCode;

use eyre::Report;

/// The result of a command. Each discriminant is a documented exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitStatus {
    /// The command completed.
    Success = 0,
    /// The command failed, or its outcome is unknown.
    Failure = 1,
    /// An argument or a file is invalid.
    InvalidInput = 2,
    /// The proposal was decided and led to no trade.
    ProposalNotExecuted = 3,
}

impl ExitStatus {
    /// Returns the numeric exit code.
    pub fn to_code(self) -> u8 {
        self as u8
    }

    /// Returns an error that ends the command with this status and prints no message.
    pub fn into_silent_error(self) -> Report {
        SilentExitError(self).into()
    }
}

impl From<ExitStatus> for ExitCode {
    fn from(status: ExitStatus) -> Self {
        Self::from(status.to_code())
    }
}

/// Ends a command that has already printed its result. It sets the exit status and is not reported.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("exit code {}", .0.to_code())]
pub struct SilentExitError(pub ExitStatus);
