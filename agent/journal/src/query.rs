//! Record queries. Each one uses an index, so its cost does not grow with the size of the journal.

use std::collections::BTreeSet;

use belay_core::{Timestamp, lifecycle::StrategyState, proposal::Verdict};
use eyre::{Result, ensure};
use rusqlite::params;
use strum::VariantArray;

use crate::{
    database::Journal,
    kind::RecordKind,
    row::{StoredRecord, to_sqlite_integer},
    stored::{ALL_VERDICT_VALUES, encode_state, encode_verdict},
};

/// A half-open time interval. A bound of `None` is unlimited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeRange {
    /// The inclusive start.
    pub since: Option<Timestamp>,
    /// The exclusive end.
    pub until: Option<Timestamp>,
}

impl TimeRange {
    pub(crate) fn to_sqlite_start(self) -> i64 {
        to_sqlite_integer(self.since.unwrap_or(Timestamp::EPOCH).0)
    }

    pub(crate) fn to_sqlite_end(self) -> i64 {
        to_sqlite_integer(self.until.unwrap_or(Timestamp::MAX).0)
    }
}

/// Selects records for [`Journal::list_records`]. An empty list or `None` matches every record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecordFilter {
    /// Matches records that were written in one of these states.
    pub states: Vec<StrategyState>,
    /// Matches decision records with one of these verdicts.
    pub verdicts: Vec<Verdict>,
    /// The inclusive lower bound of the record's time.
    pub since: Option<Timestamp>,
    /// The exclusive upper bound of the record's time.
    pub until: Option<Timestamp>,
    /// The pagination cursor: the `seq` of the oldest record of the previous page.
    pub before_seq: Option<u64>,
}

impl RecordFilter {
    /// Returns whether any field other than the pagination cursor is set.
    fn has_conditions(&self) -> bool {
        *self != Self { before_seq: self.before_seq, ..Self::default() }
    }
}

/// The order of filtered results: by time, then by sequence number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    time: i64,
    seq: i64,
}

impl Journal {
    /// Returns record `seq`, or `None` if it does not exist.
    pub fn read_record(&self, seq: u64) -> Result<Option<StoredRecord>> {
        Ok(self.query_records("SELECT seq, hash, body FROM records WHERE seq = ?", [to_sqlite_integer(seq)])?.pop())
    }

    /// Returns the latest `limit` records that match `filter`, oldest first.
    pub fn list_records(&self, filter: &RecordFilter, limit: usize) -> Result<Vec<StoredRecord>> {
        let before_seq = to_sqlite_integer(filter.before_seq.unwrap_or(u64::MAX));
        let mut records = Vec::new();
        if filter.has_conditions() {
            let keys = self.run_read_transaction(|| self.find_matching_keys(filter, before_seq, limit))?;
            for key in keys.into_iter().rev().take(limit) {
                records.extend(self.read_record(key.seq.try_into()?)?);
            }
        } else {
            let sql = "SELECT seq, hash, body FROM records WHERE seq < ? ORDER BY seq DESC LIMIT ?";
            records = self.query_records(sql, [before_seq, to_sqlite_integer(limit)])?;
        }
        records.reverse();
        Ok(records)
    }

    /// Reads the latest `limit` keys of each (state, verdict) pair from the `records_by_filter` index, and merges them.
    fn find_matching_keys(&self, filter: &RecordFilter, before_seq: i64, limit: usize) -> Result<BTreeSet<SortKey>> {
        let states = if filter.states.is_empty() { StrategyState::VARIANTS } else { &filter.states };
        let filter_verdicts: Vec<_> = filter.verdicts.iter().copied().map(Some).collect();
        let verdicts = if filter_verdicts.is_empty() { &ALL_VERDICT_VALUES[..] } else { &filter_verdicts };

        let period = TimeRange { since: filter.since, until: filter.until };
        let cursor_time = self.query_scalar("SELECT time FROM records WHERE seq = ?", [before_seq])?;
        let cursor_key = SortKey { time: cursor_time.unwrap_or(i64::MAX), seq: before_seq };
        let end_key = cursor_key.min(SortKey { time: period.to_sqlite_end(), seq: 0 });

        let sql = "SELECT time, seq FROM records WHERE state = ?1 AND verdict = ?2 AND time BETWEEN ?3 AND ?4
                   AND (time < ?4 OR seq < ?5) ORDER BY time DESC, seq DESC LIMIT ?6";
        let mut keys = BTreeSet::new();
        for &state in states {
            for &verdict in verdicts {
                let parameters = params![
                    encode_state(state),
                    encode_verdict(verdict),
                    period.to_sqlite_start(),
                    end_key.time,
                    end_key.seq,
                    to_sqlite_integer(limit),
                ];
                self.visit_rows(sql, parameters, |row| {
                    keys.insert(SortKey { time: row.get(0)?, seq: row.get(1)? });
                    Ok(())
                })?;
            }
        }
        Ok(keys)
    }

