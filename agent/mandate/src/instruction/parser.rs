//! Interprets the phrases of an instruction.

use std::collections::BTreeMap;

use belay_core::{InvalidInputError, Symbol, account::AssetKind, invalid_input};
use rust_decimal::Decimal;

use super::{
    lexer::{InstructionToken, TokenKind, find_asset_symbol, is_one_of, parse_time_unit, tokenize_instruction},
    phrases::{PhraseKind, PhraseMatch, find_longest_match},
};
use crate::{codec::format_short_duration, entries::truncate_text, networks::NetworkPreset};

/// The instruction that help texts and error messages give as an example.
pub const EXAMPLE_INSTRUCTION: &str = "trade my $10 toward $100, but stop at $5";

const MAX_INSTRUCTION_BYTES: usize = 1_000;
const BORROWING_KEYWORDS: &str =
    "borrow borrowed borrowing leverage leveraged lever margin short shorting loan perp perps futures";

/// A level of equity. It may be relative to the capital, which can appear later in the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EquityTarget {
    /// This amount.
    Absolute(Decimal),
    /// The capital plus this amount, which may be negative.
    Offset(Decimal),
    /// The capital times this factor.
    Multiple(Decimal),
}

/// A per-asset key. Keys for all assets sort first, so that a key for one asset overrides them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AssetKey {
    /// The key's name within an asset's section.
    pub name: &'static str,
    /// The asset, or `None` for every asset except the base asset.
    pub asset: Option<Symbol>,
}

/// The reason that a phrase is rejected. Each message continues a sentence that starts with the phrase.
#[derive(Debug, thiserror::Error)]
pub enum PhraseError {
    /// The phrase sets a value that an earlier phrase set differently.
    #[error("contradicts an earlier part of the instruction: set each value once")]
    Contradiction,
    /// The phrase names a network other than the selected one.
    #[error("also requires `--network {0}`")]
    NetworkMismatch(&'static str),
    /// The phrase is ambiguous. The field is a hint on rewording it.
    #[error("is ambiguous: {0}")]
    Ambiguous(&'static str),
    /// The network with this name has no asset of the requested kind.
    #[error("has no known market on {0}: list one by its address in a network file")]
    NoKnownMarket(String),
}

/// The values that an instruction specifies, before defaults and validation.
#[derive(Clone, Debug)]
pub struct ParsedInstruction<'a> {
    pub(super) preset: &'a NetworkPreset,
    pub(super) capital: Option<Decimal>,
    pub(super) goal: Option<EquityTarget>,
    pub(super) risk_threshold: Option<EquityTarget>,
    pub(super) is_trading: bool,
    pub(super) is_lending: bool,
    pub(super) named_assets: Vec<Symbol>,
    pub(super) key_values: BTreeMap<&'static str, String>,
    pub(super) asset_key_values: BTreeMap<AssetKey, String>,
    /// The last phrase that could be a price trigger. It is rejected if the instruction names a token.
    pub(super) possible_price_trigger: Option<String>,
}

/// The values in the tokens of one phrase.
#[derive(Default)]
struct PhraseValues {
    amount: Option<Decimal>,
    /// A percentage as a fraction of one.
    fraction: Option<Decimal>,
    multiplier: Option<Decimal>,
    asset: Option<Symbol>,
    /// The phrase's value in the notation of `mandate.toml`.
    text: String,
}

impl PhraseValues {
    fn from_phrase(phrase: PhraseMatch, preset: &NetworkPreset) -> Self {
        let expects_duration = matches!(phrase.kind, PhraseKind::SetKey("term" | "session"));
        let mut values = Self::default();
        for token in phrase.tokens {
            match token.kind {
                TokenKind::Money(number) | TokenKind::Number(number) => {
                    values.amount = Some(number);
                    values.text = number.to_string();
                }
                TokenKind::Percent(percent) => {
                    values.fraction = Some(percent / Decimal::ONE_HUNDRED);
                    values.text = format!("{percent}%");
                }
                TokenKind::Multiplier(multiplier) => values.multiplier = Some(multiplier),
                // In `5 trades an hour`, the duration is not the value.
                TokenKind::Duration(duration) if values.text.is_empty() => {
                    values.text = format_short_duration(duration);
                }
                TokenKind::Word if expects_duration => {
                    if let Some(unit) = parse_time_unit(&token.text) {
                        values.text = format_short_duration(unit);
                    }
                }
                _ => values.asset = find_asset_symbol(&token.text, preset).or(values.asset),
            }
        }
        values
    }

