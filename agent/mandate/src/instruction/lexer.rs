//! Splits an instruction into tokens: words, amounts, percentages and durations.

use belay_core::{InvalidInputError, Seconds, Symbol, account::BASE_ASSET, invalid_input};
use rust_decimal::Decimal;

use crate::{
    codec::{ValueError, parse_money, parse_number},
    entries::truncate_text,
    networks::NetworkPreset,
};

/// The words that are dropped wherever they occur.
const STOP_WORDS: &str = "my our the i we me us it its it's i'm i'd i've we're we'd you is are am be been has have had \
    this these that please just can could would should will ever about around roughly approximately only let's lets";
const SEPARATORS: &str = ", . ; ! ? ( ) & and but then also while plus so";
const USD_ALIASES: &str = "usd dollar dollars buck bucks $";
const NUMBER_WORDS: &str = "one two three four five six seven eight nine ten eleven twelve";

/// The category and value of a token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// Punctuation or a conjunction between phrases.
    Separator,
    /// Any other word or symbol.
    Word,
    /// A number without a unit, which its phrase interprets as money or as a count.
    Number(Decimal),
    /// Whole tokens of the base asset.
    Money(Decimal),
    /// A percentage, where 100 is the whole.
    Percent(Decimal),
    /// A count with a unit of time.
    Duration(Seconds),
    /// A factor, such as `2x`.
    Multiplier(Decimal),
}

/// One token of an instruction.
#[derive(Clone, Debug)]
pub struct InstructionToken {
    /// The token's text, in lowercase.
    pub text: String,
    /// The token's category and value.
    pub kind: TokenKind,
}

/// The token at the start of a list of lexemes.
struct TokenMatch {
    kind: TokenKind,
    lexeme_count: usize,
}

#[derive(Debug, thiserror::Error)]
enum TokenError {
    #[error("write a number without spaces, and a word or a comma between two numbers")]
    AdjacentNumbers,
    #[error("expected a number such as 2.5")]
    InvalidNumber,
    #[error("the duration is too long, or is not a whole number of seconds")]
    InvalidDuration,
    #[error(transparent)]
    InvalidAmount(#[from] ValueError),
    #[error("for money add a dollar sign, and for a duration write `minutes` or `months`")]
    AmbiguousSuffix,
    #[error("amounts are in {base_symbol}; write it in dollars")]
    NonBaseAmount { base_symbol: Symbol },
}

/// Returns whether `word` is in the whitespace-separated `word_list`.
pub fn is_one_of(word: &str, word_list: &str) -> bool {
    word_list.split_whitespace().any(|candidate| candidate == word)
}

/// Splits `instruction` into tokens, without stop words. `preset` supplies the asset symbols.
pub fn tokenize_instruction(
    instruction: &str,
    preset: &NetworkPreset,
) -> Result<Vec<InstructionToken>, InvalidInputError> {
    let normalized = instruction.to_lowercase().replace('’', "'").replace("per cent", "percent");
    let lexemes = LexemeScanner { characters: normalized.chars().collect(), preset }.split_lexemes();
    let mut remaining = lexemes.as_slice();
    let mut tokens = Vec::new();
    while !remaining.is_empty() {
        let TokenMatch { kind, lexeme_count } = parse_token(remaining, preset).map_err(|error| {
            let context = remaining[..remaining.len().min(2)].join(" ");
            invalid_input!("cannot parse \"{}\": {error}", truncate_text(&context))
        })?;
        let text = remaining[..lexeme_count].join(" ").replace("$ ", "$").replace(" %", "%");
        if !is_one_of(&text, STOP_WORDS) {
            tokens.push(InstructionToken { text, kind });
        }
        remaining = &remaining[lexeme_count..];
    }
    Ok(tokens)
}

/// Splits text into lexemes: runs of letters, runs of digits with their separators, arrows and single symbols.
struct LexemeScanner<'a> {
    characters: Vec<char>,
    preset: &'a NetworkPreset,
}

