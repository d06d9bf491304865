//! Converts journal records to log events with the fields `strategy`, `decision` and `stage`.

use belay_core::{
    DecisionId,
    chain_log::ChainEvent,
    proposal::DecisionOutcome,
    record::{Decision, JournalEntry},
    text::sanitize_text,
};
use belay_journal::{LogLine, format_short_id};

use crate::metrics::PipelineStage;

/// Logs `entry` with the summary in `line`. `strategy` is the strategy's name, if the log shows it.
pub(super) fn log_record(strategy: Option<&str>, entry: &JournalEntry, line: LogLine) {
    let short_id = find_traded_decision(entry).or(line.id).map(format_short_id);
    let decision = short_id.as_deref();
    let stage = get_stage_name(entry).unwrap_or(line.kind.as_str());
    let summary = line.summary;
    if let JournalEntry::Decision(recorded_decision) = entry {
        log_decision_stages(strategy, decision, recorded_decision);
    }
    match entry {
        JournalEntry::Alert { .. } | JournalEntry::Reorged(_) => tracing::warn!(strategy, decision, stage, "{summary}"),
        JournalEntry::Holdings(_) | JournalEntry::Signed { .. } | JournalEntry::Chain(_) => {
            tracing::debug!(strategy, decision, stage, "{summary}");
        }
        _ => tracing::info!(strategy, decision, stage, "{summary}"),
    }
}

/// Returns the decision id that `entry` carries, if it is the chain log of a trade.
fn find_traded_decision(entry: &JournalEntry) -> Option<DecisionId> {
    let (JournalEntry::Chain(log) | JournalEntry::Reorged(log)) = entry else { return None };
    match log.event {
        ChainEvent::Traded { decision, .. } => Some(decision),
        _ => None,
    }
}

/// Returns the `stage` field of `entry`, or `None` if it is logged under its record kind.
fn get_stage_name(entry: &JournalEntry) -> Option<&'static str> {
    match entry {
        JournalEntry::Decision(_) => Some("validate"),
        JournalEntry::Approved { .. } | JournalEntry::Denied { .. } => Some("person"),
        JournalEntry::Signed { .. } => Some("sign"),
        JournalEntry::OutcomeUpdate(update) if update.outcome == DecisionOutcome::Expired => Some("person"),
        JournalEntry::OutcomeUpdate(_) => Some("submit"),
        JournalEntry::Chain(_) | JournalEntry::Reorged(_) => Some("reconcile"),
        _ => None,
    }
}

/// Logs the stages that preceded `decision`, at debug level.
///
/// They are logged from the record, because the decision's id is the record's hash and does not exist earlier.
fn log_decision_stages(strategy: Option<&str>, short_id: Option<&str>, decision: &Decision) {
    let log_stage = |stage: PipelineStage, message: &str| {
        tracing::debug!(strategy, decision = short_id, %stage, "{}", sanitize_text(message));
    };
    let input = &decision.input;
    log_stage(PipelineStage::Observe, &format!("read block {}", input.snapshot.block.number));
    for result in decision.transcript.iter().flat_map(|transcript| &transcript.research_results) {
        log_stage(PipelineStage::Research, &format!("`{}` is {}", result.source, result.freshness));
    }
    log_stage(PipelineStage::Plan, &format!("{}: {}", input.proposal.get_intent(), input.proposal.reason));
    match &input.quote {
        Some(Ok(quotes)) => log_stage(PipelineStage::Quote, &format!("quotes received: {}", quotes.len())),
        Some(Err(error)) => log_stage(PipelineStage::Quote, &error.message),
        None => {}
    }
    if let Some(review) = &input.review {
        log_stage(PipelineStage::Review, &format!("{}: {}", review.verdict, review.reason));
    }
}
