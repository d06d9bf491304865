//! Conversion of a row's cells to a price bar or a lending sample.

use std::ops::RangeInclusive;

use belay_core::{Bps, Timestamp};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::{
    cells::CellParser,
    column_kind::ColumnKind,
    error::RowError,
    layout::ColumnLayout,
    market_series::{LendingSample, PriceBar, UsdPrice},
};

/// From $0.00000001 to $1 billion.
const VALID_PRICE_RANGE: RangeInclusive<UsdPrice> = UsdPrice(1)..=UsdPrice(1_000_000_000 * UsdPrice::ONE.0);
/// Above 100%, because a market can also lend its reserves. Accepted values are then capped at 100%.
const MAX_UTILISATION: Bps = Bps::from_percent(110);
const MAX_SUPPLY_RATE: Bps = Bps::from_percent(100_000);

/// The content of one data row.
pub(super) enum ParsedRow {
    Bar(PriceBar),
    Lending(LendingSample),
    /// The row has a time but no values.
    Blank,
}

/// Parses one data row.
pub(super) struct RowParser<'a> {
    pub row: &'a [&'a str],
    pub layout: &'a ColumnLayout,
    pub cell_parser: &'a mut CellParser,
}

impl RowParser<'_> {
    /// Parses the row. `first_symbol` is the symbol of earlier rows, and is set if this is the first row with one.
    pub fn parse_row(mut self, first_symbol: &mut Option<String>) -> Result<ParsedRow, RowError> {
        let column_count = self.layout.column_count;
        if self.row.iter().skip(column_count).any(|cell| !cell.is_empty()) {
            return Err(RowError::TooManyCells { cell_count: self.row.len(), column_count });
        }
        if let Some(symbol) = self.layout.get_cell(self.row, ColumnKind::Symbol) {
            let first_symbol = first_symbol.get_or_insert_with(|| symbol.to_owned());
            if !first_symbol.eq_ignore_ascii_case(symbol) {
                return Err(RowError::MixedSymbols { symbol: symbol.to_owned(), first_symbol: first_symbol.clone() });
            }
        }
        let time = self.parse_time()?;
        if self.layout.is_lending() { self.parse_lending_sample(time) } else { self.parse_bar(time) }
    }

    fn parse_time(&mut self) -> Result<Timestamp, RowError> {
        let cell = self.layout.get_cell(self.row, ColumnKind::Time).ok_or(RowError::MissingValue(ColumnKind::Time))?;
        let time = match self.layout.get_cell(self.row, ColumnKind::TimeOfDay) {
            Some(time_of_day) => self.cell_parser.parse_time(&format!("{cell} {time_of_day}")),
            None => self.cell_parser.parse_time(cell),
        };
        time.ok_or_else(|| RowError::InvalidTime { cell: cell.to_owned() })
    }

    /// Parses the `kind` cell as a non-negative number. Converts a rate or a utilisation in percent to a fraction.
    fn parse_number(&mut self, kind: ColumnKind) -> Result<Option<Decimal>, RowError> {
        let Some(cell) = self.layout.get_cell(self.row, kind) else { return Ok(None) };
        let is_ratio = matches!(kind, ColumnKind::Rate | ColumnKind::Utilisation);
        let text = if is_ratio { cell.trim_end_matches('%') } else { cell };
        let Some(number) = self.cell_parser.parse_number(text).filter(|number| !number.is_sign_negative()) else {
            return Err(RowError::InvalidNumber { kind, cell: cell.to_owned() });
        };
        let is_percentage = is_ratio && (cell.ends_with('%') || self.layout.is_percentage_column(kind));
        Ok(Some(if is_percentage { number / Decimal::ONE_HUNDRED } else { number }))
    }

    fn parse_price(&mut self, kind: ColumnKind) -> Result<Option<UsdPrice>, RowError> {
        let Some(value) = self.parse_number(kind)? else { return Ok(None) };
        let is_fixed_point = kind == ColumnKind::FeedAnswer && value.is_integer();
        let fixed_point = if is_fixed_point { Some(value) } else { value.checked_mul(UsdPrice::ONE.0.into()) };
        match fixed_point.and_then(|fixed_point| fixed_point.round().to_u64()).map(UsdPrice) {
            Some(price) if VALID_PRICE_RANGE.contains(&price) => Ok(Some(price)),
            _ => Err(RowError::PriceOutOfRange { kind, value }),
        }
    }

    fn parse_bar(&mut self, time: Timestamp) -> Result<ParsedRow, RowError> {
        let open = self.parse_price(ColumnKind::Open)?;
        let high = self.parse_price(ColumnKind::High)?;
        let low = self.parse_price(ColumnKind::Low)?;
        let has_close_column = self.layout.has_column(ColumnKind::Close);
        let close = self.parse_price(if has_close_column { ColumnKind::Close } else { ColumnKind::FeedAnswer })?;
        if open.or(high).or(low).or(close).is_none() {
            return Ok(ParsedRow::Blank);
        }

        let close = close.ok_or(RowError::MissingValue(ColumnKind::Close))?;
        let open = self.require_price(ColumnKind::Open, open, close)?;
        let high = self.require_price(ColumnKind::High, high, open.max(close))?;
        let low = self.require_price(ColumnKind::Low, low, open.min(close))?;
        let bar = PriceBar { time, open, high, low, close };
        if low > open.min(close) || high < open.max(close) {
            return Err(RowError::InconsistentBar { bar });
        }
        Ok(ParsedRow::Bar(bar))
    }

    /// Returns `price`, or `default` if the file has no `kind` column. Fails if it has one and the cell is empty.
    fn require_price(
        &self,
        kind: ColumnKind,
        price: Option<UsdPrice>,
        default: UsdPrice,
    ) -> Result<UsdPrice, RowError> {
        match price {
            Some(price) => Ok(price),
            None if self.layout.has_column(kind) => Err(RowError::MissingValue(kind)),
            None => Ok(default),
        }
    }

    /// Parses a lending row, deriving the utilisation and the cash from the totals if they are missing.
    fn parse_lending_sample(&mut self, time: Timestamp) -> Result<ParsedRow, RowError> {
        let supply_rate = self.parse_number(ColumnKind::Rate)?;
        let supplied = self.parse_number(ColumnKind::Supplied)?;
        let stable_borrowed = self.parse_number(ColumnKind::StableBorrowed)?.unwrap_or_default();
        let borrowed =
            self.parse_number(ColumnKind::Borrowed)?.map(|borrowed| borrowed.saturating_add(stable_borrowed));
        let utilisation = self.parse_number(ColumnKind::Utilisation)?.or_else(|| borrowed?.checked_div(supplied?));
        let cash = self.parse_number(ColumnKind::Cash)?.or_else(|| Some(compute_cash(supplied?, utilisation?)));
        if supply_rate.is_none() && utilisation.is_none() {
            return Ok(ParsedRow::Blank);
        }

        let utilisation = convert_fraction(ColumnKind::Utilisation, utilisation, MAX_UTILISATION)?;
        Ok(ParsedRow::Lending(LendingSample {
            time,
            supply_rate: convert_fraction(ColumnKind::Rate, supply_rate, MAX_SUPPLY_RATE)?,
            utilisation: utilisation.map(|utilisation| utilisation.min(Bps::ONE)),
            supplied: supplied.map(to_whole_dollars),
            cash: cash.map(to_whole_dollars),
        }))
    }
}

fn compute_cash(supplied: Decimal, utilisation: Decimal) -> Decimal {
    (supplied - supplied.saturating_mul(utilisation)).max(Decimal::ZERO)
}

/// Converts `fraction`, which is the value of the `kind` column, to basis points of at most `max_bps`.
fn convert_fraction(kind: ColumnKind, fraction: Option<Decimal>, max_bps: Bps) -> Result<Option<Bps>, RowError> {
    let Some(value) = fraction else { return Ok(None) };
    match Bps::from_fraction(value) {
        Some(bps) if bps <= max_bps => Ok(Some(bps)),
        _ => Err(RowError::FractionTooLarge { kind, value }),
    }
}

fn to_whole_dollars(amount: Decimal) -> u64 {
    amount.to_u64().unwrap_or(u64::MAX)
}
