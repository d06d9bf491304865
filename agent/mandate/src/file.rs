//! Parses `mandate.toml` and network files, which contain a subset of its keys.

use belay_core::{
    InvalidInputError, Seconds, Symbol,
    account::AssetKind,
    local,
    mandate::{AssetConfig, DurationRange, Mandate, NetworkConfig},
};

use crate::{
    asset_defaults::{build_market_config, build_token_config, compute_max_age},
    codec::{AddressCodec, NameCodec, OptionCodec, WeiCodec},
    defaults::build_default_mandate,
    elements::ElementVisitor,
    entries::ConfigEntries,
    keys::{ASSET_KIND_CODEC, BLOCK_TIME_CODEC, CHAIN_ID_CODEC, DECIMALS_CODEC},
    networks::{NetworkPreset, compute_confirmations},
    validation::validate_mandate,
};

/// The maximum number of assets, including the base asset.
const MAX_ASSET_COUNT: usize = 8;

/// Parses and validates the contents of `mandate.toml`.
pub fn parse_mandate(text: &str) -> Result<Mandate, InvalidInputError> {
    let mut entries = ConfigEntries::parse(text)?;
    let mut preset = read_network_preset(&entries)?;
    preset.assets = read_assets(&mut entries, &preset)?;
    build_mandate(&entries, preset)
}

/// Builds and validates the mandate that has the values in `entries` and exactly the assets of `preset`.
pub fn build_mandate(entries: &ConfigEntries, preset: NetworkPreset) -> Result<Mandate, InvalidInputError> {
    let mut mandate = build_default_mandate(entries, preset)?;
    if let Some(borrowing) = entries.get_value("borrowing", &NameCodec)?
        && !matches!(borrowing.to_lowercase().as_str(), "disabled" | "false")
    {
        return Err(entries.build_error("borrowing", "the account does not support borrowing; write \"disabled\""));
    }
    let mut visitor = ElementVisitor::new(entries);
    visitor.visit_mandate(&mut mandate);
    visitor.check_entries(&[])?;
    validate_mandate(&mandate).map_err(|error| entries.build_error(&error.key, &error.violation))?;
    Ok(mandate)
}

impl NetworkPreset {
    /// Parses a network file, which has a mandate's `[network]`, its asset definitions and its two gas prices.
    ///
    /// A file that names a built-in preset and lists no assets keeps all the assets of that preset.
    pub fn parse(text: &str) -> Result<Self, InvalidInputError> {
        let mut entries = ConfigEntries::parse(text)?;
        let mut preset = read_network_preset(&entries)?;
        if preset.assets.is_empty() || !entries.list_subtables("assets").is_empty() {
            preset.assets = read_assets(&mut entries, &preset)?;
        }
        let mut visitor = ElementVisitor::new(&entries);
        visitor.visit_network(&mut preset.network);
        for asset in &mut preset.assets {
            visitor.visit_asset_definition(asset);
        }
        visitor.check_entries(&["base", "guardrails.max_fee", "limits.crash_fee"])?;
        Ok(preset)
    }
}

/// Reads the network and its gas prices. The result has all the assets of a built-in preset, or none.
fn read_network_preset(entries: &ConfigEntries) -> Result<NetworkPreset, InvalidInputError> {
    let preset_names = NetworkPreset::NAMES.join(", ");
    let name_hint = format!("under [network], name one of {preset_names}");
    let name = entries.require_value("network.name", &NameCodec, &name_hint)?;
    let mut preset = match NetworkPreset::from_name(&name) {
        Ok(preset) => NetworkPreset {
            max_fee: entries.get_value("guardrails.max_fee", &WeiCodec::GWEI)?.unwrap_or(preset.max_fee),
            crash_fee: entries.get_value("limits.crash_fee", &WeiCodec::GWEI)?.unwrap_or(preset.crash_fee),
            ..preset
        },
        Err(_) => {
            let hint = format!("`{name}` is not one of {preset_names}, so this key is required");
            NetworkPreset {
                network: read_custom_network(entries, &name, &hint)?,
                assets: Vec::new(),
                max_fee: entries.require_value("guardrails.max_fee", &WeiCodec::GWEI, &hint)?,
                crash_fee: entries.require_value("limits.crash_fee", &WeiCodec::GWEI, &hint)?,
            }
        }
    };
    // Defaults depend on the chain id, so overrides apply now. Invalid ones are reported by the later, full visit.
    ElementVisitor::new(entries).visit_network(&mut preset.network);
    Ok(preset)
}

