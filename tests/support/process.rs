//! Child processes with captured output.

use std::{
    fs,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
    thread,
};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::wait::wait_for;

/// A process that is killed on drop. If the test is panicking then, its output is printed.
pub struct ChildProcess {
    child: Child,
    stdout_file: NamedTempFile,
    stderr_file: NamedTempFile,
}

/// The exit code and captured output of a process.
#[derive(Debug)]
pub struct ProcessOutput {
    /// `None` if the process is still running, or was terminated by a signal.
    pub exit_code: Option<i32>,
    /// Standard output, with invalid UTF-8 replaced.
    pub stdout: String,
    /// Standard error, with invalid UTF-8 replaced.
    pub stderr: String,
}

impl ChildProcess {
    /// Starts `command` with no input, and with its output redirected to temporary files.
    pub fn spawn(mut command: Command) -> Self {
        let stdout_file = NamedTempFile::new().unwrap();
        let stderr_file = NamedTempFile::new().unwrap();
        command.stdin(Stdio::null()).stdout(stdout_file.reopen().unwrap()).stderr(stderr_file.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout_file, stderr_file }
    }

    /// Returns the process id.
    pub fn get_pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends `signal` without waiting for its effect.
    pub fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Returns the output so far.
    pub fn read_output(&mut self) -> ProcessOutput {
        let exit_code = self.child.try_wait().unwrap().and_then(|status| status.code());
        let stdout = fs::read(&self.stdout_file).unwrap();
        let stderr = fs::read(&self.stderr_file).unwrap();
        ProcessOutput::from_bytes(exit_code, &stdout, &stderr)
    }

    /// Waits for a complete line that contains `text`, on either stream, and returns it.
    pub async fn wait_for_line(&mut self, text: &str) -> String {
        wait_for(&format!("a line that contains `{text}`"), async || {
            let ProcessOutput { exit_code, stdout, stderr } = self.read_output();
            let mut lines = stdout.split_inclusive('\n').chain(stderr.split_inclusive('\n'));
            let line = lines.find(|line| line.contains(text) && line.ends_with('\n'));
            assert!(line.is_some() || exit_code.is_none(), "the process exited without printing `{text}`");
            line.map(|line| line.trim_end().to_owned())
        })
        .await
    }

    /// Waits for the process to exit, and returns its output.
    pub async fn wait_for_exit(mut self) -> ProcessOutput {
        wait_for("the process to exit", async || self.child.try_wait().unwrap()).await;
        self.read_output()
    }

    /// Sends `signal`, waits for the process to exit, and returns its output.
    pub async fn stop_with_signal(self, signal: Signal) -> ProcessOutput {
        self.send_signal(signal);
        self.wait_for_exit().await
    }

    /// Sends SIGKILL and waits for the process to exit. Panics if it had already exited for another reason.
    pub fn kill_and_wait(&mut self) {
        self.child.kill().unwrap();
        let status = self.child.wait().unwrap();
        assert_eq!(status.signal(), Some(Signal::KILL.as_raw()), "the process exited before SIGKILL: {status}");
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        // Errors are ignored, because a panic during unwinding would abort every test.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            let ProcessOutput { exit_code, stdout, stderr } = self.read_output();
            eprintln!("--- exit code {exit_code:?}\n--- stdout\n{stdout}--- stderr\n{stderr}");
        }
    }
}

impl ProcessOutput {
    pub(super) fn from_bytes(exit_code: Option<i32>, stdout: &[u8], stderr: &[u8]) -> Self {
        Self {
            exit_code,
            stdout: String::from_utf8_lossy(stdout).into_owned(),
            stderr: String::from_utf8_lossy(stderr).into_owned(),
        }
    }

    /// Asserts that the exit code is 0.
    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert_eq!(self.exit_code, Some(0), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that the exit code is `exit_code`, and that stderr contains each of `fragments`.
    #[track_caller]
    pub fn assert_failure(self, exit_code: i32, fragments: &[&str]) -> Self {
        assert_eq!(self.exit_code, Some(exit_code), "\n{}{}", self.stdout, self.stderr);
        for fragment in fragments {
            assert!(self.stderr.contains(fragment), "stderr does not contain `{fragment}`:\n{}", self.stderr);
        }
        self
    }

    /// Parses stdout as one JSON value.
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("stdout is not JSON ({error}):\n{}{}", self.stdout, self.stderr))
    }
}
