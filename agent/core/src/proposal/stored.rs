//! Stored forms of proposals, reviews and verdicts.

use std::borrow::Cow;

use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_with::{As, DisplayFromStr};

use super::{
    Citation, DecisionOutcome, ExecutionOptions, LlmTranscript, Proposal, ProposalIntent, ReviewResult, Side,
    StrategyAction, Verdict, size::OrderSize,
};
use crate::{Bps, Symbol, facts::ResearchResult, stored_enum, stored_struct};

stored_struct!(Proposal {
    #[serde(skip_serializing_if = "Option::is_none")]
    "action" => action: Option<Box<StrategyAction>>,
    "reason" => reason: Cow<'static, str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    "cited" => citations: Vec<Citation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    "alternatives" => alternatives: Vec<String>,
});

stored_enum!(ProposalIntent {
    "add" => Add,
    "reduce" => Reduce,
    "move" => Move,
    "hold" => Hold,
});

stored_struct!(StrategyAction {
    "asset" => asset: Symbol,
    "side" => side: Side,
    "size" => size: OrderSize,
    "leverage" => leverage: Decimal,
    #[serde(skip_serializing_if = "Option::is_none")]
    "stop_loss" => stop_loss: Option<Decimal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "take_profit" => take_profit: Option<Decimal>,
    "rationale" => rationale: String,
    "execution" => execution: ExecutionOptions,
});

stored_struct!(ExecutionOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    "from" => funding_asset: Option<Symbol>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "max_slippage" => max_slippage: Option<Bps>,
});

stored_enum!(Side {
    "buy" => Buy,
    "sell" => Sell,
});

/// A size is stored in the syntax that users write it in.
impl Serialize for OrderSize {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for OrderSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        As::<DisplayFromStr>::deserialize(deserializer)
    }
}

stored_struct!(Citation {
    "fact" => fact: String,
    "value" => value: Decimal,
});

stored_struct!(LlmTranscript {
    "model" => model: String,
    "prompt" => prompt: String,
    "answer" => response: String,
    "tokens" => token_count: u64,
    "findings" => research_results: Vec<ResearchResult>,
});

stored_struct!(ReviewResult {
    "verdict" => verdict: Verdict,
    "reason" => reason: String,
    "exchange" => transcript: Option<Box<LlmTranscript>>,
});

stored_enum!(Verdict {
    "pass" => Pass,
    "escalate" => Escalate,
    "hold" => Hold,
    "reject" => Reject,
});

stored_enum!(DecisionOutcome {
    "not_submitted" => NotSubmitted,
    "awaiting_approval" => AwaitingApproval,
    "denied" => Denied,
    "lapsed" => Expired,
    "pending" => Pending,
    "unknown" => Unknown,
    "committed" => Committed,
    "partly_filled" => PartiallyFilled,
    "failed" => Failed,
});
