//! Reading a file into a series, with detection of its date and number format.

use std::path::Path;

use belay_core::{Bps, InvalidInputError, text::sanitize_text};

use super::{
    cells::{CellFormat, CellParser},
    column_kind::ColumnKind,
    error::{RowError, SeriesError},
    hints::ParseHints,
    layout::ColumnLayout,
    market_series::{LendingSample, MarketSeries, PriceBar, SeriesRows},
    row_parser::{ParsedRow, RowParser},
    table::visit_rows,
};

/// The maximum number of data rows in a file.
pub const MAX_ROWS: usize = 10_000_000;

impl MarketSeries {
    /// Reads the CSV or JSON file at `path`.
    ///
    /// # Errors
    /// The message names the file, the line of an invalid row, and how to fix the problem.
    pub fn read_file(path: &Path, hints: &ParseHints) -> Result<Self, InvalidInputError> {
        read_with_format_detection(path, hints)
            .map_err(|error| InvalidInputError(sanitize_text(&format!("{}: {error}", path.display()))))
    }
}

/// A format in which the whole file is valid.
struct SuccessfulRead {
    format: CellFormat,
    series: MarketSeries,
}

/// A failure after `row_count` valid rows.
struct FailedRead {
    row_count: usize,
    error: SeriesError,
}

/// Reads the file in each candidate format, because `01/02/2024` and `1,234` each have two interpretations.
///
/// Succeeds if every format that parses the whole file gives the same series. If none does, returns the error of the
/// format that parsed the most rows.
fn read_with_format_detection(path: &Path, hints: &ParseHints) -> Result<MarketSeries, SeriesError> {
    let mut previous_parsers: Vec<CellParser> = Vec::new();
    let mut first_success: Option<SuccessfulRead> = None;
    let mut longest_failure: Option<FailedRead> = None;
    for format in CellFormat::iter_candidates(hints) {
        if previous_parsers.iter().any(|parser| parser.is_equivalent_format(format)) {
            continue;
        }
        let mut cell_parser = CellParser::new(format);
        match read_series(path, hints, &mut cell_parser) {
            Ok(series) => match &first_success {
                None => first_success = Some(SuccessfulRead { format, series }),
                Some(first) if first.series != series => return Err(cell_parser.into_ambiguity_error(first.format)),
                Some(_) => {}
            },
            Err(failure) => {
                if longest_failure.as_ref().is_none_or(|longest| failure.row_count > longest.row_count) {
                    longest_failure = Some(failure);
                }
            }
        }
        previous_parsers.push(cell_parser);
    }
    match first_success {
        Some(success) => Ok(success.series),
        None => Err(longest_failure.map_or(SeriesError::NoValues, |failure| failure.error)),
    }
}

fn read_series(path: &Path, hints: &ParseHints, cell_parser: &mut CellParser) -> Result<MarketSeries, FailedRead> {
    let mut builder = SeriesBuilder::default();
    let mut first_symbol = None;
    let layout = visit_rows(path, hints, |layout, row| {
        builder.add_row(RowParser { row, layout, cell_parser }.parse_row(&mut first_symbol)?)
    });
    let row_count = builder.count_rows();
    layout.and_then(|layout| builder.build_series(&layout)).map_err(|error| FailedRead { row_count, error })
}

/// Accumulates the parsed rows of a file.
#[derive(Default)]
struct SeriesBuilder {
    bars: Vec<PriceBar>,
    lending_samples: Vec<LendingSample>,
    blank_count: usize,
}

impl SeriesBuilder {
    fn count_rows(&self) -> usize {
        self.bars.len() + self.lending_samples.len() + self.blank_count
    }

    fn add_row(&mut self, row: ParsedRow) -> Result<(), RowError> {
        match row {
            ParsedRow::Bar(bar) => self.bars.push(bar),
            ParsedRow::Lending(sample) => self.lending_samples.push(sample),
            ParsedRow::Blank => self.blank_count += 1,
        }
        if self.count_rows() > MAX_ROWS {
            return Err(RowError::TooManyRows { max_rows: MAX_ROWS });
        }
        Ok(())
    }

    fn build_series(self, layout: &ColumnLayout) -> Result<MarketSeries, SeriesError> {
        let Self { bars, lending_samples, blank_count } = self;
        if bars.is_empty() && lending_samples.is_empty() {
            return Err(SeriesError::NoValues);
        }
        let high_rate_count = lending_samples.iter().filter(|sample| sample.supply_rate > Some(Bps::ONE)).count();
        if high_rate_count > lending_samples.len() / 2 {
            return Err(SeriesError::ImplausibleRates);
        }
        let rows = if layout.is_lending() {
            SeriesRows::Lending(lending_samples)
        } else if !layout.has_column(ColumnKind::Close) {
            SeriesRows::Rounds(bars)
        } else if [ColumnKind::Open, ColumnKind::High, ColumnKind::Low].into_iter().any(|kind| layout.has_column(kind))
        {
            SeriesRows::Bars(bars)
        } else {
            SeriesRows::Points(bars)
        };
        let mut series = MarketSeries::from_rows(rows);
        series.quality.blank_count = blank_count;
        Ok(series)
    }
}
