//! Runs shell scripts that use the pinned `forge` and `cast`.

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path, process::Stdio};

use tempfile::TempDir;
use tokio::{process::Command, sync::Mutex};

use super::{
    paths::{BELAY_BINARY, get_repository_root},
    process::ProcessOutput,
};

/// Serialises runs of `forge`, which share one build cache.
pub static FORGE_LOCK: Mutex<()> = Mutex::const_new(());

/// A shell with an empty home directory, and with `forge`, `cast` and `belay --yes` on its `PATH`.
pub struct TestShell {
    home_directory: TempDir,
    rpc_url: String,
}

impl TestShell {
    /// Creates a shell whose `ETH_RPC_URL` is `rpc_url`.
    pub fn new(rpc_url: &str) -> Self {
        let home_directory = TempDir::new().unwrap();
        let bin_directory = home_directory.path().join("bin");
        fs::create_dir(&bin_directory).unwrap();
        let root = get_repository_root().display().to_string();
        write_wrapper_script(&bin_directory.join("belay"), &format!("'{BELAY_BINARY}' --yes"));
        write_wrapper_script(&bin_directory.join("forge"), &format!("'{root}/scripts/forge'"));
        write_wrapper_script(
            &bin_directory.join("cast"),
            &format!("'{root}'/node_modules/@foundry-rs/cast-*/bin/cast"),
        );
        Self { home_directory, rpc_url: rpc_url.into() }
    }

    /// Returns the shell's `HOME`.
    pub fn get_home_directory(&self) -> &Path {
        self.home_directory.path()
    }

    /// Runs `script` in the repository's root, and stops at its first failing command.
    pub async fn run_script(&self, script: &str) -> ProcessOutput {
        let home_directory = self.get_home_directory();
        // A background job that outlived the script would keep the output pipes open.
        let script = format!("trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}");
        let output = Command::new("bash")
            .args(["-euo", "pipefail", "-c", &script])
            .current_dir(get_repository_root())
            .env_clear()
            .env("PATH", format!("{}/bin:{}", home_directory.display(), env::var("PATH").unwrap()))
            .env("HOME", home_directory)
            .env("ETH_RPC_URL", &self.rpc_url)
            .env("FOUNDRY_BROADCAST", home_directory.join("broadcast"))
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await
            .unwrap();
        ProcessOutput::from_bytes(output.status.code(), &output.stdout, &output.stderr)
    }
}

/// Writes an executable at `path` that runs `command_line` with its own arguments appended.
fn write_wrapper_script(path: &Path, command_line: &str) {
    fs::write(path, format!("#!/bin/sh\nexec {command_line} \"$@\"\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}
