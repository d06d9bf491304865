//! Formats revert data as a message.

use alloy::{primitives::hex, sol_types::decode_revert_reason};
use belay_core::{account::AccountError, mandate::AssetConfig, text::sanitize_text};

/// Revert data is untrusted and may have any length.
const MAX_REASON_CHARS: usize = 200;

/// Formats revert `data` as a message that is safe to print to a terminal.
pub fn format_revert_data(data: &[u8]) -> String {
    explain_revert(data, &[])
}

/// Like [`format_revert_data`], but shows the account's errors with the symbols and decimals of `assets`.
pub fn explain_revert(data: &[u8], assets: &[AssetConfig]) -> String {
    if let Some(error) = AccountError::from_revert_data(data) {
        return error.format_message(assets);
    }
    let reason = match decode_revert_reason(data).filter(|reason| !reason.is_empty()) {
        Some(reason) => sanitize_text(reason.trim_start_matches("revert: ")),
        None if data.is_empty() => "no reason given".into(),
        None => hex::encode_prefixed(data),
    };
    format!("the call reverted: {}", reason.chars().take(MAX_REASON_CHARS).collect::<String>())
}