impl LexemeScanner<'_> {
    fn split_lexemes(&self) -> Vec<String> {
        let mut lexemes = Vec::new();
        let mut start = 0;
        while start < self.characters.len() {
            let end = self.find_lexeme_end(start);
            match self.characters[start..end] {
                ['\n'] => lexemes.push(";".into()),
                ['-' | '–' | '—'] if self.is_whitespace(end) && !self.is_digit(end + 1) => lexemes.push(";".into()),
                // A hyphen within a compound word.
                ['-'] if self.is_after_word(start) && self.is_letter(end) => {}
                [':' | '=' | '"' | '\'' | '“' | '”'] => {}
                [character] if character.is_whitespace() => {}
                ref characters => lexemes.push(characters.iter().collect()),
            }
            start = end;
        }
        lexemes
    }

    fn find_lexeme_end(&self, start: usize) -> usize {
        let is_leading_point = self.is_any_of(start, ".") && self.is_digit(start + 1) && !self.is_after_word(start);
        if self.is_digit(start) || is_leading_point {
            find_run_end(start, |index| {
                self.is_digit(index) || (self.is_any_of(index, ".,'_") && self.is_digit(index + 1))
            })
        } else if self.is_letter(start) {
            self.find_word_end(start)
        } else if self.is_any_of(start, "-=") && self.is_any_of(start + 1, ">") {
            start + 2
        } else {
            start + 1
        }
    }

    /// Finds the end of an asset symbol, which may contain digits, `-` and `_`, or else of a word.
    fn find_word_end(&self, start: usize) -> usize {
        let symbol_end = find_run_end(start, |index| self.is_alphanumeric(index) || self.is_any_of(index, "-_"));
        if self.preset.find_asset(&String::from_iter(&self.characters[start..symbol_end])).is_some() {
            return symbol_end;
        }
        find_run_end(start, |index| self.is_letter(index) || (self.is_any_of(index, "'") && self.is_letter(index + 1)))
    }

    fn is_digit(&self, index: usize) -> bool {
        self.characters.get(index).is_some_and(char::is_ascii_digit)
    }

    fn is_letter(&self, index: usize) -> bool {
        self.characters.get(index).copied().is_some_and(char::is_alphabetic)
    }

    fn is_alphanumeric(&self, index: usize) -> bool {
        self.characters.get(index).copied().is_some_and(char::is_alphanumeric)
    }

    fn is_whitespace(&self, index: usize) -> bool {
        self.characters.get(index).copied().is_some_and(char::is_whitespace)
    }

    fn is_any_of(&self, index: usize, candidates: &str) -> bool {
        self.characters.get(index).is_some_and(|character| candidates.contains(*character))
    }

    fn is_after_word(&self, index: usize) -> bool {
        index > 0 && self.is_alphanumeric(index - 1)
    }
}

/// Finds the first index after `start` at which `is_in_run` is false.
fn find_run_end(start: usize, is_in_run: impl Fn(usize) -> bool) -> usize {
    let mut end = start + 1;
    while is_in_run(end) {
        end += 1;
    }
    end
}

/// Returns the lexeme at `index`, or an empty string past the end.
fn get_lexeme(lexemes: &[String], index: usize) -> &str {
    lexemes.get(index).map_or("", String::as_str)
}

fn is_numeric(lexeme: &str) -> bool {
    lexeme.trim_start_matches('.').starts_with(|character: char| character.is_ascii_digit())
}

fn parse_token(lexemes: &[String], preset: &NetworkPreset) -> Result<TokenMatch, TokenError> {
    let first = get_lexeme(lexemes, 0);
    let second = get_lexeme(lexemes, 1);
    let has_dollar_sign = first == "$" && is_numeric(second);
    if !has_dollar_sign && !is_numeric(first) {
        return Ok(parse_word_token(first, second));
    }
    let digits_index = usize::from(has_dollar_sign);
    if is_numeric(get_lexeme(lexemes, digits_index + 1)) {
        return Err(TokenError::AdjacentNumbers);
    }
    if !has_dollar_sign && let Some(kind) = parse_number_with_unit(first, second)? {
        return Ok(TokenMatch { kind, lexeme_count: 2 });
    }
    parse_amount_token(lexemes, digits_index, preset)
}

