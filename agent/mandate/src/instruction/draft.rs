//! Combines a parsed instruction, command-line options and defaults into a mandate.

use belay_core::{
    InvalidInputError,
    account::{AssetKind, BASE_ASSET},
    invalid_input,
    mandate::{AssetConfig, AutonomyLevel, Mandate, ModelConfig, PlannerConfig},
};
use rust_decimal::Decimal;
use serde::Serialize;

use super::parser::{EXAMPLE_INSTRUCTION, EquityTarget, ParsedInstruction};
use crate::{
    codec::AmountCodec,
    defaults::scale_capital,
    entries::{ConfigEntries, truncate_text},
    file::build_mandate,
    networks::NetworkPreset,
    render::list_written_elements,
};

/// The guidance of a new model planner. The instruction is never used as guidance, because it contains thresholds.
const DEFAULT_GUIDANCE: &str = "Grow equity without undue risk. Hold when in doubt.";

/// The values that command-line flags set in addition to the instruction.
#[derive(Clone, Debug, Default)]
pub struct DraftOptions {
    /// The autonomy level.
    pub level: Option<AutonomyLevel>,
    /// The planner.
    pub planner: Option<PlannerConfig>,
    /// The model that reviews each trade.
    pub reviewer: Option<ModelConfig>,
}

/// A new mandate, with the origin of each of its values.
#[derive(Clone, Debug)]
pub struct DraftMandate {
    /// The validated mandate.
    pub mandate: Mandate,
    /// The keys of the generated file, in order, followed by an `assets` element that lists the symbols.
    pub elements: Vec<DraftElement>,
}

/// One value of a [`DraftMandate`].
#[derive(Clone, Debug, Serialize)]
pub struct DraftElement {
    /// The flat key, such as `limits.order_cap`.
    pub key: String,
    /// The value in the notation of `mandate.toml`, without quotes.
    pub value: String,
    /// The meaning of the key.
    #[serde(rename = "purpose")]
    pub description: &'static str,
    /// Whether the instruction or a flag set the value.
    #[serde(skip)]
    pub is_explicit: bool,
}

/// Builds the mandate that `instruction` and `options` specify on the network of `preset`.
pub fn draft_mandate(
    instruction: &str,
    preset: &NetworkPreset,
    options: DraftOptions,
) -> Result<DraftMandate, InvalidInputError> {
    ParsedInstruction::parse(instruction, preset)?.build_draft(options)
}

impl ParsedInstruction<'_> {
    /// Builds the mandate that this instruction and `options` specify.
    pub fn build_draft(&self, options: DraftOptions) -> Result<DraftMandate, InvalidInputError> {
        let preset = select_assets(self, options.planner.as_ref())?;
        let mut entries = build_entries(self, &preset)?;
        apply_options(&mut entries, self, &options)?;

        let mut mandate = build_mandate(&entries, preset)?;
        if let Some(planner) = options.planner {
            mandate.planning.planner = planner;
        }
        mandate.planning.reviewer = options.reviewer;
        if matches!(mandate.planning.planner, PlannerConfig::Model(_)) {
            mandate.planning.guidance = DEFAULT_GUIDANCE.into();
        }
        let initial_level = mandate.get_initial_level();
        if mandate.level > initial_level {
            return Err(invalid_input!(
                "{} uses real money, so this strategy starts at `{initial_level}`; raise its level with `belay promote`",
                mandate.network.name
            ));
        }
        let elements = list_draft_elements(&mandate, &entries, self);
        Ok(DraftMandate { mandate, elements })
    }
}

/// Restricts the preset to the named assets. Trading or lending without a named asset selects all assets of that kind.
fn select_assets(
    instruction: &ParsedInstruction,
    planner: Option<&PlannerConfig>,
) -> Result<NetworkPreset, InvalidInputError> {
    let mut preset = instruction.preset.clone();
    let is_named = |asset: &AssetConfig| instruction.named_assets.contains(&asset.symbol);
    let has_named_token = preset.assets.iter().any(|asset| is_named(asset) && !asset.kind.is_lending());
    let has_named_market = preset.assets.iter().any(|asset| is_named(asset) && asset.kind.is_lending());
    if has_named_token && (instruction.is_lending || has_named_market) && !instruction.is_trading {
        return Err(invalid_input!("only the base asset can be lent: to both trade and lend, also write `trade`"));
    }
    if has_named_token && let Some(phrase) = &instruction.possible_price_trigger {
        return Err(invalid_input!(
            "\"{}\" could be a price or your equity: write `stop at $5` or `goal $100` for equity, and \
             `stop loss 10%` or `take profit 20%` for a position",
            truncate_text(phrase)
        ));
    }

    let mut symbols = instruction.named_assets.clone();
    let requires_market = instruction.is_lending || planner.is_some_and(belay_rules::requires_lending_market);
    if requires_market && !has_named_market {
        let markets = instruction.find_preset_assets(AssetKind::is_lending);
        symbols.extend(markets.map_err(|error| invalid_input!("lending {error}"))?);
    }
    if (instruction.is_trading || symbols.is_empty()) && !has_named_token {
        let tokens = instruction.find_preset_assets(|kind| !kind.is_lending());
        symbols.extend(tokens.map_err(|error| invalid_input!("trading {error}"))?);
    }
    symbols.push(preset.assets[BASE_ASSET].symbol);
    preset.assets.retain(|asset| symbols.contains(&asset.symbol));
    Ok(preset)
}

