//! `belay devnet`.

use std::{path::PathBuf, time::Duration};

use belay_core::{Bps, Seconds, local};
use belay_devnet::{
    Devnet, DevnetLendingMarket, DevnetOptions, EntryPointVersion, MarketController, MiningMode, PricePoint,
};
use clap::{builder::TypedValueParser, value_parser};
use eyre::Result;
use rust_decimal::Decimal;
use serde_json::json;

use crate::{context::CommandContext, inputs::read_close_prices, shutdown::listen_for_shutdown};

/// Run a local chain with simulated markets, or change the markets of one that is running.
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:\n  belay devnet\n  belay devnet price WETH 1800\n  belay devnet utilisation aave 95%"
)]
pub struct DevnetArgs {
    /// The loopback port to listen on; 0 selects a free port.
    #[arg(long, default_value_t = local::PORT)]
    port: u16,
    /// Also start an ERC-4337 bundler, which needs a large download the first time.
    #[arg(long = "bundler")]
    has_bundler: bool,
    /// Set WETH's price from this file, at one bar per second.
    #[arg(long = "prices", value_name = "FILE")]
    price_file: Option<PathBuf>,
    /// Mine blocks at this interval instead of once per transaction.
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..=60).map(Seconds))]
    block_time: Option<Seconds>,
    /// The chain id.
    #[arg(long, value_name = "ID", default_value_t = local::CHAIN_ID, value_parser = value_parser!(u64).range(1..))]
    chain_id: u64,
    /// The EntryPoint version that the bundler serves. Both versions are deployed.
    #[arg(long, value_name = "VERSION", default_value = "0.8")]
    entry_point: EntryPointArg,
    #[command(subcommand)]
    market_command: Option<MarketCommand>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum EntryPointArg {
    #[value(name = "0.8")]
    V08,
    #[value(name = "0.9")]
    V09,
}

impl DevnetArgs {
    /// Runs the market subcommand if there is one, and otherwise serves a devnet until SIGINT or SIGTERM.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        if let Some(market_command) = self.market_command {
            return market_command.run(context).await;
        }
        let shutdown = listen_for_shutdown()?;
        tokio::select! {
            result = self.serve_devnet(context) => result,
            () = shutdown => Ok(()),
        }
    }

    /// Starts the devnet and replays the price file. Returns only on failure.
    async fn serve_devnet(&self, context: &CommandContext) -> Result<()> {
        let price_path = self.load_price_path(context)?;
        let devnet = Devnet::start(self.build_options(&price_path)).await?;
        self.print_endpoints(context, &devnet)?;
        if !price_path.is_empty() {
            let duration = Duration::from_secs(price_path.len() as u64 - 1);
            devnet.market().replay_price_path(&price_path, duration).await?;
            context.print_progress("The price file has ended; WETH stays at its last price.");
        }
        Err(devnet.wait_for_failure().await)
    }

    /// Reads the file of `--prices`, or returns an empty path if that option is absent.
    fn load_price_path(&self, context: &CommandContext) -> Result<Vec<PricePoint>> {
        let Some(price_file) = &self.price_file else {
            return Ok(Vec::new());
        };
        let price_path = read_close_prices(context, price_file)?;
        // Validates every price before the start, because an error during the replay would stop the chain.
        for point in &price_path {
            belay_devnet::check_price(point.price)?;
        }
        Ok(price_path)
    }

    fn build_options(&self, price_path: &[PricePoint]) -> DevnetOptions {
        let defaults = DevnetOptions::default();
        DevnetOptions {
            port: self.port,
            chain_id: self.chain_id,
            mining: self.block_time.map_or(MiningMode::Instant, MiningMode::Interval),
            entry_point: match self.entry_point {
                EntryPointArg::V08 => EntryPointVersion::V08,
                EntryPointArg::V09 => EntryPointVersion::V09,
            },
            has_bundler: self.has_bundler,
            has_lending: true,
            weth_price: price_path.first().map_or(defaults.weth_price, |point| point.price),
            ..defaults
        }
    }

    fn print_endpoints(&self, context: &CommandContext, devnet: &Devnet) -> Result<()> {
        let rpc_url = devnet.rpc_url();
        let bundler_url = devnet.bundler_url();
        let bundler_suffix = bundler_url.map(|url| format!(", bundler at {url}")).unwrap_or_default();
        context.print_result(
            &json!({ "status": "ready", "rpc_url": rpc_url, "bundler_url": bundler_url, "chain_id": self.chain_id }),
            format_args!("ready: chain {} at {rpc_url}{bundler_suffix}", self.chain_id),
        )?;
        context.print_progress("Leave this running. Ctrl-C stops it and discards the chain.");
        Ok(())
    }
}

