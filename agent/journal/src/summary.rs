//! One-line summaries of records.

use alloy_primitives::Address;
use belay_core::{
    account::Grant,
    chain_log::ChainEvent,
    mandate::Mandate,
    paper,
    proposal::Verdict,
    record::{Decision, JournalEntry, JournalRecord},
    request::AgentCommand,
    text::{format_ether, format_timestamp, sanitize_text},
};

use crate::formatter::{
    AssetFormatter, append_detail, format_enum_value, format_holdings, format_outcome_update, format_proposal,
    format_short_hash, format_short_id,
};

/// Describes `record` in one line that is sanitized for display.
///
/// `mandate` is the one that applied when the record was written. It provides asset symbols and decimals.
pub fn summarize_record(record: &JournalRecord, mandate: Option<&Mandate>) -> String {
    let summary = summarize_entry(record, AssetFormatter::new(mandate));
    // Most summaries need no sanitizing, and an export formats millions of them.
    let is_printable_ascii = summary.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_printable_ascii { summary } else { sanitize_text(&summary) }
}

fn summarize_entry(record: &JournalRecord, formatter: AssetFormatter) -> String {
    match &record.entry {
        JournalEntry::Mandate(mandate) => format!("mandate {} stored", format_short_hash(mandate.compute_hash())),
        JournalEntry::Session { mandate, grant, author } => summarize_session(mandate, grant, *author),
        JournalEntry::StateChanged { from, reason, .. } => append_detail(format!("{from} -> {}", record.state), reason),
        JournalEntry::Decision(decision) => summarize_decision(decision),
        JournalEntry::Approved { decision, signed_approval } => {
            format!("#{decision} approved by {}", signed_approval.approver)
        }
        JournalEntry::Denied { decision, note } => append_detail(format!("#{decision} denied"), note),
        JournalEntry::Signed { decision: Some(decision), action, .. } => {
            format!("#{decision} signed: {}", formatter.format_action(action))
        }
        JournalEntry::Signed { decision: None, action, .. } => format!("signed: {}", formatter.format_action(action)),
        JournalEntry::OutcomeUpdate(update) => format!("#{} {}", update.decision, format_outcome_update(update)),
        JournalEntry::Chain(log) => format!("block {}: {}", log.block, summarize_event(&log.event, formatter)),
        JournalEntry::Reorged(log) => {
            format!("removed by a reorg of block {}: {}", log.block, summarize_event(&log.event, formatter))
        }
        JournalEntry::CapitalTransferred { from, to, amount, asset } => {
            format!("the owner moved {amount} {asset} from {from} to {to}")
        }
        JournalEntry::Command(AgentCommand::Pause) => "pause requested".into(),
        JournalEntry::Command(AgentCommand::Resume) => "resume requested".into(),
        JournalEntry::Command(AgentCommand::Settle) => "settlement requested".into(),
        JournalEntry::Command(AgentCommand::Demote(level)) => format!("demoted to {level}"),
        JournalEntry::Alert { kind, detail } => append_detail(format!("alert ({})", format_enum_value(kind)), detail),
        JournalEntry::Holdings(holdings) => format_holdings(holdings),
    }
}

fn summarize_session(mandate: &Mandate, grant: &Grant, author: Address) -> String {
    let number = grant.number;
    if number == 0 {
        return format!("draft mandate {} loaded, with no grant", format_short_hash(mandate.compute_hash()));
    }
    let expiry = format_timestamp(grant.expiry);
    if grant.key == paper::SESSION_KEY {
        return format!("paper session {number} valid until {expiry}: its trades are simulated");
    }
    let mandate_hash = format_short_hash(grant.mandate_hash);
    format!("session {number} valid until {expiry} under mandate {mandate_hash}, authorised by {author}")
}

fn summarize_decision(decision: &Decision) -> String {
    let proposal = &decision.input.proposal;
    let verdict = decision.result.verdict;
    let prefix = format!("#{} {}: {}", decision.number, decision.input.origin, format_proposal(proposal));
    match decision.result.find_deciding_check() {
        Some(check) => append_detail(format!("{prefix} -> {verdict} ({})", check.kind), &check.detail),
        None if verdict == Verdict::Hold && proposal.action.is_none() => append_detail(prefix, &proposal.reason),
        None => append_detail(format!("{prefix} -> {verdict}"), &proposal.reason),
    }
}

fn summarize_event(event: &ChainEvent, formatter: AssetFormatter) -> String {
    match event {
        ChainEvent::Traded { decision, trade_nonce, .. } => {
            let trade_number = u64::from(*trade_nonce) + 1;
            format!("trade {trade_number} of the account, for decision {}", format_short_id(*decision))
        }
        ChainEvent::OperationExecuted { hash, success, gas_cost, revert_reason } => {
            let status = if *success { "succeeded" } else { "reverted" };
            let text = format!("operation {} {status}, gas cost {}", format_short_hash(*hash), format_ether(*gas_cost));
            append_detail(text, revert_reason.as_deref().unwrap_or_default())
        }
        ChainEvent::Granted { number, mandate_hash, granted_by } => {
            format!("{granted_by} granted session {number} under mandate {}", format_short_hash(*mandate_hash))
        }
        ChainEvent::Halted { reason } => format!("halted, because {reason}"),
        ChainEvent::SignatureRequired => "trades that add risk now require the approver's signature".into(),
        ChainEvent::Resumed => "the owner cleared the halt".into(),
        ChainEvent::Revoked => "the session was revoked".into(),
        ChainEvent::Funded { token, amount } => {
            format!("the owner deposited {}", formatter.format_token_amount(*amount, *token))
        }
        ChainEvent::Withdrawn { token, amount } => {
            format!("the owner withdrew {}", formatter.format_token_amount(*amount, *token))
        }
        ChainEvent::OwnerTraded { token_in, token_out, amount_in, amount_out } => format!(
            "the owner traded {} for {}",
            formatter.format_token_amount(*amount_in, *token_in),
            formatter.format_token_amount(*amount_out, *token_out)
        ),
        ChainEvent::OwnerCalled { target } => format!("the owner called {target}"),
        ChainEvent::OwnershipTransferred { to } => format!("ownership transferred to {to}"),
    }
}
