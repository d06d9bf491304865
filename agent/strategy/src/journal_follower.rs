//! Reads a journal as it grows. Logging and alert delivery read records through this, outside the trading path.

use belay_journal::{Journal, LogLine, RecordKind, StoredRecord};
use eyre::Result;

use crate::directory::StrategyDirectory;

const BATCH_SIZE: usize = 256;

/// A read-only cursor over a journal.
pub struct JournalFollower {
    journal: Journal,
    seq: u64,
}

impl JournalFollower {
    /// Starts after the journal's current last record.
    pub fn new(directory: &StrategyDirectory) -> Result<Self> {
        let journal = Journal::open_read_only(&directory.get_journal_path())?;
        Ok(Self { seq: journal.read_head()?.seq, journal })
    }

    /// Starts after record `seq` or, if the journal has no such record, after its latest session record.
    pub fn resume_after_seq(directory: &StrategyDirectory, seq: Option<u64>) -> Result<Self> {
        let Self { journal, seq: head_seq } = Self::new(directory)?;
        let session_seq =
            journal.list_latest_records(RecordKind::Session, u64::MAX, 1)?.pop().map_or(0, |stored| stored.seq);
        Ok(Self { journal, seq: seq.filter(|seq| *seq <= head_seq).unwrap_or(session_seq) })
    }

    /// Returns the sequence number of the last record consumed.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// Advances to the next alert record and returns it, or returns `None` if there is none yet.
    pub fn read_next_alert(&mut self) -> Result<Option<LogLine>> {
        let Some(stored) = self.journal.find_next_record(RecordKind::Alert, self.seq)? else { return Ok(None) };
        let line = self.journal.build_log_line(&stored)?;
        self.seq = stored.seq;
        Ok(Some(line))
    }

    /// Calls `visit` on each record appended since the last call, oldest first.
    pub fn drain_records(&mut self, mut visit: impl FnMut(&StoredRecord, LogLine) -> Result<()>) -> Result<()> {
        loop {
            let batch = self.journal.list_records_after(self.seq, BATCH_SIZE)?;
            for stored in &batch {
                self.seq = stored.seq;
                visit(stored, self.journal.build_log_line(stored)?)?;
            }
            if batch.len() < BATCH_SIZE {
                return Ok(());
            }
        }
    }
}
