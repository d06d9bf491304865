//! The errors of reading a market data file. Messages quote the file, so they must be sanitized before display.

use std::io;

use rust_decimal::Decimal;
use thiserror::Error;

use super::{column_kind::ColumnKind, market_series::PriceBar};

/// The maximum number of column names that an error message lists.
const MAX_LISTED_COLUMNS: usize = 40;

/// A file cannot be read as a series.
#[derive(Debug, Error)]
pub(super) enum SeriesError {
    #[error("cannot read the file: {0}")]
    Io(#[from] io::Error),
    #[error("the file exceeds the limit of {max_gibibytes} GiB: split it, or use longer bars")]
    FileTooLarge { max_gibibytes: u64 },
    #[error("the file is not UTF-8 text: decompress it, or save it as CSV")]
    NotText,
    #[error("no row has a time and a value: expected CSV or JSON with rows such as `2024-05-01 03:00,2987.81`")]
    NoDataRow,
    #[error(transparent)]
    Layout(#[from] LayoutError),
    #[error("line {line_number}: {source}")]
    Csv { line_number: usize, source: csv::Error },
    #[error("line {line_number}: {source}")]
    Row { line_number: usize, source: RowError },
    /// Includes the layout and row errors of a JSON file, to which `serde_json` adds the line and the column.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("the file has no rows with values")]
    NoValues,
    #[error("most rates are above 1, which is 100% a year: if they are percentages, add % to the column's name")]
    ImplausibleRates,
    #[error("the date `{cell}` is ambiguous: add --date-order day-first or --date-order month-first")]
    AmbiguousDate { cell: String },
    #[error("the number `{cell}` is ambiguous: add --decimal-mark point or --decimal-mark comma")]
    AmbiguousNumber { cell: String },
}

/// The roles of a file's columns cannot be determined. `header` is empty if the file has none.
#[derive(Debug, Error)]
pub(super) enum LayoutError {
    #[error("the file has no column `{name}` ({})", describe_columns(header, *column_count))]
    UnknownName { name: String, header: Vec<String>, column_count: usize },
    #[error(
        "cannot identify the {kind} column: add --column {kind}=NAME ({})",
        describe_columns(header, *column_count)
    )]
    MissingKind { kind: ColumnKind, header: Vec<String>, column_count: usize },
    /// Each candidate is a header name or a column number from 1.
    #[error("more than one column could be the {kind}: add {}", format_column_flags(*kind, candidates))]
    AmbiguousKind { kind: ColumnKind, candidates: Vec<String> },
}

/// A data row is invalid.
#[derive(Debug, Error)]
pub(super) enum RowError {
    #[error("the file exceeds the limit of {max_rows} rows: split it, or use longer bars")]
    TooManyRows { max_rows: usize },
    #[error("expected a JSON array or object")]
    InvalidJsonType,
    #[error("the row has {cell_count} cells, expected {column_count}: quote any value that contains the separator")]
    TooManyCells { cell_count: usize, column_count: usize },
    #[error("the symbol `{symbol}` differs from `{first_symbol}` in earlier rows: put each symbol in its own file")]
    MixedSymbols { symbol: String, first_symbol: String },
    #[error("the row has no {0} value")]
    MissingValue(ColumnKind),
    #[error(
        "`{cell}` is not a time: use the format 2024-05-01 03:00 or an unabbreviated Unix time, \
         or select another column with --column time=NAME"
    )]
    InvalidTime { cell: String },
    #[error("the {kind} value `{cell}` is not a non-negative number")]
    InvalidNumber { kind: ColumnKind, cell: String },
    #[error("the {kind} value {value} is not a price from 0.00000001 to 1000000000")]
    PriceOutOfRange { kind: ColumnKind, value: Decimal },
    #[error(
        "open {} and close {} are not between low {} and high {}: correct the row, or assign the columns with --column",
        bar.open.to_decimal(),
        bar.close.to_decimal(),
        bar.low.to_decimal(),
        bar.high.to_decimal()
    )]
    InconsistentBar { bar: PriceBar },
    #[error("the {kind} value {value} is too large for a fraction: if it is a percentage, add % to the column's name")]
    FractionTooLarge { kind: ColumnKind, value: Decimal },
}

fn describe_columns(header: &[String], column_count: usize) -> String {
    if header.is_empty() {
        return format!("the file has no header, so its columns are named 1 to {column_count}");
    }
    format!("its columns are: {}", header[..header.len().min(MAX_LISTED_COLUMNS)].join(", "))
}

fn format_column_flags(kind: ColumnKind, candidates: &[String]) -> String {
    let flags: Vec<_> = candidates.iter().map(|name| format!("--column {kind}={name}")).collect();
    flags.join(" or ")
}
