//! Appending records, with the head and the checkpoint that are updated in the same transaction.

use alloy_primitives::B256;
use belay_core::{
    DecisionNumber,
    record::{JournalEntry, JournalRecord},
};
use eyre::{Result, WrapErr};
use rusqlite::{CachedStatement, Connection, Row, params};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    database::Journal,
    head::JournalHead,
    inbox::InboxReply,
    row::{IndexColumns, compute_record_hash, read_hash},
};

impl Journal {
    /// Appends `records`, replaces the checkpoint and writes `replies` in one transaction that is synced to disk.
    ///
    /// Returns the hash of each record. A `checkpoint` of `None` leaves the previous one in place.
    pub fn commit(
        &self,
        records: &[JournalRecord],
        checkpoint: Option<&impl Serialize>,
        replies: &[InboxReply],
    ) -> Result<Vec<B256>> {
        let checkpoint_json = checkpoint.map(serde_json::to_string).transpose()?;
        self.run_write_transaction(|| {
            let mut appender = RecordAppender::new(self)?;
            let hashes = appender.append_records(records)?;
            if !records.is_empty() {
                self.write_head(appender.head)?;
            }
            if let Some(checkpoint_json) = checkpoint_json {
                let mut statement = self.connection.prepare_cached("REPLACE INTO checkpoint VALUES (1, ?, ?)")?;
                statement.execute(params![appender.head.seq, checkpoint_json])?;
            }
            for InboxReply { id, reply } in replies {
                self.write_reply(id, reply)?;
            }
            Ok(hashes)
        })
    }

    /// Calls [`Self::commit`] with no checkpoint and no replies.
    pub fn append_records(&self, records: &[JournalRecord]) -> Result<Vec<B256>> {
        self.commit(records, None::<&()>, &[])
    }

    /// Returns the last checkpoint that was passed to [`Self::commit`], if any.
    pub fn read_checkpoint<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let json: Option<String> = self.query_scalar("SELECT memory FROM checkpoint", [])?;
        json.map(|json| serde_json::from_str(&json)).transpose().wrap_err("the journal's checkpoint is corrupt")
    }

    /// Returns the head that the last append wrote.
    pub fn read_head(&self) -> Result<JournalHead> {
        let decode_head = |row: &Row| {
            Ok(JournalHead { seq: row.get(0)?, hash: read_hash(row, 1)?, latest_decision: DecisionNumber(row.get(2)?) })
        };
        let mut statement = self.connection.prepare_cached("SELECT seq, hash, decisions FROM head")?;
        statement.query_row([], decode_head).wrap_err("the journal's head is corrupt")
    }

    pub(crate) fn write_head(&self, head: JournalHead) -> Result<()> {
        let mut statement = self.connection.prepare_cached("UPDATE head SET seq = ?, hash = ?, decisions = ?")?;
        statement.execute(params![head.seq, head.hash.0, head.latest_decision.0])?;
        Ok(())
    }
}

/// Inserts records after the head. The caller opens the write transaction and writes the new head.
pub(crate) struct RecordAppender<'a> {
    connection: &'a Connection,
    insert_statement: CachedStatement<'a>,
    head: JournalHead,
}

impl<'a> RecordAppender<'a> {
    pub fn new(journal: &'a Journal) -> Result<Self> {
        let connection = &journal.connection;
        let insert_statement = connection.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        Ok(Self { connection, insert_statement, head: journal.read_head()? })
    }

    /// Serializes, hashes and inserts `records`, and returns their hashes.
    fn append_records(&mut self, records: &[JournalRecord]) -> Result<Vec<B256>> {
        let mut hashes = Vec::with_capacity(records.len());
        let mut body = Vec::new();
        for record in records {
            body.clear();
            serde_json::to_writer(&mut body, record)?;
            let hash = compute_record_hash(self.head.hash, &body);
            self.insert_record(record, str::from_utf8(&body)?, hash)?;
            hashes.push(hash);
        }
        Ok(hashes)
    }

    /// Inserts `record`, whose JSON is `body`. Stores `hash` without checking it.
    pub fn insert_record(&mut self, record: &JournalRecord, body: &str, hash: B256) -> Result<()> {
        let seq = self.head.seq + 1;
        let IndexColumns { time, state, kind, verdict, decision, id_prefix } =
            IndexColumns::from_record(record, hash, self.head.latest_decision);
        let decision_column = decision.map(|number| number.0);
        let values = params![seq, time, state, kind, verdict, decision_column, id_prefix, hash.0, body];
        self.insert_statement.execute(values)?;

        self.head.seq = seq;
        self.head.hash = hash;
        if id_prefix.is_some()
            && let Some(number) = decision
        {
            self.head.latest_decision = number;
        }
        self.index_mandate(seq, &record.entry)
    }

    /// Adds a row to the `terms` table if `entry` contains a mandate.
    fn index_mandate(&self, seq: u64, entry: &JournalEntry) -> Result<()> {
        let (mandate, grant_number) = match entry {
            JournalEntry::Mandate(mandate) => (mandate, None),
            JournalEntry::Session { mandate, grant, .. } => (mandate, Some(grant.number)),
            _ => return Ok(()),
        };
        let mut statement = self.connection.prepare_cached("INSERT INTO terms VALUES (?, ?, ?)")?;
        statement.execute(params![seq, mandate.compute_hash().0, grant_number])?;
        Ok(())
    }
}
