//! Scans the strategy directory for the owner's or the approver's key.
//!
//! The loss bound assumes that an attacker can read the entire directory, so either key there would invalidate it.

use std::{fs, path::Path};

use alloy::{primitives::Address, signers::local::PrivateKeySigner};
use belay_strategy::{directory::StrategyDirectory, files::read_text};
use walkdir::WalkDir;
use zeroize::Zeroizing;

use super::report::DiagnosticCheck;

const MAX_SCANNED_ENTRIES: usize = 2_000;
const MAX_SCAN_DEPTH: usize = 3;
/// The limit for one file. Deriving an address is slow, and a log can contain any number of 32-byte hashes.
const MAX_KEY_CANDIDATES: usize = 200;
const PRIVATE_KEY_HEX_LENGTH: usize = 64;
const MIN_SEED_PHRASE_WORDS: usize = 12;

/// The kind of secret that a file contains.
#[derive(Clone, Copy)]
enum SecretKind {
    Keystore,
    SeedPhrase,
    PrivateKey,
}

impl SecretKind {
    fn get_description(self) -> &'static str {
        match self {
            Self::Keystore => "a keystore that is not the signer's",
            Self::SeedPhrase => "a seed phrase",
            Self::PrivateKey => "the owner's or the approver's private key",
        }
    }
}

/// Fails if a file in `directory` contains a seed phrase, a keystore other than the signer's, or the private key of one
/// of `protected_addresses`. The result names the file but never quotes it.
pub(super) fn scan_for_secrets(directory: &StrategyDirectory, protected_addresses: &[Address]) -> DiagnosticCheck {
    let name = "owner key";
    let entries = WalkDir::new(directory.path()).max_depth(MAX_SCAN_DEPTH).into_iter().flatten();
    for entry in entries.take(MAX_SCANNED_ENTRIES) {
        if let Some(secret_kind) = detect_secret(entry.path(), protected_addresses) {
            let detail = format!(
                "{} contains {}; anyone who can read this directory could take all funds, so move it elsewhere",
                entry.path().display(),
                secret_kind.get_description()
            );
            return DiagnosticCheck::new_failure(name, detail);
        }
    }
    DiagnosticCheck::new_ok(name, "not found in the strategy directory")
}

/// Returns the kind of secret in the file at `path`. Anything but a readable text file yields `None`.
fn detect_secret(path: &Path, protected_addresses: &[Address]) -> Option<SecretKind> {
    if !fs::metadata(path).ok()?.is_file() {
        return None;
    }
    let text = Zeroizing::new(read_text(path).ok()??);
    let file_name = path.file_name()?.to_string_lossy();
    // A Foundry keystore does not contain its address, so the signer's own keystores are recognised by name.
    let is_signer_file = file_name.starts_with("relay-") || file_name.starts_with("session-");
    if !is_signer_file && text.contains("\"ciphertext\"") && text.contains("\"kdf\"") {
        Some(SecretKind::Keystore)
    } else if file_name.starts_with(".env") && text.lines().any(is_seed_phrase_assignment) {
        Some(SecretKind::SeedPhrase)
    } else if contains_private_key(&text, protected_addresses) {
        Some(SecretKind::PrivateKey)
    } else {
        None
    }
}

fn is_seed_phrase_assignment(line: &str) -> bool {
    line.to_uppercase().contains("MNEMONIC") && line.split_whitespace().count() >= MIN_SEED_PHRASE_WORDS
}

fn contains_private_key(text: &str, addresses: &[Address]) -> bool {
    text.split(|character: char| !character.is_ascii_hexdigit())
        .filter(|digits| digits.len() == PRIVATE_KEY_HEX_LENGTH)
        .take(MAX_KEY_CANDIDATES)
        .filter_map(|digits| digits.parse::<PrivateKeySigner>().ok())
        .any(|key| addresses.contains(&key.address()))
}

#[cfg(test)]
mod tests {
    use belay_core::local::{OWNER, OWNER_KEY};

    use super::*;
    use crate::doctor::report::DiagnosticStatus;

    #[test]
    fn detects_owner_secrets_and_ignores_signer_keystores_and_hashes() {
        let keystore = r#"{"crypto":{"ciphertext":"00","kdf":"scrypt"}}"#;
        for (relative_path, contents, expected_status) in [
            (".env", format!("export PRIVATE_KEY='{OWNER_KEY}'"), DiagnosticStatus::Failed),
            (".env", format!("MNEMONIC=\"{}junk\"", "test ".repeat(11)), DiagnosticStatus::Failed),
            ("keys/old.txt", format!("{OWNER_KEY:X}"), DiagnosticStatus::Failed),
            ("keys/owner", keystore.into(), DiagnosticStatus::Failed),
            ("keys/session-1-0x12.json", keystore.into(), DiagnosticStatus::Ok),
            ("grant.json", format!("0x{}", "12".repeat(32)), DiagnosticStatus::Ok),
        ] {
            let directory = tempfile::tempdir().unwrap();
            fs::create_dir(directory.path().join("keys")).unwrap();
            fs::write(directory.path().join(relative_path), contents).unwrap();
            let check = scan_for_secrets(&StrategyDirectory::new(directory.path()), &[OWNER]);
            assert_eq!(check.status, expected_status, "{relative_path}");
            assert!(!check.detail.contains(&OWNER_KEY.to_string()[2..]));
        }
    }
}
