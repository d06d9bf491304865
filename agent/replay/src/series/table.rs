//! Streams the rows of delimited text or of a JSON array, with one row in memory at a time.

use std::{
    cell::Cell,
    collections::VecDeque,
    fmt,
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserializer, de};
use serde_json::Value;

use super::{
    cells::{CellFormat, CellParser},
    error::{LayoutError, RowError, SeriesError},
    hints::ParseHints,
    layout::ColumnLayout,
};

const MAX_FILE_GIBIBYTES: u64 = 2;
const MAX_FILE_BYTES: u64 = MAX_FILE_GIBIBYTES << 30;
const MAX_ROW_BYTES: usize = 1 << 20;
/// The size of the file prefix that format detection reads. The first data row must be in it.
const MAX_PREFIX_BYTES: u64 = 64 << 10;
/// The number of rows of the prefix that are searched for the first data row.
const MAX_PREFIX_ROWS: usize = 100;
/// In order of preference. The comma is last because it also occurs in numbers.
const SEPARATORS: [u8; 4] = *b"\t;|,";

type RowCallback<'a> = &'a mut dyn FnMut(&ColumnLayout, &[&str]) -> Result<(), RowError>;

/// Calls `visit` for each data row of the file at `path`, and returns the file's layout.
///
/// Stops at the first error from `visit`, and adds the row's position to it.
pub(super) fn visit_rows(
    path: &Path,
    hints: &ParseHints,
    mut visit: impl FnMut(&ColumnLayout, &[&str]) -> Result<(), RowError>,
) -> Result<ColumnLayout, SeriesError> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Err(SeriesError::FileTooLarge { max_gibibytes: MAX_FILE_GIBIBYTES });
    }
    let mut decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    let mut prefix = Vec::new();
    decoder.by_ref().take(MAX_PREFIX_BYTES).read_to_end(&mut prefix)?;
    if prefix.contains(&0) {
        return Err(SeriesError::NotText);
    }

    let row_byte_count = Cell::new(0);
    let input = RowLimitReader { inner: prefix.chain(decoder), row_byte_count: &row_byte_count };
    let mut visit_row = |layout: &ColumnLayout, row: &[&str]| {
        row_byte_count.set(0);
        visit(layout, row)
    };
    match prefix.trim_ascii_start().first() {
        Some(b'[' | b'{') => visit_json_rows(input, hints, &mut visit_row),
        _ => visit_delimited_rows(input, detect_table_format(&prefix, hints)?, &mut visit_row),
    }
}

/// Fails when a row exceeds [`MAX_ROW_BYTES`], so that an unclosed quote cannot load the whole file into memory.
struct RowLimitReader<'a, R> {
    inner: R,
    /// The number of bytes read since the last data row. The caller resets it.
    row_byte_count: &'a Cell<usize>,
}

impl<R: Read> Read for RowLimitReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.row_byte_count.get() > MAX_ROW_BYTES {
            return Err(io::Error::other("a row exceeds the limit of 1 MiB: check for an unclosed quote"));
        }
        let byte_count = self.inner.read(buffer)?;
        self.row_byte_count.update(|total| total + byte_count);
        Ok(byte_count)
    }
}

/// The structure of a delimited text file.
struct TableFormat {
    separator: u8,
    layout: ColumnLayout,
    /// The number of CSV records before the data: titles, comments and the header.
    preamble_record_count: usize,
}

