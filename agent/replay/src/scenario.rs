//! The input of a replay: market data for some of the mandate's assets.

use std::{convert::Infallible, path::PathBuf, str::FromStr};

use belay_core::{
    Amount, InvalidInputError, Seconds, Symbol, Timestamp,
    account::{AssetIndex, BASE_ASSET},
    invalid_input,
    mandate::{AssetConfig, Mandate},
    text,
};

use crate::{
    defaults::{DEFAULT_PRICE, DEFAULT_SUPPLY_RATE, DEFAULT_UTILISATION},
    series::{MarketSeries, ParseHints, SeriesRows, UsdPrice},
};

/// A series without an asset name can be the base asset's if it opens within 5% of a dollar.
const MAX_PEG_DEVIATION: u64 = UsdPrice::ONE.0 / 20;

/// The market data of one replay, which covers the period that all of its series share.
pub struct ReplayScenario {
    /// The stress scenario's name, or the joined names of the files.
    pub name: String,
    /// Whether the data was generated rather than read.
    pub is_synthetic: bool,
    /// Descriptions of what was read and what was assumed.
    pub notes: Vec<String>,
    pub(crate) series: Vec<AssetSeries>,
    pub(crate) stress_window: Option<StressWindow>,
}

/// A series that is assigned to one of the mandate's assets.
pub(crate) struct AssetSeries {
    pub asset: AssetIndex,
    pub series: MarketSeries,
}

/// A period with its own gas price and pool depth. It excludes `end_time`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StressWindow {
    pub start_time: Timestamp,
    pub end_time: Timestamp,
    pub gas_price: Amount,
    /// The value of each side of a pool, in base units.
    pub pool_depth: Amount,
}

/// A market data file, parsed from `[ASSET=]FILE`.
#[derive(Clone, Debug)]
pub struct SeriesSource {
    /// The asset that the file describes, or `None` to infer it.
    pub asset: Option<Symbol>,
    /// The path of the file.
    pub path: PathBuf,
}

/// A series that is not yet assigned to an asset.
pub struct NamedSeries {
    /// The name to show in notes and errors.
    pub name: String,
    /// The asset that the series describes, or `None` to infer it.
    pub asset: Option<Symbol>,
    /// The market data.
    pub series: MarketSeries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
enum SeriesKind {
    #[strum(to_string = "prices")]
    Prices,
    #[strum(to_string = "a lending market's rates")]
    Lending,
}

/// Why a series cannot be assigned to an asset.
#[derive(Debug, thiserror::Error)]
enum AssetAssignmentError {
    #[error(
        "the file contains {kind}, and the mandate ({symbols}) has no unassigned asset of that kind: write ASSET=FILE, \
         or try --instruction '{}'",
        kind.get_example_instruction()
    )]
    NoUnassignedAsset { kind: SeriesKind, symbols: String },
    #[error("{symbol} is not in the mandate, which lists {symbols}")]
    UnknownAsset { symbol: Symbol, symbols: String },
    #[error("the file contains {kind}, which do not describe {symbol}")]
    KindMismatch { kind: SeriesKind, symbol: Symbol },
    #[error("{symbol} already has a file: merge the two files")]
    AlreadyAssigned { symbol: Symbol },
}

impl FromStr for SeriesSource {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        if let Some((prefix, path)) = text.split_once('=')
            && let Ok(symbol) = prefix.parse()
        {
            return Ok(Self { asset: Some(symbol), path: path.into() });
        }
        Ok(Self { asset: None, path: text.into() })
    }
}

impl SeriesKind {
    fn from_series(series: &MarketSeries) -> Self {
        if series.as_bars().is_empty() { Self::Lending } else { Self::Prices }
    }

    fn from_asset(config: &AssetConfig) -> Self {
        if config.kind.is_lending() { Self::Lending } else { Self::Prices }
    }

