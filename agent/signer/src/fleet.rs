//! A single child signer for all strategies of a fleet, which avoids one process per strategy.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::Stdio,
    slice,
};

use eyre::{OptionExt, Result};
use futures::future::join_all;
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
    task::spawn_blocking,
};

use crate::{
    connection::append_child_signer_arguments,
    server::{SignerServer, ignore_interrupts},
};

/// A child process that listens in each strategy's key directory until this handle is dropped or this process exits.
pub struct FleetSigner {
    /// Owns the child's standard input. The child exits when that closes.
    _child: Child,
}

impl FleetSigner {
    /// Spawns the signer for `strategy_directories` and waits until it is listening.
    ///
    /// Only the child reads `password_file` or prompts for the password.
    pub async fn spawn(strategy_directories: &[PathBuf], password_file: Option<&Path>) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        append_child_signer_arguments(&mut command, password_file);
        command.arg("--").args(strategy_directories).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let mut stdout = child.stdout.take().ok_or_eyre("the child signer's stdout is not piped")?;
        stdout.read_u8().await?;
        Ok(Self { _child: child })
    }
}

/// Runs the child side of [`FleetSigner`]: writes one byte to stdout once it listens, and serves until stdin closes.
///
/// Skips a strategy whose keys cannot be unlocked or that already has a signer.
pub async fn serve_fleet(strategy_directories: &[PathBuf], password_file: Option<&Path>) -> Result<()> {
    let servers: Vec<_> = strategy_directories
        .iter()
        .filter_map(|directory| SignerServer::bind(slice::from_ref(directory), password_file, None).ok())
        .collect();
    let _interrupt_listener = ignore_interrupts()?;
    io::stdout().write_all(b"\n")?;
    tokio::select! {
        _ = join_all(servers.into_iter().map(SignerServer::run)) => {}
        _ = spawn_blocking(|| io::stdin().read(&mut [0])) => {}
    }
    Ok(())
}