    /// Returns the phrase's amount if it denotes the capital, and not the value that a phrase of `kind` sets.
    fn get_capital(&self, kind: PhraseKind) -> Option<Decimal> {
        use PhraseKind::{Capital, Lend, Multiple, SetConstant, Trade};
        let has_relative_value = self.fraction.is_some() || self.multiplier.is_some();
        let is_capital = has_relative_value || matches!(kind, Trade | Lend | Capital | Multiple(_) | SetConstant(..));
        self.amount.filter(|_| is_capital)
    }
}

impl<'a> ParsedInstruction<'a> {
    /// Parses `text`, in which assets are named by their symbols in `preset`.
    pub fn parse(text: &str, preset: &'a NetworkPreset) -> Result<Self, InvalidInputError> {
        if text.len() > MAX_INSTRUCTION_BYTES {
            return Err(invalid_input!(
                "an instruction is at most {MAX_INSTRUCTION_BYTES} bytes: put the rest in mandate.toml"
            ));
        }
        let tokens = tokenize_instruction(text, preset)?;
        let mut instruction = Self {
            preset,
            capital: None,
            goal: None,
            risk_threshold: None,
            is_trading: false,
            is_lending: false,
            named_assets: Vec::new(),
            key_values: BTreeMap::new(),
            asset_key_values: BTreeMap::new(),
            possible_price_trigger: None,
        };
        for phrase in split_phrases(&tokens, preset)? {
            instruction
                .apply_phrase(phrase)
                .map_err(|error| invalid_input!("\"{}\" {error}", truncate_text(&phrase.to_text())))?;
        }
        Ok(instruction)
    }

    /// Returns whether the instruction specifies the capital.
    pub fn has_capital(&self) -> bool {
        self.capital.is_some()
    }

    /// Returns whether the instruction specifies the risk threshold.
    pub fn has_stop(&self) -> bool {
        self.risk_threshold.is_some()
    }

    fn apply_phrase(&mut self, phrase: PhraseMatch) -> Result<(), PhraseError> {
        use EquityTarget::{Absolute, Multiple, Offset};

        if phrase.is_possible_price_trigger() {
            self.possible_price_trigger = Some(phrase.to_text());
        }
        let values = PhraseValues::from_phrase(phrase, self.preset);
        if let Some(capital) = values.get_capital(phrase.kind) {
            set_once(&mut self.capital, capital)?;
        }
        let PhraseValues { amount, fraction, multiplier, asset, text } = values;
        let amount = amount.unwrap_or_default();
        match phrase.kind {
            PhraseKind::Ignored | PhraseKind::Capital => {}
            PhraseKind::Trade => self.is_trading = true,
            PhraseKind::Lend => self.is_lending = true,
            PhraseKind::Multiple(factor) => set_once(&mut self.goal, Multiple(factor.into()))?,
            PhraseKind::Goal => set_once(&mut self.goal, multiplier.map_or(Absolute(amount), Multiple))?,
            PhraseKind::Gain => {
                let goal = fraction.map_or(Offset(amount), |gain| Multiple(Decimal::ONE + gain));
                set_once(&mut self.goal, goal)?;
            }
            PhraseKind::Loss => {
                let risk_threshold = fraction.map_or(Offset(-amount), |loss| Multiple(Decimal::ONE - loss));
                set_once(&mut self.risk_threshold, risk_threshold)?;
            }
            PhraseKind::Stop => set_once(&mut self.risk_threshold, fraction.map_or(Absolute(amount), Multiple))?,
            PhraseKind::SetKey(key) => insert_once(&mut self.key_values, key, text)?,
            PhraseKind::SetConstant(key, value) => insert_once(&mut self.key_values, key, value.into())?,
            PhraseKind::SetAssetKey(name) => {
                self.named_assets.extend(asset);
                insert_once(&mut self.asset_key_values, AssetKey { name, asset }, text)?;
            }
            PhraseKind::Asset => self.named_assets.extend(asset),
            PhraseKind::Aave => self.named_assets.extend(self.find_preset_assets(|kind| kind == AssetKind::Aave)?),
            PhraseKind::Vault => self.named_assets.extend(self.find_preset_assets(|kind| kind == AssetKind::Vault)?),
            PhraseKind::Network(name) if name == self.preset.network.name => {}
            PhraseKind::Network(name) => return Err(PhraseError::NetworkMismatch(name)),
            PhraseKind::Ambiguous(hint) => return Err(PhraseError::Ambiguous(hint)),
        }
        Ok(())
    }

