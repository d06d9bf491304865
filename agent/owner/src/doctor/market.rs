//! Checks each token, price feed, pool and lending market against the mandate.

use alloy::{primitives::Address, sol};
use belay_chain::{ChainObservation, RpcProvider};
use belay_core::{
    Amount, Bps, Seconds, Timestamp,
    account::{AssetIndex, AssetKind, BASE_ASSET},
    portfolio::{Portfolio, compute_share},
    snapshot::{FeedRound, NATIVE_FEED_DECIMALS},
    text::{format_duration, round_amount},
};
use rust_decimal::Decimal;

use super::report::{DiagnosticCheck, DiagnosticStatus};

sol! {
    function description() returns (string);
}

/// A correct feed does not stay this far from a liquid pool or from a stablecoin's peg.
const MAX_FEED_DEVIATION: Bps = Bps::from_percent(20);
/// The account cannot use a feed with more decimals.
const MAX_FEED_DECIMALS: u8 = 18;

/// A price feed's configuration and the values that were read from it.
struct ObservedFeed<'a> {
    address: Address,
    /// The asset that the feed should price in dollars.
    symbol: &'a str,
    max_age: Seconds,
    /// `None` if the call failed.
    round: Option<FeedRound>,
    /// `None` if the call failed.
    decimals: Option<u8>,
}

/// Checks each asset, then the base asset's peg, the feed that prices gas, and the sequencer.
pub(super) async fn check_markets(
    rpc: &RpcProvider,
    portfolio: &Portfolio,
    observation: &ChainObservation,
) -> Vec<DiagnosticCheck> {
    let now = portfolio.get_timestamp();
    let mut checks = Vec::new();
    for asset in portfolio.iter_assets() {
        let decimals = &observation.decimals[asset];
        checks.extend(check_token(portfolio, asset, decimals.token));
        if portfolio.is_lending_asset(asset) {
            checks.push(check_lending_market(portfolio, asset));
            continue;
        }
        let config = portfolio.get_asset_config(asset);
        let feed = ObservedFeed {
            address: config.feed,
            symbol: config.symbol.as_str(),
            max_age: config.max_age,
            round: portfolio.snapshot.assets[asset].round,
            decimals: decimals.feed,
        };
        checks.push(check_feed(rpc, &format!("{} feed", config.symbol), feed, now).await);
        if asset != BASE_ASSET {
            checks.push(check_pool(portfolio, asset));
        }
    }
    checks.extend(check_base_peg(portfolio));

    let mandate = portfolio.mandate();
    if mandate.assets.iter().all(|asset| asset.feed != mandate.network.native_feed) {
        let feed = ObservedFeed {
            address: mandate.network.native_feed,
            symbol: "ETH",
            max_age: mandate.network.native_max_age,
            round: portfolio.snapshot.gas.native_round,
            decimals: Some(NATIVE_FEED_DECIMALS),
        };
        checks.push(check_feed(rpc, "gas feed", feed, now).await);
    }
    checks.extend(check_sequencer(portfolio));
    checks
}

/// Returns a failure if the token of `asset` did not respond, or if `actual_decimals` differs from the mandate's.
fn check_token(portfolio: &Portfolio, asset: AssetIndex, actual_decimals: Option<u8>) -> Option<DiagnosticCheck> {
    let config = portfolio.get_asset_config(asset);
    let detail = if let Some(actual_decimals) = actual_decimals
        && actual_decimals != config.decimals
    {
        format!("the token has {actual_decimals} decimals, but mandate.toml specifies {}", config.decimals)
    } else if actual_decimals.is_none() || portfolio.snapshot.assets[asset].balance.is_none() {
        format!("{} does not respond as an ERC-20 token; check the address", config.token)
    } else {
        return None;
    };
    Some(DiagnosticCheck::new_failure(config.symbol, detail))
}

async fn check_feed(rpc: &RpcProvider, name: &str, feed: ObservedFeed<'_>, now: Timestamp) -> DiagnosticCheck {
    let ObservedFeed { address, symbol, max_age, .. } = feed;
    let (Some(FeedRound { answer, updated_at }), Some(decimals)) = (feed.round, feed.decimals) else {
        let detail = format!("{address} does not respond as a price feed; check that the address is for this chain");
        return DiagnosticCheck::new_failure(name, detail);
    };
    let description = rpc.call_contract(address, &descriptionCall {}).await.unwrap_or_default();
    let price = round_amount(answer.to_decimal(decimals));
    let age = now.saturating_duration_since(updated_at);
    let reading =
        format!("{address} (\"{description:.40}\", {decimals} decimals) reports {price}, {} old", format_duration(age));
    // A description has the form "ETH / USD". One without a slash is assumed to be quoted in dollars.
    let pair = description.to_uppercase().replace(' ', "");
    let (priced_symbol, quote_symbol) = pair.split_once('/').unwrap_or((&pair, "USD"));

    if answer.is_zero() || updated_at > now || decimals > MAX_FEED_DECIMALS {
        DiagnosticCheck::new_failure(name, format!("{reading}, which the account cannot use; check the address"))
    } else if !quote_symbol.starts_with("USD") {
        let detail = format!("{reading}, which is not a price in dollars; use the {symbol} / USD feed");
        DiagnosticCheck::new_failure(name, detail)
    } else if age > max_age {
        let max_age = format_duration(max_age);
        let detail = format!("{reading}, over the limit of {max_age}; wait for an update, or check its `heartbeat`");
        DiagnosticCheck::new_failure(name, detail)
    } else if priced_symbol.is_empty() || !symbol.to_uppercase().contains(priced_symbol) {
        DiagnosticCheck::new_warning(name, format!("{reading}; confirm that this feed prices {symbol}"))
    } else {
        DiagnosticCheck::new_ok(name, reading)
    }
}

