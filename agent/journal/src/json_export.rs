//! The JSON Lines export, which an auditor can import and verify.

use std::io::{BufRead, Read, Write};

use belay_core::{invalid_input, record::JournalRecord};
use eyre::{Result, WrapErr, ensure};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::to_raw_value;

use crate::{
    append::RecordAppender,
    database::Journal,
    row::read_hash,
    stored::{ExportHeader, ExportedRecord},
};

const EXPORT_VERSION: u32 = 1;
const MAX_LINE_BYTES: u64 = 16 * 1024 * 1024;
const BYTE_ORDER_MARK: char = '\u{feff}';

impl Journal {
    /// Writes a header line, then each record's exact JSON with its hash. Returns the number of records.
    ///
    /// `deployment` is stored in the header, to identify the account on-chain.
    pub fn write_json_lines(&self, deployment: Option<impl Serialize>, mut output: impl Write) -> Result<u64> {
        let deployment = deployment.as_ref().map(to_raw_value).transpose()?;
        self.run_read_transaction(|| {
            let header = ExportHeader { format_version: EXPORT_VERSION, head: self.read_head()?, deployment };
            serde_json::to_writer(&mut output, &header)?;
            output.write_all(b"\n")?;
            let mut record_count = 0;
            self.visit_rows("SELECT seq, hash, body FROM records ORDER BY seq", [], |row| {
                let seq: u64 = row.get(0)?;
                let hash = read_hash(row, 1)?;
                write!(output, r#"{{"seq":{seq},"hash":"{hash}","record":"#)?;
                output.write_all(row.get_ref(2)?.as_bytes()?)?;
                output.write_all(b"}\n")?;
                record_count += 1;
                Ok(())
            })?;
            output.flush()?;
            Ok(record_count)
        })
    }

    /// Imports an export into a temporary journal, and returns it with the header's deployment.
    ///
    /// Hashes are copied without being checked: call [`Self::verify`].
    pub fn from_json_lines<D: DeserializeOwned>(input: impl BufRead) -> Result<(Self, Option<D>)> {
        let mut reader = LineReader { input, line: String::new(), line_number: 0 };
        let format_error =
            || invalid_input!("the file is not a journal export: `belay export --format jsonl` writes one");
        let first_line = reader.read_next_line().wrap_err_with(format_error)?.unwrap_or_default();
        let header: ExportHeader = serde_json::from_str(first_line).map_err(|_| format_error())?;
        let deployment = header.deployment.map(|json| serde_json::from_str(json.get()));
        let deployment = deployment.transpose().map_err(|_| format_error())?;
        ensure!(
            header.format_version == EXPORT_VERSION,
            invalid_input!("unsupported export version {}: upgrade Belay to read it", header.format_version)
        );

        let journal = Self::open_temporary()?;
        journal.run_write_transaction(|| {
            journal.import_records(&mut reader)?;
            journal.write_head(header.head)
        })?;
        Ok((journal, deployment))
    }

    fn import_records(&self, reader: &mut LineReader<impl BufRead>) -> Result<()> {
        let mut appender = RecordAppender::new(self)?;
        while let Some(line) = reader.read_next_line()? {
            match parse_record_line(line) {
                Ok((exported, record)) => appender.insert_record(&record, exported.body.get(), exported.hash)?,
                Err(error) => return Err(error).wrap_err(format!("line {} is not a record", reader.line_number)),
            }
        }
        Ok(())
    }
}

/// Parses `line` and the record body in it.
fn parse_record_line(line: &str) -> serde_json::Result<(ExportedRecord<'_>, JournalRecord)> {
    let exported: ExportedRecord = serde_json::from_str(line)?;
    let record = serde_json::from_str(exported.body.get())?;
    Ok((exported, record))
}

/// Reads lines of at most [`MAX_LINE_BYTES`] into a reused buffer.
struct LineReader<R> {
    input: R,
    line: String,
    /// The number of the line in `line`, from 1.
    line_number: u64,
}

impl<R: BufRead> LineReader<R> {
    /// Returns the next line that is not blank, or `None` at the end of the input.
    fn read_next_line(&mut self) -> Result<Option<&str>> {
        loop {
            self.line.clear();
            self.line_number += 1;
            let byte_count = (&mut self.input)
                .take(MAX_LINE_BYTES + 1)
                .read_line(&mut self.line)
                .wrap_err_with(|| format!("cannot read line {} as UTF-8 text", self.line_number))?;
            if byte_count == 0 {
                return Ok(None);
            }
            ensure!(byte_count as u64 <= MAX_LINE_BYTES, "line {} exceeds {MAX_LINE_BYTES} bytes", self.line_number);
            if !self.line.trim().is_empty() {
                return Ok(Some(self.line.trim_start_matches(BYTE_ORDER_MARK)));
            }
        }
    }
}
