//! A strategy's autonomy level and its history, derived from the live journal.

use alloy::primitives::Address;
use belay_core::{
    agent::AgentState,
    mandate::{AutonomyLevel, Mandate},
    record::JournalEntry,
    request::AgentCommand,
    text,
};
use belay_journal::{Journal, RecordKind, StoredRecord};
use eyre::Result;
use serde::Serialize;

use crate::directory::StrategyDirectory;

/// The autonomy level in force, and where its evidence starts in the journal.
pub struct LevelState {
    /// The level in force.
    pub level: AutonomyLevel,
    /// The live journal's records after this one were written at this level, by the current planner.
    pub after_seq: u64,
    /// The mandate of the latest grant.
    pub granted_mandate: Option<Mandate>,
    /// Each change of level, oldest first.
    pub history: Vec<LevelChange>,
}

/// A promotion or a demotion.
#[derive(Clone, Debug, Serialize)]
pub struct LevelChange {
    /// When it was recorded, in RFC 3339.
    pub time: String,
    /// The new level.
    pub level: AutonomyLevel,
    /// The grant that set the level, or `None` for a demotion.
    #[serde(rename = "grant")]
    pub grant_number: Option<u32>,
    /// Who signed that grant, or `None` for a demotion, which needs no signature.
    pub signed_by: Option<Address>,
}

impl LevelState {
    /// Replays the grants and demotions in the live journal of `directory`. Before the first grant, and at `shadow`
    /// with no session, the draft mandate sets the level.
    pub fn read(directory: &StrategyDirectory) -> Result<Self> {
        let mut state = Self { level: AutonomyLevel::Shadow, after_seq: 0, granted_mandate: None, history: Vec::new() };
        let mut has_session = false;
        if let Some(journal) = open_existing_journal(&directory.to_live())? {
            for stored in list_sessions_and_commands(&journal)? {
                state.apply_record(stored);
            }
            let checkpoint = journal.read_checkpoint::<AgentState>()?;
            has_session = checkpoint.is_some_and(|agent_state| agent_state.strategy_state().has_session());
        }
        match directory.read_mandate() {
            Ok(draft) if state.granted_mandate.is_none() => state.level = draft.level.min(draft.get_initial_level()),
            Ok(draft) if draft.level == AutonomyLevel::Shadow && !has_session => state.level = AutonomyLevel::Shadow,
            _ => {}
        }
        Ok(state)
    }

    fn apply_record(&mut self, StoredRecord { seq, record, .. }: StoredRecord) {
        let time = text::format_timestamp(record.time).to_string();
        let change = match record.entry {
            JournalEntry::Session { mandate, grant, author } if grant.number > 0 => {
                let previous = self.granted_mandate.as_ref();
                if !previous.is_some_and(|previous| mandate.planning.has_same_planner(&previous.planning)) {
                    self.after_seq = seq - 1;
                }
                let level = self.granted_mandate.insert(*mandate).level;
                LevelChange { time, level, grant_number: Some(grant.number), signed_by: Some(author) }
            }
            JournalEntry::Command(AgentCommand::Demote(level)) => {
                LevelChange { time, level: level.min(self.level), grant_number: None, signed_by: None }
            }
            _ => return,
        };
        if change.level != self.level {
            self.level = change.level;
            self.after_seq = seq - 1;
            self.history.push(change);
        }
    }
}

/// Returns the session and command records of `journal`, oldest first.
fn list_sessions_and_commands(journal: &Journal) -> Result<Vec<StoredRecord>> {
    let mut records = Vec::new();
    for kind in [RecordKind::Session, RecordKind::Command] {
        journal.visit_records(kind, 0, |stored| {
            records.push(stored);
            Ok(())
        })?;
    }
    records.sort_by_key(|stored| stored.seq);
    Ok(records)
}

/// Opens the journal of `directory` read-only, or returns `None` if it has none.
pub fn open_existing_journal(directory: &StrategyDirectory) -> Result<Option<Journal>> {
    let path = directory.get_journal_path();
    path.exists().then(|| Journal::open_read_only(&path)).transpose()
}
