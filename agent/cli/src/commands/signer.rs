//! `belay signer`.

use std::path::PathBuf;

use belay_signer::SignerServer;
use eyre::Result;
use serde_json::json;

use crate::{context::CommandContext, shutdown::listen_for_shutdown};

/// Hold the session and relay keys, and sign for the agent over a Unix socket.
///
/// `belay run` starts its own signer unless one is listening. Start one yourself to enter its password once, to run
/// it as another user, or to serve many strategies from one process.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay signer --password-file ~/.belay-password\n  belay signer fleet/*")]
pub struct SignerArgs {
    /// The strategy directories to serve [default: the one given with -C]
    #[arg(value_name = "DIR")]
    directories: Vec<PathBuf>,
    /// A file that contains the keys' password. Without it, the signer prompts, except on the local chain.
    #[arg(long, value_name = "FILE", env = "BELAY_PASSWORD_FILE")]
    password_file: Option<PathBuf>,
    /// Also accept requests from this user, who must be in the group that owns `keys/`.
    #[arg(long = "allow-uid", value_name = "UID")]
    allowed_uid: Option<u32>,
    /// Exit with the parent process. With no DIR, serve only the parent, over standard input.
    #[arg(long = "child", hide = true)]
    is_child_process: bool,
}

impl SignerArgs {
    /// Hardens the process and serves signing requests until it is stopped.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        belay_signer::harden_process()?;
        if !self.is_child_process {
            return self.serve_standalone(context).await;
        }
        let password_file = self.password_file.as_deref();
        if self.directories.is_empty() {
            belay_signer::serve_parent(context.directory.path(), password_file).await
        } else {
            belay_signer::serve_fleet(&self.directories, password_file).await
        }
    }

    /// Listens on each strategy's socket until SIGINT or SIGTERM.
    async fn serve_standalone(mut self, context: &CommandContext) -> Result<()> {
        if self.directories.is_empty() {
            self.directories.push(context.directory.path().to_path_buf());
            if self.password_file.is_none() {
                self.password_file = context.load_settings()?.password_file;
            }
        }
        let server = SignerServer::bind(&self.directories, self.password_file.as_deref(), self.allowed_uid)?;
        let shutdown = listen_for_shutdown()?;

        let paths: Vec<_> = self.directories.iter().map(|directory| directory.to_string_lossy()).collect();
        let result = json!({ "ready": true, "folders": paths });
        context.print_result(&result, format_args!("signer ready for {}", paths.join(", ")))?;
        tokio::select! {
            () = server.run() => Ok(()),
            () = shutdown => Ok(()),
        }
    }
}