/// A change to the markets of a running devnet.
#[derive(clap::Subcommand)]
enum MarketCommand {
    /// Set an asset's price in its pool and its feed.
    Price {
        /// The asset's symbol.
        #[arg(ignore_case = true)]
        asset: AssetArg,
        /// The price in dollars.
        #[arg(allow_negative_numbers = true)]
        price: Decimal,
    },
    /// Set a lending market's utilisation, by borrowing or repaying.
    #[command(alias = "utilization")]
    Utilisation {
        /// The lending market.
        #[arg(ignore_case = true)]
        market: LendingMarketArg,
        /// The percentage of the supply that is borrowed, such as 95%.
        #[arg(value_name = "PERCENT", value_parser = parse_utilisation)]
        utilisation: Bps,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "UPPER")]
enum AssetArg {
    #[value(alias = "ETH")]
    Weth,
    Usdc,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LendingMarketArg {
    #[value(alias = "aUSDC")]
    Aave,
    #[value(alias = "vUSDC")]
    Vault,
}

impl MarketCommand {
    async fn run(self, context: &CommandContext) -> Result<()> {
        let rpc_urls = context.load_settings()?.resolve_rpc_urls(local::CHAIN_ID)?;
        let controller = MarketController::connect(rpc_urls[0].as_str()).await?;
        match self {
            Self::Price { asset, price } => {
                let symbol = match asset {
                    AssetArg::Weth => {
                        controller.set_price(price).await?;
                        "WETH"
                    }
                    AssetArg::Usdc => {
                        controller.set_usdc_price(price).await?;
                        "USDC"
                    }
                };
                let result = json!({ "asset": symbol, "price": price });
                context.print_result(&result, format_args!("{symbol} is at ${price}"))
            }
            Self::Utilisation { market, utilisation } => {
                let market_name = match market {
                    LendingMarketArg::Aave => {
                        controller.set_utilisation(DevnetLendingMarket::Aave, utilisation).await?;
                        "aave"
                    }
                    LendingMarketArg::Vault => {
                        controller.set_utilisation(DevnetLendingMarket::Vault, utilisation).await?;
                        "vault"
                    }
                };
                let result = json!({ "market": market_name, "utilisation": utilisation.to_fraction() });
                context.print_result(&result, format_args!("{market_name} is at {utilisation} utilisation"))
            }
        }
    }
}

/// The reason that a text is not a utilisation.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum ParseUtilisationError {
    #[error("expected a percentage, such as 95%")]
    InvalidNumber,
    #[error("{0} could be a fraction or a percentage: write the percentage with a % sign")]
    AmbiguousUnit(Decimal),
    #[error("expected a percentage from 0% to 100%")]
    OutOfRange,
}

/// Parses a percentage. The `%` sign is optional for 0 and for numbers above 1.
fn parse_utilisation(text: &str) -> Result<Bps, ParseUtilisationError> {
    let percent: Decimal = text.trim_end_matches('%').parse().map_err(|_| ParseUtilisationError::InvalidNumber)?;
    if !text.ends_with('%') && !percent.is_zero() && percent <= Decimal::ONE {
        return Err(ParseUtilisationError::AmbiguousUnit(percent));
    }
    Bps::from_fraction(percent / Decimal::ONE_HUNDRED).ok_or(ParseUtilisationError::OutOfRange)
}

#[cfg(test)]
mod tests {
    use rust_decimal::dec;

    use super::*;

    #[test]
    fn parses_utilisation_with_or_without_percent_sign() {
        assert_eq!(parse_utilisation("95%"), Ok(Bps::from_percent(95)));
        assert_eq!(parse_utilisation("95"), Ok(Bps::from_percent(95)));
    }

    #[test]
    fn rejects_invalid_utilisation_with_specific_error() {
        assert_eq!(parse_utilisation("high"), Err(ParseUtilisationError::InvalidNumber));
        assert_eq!(parse_utilisation("0.95"), Err(ParseUtilisationError::AmbiguousUnit(dec!(0.95))));
        assert_eq!(parse_utilisation("-5%"), Err(ParseUtilisationError::OutOfRange));
    }
}
