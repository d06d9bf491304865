//! Lookups of recorded mandates and sessions.

use std::sync::Arc;

use alloy_primitives::B256;
use belay_core::{mandate::Mandate, record::JournalEntry, session::Session};
use eyre::Result;

use crate::{
    database::{CachedSession, Journal},
    row::to_sqlite_integer,
};

impl Journal {
    /// Returns the recorded mandate whose hash is `mandate_hash`.
    pub fn find_mandate(&self, mandate_hash: B256) -> Result<Option<Mandate>> {
        let sql = "SELECT seq, hash, body FROM terms JOIN records USING (seq) WHERE mandate_hash = ? LIMIT 1";
        let entry = self.query_records(sql, [mandate_hash.0])?.pop().map(|stored| stored.record.entry);
        let Some(JournalEntry::Mandate(mandate) | JournalEntry::Session { mandate, .. }) = entry else {
            return Ok(None);
        };
        // Recompute the hash, so that an edited journal cannot substitute another mandate for the granted one.
        Ok((mandate.compute_hash() == mandate_hash).then_some(*mandate))
    }

    /// Returns the latest session that was recorded for `grant_number`.
    pub fn find_session(&self, grant_number: u32) -> Result<Option<Arc<Session>>> {
        let sql = "SELECT seq FROM terms WHERE grant_number = ? ORDER BY seq DESC";
        self.load_session(self.query_scalar(sql, [grant_number])?)
    }

    /// Returns the session that applies to record `seq`. Pass `u64::MAX` for the latest session.
    pub fn find_session_at(&self, seq: u64) -> Result<Option<Arc<Session>>> {
        self.load_session(self.find_session_seq(seq)?)
    }

    /// Returns the sequence number of the last session record at or before `seq`.
    pub(crate) fn find_session_seq(&self, seq: u64) -> Result<Option<u64>> {
        let sql = "SELECT seq FROM records INDEXED BY records_by_kind
                   WHERE verdict = '' AND kind = 'session' AND seq <= ? ORDER BY seq DESC";
        self.query_scalar(sql, [to_sqlite_integer(seq)])
    }

    fn load_session(&self, session_seq: Option<u64>) -> Result<Option<Arc<Session>>> {
        let Some(seq) = session_seq else { return Ok(None) };
        let mut cache = self.session_cache.borrow_mut();
        if cache.as_ref().is_none_or(|cached| cached.seq != seq) {
            let session = self.read_record(seq)?.and_then(|stored| extract_session(&stored.record.entry));
            *cache = session.map(|session| CachedSession { seq, session });
        }
        Ok(cache.as_ref().map(|cached| Arc::clone(&cached.session)))
    }
}

/// Returns the session in `entry`, or `None` for any other kind of entry.
pub(crate) fn extract_session(entry: &JournalEntry) -> Option<Arc<Session>> {
    let JournalEntry::Session { mandate, grant, .. } = entry else { return None };
    Some(Arc::new(Session { mandate: mandate.as_ref().clone(), grant: grant.as_ref().clone() }))
}
