//! Pinned third-party programs and contract artifacts, installed from npm into the user's cache on first use.

use std::{
    env::consts::{ARCH, OS},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use alloy::{hex, primitives::keccak256};
use eyre::{OptionExt, Result, WrapErr, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::process::{self, SupervisedProcess};

/// A set of npm packages that are installed together.
#[derive(Clone, Copy)]
pub struct Toolset {
    /// The subdirectory of tools/ that defines the set.
    name: &'static str,
    /// Names the packages in messages.
    description: &'static str,
    /// The content of package.json.
    manifest: &'static str,
    /// The content of package-lock.json, which pins each package's checksum.
    lockfile: &'static str,
}

macro_rules! define_toolset {
    ($name:literal, $description:literal) => {
        Toolset {
            name: $name,
            description: $description,
            manifest: include_str!(concat!("../tools/", $name, "/package.json")),
            lockfile: include_str!(concat!("../tools/", $name, "/package-lock.json")),
        }
    };
}

/// The packages that every devnet needs.
pub const CHAIN_TOOLSET: Toolset = define_toolset!("chain", "Anvil, the EntryPoint and Uniswap V3");
/// The artifacts of the lending markets.
pub const AAVE_TOOLSET: Toolset = define_toolset!("aave", "Aave V3");
/// The bundler for EntryPoint v0.8.
pub const ALTO_V08_TOOLSET: Toolset = define_toolset!("alto-v08", "the Alto bundler");
/// The bundler for EntryPoint v0.9.
pub const ALTO_V09_TOOLSET: Toolset = define_toolset!("alto-v09", "the Alto bundler");

/// The exit code of a POSIX shell that cannot find the program to run.
pub const COMMAND_NOT_FOUND_EXIT_CODE: i32 = 127;
/// The remedy that follows an error about a missing `node` or `npm`.
pub const INSTALL_NODE_HINT: &str = "Install Node.js 26 or later, with npm, from https://nodejs.org and run this again";

/// The number of bytes of the lockfile's hash in an installation directory's name.
const LOCKFILE_HASH_BYTES: usize = 6;
const SPINNER_TICK_INTERVAL: Duration = Duration::from_millis(100);

impl Toolset {
    /// Returns the toolset's `node_modules` directory, installing the packages first if they are not cached.
    pub async fn fetch_packages(self) -> Result<PathBuf> {
        let user_cache_directory =
            dirs::cache_dir().ok_or_eyre("cannot locate a cache directory for the devnet's tools: set HOME")?;
        tokio::task::spawn_blocking(move || self.fetch_into_cache(&user_cache_directory.join("belay"))).await?
    }

    fn fetch_into_cache(self, cache_directory: &Path) -> Result<PathBuf> {
        let lockfile_hash = hex::encode(&keccak256(self.lockfile)[..LOCKFILE_HASH_BYTES]);
        let install_directory = cache_directory.join(format!("{}-{OS}-{ARCH}-{lockfile_hash}", self.name));
        if !install_directory.exists() {
            eprintln!("Fetching {} into {} (first use only)", self.description, cache_directory.display());
            let spinner = ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {elapsed}")?);
            spinner.enable_steady_tick(SPINNER_TICK_INTERVAL);
            let result = self.install_packages(cache_directory, &install_directory);
            spinner.finish_and_clear();
            result.wrap_err_with(|| format!("cannot fetch {} into {}", self.description, cache_directory.display()))?;
        }
        Ok(install_directory.join("node_modules"))
    }

    /// Creates `install_directory` atomically, by installing into a staging directory and renaming it.
    fn install_packages(self, cache_directory: &Path, install_directory: &Path) -> Result<()> {
        fs::create_dir_all(cache_directory)?;
        // The kernel releases the lock when its holder exits, so an interrupted installation blocks no later one.
        let lock_file = File::create(install_directory.with_extension("lock"))?;
        lock_file.lock()?;
        if install_directory.exists() {
            return Ok(());
        }

        // `npm ci` deletes any `node_modules` that an interrupted installation left in this directory.
        let staging_directory = install_directory.with_extension("partial");
        fs::create_dir_all(&staging_directory)?;
        fs::write(staging_directory.join("package.json"), self.manifest)?;
        fs::write(staging_directory.join("package-lock.json"), self.lockfile)?;
        run_npm_ci(&staging_directory)?;

        // Anvil's binary is an optional dependency, and npm skips an optional dependency that fails to download.
        if self.name == CHAIN_TOOLSET.name {
            ensure!(
                get_anvil_path(&staging_directory.join("node_modules")).exists(),
                "npm did not install Anvil, which is available for Linux and macOS on x86-64 and ARM64. \
                 On a supported platform, check the network and run this again"
            );
        }
        Ok(fs::rename(staging_directory, install_directory)?)
    }
}

fn run_npm_ci(directory: &Path) -> Result<()> {
    let mut command = process::build_command("npm");
    command.args(["ci", "--ignore-scripts", "--include=optional", "--no-audit", "--no-fund", "--loglevel=error"]);
    command.current_dir(directory);
    let (process, output) = SupervisedProcess::spawn(command)?;
    let output = io::read_to_string(output)?;
    let status = process.wait_for_exit()?;
    ensure!(status.code() != Some(COMMAND_NOT_FOUND_EXIT_CODE), "Node.js was not found. {INSTALL_NODE_HINT}");
    ensure!(
        status.success(),
        "npm failed. Check the network and free disk space, and run this again:\n{}",
        output.trim()
    );
    Ok(())
}

/// Returns the path of Anvil's native binary. Its npm wrapper is unusable, because it exits with 0 when Anvil fails.
pub fn get_anvil_path(node_modules: &Path) -> PathBuf {
    let os = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    node_modules.join(format!("@foundry-rs/anvil-{os}-{arch}/bin/anvil"))
}
