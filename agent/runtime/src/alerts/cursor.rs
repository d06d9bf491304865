//! The position of alert delivery in the journal, saved in `alerts.json`.

use belay_strategy::{
    directory::StrategyDirectory,
    files::{read_text, write_atomic},
};
use eyre::Result;

const CURSOR_VERSION: u32 = 1;

/// The content of `alerts.json`.
pub(super) struct DeliveryCursor {
    pub version: u32,
    /// The journal sequence number up to which no alert remains to be delivered.
    pub delivered_seq: u64,
}

/// Returns the saved sequence number, or `None` if the file is missing, unreadable or of another version.
pub(super) fn load_delivered_seq(directory: &StrategyDirectory) -> Option<u64> {
    let text = read_text(&directory.get_alerts_path()).ok()??;
    let cursor: DeliveryCursor = serde_json::from_str(&text).ok()?;
    (cursor.version == CURSOR_VERSION).then_some(cursor.delivered_seq)
}

pub(super) fn save_delivered_seq(directory: &StrategyDirectory, delivered_seq: u64) -> Result<()> {
    let cursor = DeliveryCursor { version: CURSOR_VERSION, delivered_seq };
    write_atomic(&directory.get_alerts_path(), serde_json::to_vec(&cursor)?)
}