/// Compares the pool price of `asset` with its oracle price.
fn check_pool(portfolio: &Portfolio, asset: AssetIndex) -> DiagnosticCheck {
    let config = portfolio.get_asset_config(asset);
    let symbol = config.symbol;
    let name = format!("{symbol} pool");
    let is_real_money = portfolio.mandate().network.is_real_money();
    let testnet_hint = if is_real_money { "" } else { "; on a testnet, set up a practice market" };
    let Some(pool_price) = portfolio.snapshot.assets[asset].pool_price else {
        let base_symbol = portfolio.get_symbol(BASE_ASSET);
        return DiagnosticCheck::new_failure(name, format!("there is no {symbol}/{base_symbol} pool{testnet_hint}"));
    };
    let reading = format!("the pool price is {}", portfolio.format_value(pool_price));
    let Some(oracle_price) = portfolio.prices.convert_to_base(asset, portfolio.get_token_unit(asset)) else {
        return DiagnosticCheck::new_warning(name, format!("{reading}, and there is no live oracle price to compare"));
    };

    let deviation = compute_share(Amount(pool_price.0.abs_diff(oracle_price.0)), pool_price.max(oracle_price));
    let comparison = format!(
        "{reading}, {deviation} from the oracle price of {} (feed {})",
        portfolio.format_value(oracle_price),
        config.feed
    );
    if deviation > MAX_FEED_DEVIATION {
        let detail = format!("{comparison}; check that this is the {symbol} / USD feed{testnet_hint}");
        DiagnosticCheck::new_failure(name, detail)
    } else if deviation > config.tolerance {
        let detail = format!("{comparison}, so trades in one direction are rejected until they converge{testnet_hint}");
        DiagnosticCheck::new_warning(name, detail)
    } else {
        DiagnosticCheck::new_ok(name, comparison)
    }
}

/// Checks that the lending market of `asset` is open and reports every value that the mandate depends on.
fn check_lending_market(portfolio: &Portfolio, asset: AssetIndex) -> DiagnosticCheck {
    let config = portfolio.get_asset_config(asset);
    let name = format!("{} market", config.symbol);
    let market_kind = if config.kind == AssetKind::Vault { "an ERC-4626 vault" } else { "an Aave market" };
    let (Some(market), Ok(_)) = (portfolio.get_market(asset), portfolio.prices.check_price(asset)) else {
        let detail = format!("{} does not respond as {market_kind}; check its address and kind", config.token);
        return DiagnosticCheck::new_failure(name, detail);
    };

    let mut problems = Vec::new();
    let missing_facts = list_missing_facts(portfolio, asset);
    if !missing_facts.is_empty() {
        problems.push(format!(
            "the market does not report {}, which `needs` lists, so nothing will be supplied",
            missing_facts.join(", ")
        ));
    }
    if market.utilisation.is_none() {
        problems.push("the `max_utilisation` limit cannot be monitored".into());
    }
    if market.total_supplied.is_none() {
        problems.push("the `max_share` limit cannot be monitored".into());
    }
    if market.paused == Some(true) || market.frozen == Some(true) {
        problems.push("the market is paused or frozen".into());
    }
    if problems.is_empty() {
        return DiagnosticCheck::new_ok(name, format!("{market_kind}, whose limits can all be monitored"));
    }
    DiagnosticCheck::new_warning(name, problems.join("; "))
}

/// Lists the facts that the mandate requires from the market of `asset` and that have no live value.
fn list_missing_facts(portfolio: &Portfolio, asset: AssetIndex) -> Vec<&str> {
    let config = portfolio.get_asset_config(asset);
    let view = portfolio.build_view(portfolio.mandate().level);
    let mut missing_facts = Vec::new();
    for fact_name in config.market.iter().flat_map(|market| &market.required_facts) {
        let fact = view.find_fact(&format!("{}.{fact_name}", config.symbol));
        if fact.and_then(|fact| fact.get_live_value()).is_none() {
            missing_facts.push(fact_name.as_str());
        }
    }
    missing_facts
}

/// Returns a warning if the base asset is off its peg, or a failure if the deviation suggests a wrong feed.
fn check_base_peg(portfolio: &Portfolio) -> Option<DiagnosticCheck> {
    let dollar_price = portfolio.detect_depeg()?;
    let base = portfolio.get_asset_config(BASE_ASSET);
    let deviation = (dollar_price - Decimal::ONE).abs();
    let status =
        if deviation > MAX_FEED_DEVIATION.to_fraction() { DiagnosticStatus::Failed } else { DiagnosticStatus::Warning };
    let detail =
        format!("{} reports {}, but the base asset should be worth one dollar", base.feed, round_amount(dollar_price));
    Some(DiagnosticCheck::new(format!("{} feed", base.symbol), status, detail))
}

/// Checks the sequencer's uptime feed. Returns `None` if the network has none.
fn check_sequencer(portfolio: &Portfolio) -> Option<DiagnosticCheck> {
    let name = "sequencer";
    let config = portfolio.mandate().network.sequencer?;
    let Some(status) = portfolio.snapshot.sequencer else {
        let detail = format!("{} does not respond as an uptime feed; check the address", config.feed);
        return Some(DiagnosticCheck::new_failure(name, detail));
    };
    if status.is_up
        && status.since != Timestamp::EPOCH
        && status.since + config.grace_period < portfolio.get_timestamp()
    {
        return Some(DiagnosticCheck::new_ok(name, "up"));
    }
    Some(DiagnosticCheck::new_warning(
        name,
        "down, or within the grace period after a restart, so trading is suspended",
    ))
}
