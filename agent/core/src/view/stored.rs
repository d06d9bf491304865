//! Stored form of the recent decisions in the agent's checkpoint. A planner's view shows the same keys.

use super::RecentDecision;
use crate::{
    DecisionNumber, Symbol, Timestamp,
    proposal::{DecisionOutcome, ProposalIntent, Verdict},
    stored_struct,
};

stored_struct!(RecentDecision {
    "number" => number: DecisionNumber,
    "time" => time: Timestamp,
    "intent" => intent: ProposalIntent,
    "asset" => asset: Option<Symbol>,
    "verdict" => verdict: Verdict,
    "outcome" => outcome: DecisionOutcome,
});
