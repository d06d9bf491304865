//! Command-line options that resolve ambiguities in a file.

use std::str::FromStr;

use strum::VariantArray;

use super::column_kind::ColumnKind;

/// Overrides for the properties of a file that are otherwise inferred.
#[derive(Clone, Debug, Default)]
pub struct ParseHints {
    /// Explicit column roles, from `--column`.
    pub columns: Vec<ColumnHint>,
    /// The order of numeric dates, from `--date-order`.
    pub date_order: Option<DateOrder>,
    /// The decimal separator, from `--decimal-mark`.
    pub decimal_separator: Option<DecimalSeparator>,
}

/// The order of the day and the month in a date such as `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum DateOrder {
    /// `01/02/2024` is 2 January.
    MonthFirst,
    /// `01/02/2024` is 1 February.
    DayFirst,
}

/// The character before the fractional part of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum DecimalSeparator {
    /// As in `1,234.5`.
    Point,
    /// As in `1.234,5`.
    Comma,
}

/// Assigns a role to a column. Parsed from `MEANING=NAME`, where `NAME` is a header name or a column number from 1.
#[derive(Clone, Debug)]
pub struct ColumnHint {
    pub(super) kind: ColumnKind,
    pub(super) name: String,
}

/// The text of a [`ColumnHint`] has no `=`, or names an unknown [`ColumnKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected MEANING=NAME, such as close=Last, where MEANING is one of {}", format_column_kinds())]
pub struct ParseColumnHintError;

impl FromStr for ColumnHint {
    type Err = ParseColumnHintError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = text.split_once('=').ok_or(ParseColumnHintError)?;
        let kind = kind.trim().parse().map_err(|_| ParseColumnHintError)?;
        Ok(Self { kind, name: name.to_owned() })
    }
}

fn format_column_kinds() -> String {
    let names: Vec<_> = ColumnKind::VARIANTS.iter().map(ColumnKind::to_string).collect();
    names.join(", ")
}
