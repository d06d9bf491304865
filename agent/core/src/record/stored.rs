//! Stored forms of the journal's records. Records are hashed, so a released key, or its position, must never change.

use alloy_primitives::{Address, B256};
use rust_decimal::Decimal;

use super::{AlertKind, Decision, Fill, JournalEntry, JournalRecord, OutcomeUpdate};
use crate::{
    Amount, DecisionNumber, Symbol, Timestamp,
    account::{Grant, SessionAction},
    chain_log::ChainLog,
    failure::PlannerErrorKind,
    holdings::Holdings,
    lifecycle::{StateCause, StrategyState},
    mandate::Mandate,
    proposal::{DecisionOutcome, LlmTranscript, Proposal},
    request::{AgentCommand, SignedApproval},
    risk::{RiskCheckInput, RiskCheckResult},
    stored_enum, stored_struct,
};

stored_struct!(JournalRecord {
    "time" => time: Timestamp,
    "state" => state: StrategyState,
    "entry" => entry: JournalEntry,
});

stored_enum!(JournalEntry {
    "mandate" => Mandate(Box<Mandate>),
    "session" => Session {
        "mandate" => mandate: Box<Mandate>,
        "grant" => grant: Box<Grant>,
        "author" => author: Address,
    },
    "state_changed" => StateChanged {
        "from" => from: StrategyState,
        "cause" => cause: StateCause,
        "why" => reason: String,
    },
    "decision" => Decision(Box<Decision>),
    "approved" => Approved {
        "decision" => decision: DecisionNumber,
        "consent" => signed_approval: Box<SignedApproval>,
    },
    "denied" => Denied {
        "decision" => decision: DecisionNumber,
        "note" => note: String,
    },
    "signed" => Signed {
        "decision" => decision: Option<DecisionNumber>,
        "operation" => operation: B256,
        "verb" => action: Box<SessionAction>,
    },
    "progress" => OutcomeUpdate(Box<OutcomeUpdate>),
    "chain" => Chain(Box<ChainLog>),
    "reorged" => Reorged(Box<ChainLog>),
    "moved" => CapitalTransferred {
        "from" => from: Address,
        "to" => to: Address,
        "amount" => amount: Decimal,
        "asset" => asset: Symbol,
    },
    "command" => Command(AgentCommand),
    "alert" => Alert {
        "kind" => kind: AlertKind,
        "detail" => detail: String,
    },
    "holdings" => Holdings(Box<Holdings>),
});

stored_struct!(Decision {
    "number" => number: DecisionNumber,
    "case" => input: RiskCheckInput,
    "ruling" => result: RiskCheckResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    "exchange" => transcript: Option<Box<LlmTranscript>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "planner_error" => planner_error: Option<PlannerErrorKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "rules_version" => rules_version: Option<u32>,
});

stored_struct!(OutcomeUpdate {
    "decision" => decision: DecisionNumber,
    "outcome" => outcome: DecisionOutcome,
    "detail" => detail: String,
    "correction" => is_correction: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    "execution" => fill: Option<Fill>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "gas_cost" => gas_cost: Option<Amount>,
});

stored_struct!(Fill {
    "block" => block: u64,
    "transaction" => transaction: B256,
    "give" => asset_in: Symbol,
    "given" => amount_in: Decimal,
    "get" => asset_out: Symbol,
    "received" => amount_out: Decimal,
    "after" => holdings_after: Holdings,
});

stored_enum!(AlertKind {
    "approval_waiting" => ApprovalPending,
    "halt" => Halt,
    "blocked_exit" => BlockedExit,
    "hand_off" => ManualIntervention,
    "expiry_coming" => SessionExpiring,
    "low_gas" => LowGas,
    "unrecorded_trade" => UnrecordedTrade,
    "unpriced" => Unpriced,
    "events_unread" => LogsUnavailable,
});

impl Decision {
    /// Returns the layer that failed, if the proposal is a hold in place of a planner's response.
    ///
    /// Release 0.1.0 stored neither `planner_error` nor `rules_version`. For its records only, this parses the prefix
    /// of the hold's reason.
    pub fn get_planner_error(&self) -> Option<PlannerErrorKind> {
        match self.rules_version {
            Some(_) => self.planner_error,
            None => parse_legacy_planner_error(&self.input.proposal),
        }
    }
}

/// Recognises the four prefixes that release 0.1.0 counted as a model's failure.
fn parse_legacy_planner_error(proposal: &Proposal) -> Option<PlannerErrorKind> {
    if proposal.action.is_some() {
        return None;
    }
    let (prefix, _) = proposal.reason.split_once(':')?;
    match prefix {
        "model" => Some(PlannerErrorKind::Model),
        "provider" => Some(PlannerErrorKind::Provider),
        "token budget" => Some(PlannerErrorKind::TokenBudget),
        "extractor" => Some(PlannerErrorKind::Extractor),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        mandate::AutonomyLevel,
        proposal::{Side, StrategyAction, Verdict},
        risk::{ProposalOrigin, RULES_VERSION, RiskContext},
    };

    /// Builds a decision as release 0.1.0 recorded it.
    fn build_legacy_decision(proposal: Proposal) -> Decision {
        let input = RiskCheckInput {
            origin: ProposalOrigin::Planner,
            proposal,
            parent_decision: None,
            snapshot: Default::default(),
            context: RiskContext::new_active(AutonomyLevel::Bounded),
            quote: None,
            review: None,
            signed_approval: None,
        };
        Decision {
            number: DecisionNumber(1),
            input,
            result: RiskCheckResult { verdict: Verdict::Hold, checks: Vec::new(), order: None, trade: None },
            transcript: None,
            planner_error: None,
            rules_version: None,
        }
    }

    #[test]
    fn parses_planner_error_from_legacy_hold_reason() {
        for (reason, expected) in [
            ("model: timed out", Some(PlannerErrorKind::Model)),
            ("provider: status 500: overloaded", Some(PlannerErrorKind::Provider)),
            ("token budget: spent", Some(PlannerErrorKind::TokenBudget)),
            ("extractor: invalid JSON", Some(PlannerErrorKind::Extractor)),
            ("the model: no signal", None),
            ("model", None),
        ] {
            assert_eq!(build_legacy_decision(Proposal::new_hold(reason)).get_planner_error(), expected, "{reason}");
        }
    }

    #[test]
    fn ignores_reason_prefix_of_legacy_action() {
        let action = StrategyAction::new(Side::Buy, "WETH".parse().unwrap(), "1%".parse().unwrap(), "model: buy");
        assert_eq!(build_legacy_decision(Proposal::from_action(action, Vec::new())).get_planner_error(), None);
    }

    #[test]
    fn ignores_reason_prefix_when_rules_version_is_recorded() {
        let mut decision = build_legacy_decision(Proposal::new_hold("model: no signal"));
        decision.rules_version = Some(RULES_VERSION);
        assert_eq!(decision.get_planner_error(), None);
        decision.planner_error = Some(PlannerErrorKind::Panic);
        assert_eq!(decision.get_planner_error(), Some(PlannerErrorKind::Panic));
    }
}
