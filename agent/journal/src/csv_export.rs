//! The CSV export, for spreadsheets.

use std::{borrow::Cow, io::Write};

use belay_core::{DecisionId, record::JournalEntry};
use eyre::Result;

use crate::{
    database::Journal,
    formatter::to_ether,
    log_line::LogLine,
    query::TimeRange,
    row::StoredRecord,
    sessions::extract_session,
    stored::{CSV_HEADER, CsvRow},
};

impl Journal {
    /// Writes a header row, then one row for each record in `period`. Returns the number of records.
    pub fn write_csv(&self, period: TimeRange, output: impl Write) -> Result<u64> {
        let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(output);
        writer.write_record(CSV_HEADER.split(','))?;
        let mut session = None;
        let mut previous_seq = None;
        let mut record_count = 0;
        let sql = "SELECT seq, hash, body, id_prefix IS NOT NULL FROM records NOT INDEXED
                   WHERE time >= ? AND time < ? ORDER BY seq";
        self.visit_rows(sql, [period.to_sqlite_start(), period.to_sqlite_end()], |row| {
            let stored = StoredRecord::from_row(row)?;
            let is_first_of_decision: bool = row.get(3)?;
            // The records that `period` skipped may include a new session.
            if previous_seq != Some(stored.seq - 1) {
                session = self.find_session_at(stored.seq)?;
            }
            previous_seq = Some(stored.seq);
            if let Some(new_session) = extract_session(&stored.record.entry) {
                session = Some(new_session);
            }
            let decision_id = match stored.record.entry.get_decision_number() {
                Some(_) if is_first_of_decision => Some(DecisionId(stored.hash)),
                Some(number) => self.find_decision_id(number)?,
                None => None,
            };
            let line = LogLine::new(&stored, decision_id, session.as_deref());
            writer.serialize(build_csv_row(&line, &stored.record.entry))?;
            record_count += 1;
            Ok(())
        })?;
        writer.flush()?;
        Ok(record_count)
    }
}

fn build_csv_row<'a>(line: &'a LogLine, entry: &JournalEntry) -> CsvRow<'a> {
    let update = match entry {
        JournalEntry::OutcomeUpdate(update) => Some(update),
        _ => None,
    };
    let fill = update.and_then(|update| update.fill.as_ref());
    CsvRow {
        seq: line.seq,
        time: &line.time,
        state: line.state,
        kind: line.kind,
        decision: line.decision,
        id: line.id,
        verdict: line.verdict,
        outcome: line.outcome,
        asset_in: fill.map(|fill| fill.asset_in),
        amount_in: fill.map(|fill| fill.amount_in.normalize()),
        asset_out: fill.map(|fill| fill.asset_out),
        amount_out: fill.map(|fill| fill.amount_out.normalize()),
        gas_eth: update.and_then(|update| update.gas_cost).map(|wei| to_ether(wei).normalize()),
        transaction: fill.map(|fill| fill.transaction),
        summary: sanitize_csv_cell(&line.summary),
    }
}

/// Prevents formula injection through `summary`.
///
/// A summary never starts with untrusted text, but a spreadsheet that uses `;` as its separator would start a new cell
/// inside one.
fn sanitize_csv_cell(summary: &str) -> Cow<'_, str> {
    if summary.contains(';') { summary.replace(';', ",").into() } else { summary.into() }
}
