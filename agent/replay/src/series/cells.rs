//! Parsers for the times and numbers in cells.

use std::ops::Range;

use belay_core::Timestamp;
use jiff::{
    civil::{Date, DateTime, Time},
    fmt::temporal::Pieces,
    tz::Offset,
};
use rust_decimal::{Decimal, dec, prelude::ToPrimitive};

use super::{
    error::SeriesError,
    hints::{DateOrder, DecimalSeparator, ParseHints},
};

/// The years 2001 to 2099. In this range, the magnitude of a Unix time identifies its unit.
const VALID_TIME_RANGE: Range<Timestamp> = Timestamp(1_000_000_000)..Timestamp(4_102_444_800);
/// Seconds, milliseconds, microseconds and nanoseconds.
const UNIX_TIME_UNITS_PER_SECOND: [u64; 4] = [1, 1_000, 1_000_000, 1_000_000_000];
/// A numeric time below this is a spreadsheet's serial date, which counts days.
const MAX_SERIAL_DATE: Decimal = dec!(100_000);
const UNIX_EPOCH_SERIAL_DATE: Decimal = dec!(25_569);
const SECONDS_PER_DAY: Decimal = dec!(86_400);
/// The length of `YYYYMMDD`. A cell with this many digits is a date, not a Unix time.
pub(super) const COMPACT_DATE_LENGTH: usize = 8;

/// The locale conventions of a file's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CellFormat {
    date_order: DateOrder,
    decimal_separator: DecimalSeparator,
}

impl CellFormat {
    const ALL: [Self; 4] = [
        Self { date_order: DateOrder::MonthFirst, decimal_separator: DecimalSeparator::Point },
        Self { date_order: DateOrder::DayFirst, decimal_separator: DecimalSeparator::Point },
        Self { date_order: DateOrder::MonthFirst, decimal_separator: DecimalSeparator::Comma },
        Self { date_order: DateOrder::DayFirst, decimal_separator: DecimalSeparator::Comma },
    ];

    /// Iterates over the formats that `hints` allows. There is at least one.
    pub fn iter_candidates(hints: &ParseHints) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|format| {
            hints.date_order.is_none_or(|order| order == format.date_order)
                && hints.decimal_separator.is_none_or(|separator| separator == format.decimal_separator)
        })
    }
}

/// Parses cells in one format, and tracks whether any of them could parse differently in another.
pub(super) struct CellParser {
    format: CellFormat,
    /// The first date whose value depended on the date order.
    ambiguous_date: Option<String>,
    /// The first number whose value depended on the decimal separator.
    ambiguous_number: Option<String>,
}

impl CellParser {
    pub fn new(format: CellFormat) -> Self {
        Self { format, ambiguous_date: None, ambiguous_number: None }
    }

    /// Returns whether `other_format` differs from this parser's only in ways that no parsed cell depended on.
    pub fn is_equivalent_format(&self, other_format: CellFormat) -> bool {
        (self.format.date_order == other_format.date_order || self.ambiguous_date.is_none())
            && (self.format.decimal_separator == other_format.decimal_separator || self.ambiguous_number.is_none())
    }

    /// Returns the error for a file that is also valid in `other_format`, with different values.
    pub fn into_ambiguity_error(self, other_format: CellFormat) -> SeriesError {
        match self.ambiguous_date {
            Some(cell) if self.format.date_order != other_format.date_order => SeriesError::AmbiguousDate { cell },
            _ => SeriesError::AmbiguousNumber { cell: self.ambiguous_number.unwrap_or_default() },
        }
    }

    /// Parses a number that may have a `$` sign, thousands separators or an exponent.
    pub fn parse_number(&mut self, cell: &str) -> Option<Decimal> {
        let cell = cell.trim_matches(|character: char| character == '$' || character.is_whitespace());
        if self.format.decimal_separator == DecimalSeparator::Point
            && cell.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
            && let Ok(number) = cell.parse()
        {
            return Some(number);
        }
        if cell.contains(',') || cell.matches('.').count() > 1 {
            self.ambiguous_number.get_or_insert_with(|| cell.to_owned());
        }
        parse_localized_number(cell, self.format.decimal_separator)
    }

    /// Parses a time in [`VALID_TIME_RANGE`]. It is UTC unless `cell` has an offset.
    pub fn parse_time(&mut self, cell: &str) -> Option<Timestamp> {
        let time = if cell.bytes().all(|byte| byte.is_ascii_digit()) && cell.len() != COMPACT_DATE_LENGTH {
            convert_numeric_time(cell.parse().ok()?)?
        } else if let Some(time) = parse_iso_time(cell).or_else(|| self.parse_formatted_time(cell)) {
            time
        } else if cell.contains(['e', 'E']) {
            // A Unix time that a spreadsheet rounded to `1.60678E+12` has lost its minutes.
            return None;
        } else {
            convert_numeric_time(self.parse_number(cell)?)?
        };
        VALID_TIME_RANGE.contains(&time).then_some(time)
    }

