//! Child processes that are killed when this process exits for any reason.

use std::{
    ffi::OsStr,
    io::{self, BufRead, BufReader, PipeReader},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
};

use eyre::{Result, bail};
use tokio::sync::oneshot;

/// Forks a watchdog, then executes the program. The watchdog kills the process group when its standard input closes.
///
/// The kernel closes that pipe even if this process receives SIGKILL, which a signal handler cannot catch.
const WATCHDOG_SCRIPT: &str =
    r#"exec 3<&0; (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-"#;

/// The text that precedes `HOST:PORT` in the output of a server that is ready.
const LISTENING_MARKER: &str = "Listening on";
/// Limits each output line that an error repeats, because Alto's errors include whole contract bytecode.
const MAX_QUOTED_LINE_CHARS: usize = 200;

/// A running program. Dropping this value kills the program and its descendants.
pub struct SupervisedProcess {
    child: Child,
}

/// A running HTTP server.
pub struct ServerProcess {
    /// The server's process.
    pub process: SupervisedProcess,
    /// The URL that the server listens on.
    pub url: String,
}

/// The merged standard output and standard error of a program.
pub type ProcessOutput = BufReader<PipeReader>;

/// Builds a command that runs `program` under the watchdog. Add arguments, then call [`SupervisedProcess::spawn`].
pub fn build_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WATCHDOG_SCRIPT, "belay"]).arg(program);
    command
}

/// Like [`build_command`], but inherits only `PATH` and `HOME`. Other variables may hold secrets or unrelated settings.
pub fn build_isolated_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = build_command(program);
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME"));
    command
}

impl SupervisedProcess {
    /// Spawns `command` in a new process group, and returns the process and its output.
    pub fn spawn(mut command: Command) -> io::Result<(Self, ProcessOutput)> {
        let (reader, writer) = io::pipe()?;
        command.process_group(0).stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        Ok((Self { child: command.spawn()? }, BufReader::new(reader)))
    }

    /// Returns whether the program has exited, or its status cannot be read.
    pub fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Blocks until the program exits by itself.
    pub fn wait_for_exit(mut self) -> io::Result<ExitStatus> {
        // `Child::wait` closes standard input, which would trigger the watchdog.
        let _watchdog_pipe = self.child.stdin.take();
        self.child.wait()
    }
}

impl Drop for SupervisedProcess {
    fn drop(&mut self) {
        // Closes standard input and waits for the watchdog's kill, so the program's port is free on return.
        let _ = self.child.wait();
    }
}

/// Waits until the server prints its address, and returns its URL. If it exits first, the error quotes its output.
pub async fn wait_for_server_url(server_name: &'static str, mut output: ProcessOutput) -> Result<String> {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || {
        let _ = sender.send(read_server_url(server_name, &mut output));
        // Discard later output, because a full pipe would block the server.
        let _ = io::copy(&mut output, &mut io::sink());
    });
    receiver.await?
}

fn read_server_url(server_name: &str, output: &mut ProcessOutput) -> Result<String> {
    let mut quoted_lines: Vec<String> = Vec::new();
    for line in output.lines().map_while(Result::ok) {
        if let Some((_, address)) = line.split_once(LISTENING_MARKER) {
            return Ok(format!("http://{}", address.trim()));
        }
        quoted_lines.push(line.chars().take(MAX_QUOTED_LINE_CHARS).collect());
    }
    bail!("{server_name} did not start:\n{}", quoted_lines.join("\n").trim())
}
