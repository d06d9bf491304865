//! Input of the keystores' password. Only the signer process reads it.

use std::{fs::File, io::Read, path::Path};

use belay_primitives::{invalid_input, local};
use eyre::{Result, WrapErr, ensure};
use zeroize::Zeroizing;

use crate::key_directory::KeyDirectory;

const MAX_FILE_BYTES: usize = 4096;

pub(crate) type Password = Zeroizing<String>;

/// Reads the password from `password_file`. Without a file, it is empty on the local chain and prompted for elsewhere.
pub(crate) fn resolve_password(
    directory: &KeyDirectory,
    chain_id: u64,
    password_file: Option<&Path>,
) -> Result<Password> {
    let is_local_chain = chain_id == local::CHAIN_ID;
    let password = match password_file {
        Some(path) => read_password_file(path)
            .wrap_err_with(|| invalid_input!("cannot read the password file {}", path.display()))?,
        None if is_local_chain => Password::default(),
        None => prompt_for_password(directory)?,
    };
    ensure!(
        is_local_chain || !password.is_empty(),
        "the signer's password is empty, which is allowed only on the local chain, not on chain {chain_id}"
    );
    Ok(password)
}

fn read_password_file(path: &Path) -> Result<Password> {
    // Preallocated, because a reallocation would leave a copy that is never zeroised.
    let mut password = Zeroizing::new(String::with_capacity(2 * MAX_FILE_BYTES));
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_string(&mut password)?;
    ensure!(password.len() <= MAX_FILE_BYTES, "the file is longer than {MAX_FILE_BYTES} bytes");
    // Foundry also trims trailing whitespace, so the same file works with `cast`.
    let trimmed_length = password.trim_end().len();
    password.truncate(trimmed_length);
    Ok(password)
}

fn prompt_for_password(directory: &KeyDirectory) -> Result<Password> {
    let path = directory.to_path();
    let has_relay_key = directory.list_key_addresses()?.relay.is_some();
    let prompt = if has_relay_key {
        dialoguer::Password::new().with_prompt(format!("Password for the keys in {}", path.display()))
    } else {
        dialoguer::Password::new()
            .with_prompt(format!("Choose a password for the keys in {}", path.display()))
            .with_confirmation("Repeat the password", "The passwords do not match")
    };
    prompt.interact().map(Zeroizing::new).wrap_err(
        "the signer has no terminal on which to prompt for its password: set BELAY_PASSWORD_FILE to a file that \
         contains it, or start `belay signer` first",
    )
}