    /// Returns the first `limit` records after `after_seq`, oldest first.
    pub fn list_records_after(&self, after_seq: u64, limit: usize) -> Result<Vec<StoredRecord>> {
        let sql = "SELECT seq, hash, body FROM records WHERE seq > ? ORDER BY seq LIMIT ?";
        self.query_records(sql, [to_sqlite_integer(after_seq), to_sqlite_integer(limit)])
    }

    /// Returns the latest `limit` records of `kind` before `before_seq`, newest first.
    ///
    /// # Errors
    /// Fails for [`RecordKind::Decision`], which is indexed by verdict: use [`Self::list_records`].
    pub fn list_latest_records(&self, kind: RecordKind, before_seq: u64, limit: usize) -> Result<Vec<StoredRecord>> {
        ensure!(kind != RecordKind::Decision, "decision records are not indexed by kind: use `list_records`");
        let sql = "SELECT seq, hash, body FROM records INDEXED BY records_by_kind
                   WHERE verdict = '' AND kind = ? AND seq < ? ORDER BY seq DESC LIMIT ?";
        self.query_records(sql, params![kind.as_str(), to_sqlite_integer(before_seq), to_sqlite_integer(limit)])
    }

    /// Returns the first record of `kind` after `after_seq`. Always returns `None` for [`RecordKind::Decision`].
    pub fn find_next_record(&self, kind: RecordKind, after_seq: u64) -> Result<Option<StoredRecord>> {
        let sql = "SELECT seq, hash, body FROM records INDEXED BY records_by_kind
                   WHERE verdict = '' AND kind = ? AND seq > ? ORDER BY seq LIMIT 1";
        Ok(self.query_records(sql, params![kind.as_str(), to_sqlite_integer(after_seq)])?.pop())
    }

    /// Returns at most `max_count` records of `kind` after `after_seq`, oldest first. `max_count` must be at least 2.
    ///
    /// If there are more, the sample has the first, the last, and records at evenly spaced sequence numbers between.
    pub fn sample_records(&self, kind: RecordKind, after_seq: u64, max_count: u64) -> Result<Vec<StoredRecord>> {
        let sql = "SELECT count(*) FROM (SELECT 1 FROM records INDEXED BY records_by_kind
                   WHERE verdict = '' AND kind = ? AND seq > ? LIMIT ?)";
        let parameters = params![kind.as_str(), to_sqlite_integer(after_seq), to_sqlite_integer(max_count + 1)];
        let record_count: usize = self.query_scalar(sql, parameters)?.unwrap_or(0);
        let mut records;
        if record_count as u64 <= max_count {
            records = self.list_latest_records(kind, u64::MAX, record_count)?;
        } else {
            records = self.list_latest_records(kind, u64::MAX, 1)?;
            let seq_span = records[0].seq - after_seq;
            let step_count = max_count - 1;
            for step in (0..step_count).rev() {
                records.extend(self.find_next_record(kind, after_seq + seq_span * step / step_count)?);
            }
            records.dedup_by_key(|stored| stored.seq);
        }
        records.reverse();
        Ok(records)
    }

    /// Calls `visit` for each record of `kind` after `after_seq`, oldest first, with one record in memory at a time.
    pub fn visit_records(
        &self,
        kind: RecordKind,
        after_seq: u64,
        mut visit: impl FnMut(StoredRecord) -> Result<()>,
    ) -> Result<()> {
        let sql = match kind {
            RecordKind::Decision => "SELECT seq, hash, body FROM records WHERE kind = ? AND seq > ? ORDER BY seq",
            _ => "SELECT seq, hash, body FROM records WHERE verdict = '' AND kind = ? AND seq > ? ORDER BY seq",
        };
        let parameters = params![kind.as_str(), to_sqlite_integer(after_seq)];
        self.visit_rows(sql, parameters, |row| visit(StoredRecord::from_row(row)?))
    }
}