/// Returns the format of the first separator that gives a valid layout, or else the first layout error.
fn detect_table_format(prefix: &[u8], hints: &ParseHints) -> Result<TableFormat, SeriesError> {
    let mut first_error = None;
    for separator in SEPARATORS {
        match detect_format_with_separator(prefix, separator, hints) {
            Ok(Some(format)) => return Ok(format),
            Ok(None) => {}
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.map_or(SeriesError::NoDataRow, SeriesError::Layout))
}

/// Returns `None` if splitting `prefix` at `separator` gives no data row.
fn detect_format_with_separator(
    prefix: &[u8],
    separator: u8,
    hints: &ParseHints,
) -> Result<Option<TableFormat>, LayoutError> {
    let reader = build_csv_reader(prefix, separator);
    let records: Vec<_> = reader.into_byte_records().take(MAX_PREFIX_ROWS).flatten().collect();
    let rows: Vec<Vec<&str>> = records.iter().map(decode_cells).collect();
    let Some(first_row_index) = rows.iter().position(|row| is_data_row(row)) else { return Ok(None) };
    let first_row = &rows[first_row_index];

    let header_index = find_header_index(&rows[..first_row_index], first_row, hints);
    let header = header_index.map_or(&[][..], |index| &rows[index]);
    let layout = ColumnLayout::detect_layout(header, first_row, hints)?;
    // Every row after the header is data, so an invalid one is reported instead of skipped.
    let preamble_record_count = header_index.map_or(first_row_index, |index| index + 1);
    Ok(Some(TableFormat { separator, layout, preamble_record_count }))
}

/// Finds the header among the `candidates` that precede `first_row`.
///
/// It is the first one that gives a valid layout, or else the last one as wide as `first_row`: a title is narrower.
fn find_header_index(candidates: &[Vec<&str>], first_row: &[&str], hints: &ParseHints) -> Option<usize> {
    let is_valid_header =
        |row: &Vec<&str>| count_nonempty_cells(row) > 1 && ColumnLayout::detect_layout(row, first_row, hints).is_ok();
    let is_full_width = |row: &Vec<&str>| count_nonempty_cells(row) >= count_nonempty_cells(first_row);
    candidates.iter().position(is_valid_header).or_else(|| candidates.iter().rposition(is_full_width))
}

/// Returns whether `row` has a time and another cell with a digit, unlike a title or a header.
fn is_data_row(row: &[&str]) -> bool {
    let is_time = |cell: &&str| {
        CellFormat::iter_candidates(&ParseHints::default())
            .any(|format| CellParser::new(format).parse_time(cell).is_some())
    };
    let numeric_cell_count = row.iter().filter(|cell| cell.bytes().any(|byte| byte.is_ascii_digit())).count();
    count_nonempty_cells(row) > 1 && numeric_cell_count > 1 && row.iter().any(is_time)
}

/// Returns 0 for a comment, which is a row that starts with `#` and more text in its first cell.
fn count_nonempty_cells(row: &[&str]) -> usize {
    if row.first().is_some_and(|cell| cell.starts_with('#') && cell.len() > 1) {
        return 0;
    }
    row.iter().filter(|cell| !cell.is_empty()).count()
}

fn build_csv_reader<R: Read>(input: R, separator: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(input)
}

/// Trims each cell. A cell with invalid UTF-8 becomes U+FFFD, which is an error only in a column that is parsed.
fn decode_cells(record: &csv::ByteRecord) -> Vec<&str> {
    record.iter().map(|cell| str::from_utf8(cell).unwrap_or("\u{fffd}").trim()).collect()
}

/// Visits each data row, skipping empty rows, comments and repetitions of the header.
fn visit_delimited_rows(
    input: impl Read,
    format: TableFormat,
    visit: RowCallback,
) -> Result<ColumnLayout, SeriesError> {
    let TableFormat { separator, layout, preamble_record_count } = format;
    let mut reader = build_csv_reader(LineCountingReader::new(input), separator);
    let mut record = csv::ByteRecord::new();
    for record_index in 0.. {
        let record_offset = reader.position().byte();
        let read_result = reader.read_byte_record(&mut record);
        let line_number = reader.get_mut().find_line_number(record_offset);
        let has_record = read_result.map_err(|source| SeriesError::Csv { line_number, source })?;
        if !has_record {
            break;
        }
        let row = decode_cells(&record);
        if record_index >= preamble_record_count && count_nonempty_cells(&row) > 0 && row != layout.header {
            visit(&layout, &row).map_err(|source| SeriesError::Row { line_number, source })?;
        }
    }
    Ok(layout)
}

/// Maps byte offsets to line numbers. The `csv` crate's line numbers are wrong after CRLF and after empty lines.
struct LineCountingReader<R> {
    inner: R,
    /// The bytes that were read but not yet counted.
    pending_bytes: VecDeque<u8>,
    /// The offset of the first pending byte.
    pending_offset: u64,
    /// The number of line breaks before `pending_offset`.
    line_break_count: usize,
}

impl<R> LineCountingReader<R> {
    fn new(inner: R) -> Self {
        Self { inner, pending_bytes: VecDeque::new(), pending_offset: 0, line_break_count: 0 }
    }

    /// Returns the line number, from 1, of the first byte at or after `offset` that is not a line break.
    ///
    /// `offset` must not decrease between calls.
    fn find_line_number(&mut self, offset: u64) -> usize {
        while let Some(byte) =
            self.pending_bytes.pop_front_if(|byte| self.pending_offset < offset || matches!(byte, b'\r' | b'\n'))
        {
            self.pending_offset += 1;
            let ends_line = byte == b'\n' || (byte == b'\r' && self.pending_bytes.front() != Some(&b'\n'));
            self.line_break_count += usize::from(ends_line);
        }
        self.line_break_count + 1
    }
}

impl<R: Read> Read for LineCountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.inner.read(buffer)?;
        self.pending_bytes.extend(&buffer[..byte_count]);
        Ok(byte_count)
    }
}

