//! The `--since` and `--until` options.

use belay_core::{InvalidInputError, Timestamp, invalid_input};
use belay_journal::TimeRange;
use jiff::{Span, civil::DateTime, tz::TimeZone};

/// The options that restrict journal records to a time range.
#[derive(clap::Args)]
pub struct DateRangeArgs {
    /// The inclusive start: a UTC date or time (2027-01-04, 2027-01-04T09:30), an RFC 3339 time, or an age (2h).
    #[arg(long, value_name = "TIME", value_parser = |text: &str| parse_timestamp(text, DayBoundary::Start))]
    since: Option<Timestamp>,
    /// The exclusive end, in the same formats. A date without a time includes that whole day.
    #[arg(long, value_name = "TIME", value_parser = |text: &str| parse_timestamp(text, DayBoundary::End))]
    until: Option<Timestamp>,
}

impl DateRangeArgs {
    /// Returns the selected range. Fails if `--until` is not later than `--since`.
    pub fn to_time_range(&self) -> Result<TimeRange, InvalidInputError> {
        if let Some(since) = self.since
            && let Some(until) = self.until
            && until <= since
        {
            return Err(invalid_input!("--until must be later than --since"));
        }
        Ok(TimeRange { since: self.since, until: self.until })
    }
}

/// The instant that a date without a time denotes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DayBoundary {
    /// Midnight at the start of that date.
    Start,
    /// Midnight at the start of the next date.
    End,
}

/// The text is in none of the supported time formats.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a date with the year first (2027-01-04), a time (2027-01-04T09:30) or an age (2h, 7d)")]
struct ParseTimestampError;

/// Parses an RFC 3339 time, a UTC date or time, or an age. Times before 1970 are clamped to the epoch.
fn parse_timestamp(text: &str, boundary: DayBoundary) -> Result<Timestamp, ParseTimestampError> {
    let text = text.trim();
    let instant = text
        .parse::<jiff::Timestamp>()
        .or_else(|_| parse_utc_datetime(text, boundary))
        .or_else(|_| parse_age(text))
        .map_err(|_| ParseTimestampError)?;
    Ok(u64::try_from(instant.as_second()).map_or(Timestamp::EPOCH, Timestamp))
}

fn parse_utc_datetime(text: &str, boundary: DayBoundary) -> Result<jiff::Timestamp, jiff::Error> {
    let mut datetime: DateTime = text.parse()?;
    let has_time_of_day = text.contains(['T', 't', ' ']);
    if !has_time_of_day && boundary == DayBoundary::End {
        datetime = datetime.tomorrow()?;
    }
    TimeZone::UTC.to_timestamp(datetime)
}

/// Parses a span, such as `2h` or `2 days ago`, into the instant that long before now.
fn parse_age(text: &str) -> Result<jiff::Timestamp, jiff::Error> {
    let age: Span = text.parse()?;
    let now = jiff::Timestamp::now().to_zoned_datetime(TimeZone::UTC);
    Ok(now.checked_sub(age.abs())?.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_times_as_utc_unless_offset_is_given() {
        for text in ["1970-01-02", "1970-01-02 00:00", "1970-01-02T00:00:00Z", "1970-01-02T01:00:00+01:00"] {
            assert_eq!(parse_timestamp(text, DayBoundary::Start), Ok(Timestamp(86_400)), "{text}");
        }
    }

    #[test]
    fn applies_end_boundary_only_to_date_without_time() {
        assert_eq!(parse_timestamp("1970-01-02", DayBoundary::End), Ok(Timestamp(172_800)));
        assert_eq!(parse_timestamp("1970-01-02T00:00", DayBoundary::End), Ok(Timestamp(86_400)));
    }

    #[test]
    fn parses_ages_as_past_times() {
        let two_days_ago = parse_timestamp("2 days ago", DayBoundary::Start).unwrap();
        let two_hours_ago = parse_timestamp("2h", DayBoundary::Start).unwrap();
        assert!(two_days_ago < two_hours_ago);
    }

    #[test]
    fn rejects_date_with_year_last() {
        assert_eq!(parse_timestamp("01/02/2027", DayBoundary::Start), Err(ParseTimestampError));
    }
}
