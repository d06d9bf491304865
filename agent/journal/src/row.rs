//! The mapping between a record and its row in the `records` table.

use alloy_primitives::{B256, Keccak256};
use belay_core::{
    DecisionNumber,
    record::{Decision, JournalEntry, JournalRecord},
};
use eyre::{Result, WrapErr};
use rusqlite::Row;
use serde::Serialize;

use crate::{
    kind::RecordKind,
    stored::{encode_state, encode_verdict},
};

/// A record with its sequence number and hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StoredRecord {
    /// The sequence number, from 1.
    pub seq: u64,
    /// The Keccak-256 hash of the previous record's hash followed by this record's JSON.
    pub hash: B256,
    /// The record's content.
    pub record: JournalRecord,
}

impl StoredRecord {
    /// Decodes a row whose first three columns are `seq, hash, body`.
    pub(crate) fn from_row(row: &Row) -> Result<Self> {
        let seq = row.get(0)?;
        let describe_error = || format!("journal record {seq} cannot be decoded: run `belay verify`");
        let hash = read_hash(row, 1).wrap_err_with(describe_error)?;
        let record = serde_json::from_str(row.get_ref(2)?.as_str()?).wrap_err_with(describe_error)?;
        Ok(Self { seq, hash, record })
    }
}

/// The columns that are derived from a record so that queries can use an index.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct IndexColumns<'a> {
    pub time: i64,
    pub state: &'a str,
    pub kind: &'a str,
    pub verdict: &'a str,
    pub decision: Option<DecisionNumber>,
    /// Set only on a decision's first record, whose hash is the decision's id.
    pub id_prefix: Option<i32>,
}

impl<'a> IndexColumns<'a> {
    /// Reads the six columns in field order, starting at `first_index`.
    pub fn from_row(row: &'a Row, first_index: usize) -> rusqlite::Result<Self> {
        Ok(Self {
            time: row.get(first_index)?,
            state: row.get_ref(first_index + 1)?.as_str()?,
            kind: row.get_ref(first_index + 2)?.as_str()?,
            verdict: row.get_ref(first_index + 3)?.as_str()?,
            decision: row.get::<_, Option<u64>>(first_index + 4)?.map(DecisionNumber),
            id_prefix: row.get(first_index + 5)?,
        })
    }

    /// Derives the columns of `record`. `latest_decision` is the highest decision number before it.
    pub fn from_record(record: &JournalRecord, hash: B256, latest_decision: DecisionNumber) -> Self {
        let decision = as_decision(&record.entry);
        let is_new_decision = decision.is_some_and(|decision| decision.number > latest_decision);
        Self {
            time: to_sqlite_integer(record.time.0),
            state: encode_state(record.state),
            kind: RecordKind::from_entry(&record.entry).as_str(),
            verdict: encode_verdict(decision.map(|decision| decision.result.verdict)),
            decision: record.entry.get_decision_number(),
            id_prefix: is_new_decision.then(|| compute_id_prefix(hash)),
        }
    }
}

/// Returns the decision in `entry`, or `None` for any other kind of entry.
pub(crate) fn as_decision(entry: &JournalEntry) -> Option<&Decision> {
    match entry {
        JournalEntry::Decision(decision) => Some(decision),
        _ => None,
    }
}

/// Reads the 32-byte blob in column `index`.
pub(crate) fn read_hash(row: &Row, index: usize) -> rusqlite::Result<B256> {
    row.get(index).map(B256::new)
}

/// Maps the first four bytes of `hash` to an `i32`, which SQLite stores in four bytes. The mapping preserves order.
pub(crate) fn compute_id_prefix(hash: B256) -> i32 {
    i32::MIN.wrapping_add_unsigned(u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]))
}

/// Converts `value` to SQLite's signed integer type, saturating at `i64::MAX`.
pub(crate) fn to_sqlite_integer(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

/// Computes `keccak256(previous_hash || body)`.
pub(crate) fn compute_record_hash(previous_hash: B256, body: &[u8]) -> B256 {
    let mut hasher = Keccak256::new();
    hasher.update(previous_hash);
    hasher.update(body);
    hasher.finalize()
}