    fn get_example_instruction(self) -> &'static str {
        match self {
            Self::Prices => "trade $1,000",
            Self::Lending => "earn yield on $1,000",
        }
    }
}

impl ReplayScenario {
    /// Reads each of `sources`, and assigns it to an asset as [`Self::from_named_series`] does.
    pub fn from_files(
        mandate: &Mandate,
        sources: &[SeriesSource],
        hints: &ParseHints,
    ) -> Result<Self, InvalidInputError> {
        let mut inputs = Vec::new();
        for source in sources {
            inputs.push(NamedSeries {
                name: text::sanitize_text(&source.path.file_name().unwrap_or_default().to_string_lossy()),
                asset: source.asset,
                series: MarketSeries::read_file(&source.path, hints)?,
            });
        }
        Self::from_named_series(mandate, inputs)
    }

    /// Assigns each of `inputs` to an asset of `mandate`, starting with those that name their asset.
    ///
    /// Fails if a series matches no unassigned asset, or if the series do not overlap in time.
    pub fn from_named_series(mandate: &Mandate, mut inputs: Vec<NamedSeries>) -> Result<Self, InvalidInputError> {
        let name = inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(" + ");
        let mut scenario =
            Self { name, is_synthetic: false, notes: Vec::new(), series: Vec::new(), stress_window: None };
        inputs.sort_by_key(|input| input.asset.is_none());
        for NamedSeries { name, asset, series } in inputs {
            let assignment = match asset {
                Some(symbol) => scenario.resolve_asset_index(mandate, symbol, &series),
                None => scenario.infer_asset_index(mandate, &series),
            };
            let asset = assignment.map_err(|error| invalid_input!("{name}: {error}"))?;
            scenario.notes.push(format!("{}: {name}, {}", mandate.assets[asset].symbol, describe_series(&series)));
            scenario.notes.extend(series.quality.format_warnings().iter().map(|warning| format!("{name}: {warning}")));
            scenario.series.push(AssetSeries { asset, series });
        }
        if scenario.series.is_empty() || scenario.compute_first_time() > scenario.compute_last_time() {
            return Err(invalid_input!("the files have no time in common: their time ranges must overlap"));
        }
        for (asset, config) in mandate.assets.iter().enumerate() {
            if asset != BASE_ASSET && scenario.find_series(asset).is_none() {
                scenario.notes.push(describe_default_data(config));
            }
        }
        Ok(scenario)
    }

    /// Returns the index of `symbol`, if `series` can be assigned to it.
    fn resolve_asset_index(
        &self,
        mandate: &Mandate,
        symbol: Symbol,
        series: &MarketSeries,
    ) -> Result<AssetIndex, AssetAssignmentError> {
        let Some(asset) = mandate.find_asset_index(symbol.as_str()) else {
            return Err(AssetAssignmentError::UnknownAsset { symbol, symbols: format_symbols(mandate) });
        };
        let kind = SeriesKind::from_series(series);
        if SeriesKind::from_asset(&mandate.assets[asset]) != kind {
            return Err(AssetAssignmentError::KindMismatch { kind, symbol });
        }
        if self.find_series(asset).is_some() {
            return Err(AssetAssignmentError::AlreadyAssigned { symbol });
        }
        Ok(asset)
    }

    /// Returns the first unassigned asset of the series' kind. The base asset is eligible only for a pegged series.
    fn infer_asset_index(&self, mandate: &Mandate, series: &MarketSeries) -> Result<AssetIndex, AssetAssignmentError> {
        let kind = SeriesKind::from_series(series);
        let is_pegged =
            series.as_bars().first().is_some_and(|bar| bar.open.0.abs_diff(UsdPrice::ONE.0) <= MAX_PEG_DEVIATION);
        let first_candidate = if is_pegged { BASE_ASSET } else { BASE_ASSET + 1 };
        (first_candidate..mandate.assets.len())
            .find(|&asset| SeriesKind::from_asset(&mandate.assets[asset]) == kind && self.find_series(asset).is_none())
            .ok_or_else(|| AssetAssignmentError::NoUnassignedAsset { kind, symbols: format_symbols(mandate) })
    }

