//! Loads the inputs of the commands that simulate a market: `demo`, `devnet` and `replay`.

use std::path::Path;

use belay_core::mandate::Mandate;
use belay_devnet::PricePoint;
use belay_mandate::{DraftOptions, NetworkPreset, draft_mandate};
use belay_replay::series::{MarketSeries, ParseHints};
use eyre::Result;

use crate::context::CommandContext;

/// Builds the mandate for `instruction` on the local network, with default options.
pub fn draft_local_mandate(instruction: &str) -> Result<Mandate> {
    let preset = NetworkPreset::from_name("local")?;
    Ok(draft_mandate(instruction, &preset, DraftOptions::default())?.mandate)
}

/// Reads the close prices in the file at `path`, and prints the file's data quality warnings.
pub fn read_close_prices(context: &CommandContext, path: &Path) -> Result<Vec<PricePoint>> {
    let series = MarketSeries::read_file(path, &ParseHints::default())?;
    for warning in series.quality.format_warnings() {
        context.print_progress(warning);
    }
    Ok(series.collect_close_prices()?.into_iter().map(|(time, price)| PricePoint { time, price }).collect())
}
