//! The reader of market data files: prices and lending markets, as delimited text or JSON.
//!
//! It infers the role of each column and the format of dates and numbers, so it has no code for a specific data vendor.

mod cells;
mod column_kind;
mod error;
mod hints;
mod layout;
mod market_series;
mod quality;
mod reader;
mod row_parser;
mod table;
#[cfg(test)]
mod tests;

pub use column_kind::ColumnKind;
pub use hints::{ColumnHint, DateOrder, DecimalSeparator, ParseColumnHintError, ParseHints};
pub use market_series::{LendingSample, MarketSeries, PriceBar, SeriesRows, UsdPrice};
pub use quality::DataQualityStats;
pub use reader::MAX_ROWS;
