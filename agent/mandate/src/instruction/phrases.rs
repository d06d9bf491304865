//! The grammar of instructions. A word that no phrase covers is rejected, never ignored.

use belay_core::account::BASE_ASSET;

use self::PhraseKind::*;
use super::lexer::{InstructionToken, TokenKind, find_asset_symbol, is_one_of, parse_time_unit};
use crate::networks::NetworkPreset;

/// The meaning of a phrase. Its amount, percentage, duration or asset comes from the matched tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhraseKind {
    /// Has no effect.
    Ignored,
    /// Enables trading. An amount sets the capital.
    Trade,
    /// Enables lending. An amount sets the capital.
    Lend,
    /// Sets the capital.
    Capital,
    /// Sets the goal to an amount or to a multiple of the capital.
    Goal,
    /// Sets the goal to the capital plus an amount or a percentage.
    Gain,
    /// Sets the goal to this multiple of the capital. An amount sets the capital.
    Multiple(u8),
    /// Sets the risk threshold to an amount or to a percentage of the capital.
    Stop,
    /// Sets the risk threshold to the capital minus an amount or a percentage.
    Loss,
    /// Sets this key to the phrase's value.
    SetKey(&'static str),
    /// Sets a key (first) to a fixed value (second). An amount sets the capital.
    SetConstant(&'static str, &'static str),
    /// Sets this key to the phrase's value for the phrase's asset, or for every asset if it names none.
    SetAssetKey(&'static str),
    /// Adds the phrase's asset.
    Asset,
    /// Adds the network's Aave markets.
    Aave,
    /// Adds the network's vaults.
    Vault,
    /// Requires the selected network to have this name.
    Network(&'static str),
    /// Is rejected with this hint, because it has two interpretations or no safe one.
    Ambiguous(&'static str),
}

/// The patterns and their meanings. The longest match applies, and the first of equally long matches.
///
/// A pattern is a sequence of space-separated parts:
///
/// | part | matches |
/// | --- | --- |
/// | `a\|b` | either alternative |
/// | `a?` | the part or nothing |
/// | `a_b` | two consecutive words |
/// | `^` | the start of the instruction |
/// | `$`, `%`, `#`, `X` | an amount, a percentage, a count, a multiplier |
/// | `TIME`, `UNIT`, `HOUR` | a duration, a unit of time without a count, one hour |
/// | `BASE`, `ASSET` | the base asset, any other asset |
/// | another uppercase name | a member of that class in [`WORD_CLASSES`] |
#[rustfmt::skip]
const PHRASES: &[(&str, PhraseKind)] = &[
    ("^ $", Capital),
    ("INVEST with|using|on? up_to? $", Capital),
    ("trade|trading|swap with|using? $", Trade),
    ("trade|trading|swap up to $", Trade),
    ("with|using|from|on $", Capital),
    ("capital|budget|bankroll|stake of? $", Capital),
    ("start|starting|begin with|from $", Capital),
    ("$ of? capital|budget", Capital),
    ("trade|trading|swap|swapping|swaps", Trade),
    ("lend|lending|supply|park out? $?", Lend),
    ("earn|earning|get|make|generate|farm|for? some? yield|interest", Lend),
    ("earn|earning|get|make|generate|farm|for? some? yield|interest on|with $", Lend),

    ("to|toward|towards|into|->|=>|→ $", Goal),
    ("aim|aiming|shoot|shooting|go|going for|at $", Goal),
    ("a? goal|target|targeting of|at|to? $", Goal),
    ("$ goal|target", Goal),
    ("reach|reaching $", Goal),
    ("until|till EQUITY? reach|reaches|hit|hits|worth|get|gets? to? $", Goal),
    ("STOP WHEN EQUITY? reach|reaches|hit|hits $",
        Ambiguous("write `stop below $5` for a risk threshold, or `goal $100` for a goal")),
    ("STOP WHEN? EQUITY? rises|grows|climbs|goes|gets? above|over $", Goal),
    ("STOP WHEN EQUITY? rises|grows|climbs to $", Goal),
    ("take profit|profits at $", Goal),
    ("settle at $", Goal),
    ("grow|increase by $|%", Gain),
    ("grow|increase $ by %", Gain),
    ("make|earn|gain a? $|% in|of? profit|gain|return", Gain),
    ("aim|aiming|for|goal|target for|of? a? $|% profit|gain|return", Gain),
    ("STOP WHEN? up by? $|%", Gain),
    ("until|till up by? $|%", Gain),
    ("double|doubling money|capital? $?", Multiple(2)),
    ("triple|tripling money|capital? $?", Multiple(3)),
    ("until|till doubles|doubled", Multiple(2)),
    ("^ X $", Goal),
    ("to|toward|towards|goal|target X", Goal),

    ("STOP trading|everything|out? AT $", Stop),
    ("a? stop|floor $", Stop),
    ("with? a? floor of|at $", Stop),
    ("a? $ floor", Stop),
    ("risk threshold of|at? $", Stop),
    ("get|cash|pull out AT $", Stop),
    ("cut losses AT $", Stop),
    ("a? stop loss|losses AT $", Stop),
    ("stoploss AT $", Stop),
    ("STOP trading|everything|out? WHEN EQUITY? FALL|goes|gets|go|get? down? to|below|under $", Stop),
    ("get|cash|pull out WHEN EQUITY? FALL|goes|gets|go|get? down? to|below|under $", Stop),
    ("never|don't|not let? EQUITY? go|FALL below|under $", Stop),
    ("do not let? EQUITY? go|FALL below|under $", Stop),
    ("stay above $", Stop),
    ("STOP AT % of capital", Stop),
    ("STOP|or trading|out? WHEN lose|lost|loses|losing|down more|over? than|by? $|%", Loss),
    ("STOP trading|out? WHEN EQUITY? FALL|down more|over? than|by? %", Loss),
    ("STOP trading|out? WHEN EQUITY? FALL by $", Loss),
    ("get|cash|pull out WHEN lose|lost|down $|%", Loss),
    ("STOP at|after|on a? $|% loss|down", Loss),
    ("STOP at|after|on a? loss of $|%", Loss),
    ("STOP at - %", Loss),
    ("MAX|limit loss|losses of|to? $|%", Loss),
    ("MAX $|% loss", Loss),
    ("lose|risk|risking|losing LIMIT $|%", Loss),
    ("do? never|don't|not lose|risk more|over than? $|%", Loss),
    ("without losing more than $|%", Loss),
    ("STOP AT %", Ambiguous("write `stop if I lose 20%` or `stop at 80% of capital`")),
    ("a? stop loss of? $", Ambiguous("write `stop at $5` for the remaining equity, or `stop if I lose $5`")),

    ("a? stop loss of|at? %", SetAssetKey("stop_loss")),
    ("a? % stop loss", SetAssetKey("stop_loss")),
    ("take profit|profits of|at? +? %", SetAssetKey("take_profit")),
    ("a? % take profit", SetAssetKey("take_profit")),
    ("hold|keep|put? LIMIT % in ASSET", SetAssetKey("concentration_cap")),
    ("LIMIT % per asset|position|market", SetAssetKey("concentration_cap")),
    ("LIMIT? % max? PER trade|order", SetKey("limits.order_cap")),
    ("LIMIT % of equity|capital|portfolio PER trade|order", SetKey("limits.order_cap")),
    ("MAX order|trade size? of? %", SetKey("limits.order_cap")),
    ("limit|cap|keep each|every? trade|trades|order|orders to|at|under %", SetKey("limits.order_cap")),
    ("no trade|trades|order|orders over|above|bigger|larger than? %", SetKey("limits.order_cap")),
    ("LIMIT? $ PER trade|order",
        Ambiguous("the order cap is a share of equity, so write a percentage: `max 10% per trade`")),
    ("LIMIT # trades|orders PER? HOUR", SetKey("guardrails.max_trades_per_hour")),
    ("MAX drawdown of? %", SetKey("guardrails.max_drawdown")),
    ("a? MAX? % MAX? drawdown", SetKey("guardrails.max_drawdown")),
    ("STOP at|on|after a? % drawdown", SetKey("guardrails.max_drawdown")),
    ("STOP WHEN EQUITY? FALL|down % from peak|high", SetKey("guardrails.max_drawdown")),
    ("MAX slippage of? %", SetKey("guardrails.max_slippage")),
    ("LIMIT? % slippage", SetKey("guardrails.max_slippage")),
    ("keep|keeping|leave at? least? % in|as? cash|reserve|liquid|BASE", SetKey("guardrails.liquid_reserve")),

    ("for|over|within|in|during next? TIME", SetKey("term")),
    ("for|over|during next UNIT", SetKey("term")),
    ("a? term of? TIME", SetKey("term")),
    ("STOP|end|settle after|in TIME", SetKey("term")),
    ("in|with? a? TIME session|sessions", SetKey("session")),
    ("in|with? session|sessions of? TIME", SetKey("session")),
    ("renew|renewing|renewed every|each TIME|UNIT", SetKey("session")),
    ("renew|renewing|renewed daily", SetConstant("session", "24h")),
    ("renew|renewing|renewed weekly", SetConstant("session", "7d")),
    ("indefinitely|forever", SetConstant("term", "none")),

    ("no|never|without|don't use|using? any? leverage|borrowing|borrow|margin", SetConstant("borrowing", "disabled")),
    ("do not use? leverage|borrow|margin", SetConstant("borrowing", "disabled")),
    ("ask before each|every trade|order", SetConstant("level", "approved")),
    ("approve each|every trade|order", SetConstant("level", "approved")),
    ("on? paper", SetConstant("level", "shadow")),
    ("in? shadow mode?", SetConstant("level", "shadow")),
    ("manually", SetConstant("planner.kind", "manual")),
    ("buy and|& hold $?", SetConstant("planner.kind", "buy-and-hold")),
    ("follow|following trend", SetConstant("planner.kind", "trend")),
    ("trend following", SetConstant("planner.kind", "trend")),
    ("rebalance|rebalancing", SetConstant("planner.kind", "rebalance")),

    ("worth? in|of|on|with|into|using|use|buy|for? ASSET", Asset),
    ("stick to ASSET", Asset),
    ("in|of|against|from|with|/? BASE", Ignored),
    ("on|in|with|via|using|to|into|through? aave", Aave),
    ("on|in|with|via|using|to|into|through? a? vault|vaults", Vault),
    ("on|via|using|through uniswap", Trade),
    ("on base sepolia", Network("base-sepolia")),
    ("on sepolia", Network("sepolia")),
    ("on base", Network("base")),
    ("on ethereum? mainnet", Network("ethereum")),
    ("on ethereum", Network("ethereum")),
    ("locally", Network("local")),
    ("INVEST|with|try|trying|want|like|help|to|thanks", Ignored),
    ("to work", Ignored),
    ("a", Ignored),
];

/// Named sets of space-separated alternatives.
const WORD_CLASSES: &[(&str, &str)] = &[
    ("INVEST", "put invest investing use take turn grow manage run deploy allocate deposit here's got"),
    ("STOP", "stop stopping halt quit exit bail sell"),
    ("AT", "at below under"),
    ("WHEN", "if when once after"),
    ("EQUITY", "equity balance value portfolio account capital"),
    ("FALL", "fall falls drop drops dips dip sinks"),
    ("MAX", "max maximum"),
    ("LIMIT", "max maximum max_of maximum_of at_most up_to no_more_than not_more_than never_more_than"),
    ("PER", "per a each / on_each in_each in_one on_any in_any"),
];

/// A sequence of tokens that matches a pattern.
#[derive(Clone, Copy, Debug)]
pub struct PhraseMatch<'a> {
    /// The pattern's meaning.
    pub kind: PhraseKind,
    /// The matched tokens. There is at least one.
    pub tokens: &'a [InstructionToken],
}

impl PhraseMatch<'_> {
    /// Joins the matched tokens with spaces.
    pub fn to_text(self) -> String {
        self.tokens.iter().map(|token| token.text.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Returns whether this is a goal or a risk threshold that could also be read as a price trigger for one asset,
    /// such as `sell at 1800` or `stop if it drops 10%`.
    pub fn is_possible_price_trigger(self) -> bool {
        let has_any = |word_list| self.tokens.iter().any(|token| is_one_of(&token.text, word_list));
        let has_stop_loss =
            self.tokens.array_windows().any(|[first, second]| first.text == "stop" && second.text == "loss");
        let is_order = has_any("sell stoploss take") || has_stop_loss;
        let is_price_move = has_any(expand_word_class("WHEN"))
            && (has_any(expand_word_class("FALL")) || has_any("goes gets rises climbs"));
        let refers_to_equity = has_any(expand_word_class("EQUITY")) || has_any("lose lost");
        matches!(self.kind, Goal | Gain | Stop | Loss) && (is_order || is_price_move) && !refers_to_equity
    }
}

/// Finds the longest phrase that begins at index `start` of `tokens`.
pub fn find_longest_match<'a>(
    tokens: &'a [InstructionToken],
    start: usize,
    preset: &NetworkPreset,
) -> Option<PhraseMatch<'a>> {
    let mut longest_match = None;
    let mut longest_end = start;
    for &(pattern, kind) in PHRASES {
        let mut ends = vec![start];
        for part in pattern.split(' ') {
            ends = match_pattern_part(part, &ends, tokens, preset);
        }
        if let Some(end) = ends.into_iter().max()
            && end > longest_end
        {
            longest_match = Some(PhraseMatch { kind, tokens: &tokens[start..end] });
            longest_end = end;
        }
    }
    longest_match
}

/// Returns the members of the word class `name`, or `name` itself if it is not a class.
fn expand_word_class(name: &str) -> &str {
    WORD_CLASSES.iter().find(|(class, _)| *class == name).map_or(name, |(_, members)| members)
}

/// Returns every index at which `part` can end if it begins at one of the indices in `starts`.
fn match_pattern_part(part: &str, starts: &[usize], tokens: &[InstructionToken], preset: &NetworkPreset) -> Vec<usize> {
    if starts.is_empty() {
        return Vec::new();
    }
    if part == "^" {
        let is_at_start = |start: &usize| tokens[..*start].iter().all(|token| token.kind == TokenKind::Separator);
        return starts.iter().copied().filter(is_at_start).collect();
    }
    let mut ends = if part.ends_with('?') { starts.to_vec() } else { Vec::new() };
    let alternatives = part.trim_end_matches('?').split('|').flat_map(|name| expand_word_class(name).split(' '));
    for alternative in alternatives {
        ends.extend(starts.iter().filter_map(|start| match_word_sequence(alternative, *start, tokens, preset)));
    }
    ends
}

/// Returns the index after the `_`-separated `words` if they match `tokens` from index `start`.
fn match_word_sequence(
    words: &str,
    start: usize,
    tokens: &[InstructionToken],
    preset: &NetworkPreset,
) -> Option<usize> {
    let mut index = start;
    for word in words.split('_') {
        if !matches_token(word, tokens.get(index)?, preset) {
            return None;
        }
        index += 1;
    }
    Some(index)
}

fn matches_token(word: &str, token: &InstructionToken, preset: &NetworkPreset) -> bool {
    let InstructionToken { text, kind } = token;
    let is_base_asset = || preset.assets[BASE_ASSET].symbol.matches_name(text);
    match word {
        "$" => matches!(kind, TokenKind::Money(_) | TokenKind::Number(_)),
        "#" => matches!(kind, TokenKind::Number(_)),
        "%" => matches!(kind, TokenKind::Percent(_)),
        "X" => matches!(kind, TokenKind::Multiplier(_)),
        "TIME" => matches!(kind, TokenKind::Duration(_)),
        "UNIT" => parse_time_unit(text).is_some(),
        "HOUR" => matches!(text.as_str(), "an hour" | "hour" | "hr" | "h"),
        "BASE" => is_base_asset(),
        "ASSET" => find_asset_symbol(text, preset).is_some() && !is_base_asset(),
        _ => word == text,
    }
}