fn visit_json_rows(input: impl Read, hints: &ParseHints, visit: RowCallback) -> Result<ColumnLayout, SeriesError> {
    let mut deserializer = serde_json::Deserializer::from_reader(BufReader::new(input));
    let layout = deserializer.deserialize_seq(JsonRowVisitor { hints, visit })?;
    deserializer.end()?;
    Ok(layout)
}

/// Visits the elements of a JSON array. If the first one is an object, its keys are the header.
struct JsonRowVisitor<'a, 'b> {
    hints: &'a ParseHints,
    visit: RowCallback<'b>,
}

impl<'de> de::Visitor<'de> for JsonRowVisitor<'_, '_> {
    type Value = ColumnLayout;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an array of rows, each an array or an object")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut rows: A) -> Result<ColumnLayout, A::Error> {
        let mut detected_layout: Option<ColumnLayout> = None;
        let mut row_number = 0;
        while let Some(row) = rows.next_element::<Value>()? {
            row_number += 1;
            let cells = extract_json_cells(&row, detected_layout.as_ref())
                .map_err(|error| build_json_error(row_number, error))?;
            let cells: Vec<&str> = cells.iter().map(String::as_str).collect();
            let layout = match &mut detected_layout {
                Some(layout) => layout,
                None => {
                    let keys = row.as_object().into_iter().flat_map(|fields| fields.keys());
                    let header: Vec<&str> = keys.map(String::as_str).collect();
                    let layout = ColumnLayout::detect_layout(&header, &cells, self.hints);
                    detected_layout.insert(layout.map_err(|error| build_json_error(row_number, error))?)
                }
            };
            (self.visit)(layout, &cells).map_err(|error| build_json_error(row_number, error))?;
        }
        detected_layout.ok_or_else(|| de::Error::custom("the array has no rows"))
    }
}

/// Converts `row` to cells. An object's values are ordered by the header of `layout`, once that is known.
fn extract_json_cells(row: &Value, layout: Option<&ColumnLayout>) -> Result<Vec<String>, RowError> {
    let to_cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    match row {
        Value::Array(values) => Ok(values.iter().map(to_cell).collect()),
        Value::Object(_) if let Some(layout) = layout => {
            Ok(layout.header.iter().map(|key| to_cell(&row[key])).collect())
        }
        Value::Object(fields) => Ok(fields.values().map(to_cell).collect()),
        _ => Err(RowError::InvalidJsonType),
    }
}

/// `serde_json` completes the message with "at line N column M".
fn build_json_error<E: de::Error>(row_number: usize, error: impl fmt::Display) -> E {
    E::custom(format_args!("row {row_number}: {error}; the row ends"))
}