fn parse_word_token(word: &str, next_word: &str) -> TokenMatch {
    if let Some(count) = parse_number_word(word)
        && let Some(unit) = parse_time_unit(next_word)
    {
        return TokenMatch { kind: TokenKind::Duration(unit * count), lexeme_count: 2 };
    }
    let kind = match word {
        _ if is_one_of(word, SEPARATORS) => TokenKind::Separator,
        "half" => TokenKind::Percent(50.into()),
        _ => TokenKind::Word,
    };
    TokenMatch { kind, lexeme_count: 1 }
}

fn parse_number_word(word: &str) -> Option<u64> {
    if matches!(word, "a" | "an") {
        return Some(1);
    }
    NUMBER_WORDS.split(' ').zip(1..).find(|(name, _)| *name == word).map(|(_, number)| number)
}

/// Parses a percentage, a multiplier or a duration. Returns `None` if `unit` is a unit of none of them.
fn parse_number_with_unit(digits: &str, unit: &str) -> Result<Option<TokenKind>, TokenError> {
    let number = parse_number(digits).ok_or(TokenError::InvalidNumber);
    let kind = match unit {
        "%" | "percent" | "pct" => TokenKind::Percent(number?),
        "x" => TokenKind::Multiplier(number?),
        _ if let Some(time_unit) = parse_time_unit(unit) => {
            let seconds = number?.checked_mul(time_unit.0.into()).filter(Decimal::is_integer);
            let seconds = seconds.and_then(|seconds| seconds.try_into().ok()).ok_or(TokenError::InvalidDuration)?;
            TokenKind::Duration(Seconds(seconds))
        }
        _ => return Ok(None),
    };
    Ok(Some(kind))
}

/// Parses an amount or a bare number. `digits_index` is 1 if the lexemes start with a dollar sign, and otherwise 0.
fn parse_amount_token(
    lexemes: &[String],
    digits_index: usize,
    preset: &NetworkPreset,
) -> Result<TokenMatch, TokenError> {
    let magnitude = match get_lexeme(lexemes, digits_index + 1) {
        "k" | "thousand" | "grand" => Some("k"),
        "m" | "million" => Some("m"),
        _ => None,
    };
    let amount = parse_money(&format!("{}{}", lexemes[digits_index], magnitude.unwrap_or_default()))?;

    let base_symbol = preset.assets[BASE_ASSET].symbol;
    let unit_index = digits_index + 1 + usize::from(magnitude.is_some());
    let unit = get_lexeme(lexemes, unit_index);
    // In `10 $20`, the dollar sign belongs to the second number.
    let is_dollar_unit = is_one_of(unit, USD_ALIASES) && !is_numeric(get_lexeme(lexemes, unit_index + 1));
    let has_currency_suffix = base_symbol.matches_name(unit) || is_dollar_unit;
    let has_currency = digits_index > 0 || has_currency_suffix;
    if !has_currency && magnitude == Some("m") {
        return Err(TokenError::AmbiguousSuffix);
    }
    if !has_currency && (preset.find_asset(unit).is_some() || unit == "ether") {
        return Err(TokenError::NonBaseAmount { base_symbol });
    }
    let kind = if has_currency || magnitude.is_some() { TokenKind::Money(amount) } else { TokenKind::Number(amount) };
    Ok(TokenMatch { kind, lexeme_count: unit_index + usize::from(has_currency_suffix) })
}

/// Finds the symbol of the asset in `preset` that `word` names. `ether` is an alias of `eth`.
pub fn find_asset_symbol(word: &str, preset: &NetworkPreset) -> Option<Symbol> {
    let name = if word == "ether" { "eth" } else { word };
    preset.find_asset(name).map(|asset| asset.symbol)
}

/// Parses a unit of time into its duration. A month is 30 days.
pub fn parse_time_unit(word: &str) -> Option<Seconds> {
    Some(match word {
        "s" | "sec" | "secs" | "second" | "seconds" => Seconds(1),
        "min" | "mins" | "minute" | "minutes" => Seconds::MINUTE,
        "h" | "hr" | "hrs" | "hour" | "hours" => Seconds::HOUR,
        "d" | "day" | "days" => Seconds::DAY,
        "w" | "wk" | "wks" | "week" | "weeks" => Seconds::from_days(7),
        "fortnight" => Seconds::from_days(14),
        "mo" | "month" | "months" => Seconds::from_days(30),
        "y" | "yr" | "yrs" | "year" | "years" => Seconds::YEAR,
        _ => return None,
    })
}