    /// Finds the preset's assets, except the base asset, whose kind satisfies `predicate`. Fails if there is none.
    pub(super) fn find_preset_assets(&self, predicate: impl Fn(AssetKind) -> bool) -> Result<Vec<Symbol>, PhraseError> {
        let assets = self.preset.assets.iter().skip(1).filter(|asset| predicate(asset.kind));
        let symbols: Vec<_> = assets.map(|asset| asset.symbol).collect();
        if symbols.is_empty() {
            return Err(PhraseError::NoKnownMarket(self.preset.network.name.clone()));
        }
        Ok(symbols)
    }
}

/// Splits `tokens` into phrases. Fails if a token other than a separator belongs to no phrase.
fn split_phrases<'a>(
    tokens: &'a [InstructionToken],
    preset: &NetworkPreset,
) -> Result<Vec<PhraseMatch<'a>>, InvalidInputError> {
    let mut phrases = Vec::new();
    let mut unmatched_words = Vec::new();
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        if let Some(phrase) = find_longest_match(tokens, index, preset) {
            phrases.push(phrase);
            index += phrase.tokens.len();
            continue;
        }
        if token.kind != TokenKind::Separator {
            unmatched_words.push(token.text.as_str());
        }
        index += 1;
    }
    if unmatched_words.iter().any(|word| is_one_of(word, BORROWING_KEYWORDS)) {
        return Err(invalid_input!("Belay cannot borrow, short or use leverage, because the loss would be unbounded"));
    }
    if !unmatched_words.is_empty() {
        let symbols: Vec<_> = preset.assets.iter().map(|asset| asset.symbol.as_str()).collect();
        return Err(invalid_input!(
            "did not understand \"{}\". Reword it like '{EXAMPLE_INSTRUCTION}', or omit it and edit mandate.toml \
             afterwards. The assets known on {} are {}",
            truncate_text(&unmatched_words.join(" ")),
            preset.network.name,
            symbols.join(", ")
        ));
    }
    Ok(phrases)
}

/// Stores `value` in `slot`, and fails if `slot` held a different value.
fn set_once<T: PartialEq>(slot: &mut Option<T>, value: T) -> Result<(), PhraseError> {
    if slot.as_ref().is_some_and(|previous| *previous != value) {
        return Err(PhraseError::Contradiction);
    }
    *slot = Some(value);
    Ok(())
}

/// Stores `value` under `key`, and fails if `key` had a different value.
fn insert_once<K: Ord>(map: &mut BTreeMap<K, String>, key: K, value: String) -> Result<(), PhraseError> {
    if *map.entry(key).or_insert_with(|| value.clone()) == value { Ok(()) } else { Err(PhraseError::Contradiction) }
}