/// Converts `instruction` to mandate keys for the assets of `preset`.
fn build_entries(instruction: &ParsedInstruction, preset: &NetworkPreset) -> Result<ConfigEntries, InvalidInputError> {
    let Some(capital) = instruction.capital else {
        return Err(invalid_input!("the instruction has no capital: give an amount, as in '{EXAMPLE_INSTRUCTION}'"));
    };
    let AssetConfig { symbol: base_symbol, decimals, .. } = preset.assets[BASE_ASSET];
    let amount_codec = AmountCodec(base_symbol);
    let mut entries = ConfigEntries::default();
    entries.set_value("capital", amount_codec.format_amount(capital));
    for (key, target) in [("goal", instruction.goal), ("risk_threshold", instruction.risk_threshold)] {
        let equity = match target {
            None => continue,
            Some(EquityTarget::Absolute(equity)) => equity,
            Some(EquityTarget::Offset(offset)) => capital + offset,
            Some(EquityTarget::Multiple(factor)) => scale_capital(capital, factor, decimals),
        };
        if equity < Decimal::ZERO {
            return Err(invalid_input!("the maximum loss is more than the capital of {capital} {base_symbol}"));
        }
        entries.set_value(key, amount_codec.format_amount(equity));
    }
    for (key, value) in &instruction.key_values {
        entries.set_value(key, value);
    }
    for (key, value) in &instruction.asset_key_values {
        for asset in preset.assets.iter().skip(1) {
            if key.asset.is_none_or(|symbol| symbol == asset.symbol) {
                entries.set_value(&format!("assets.{}.{}", asset.symbol, key.name), value);
            }
        }
    }
    Ok(entries)
}

/// Adds `options` to `entries`. Fails if an option contradicts `instruction`.
fn apply_options(
    entries: &mut ConfigEntries,
    instruction: &ParsedInstruction,
    options: &DraftOptions,
) -> Result<(), InvalidInputError> {
    for (key, flag_value) in [
        ("level", options.level.map(|level| level.to_string())),
        ("planner.kind", options.planner.as_ref().map(ToString::to_string)),
        ("reviewer.model", options.reviewer.as_ref().map(|reviewer| reviewer.model.clone())),
    ] {
        let Some(flag_value) = flag_value else { continue };
        if let Some(instruction_value) = instruction.key_values.get(key)
            && *instruction_value != flag_value
        {
            return Err(invalid_input!(
                "the instruction sets `{key}` to `{instruction_value}` and a flag sets it to `{flag_value}`: keep one"
            ));
        }
        entries.set_value(key, flag_value);
    }
    if let Some(PlannerConfig::Model(config)) = &options.planner {
        entries.set_value("planner.model", &config.model);
    }
    Ok(())
}

fn list_draft_elements(
    mandate: &Mandate,
    entries: &ConfigEntries,
    instruction: &ParsedInstruction,
) -> Vec<DraftElement> {
    let mut elements = Vec::new();
    for element in list_written_elements(mandate) {
        let is_explicit_network = element.key == "network.name" && !mandate.network.is_local();
        elements.push(DraftElement {
            is_explicit: is_explicit_network || entries.contains_key(&element.key),
            value: element.format_value(),
            description: element.description,
            key: element.key,
        });
    }
    let symbols: Vec<_> = mandate.assets.iter().map(|asset| asset.symbol.as_str()).collect();
    elements.push(DraftElement {
        key: "assets".into(),
        value: symbols.join(", "),
        description: "Assets that the account may hold",
        is_explicit: !instruction.named_assets.is_empty(),
    });
    elements
}