    pub(crate) fn find_series(&self, asset: AssetIndex) -> Option<&MarketSeries> {
        self.series.iter().find(|entry| entry.asset == asset).map(|entry| &entry.series)
    }

    fn iter_series(&self) -> impl Iterator<Item = &MarketSeries> {
        self.series.iter().map(|entry| &entry.series)
    }

    /// Returns the start of the shared period: the latest of the series' first row times.
    pub fn compute_first_time(&self) -> Timestamp {
        self.iter_series().filter_map(|series| series.get_row_time(0)).max().unwrap_or_default()
    }

    /// Returns the earliest of the series' last row times.
    pub fn compute_last_time(&self) -> Timestamp {
        self.iter_series().filter_map(get_last_row_time).min().unwrap_or_default()
    }

    /// Returns the end of the shared period. Unlike [`Self::compute_last_time`], it includes a last bar's duration.
    pub(crate) fn compute_end_time(&self) -> Timestamp {
        self.iter_series().map(compute_series_end_time).min().unwrap_or_default()
    }

    /// Returns the number of rows in the shared period, summed over all series.
    pub fn count_bars(&self) -> usize {
        let shared_period = self.compute_first_time()..=self.compute_last_time();
        self.iter_series()
            .flat_map(|series| (0..series.count_rows()).filter_map(|row_index| series.get_row_time(row_index)))
            .filter(|time| shared_period.contains(time))
            .count()
    }
}

fn get_last_row_time(series: &MarketSeries) -> Option<Timestamp> {
    series.get_row_time(series.count_rows() - 1)
}

fn compute_series_end_time(series: &MarketSeries) -> Timestamp {
    let row_duration = if matches!(series.rows, SeriesRows::Bars(_)) { series.interval } else { Seconds::ZERO };
    get_last_row_time(series).unwrap_or_default() + row_duration
}

fn format_symbols(mandate: &Mandate) -> String {
    mandate.assets.iter().map(|config| config.symbol.as_str()).collect::<Vec<_>>().join(", ")
}

fn describe_default_data(config: &AssetConfig) -> String {
    let assumption = if config.kind.is_lending() {
        format!("pays {DEFAULT_SUPPLY_RATE} at {DEFAULT_UTILISATION} utilisation")
    } else {
        format!("stays at ${}", DEFAULT_PRICE.to_decimal())
    };
    format!("{}: no file was given, so it {assumption}", config.symbol)
}

fn describe_series(series: &MarketSeries) -> String {
    let close_prices = series.as_bars().iter().map(|bar| bar.close);
    let value_ranges = format_range(close_prices, |price| format!("${}", text::round_amount(price.to_decimal())))
        .unwrap_or_else(|| describe_lending_ranges(series));
    format!("{} rows {} apart, {value_ranges}", series.count_rows(), text::format_duration(series.interval))
}

fn describe_lending_ranges(series: &MarketSeries) -> String {
    let samples = series.as_lending_samples();
    let rate_range = format_range(samples.iter().filter_map(|sample| sample.supply_rate), |rate| rate.to_string())
        .unwrap_or_else(|| "not given (modelled from utilisation)".into());
    let utilisation_range =
        format_range(samples.iter().filter_map(|sample| sample.utilisation), |utilisation| utilisation.to_string())
            .unwrap_or_else(|| format!("not given (defaults to {DEFAULT_UTILISATION})"));
    format!("rate {rate_range}, utilisation {utilisation_range}")
}

/// Formats `values` as "MIN to MAX", or returns `None` if there are none.
fn format_range<T: Ord>(values: impl Iterator<Item = T> + Clone, format_value: impl Fn(T) -> String) -> Option<String> {
    Some(format!("{} to {}", format_value(values.clone().min()?), format_value(values.max()?)))
}