fn read_custom_network(entries: &ConfigEntries, name: &str, hint: &str) -> Result<NetworkConfig, InvalidInputError> {
    let chain_id = entries.require_value("network.chain_id", &CHAIN_ID_CODEC, hint)?;
    let block_time = entries.require_value("network.block_time", &BLOCK_TIME_CODEC, hint)?;
    // Required even on a chain without a sequencer, because omitting it by mistake would silently disable a check.
    let sequencer_hint = format!("{hint}; without a sequencer, write \"none\"");
    entries.require_value("network.sequencer_feed", &OptionCodec(AddressCodec), &sequencer_hint)?;
    Ok(NetworkConfig {
        name: name.to_lowercase(),
        chain_id,
        entry_point: local::ENTRY_POINT_V09,
        uniswap_factory: entries.require_value("network.uniswap_factory", &AddressCodec, hint)?,
        native_feed: entries.require_value("network.native_feed", &AddressCodec, hint)?,
        native_max_age: compute_max_age(Seconds::HOUR),
        sequencer: None,
        confirmations: compute_confirmations(block_time),
        block_time,
    })
}

/// Reads the listed assets, and renames each asset's section in `entries` to its canonical symbol.
///
/// The result has the base asset, then tokens, then markets, each sorted by symbol, so that the order in the file does
/// not affect the hash.
fn read_assets(entries: &mut ConfigEntries, preset: &NetworkPreset) -> Result<Vec<AssetConfig>, InvalidInputError> {
    let base_name = entries.get_value("base", &NameCodec)?.unwrap_or("USDC".into());
    let mut names: Vec<String> = entries.list_subtables("assets").into_iter().map(Into::into).collect();
    if !names.iter().any(|name| name.eq_ignore_ascii_case(&base_name)) {
        names.push(base_name.clone());
    }
    if !(2..=MAX_ASSET_COUNT).contains(&names.len()) {
        let max_count = MAX_ASSET_COUNT - 1;
        let message = format!("list from 1 to {max_count} assets besides the base asset, each like [assets.WETH]");
        return Err(entries.build_error("assets", message));
    }
    let mut assets = Vec::new();
    for name in names {
        let section = format!("assets.{name}");
        let preset_asset = preset.find_asset(&name);
        let symbol = match preset_asset {
            Some(asset) => asset.symbol,
            None => name.parse::<Symbol>().map_err(|error| entries.build_error(&section, error))?,
        };
        entries.rename_table(&section, &format!("assets.{symbol}"))?;
        assets.push(read_asset(entries, symbol, preset_asset)?);
    }
    assets.sort_by_key(|asset| {
        (!asset.symbol.matches_name(&base_name), asset.kind.is_lending(), asset.symbol.as_str().to_lowercase())
    });
    Ok(assets)
}

fn read_asset(
    entries: &ConfigEntries,
    symbol: Symbol,
    preset_asset: Option<&AssetConfig>,
) -> Result<AssetConfig, InvalidInputError> {
    let explicit_kind = entries.get_value(&format!("assets.{symbol}.kind"), &ASSET_KIND_CODEC)?;
    let kind = explicit_kind.or(preset_asset.map(|asset| asset.kind)).unwrap_or_default();
    let heartbeat = entries.get_value(&format!("assets.{symbol}.heartbeat"), &DurationRange::POSITIVE)?;
    let mut asset = match preset_asset {
        Some(asset) if asset.kind == kind => {
            AssetConfig { max_age: heartbeat.map_or(asset.max_age, compute_max_age), ..asset.clone() }
        }
        _ => read_custom_asset(entries, symbol, kind, heartbeat.unwrap_or(Seconds::HOUR))?,
    };
    ElementVisitor::new(entries).visit_asset_definition(&mut asset);
    Ok(asset)
}

fn read_custom_asset(
    entries: &ConfigEntries,
    symbol: Symbol,
    kind: AssetKind,
    heartbeat: Seconds,
) -> Result<AssetConfig, InvalidInputError> {
    let hint = format!("{symbol} is not known on this network, so this key is required");
    let token = entries.require_value(&format!("assets.{symbol}.token"), &AddressCodec, &hint)?;
    let mut asset = if kind.is_lending() {
        build_market_config(symbol, kind, token)
    } else {
        let feed = entries.require_value(&format!("assets.{symbol}.feed"), &AddressCodec, &hint)?;
        let default_decimals = if symbol.matches_name("USDC") { 6 } else { 18 };
        build_token_config(symbol, token, default_decimals, feed, heartbeat)
    };
    // A wrong default is safe, because the decimals are compared with the token contract's before a grant.
    if let Some(decimals) = entries.get_value(&format!("assets.{symbol}.decimals"), &DECIMALS_CODEC)? {
        asset.decimals = decimals;
    }
    Ok(asset)
}