    /// Parses a date that is followed by an optional time of day and offset, such as `13 May 2024 1:00 AM`.
    fn parse_formatted_time(&mut self, cell: &str) -> Option<Timestamp> {
        let cell = cell.trim_end_matches("UTC").trim_end_matches("GMT").trim_end_matches('Z').trim_end();
        if let Some(time) = parse_iso_time(cell) {
            return Some(time);
        }
        let mut words = cell.split([' ', ',', '\u{a0}', '\u{202f}']).filter(|word| !word.is_empty());
        let mut date_text = words.next()?.to_owned();
        let is_complete_date = date_text.contains(['/', '-']) || date_text.matches('.').count() >= 2;
        if !is_complete_date {
            date_text = format!("{date_text} {} {}", words.next()?, words.next()?);
        }

        let remainder: String = words.collect();
        // The hyphen in `01-AM` does not start an offset.
        let offset_index = remainder.rfind(['+', '-']).filter(|_| !remainder.ends_with(['M', 'm']));
        let (time_text, offset) = remainder.split_at(offset_index.unwrap_or(remainder.len()));
        let time_of_day = if time_text.is_empty() { Time::midnight() } else { parse_time_of_day(time_text)? };
        let date_time = self.parse_date(&date_text)?.to_datetime(time_of_day);
        parse_iso_time(&format!("{date_time}{offset}"))
    }

    fn parse_date(&mut self, text: &str) -> Option<Date> {
        let parts: Vec<&str> = text.split(['/', '-', '.', ' ']).filter(|part| !part.is_empty()).collect();
        let [first, second, third] = parts[..] else { return None };
        let is_month_name = |part: &str| part.starts_with(char::is_alphabetic);
        if first.len() == 4 && !is_month_name(first) {
            return parse_date_parts(first, second, third);
        }
        let date_order = if is_month_name(first) {
            DateOrder::MonthFirst
        } else if is_month_name(second) || text.contains('.') {
            DateOrder::DayFirst
        } else {
            self.ambiguous_date.get_or_insert_with(|| text.to_owned());
            self.format.date_order
        };
        match date_order {
            DateOrder::MonthFirst => parse_date_parts(third, first, second),
            DateOrder::DayFirst => parse_date_parts(third, second, first),
        }
    }
}

/// Parses a number whose integer part may be separated into groups of three digits.
fn parse_localized_number(cell: &str, decimal_separator: DecimalSeparator) -> Option<Decimal> {
    let has_decimal_point = decimal_separator == DecimalSeparator::Point;
    let decimal_character = if has_decimal_point { '.' } else { ',' };
    let group_character = if has_decimal_point { ',' } else { '.' };
    let (integer_part, fraction) = cell.split_once(decimal_character).unwrap_or((cell, ""));
    let groups: Vec<&str> = integer_part.split([group_character, ' ', '\'', '’', '\u{a0}', '\u{202f}']).collect();
    let is_grouped_by_thousands = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    if groups.len() > 1 && !is_grouped_by_thousands {
        return None;
    }
    let mut normalized = groups.concat();
    if !fraction.is_empty() {
        normalized.push('.');
        normalized.push_str(fraction);
    }
    if normalized.contains(['e', 'E']) { Decimal::from_scientific(&normalized).ok() } else { normalized.parse().ok() }
}

/// Parses a date whose `year` has two or four digits and whose `month` is a number or an English name.
fn parse_date_parts(year: &str, month: &str, day: &str) -> Option<Date> {
    let century = if year.len() == 2 { "20" } else { "" };
    let text = format!("{century}{year} {month} {day}");
    ["%Y %m %d", "%Y %b %d", "%Y %B %d"].iter().find_map(|format| Date::strptime(format, &text).ok())
}

/// Parses a 12-hour or 24-hour time of day.
pub(super) fn parse_time_of_day(text: &str) -> Option<Time> {
    let text = text.replace(' ', "");
    ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p", "%I-%p"]
        .iter()
        .find_map(|format| Time::strptime(format, &text).ok())
}

fn parse_iso_time(text: &str) -> Option<Timestamp> {
    let pieces = Pieces::parse(text).ok()?;
    let date_time = DateTime::from_parts(pieces.date(), pieces.time().unwrap_or_default());
    let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
    let unix_seconds = offset.to_timestamp(date_time).ok()?.as_second();
    unix_seconds.try_into().ok().map(Timestamp)
}

/// Converts a spreadsheet's serial date, or a Unix time in any unit from seconds to nanoseconds.
fn convert_numeric_time(number: Decimal) -> Option<Timestamp> {
    if number < MAX_SERIAL_DATE {
        return ((number - UNIX_EPOCH_SERIAL_DATE) * SECONDS_PER_DAY).round().to_u64().map(Timestamp);
    }
    let unix_time = number.to_u64()?;
    UNIX_TIME_UNITS_PER_SECOND
        .iter()
        .map(|units_per_second| Timestamp(unix_time / units_per_second))
        .find(|time| VALID_TIME_RANGE.contains(time))
}
