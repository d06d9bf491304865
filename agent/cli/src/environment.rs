//! Removes other tools' private keys from the process's environment.

use std::{env, ffi::OsStr, io, os::unix::process::CommandExt, process::Command};

/// Substrings of the variable names in which other tools keep an owner's key. Belay reads none of these variables.
const SECRET_NAME_PATTERNS: [&str; 2] = ["PRIVATE_KEY", "MNEMONIC"];

/// Re-executes the binary without the secret variables, if any is set. Returns only if none is set or `exec` fails.
///
/// Unsetting a variable is not enough, because its value stays in the process's memory.
pub fn reexec_without_secret_variables() -> io::Result<()> {
    let secret_names: Vec<_> = env::vars_os().map(|(name, _)| name).filter(|name| is_secret_name(name)).collect();
    if secret_names.is_empty() {
        return Ok(());
    }
    let mut command = Command::new(env::current_exe()?);
    for name in secret_names {
        command.env_remove(name);
    }
    Err(command.args(env::args_os().skip(1)).exec())
}

fn is_secret_name(name: &OsStr) -> bool {
    let uppercase_name = name.to_string_lossy().to_uppercase();
    SECRET_NAME_PATTERNS.iter().any(|pattern| uppercase_name.contains(pattern))
}
