//! Handles the signals that stop a long-running command.

use eyre::Result;
use tokio::signal::unix::{SignalKind, signal};

/// Returns a future that resolves on SIGINT or SIGTERM. After this call, neither signal terminates the process.
pub fn listen_for_shutdown() -> Result<impl Future<Output = ()>> {
    let mut sigint = signal(SignalKind::interrupt())?;
    let mut sigterm = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = sigint.recv() => {}
            _ = sigterm.recv() => {}
        }
    })
}
