//! The lines of each section of an explanation. The caller sanitizes them.

use belay_core::{
    Timestamp,
    account::AssetIndex,
    paper,
    proposal::{LlmTranscript, Verdict},
    record::{Decision, JournalEntry, JournalRecord, OutcomeUpdate},
    risk::{CheckOutcome, RiskCheckInput},
    session::Session,
    snapshot::{MarketReading, Snapshot},
    text::{format_duration, format_ether, format_timestamp, round_amount},
};

use crate::{
    formatter::{AssetFormatter, append_detail, format_holdings, format_outcome_update, format_proposal},
    row::StoredRecord,
};

const MAX_RESEARCH_EXCERPT_CHARS: usize = 200;

pub(super) fn describe_proposal(time: Timestamp, input: &RiskCheckInput) -> Vec<String> {
    let proposal = &input.proposal;
    let mut lines = vec![format!("{}, by {}: {}", format_timestamp(time), input.origin, format_proposal(proposal))];
    lines.extend(input.parent_decision.map(|parent| format!("continues decision #{parent}")));
    if !proposal.reason.is_empty() {
        lines.push(format!("reason: {}", proposal.reason));
    }
    if let Some(action) = &proposal.action {
        if !action.rationale.is_empty() && action.rationale != proposal.reason {
            lines.push(format!("rationale: {}", action.rationale));
        }
        lines.extend(action.stop_loss.map(|price| format!("stop-loss at {}", round_amount(price))));
        lines.extend(action.take_profit.map(|price| format!("take-profit at {}", round_amount(price))));
        lines.extend(action.execution.max_slippage.map(|slippage| format!("maximum slippage {slippage}")));
    }
    for citation in &proposal.citations {
        lines.push(format!("cites {} = {}", citation.fact, citation.value.normalize()));
    }
    for alternative in &proposal.alternatives {
        lines.push(format!("alternative: {alternative}"));
    }
    lines
}

pub(super) fn describe_mandate(session_record: Option<&StoredRecord>) -> Vec<String> {
    let entry = session_record.map(|stored| &stored.record.entry);
    let Some(JournalEntry::Session { mandate, grant, author }) = entry else {
        return vec!["no mandate is recorded before this decision: run `belay verify`".into()];
    };
    let session = match grant.number {
        0 => "draft: no session is granted".into(),
        number if grant.key == paper::SESSION_KEY => format!("paper session {number}: its trades are simulated"),
        number => {
            let start = format_timestamp(grant.start);
            let expiry = format_timestamp(grant.expiry);
            format!("session {number}, from {start} until {expiry}, authorised by {author}")
        }
    };
    vec![format!("hash {}", mandate.compute_hash()), session]
}

pub(super) fn describe_transcript(transcript: &LlmTranscript) -> Vec<String> {
    let LlmTranscript { model, token_count, research_results, .. } = transcript;
    let mut lines = vec![format!("{model} used {token_count} tokens; --json shows the prompt and the response")];
    for result in research_results {
        let content = result.value.as_deref().unwrap_or_default();
        let excerpt: String = content.chars().take(MAX_RESEARCH_EXCERPT_CHARS).collect();
        let source = format!("research source {} ({}, {})", result.source, result.trust, result.freshness);
        lines.push(append_detail(source, &excerpt));
    }
    lines
}

pub(super) fn describe_inputs(decision: &Decision, session: Option<&Session>) -> Vec<String> {
    let RiskCheckInput { snapshot, context, .. } = &decision.input;
    let formatter = AssetFormatter::from_session(session);
    let state_reason = context.state_reason.as_deref().unwrap_or_default();
    let mut lines = vec![
        format!("block {} at {}", snapshot.block.number, format_timestamp(snapshot.block.time)),
        append_detail(format!("state {}, level {}", context.state, context.level), state_reason),
    ];
    if let Some(reason) = &context.chain_outage {
        lines.push(format!("chain unavailable, so these inputs are stale: {reason}"));
    }
    if let Some(reason) = &context.unreconciled_reason {
        lines.push(format!("not reconciled: {reason}"));
    }
    lines.extend((0..snapshot.assets.len()).map(|asset| describe_asset(snapshot, asset, session)));
    if let Some(sequencer) = snapshot.sequencer {
        let status = if sequencer.is_up { "up" } else { "down" };
        lines.push(format!("sequencer {status} since {}", format_timestamp(sequencer.since)));
    }
    let account = &snapshot.account;
    lines.push(format!(
        "risk threshold {}; budgets used: turnover {}, loss {}, gas {}",
        formatter.format_base_amount(account.thresholds.risk_threshold),
        formatter.format_base_amount(account.turnover),
        formatter.format_base_amount(account.loss),
        format_ether(account.gas_spent),
    ));
    lines.extend(account.halt.map(|reason| format!("halted on-chain, because {reason}")));
    lines.extend(describe_quote(decision, formatter));
    lines
}

fn describe_asset(snapshot: &Snapshot, asset: AssetIndex, session: Option<&Session>) -> String {
    let reading = &snapshot.assets[asset];
    let formatter = AssetFormatter::from_session(session);
    let granted_asset = session.and_then(|session| session.grant.assets.get(asset));
    let mut parts = vec![match reading.balance {
        Some(balance) => format!("balance {}", formatter.format_amount(balance, asset)),
        None => format!("{} balance unavailable", formatter.format_asset_name(asset)),
    }];
    if let Some(round) = reading.round {
        let feed_decimals = granted_asset.map_or(0, |granted| granted.feed_decimals);
        let price = round_amount(round.answer.to_decimal(feed_decimals));
        let age = format_duration(snapshot.block.time.saturating_duration_since(round.updated_at));
        parts.push(format!("feed price ${price}, {age} old"));
    } else if !granted_asset.is_some_and(|granted| granted.kind.is_lending()) {
        parts.push("feed price unavailable".into());
    }
    parts.extend(reading.pool_price.map(|price| format!("pool price {}", formatter.format_base_amount(price))));
    parts.extend(reading.share_price.map(|price| format!("share price {}", formatter.format_base_amount(price))));
    if let Some(MarketReading { supply_rate, utilisation, withdrawable, .. }) = reading.market {
        parts.extend(supply_rate.map(|rate| format!("supply rate {rate}")));
        parts.extend(utilisation.map(|utilisation| format!("utilisation {utilisation}")));
        parts.extend(withdrawable.map(|amount| format!("withdrawable {}", formatter.format_base_amount(amount))));
    }
    parts.join("; ")
}

/// Returns `None` if the evaluation ended before it requested a quote.
fn describe_quote(decision: &Decision, formatter: AssetFormatter) -> Option<String> {
    let order = decision.result.order?;
    Some(match decision.input.quote.as_ref()?.as_deref() {
        Ok([quote, ..]) => format!(
            "quote: {} for {}",
            formatter.format_amount(quote.amount_out, order.asset_out),
            formatter.format_amount(quote.amount_in, order.asset_in)
        ),
        Ok([]) => "quote: the venue cannot fill any part of the order".into(),
        Err(reason) => format!("no quote: {reason}"),
    })
}

/// Lists the checks in order. Consecutive checks of one stage that passed without a detail share a line.
pub(super) fn describe_checks(decision: &Decision) -> Vec<String> {
    let is_plain_pass = |check: &CheckOutcome| check.verdict == Verdict::Pass && check.detail.is_empty();
    let can_share_line = |left: &CheckOutcome, right: &CheckOutcome| {
        is_plain_pass(left) && is_plain_pass(right) && left.kind.get_stage() == right.kind.get_stage()
    };
    let mut lines = Vec::new();
    for group in decision.result.checks.chunk_by(can_share_line) {
        let names: Vec<_> = group.iter().map(|check| check.kind.to_string()).collect();
        let CheckOutcome { kind, verdict, detail } = &group[0];
        lines.push(append_detail(format!("{verdict:<10}{:<20}{}", kind.get_stage(), names.join(", ")), detail));
    }
    if let Some(review) = &decision.input.review {
        lines.push(append_detail(format!("the second model's verdict is {}", review.verdict), &review.reason));
    }
    if lines.is_empty() {
        lines.push("none, because no trade was proposed".into());
    }
    lines
}

pub(super) fn describe_outcome_update(time: Timestamp, update: &OutcomeUpdate) -> Vec<String> {
    let mut lines = vec![format!("{}: {}", format_timestamp(time), format_outcome_update(update))];
    if let Some(fill) = &update.fill {
        lines.push(format!("  block {}, transaction {}", fill.block, fill.transaction));
    }
    lines.extend(update.gas_cost.map(|gas_cost| format!("  gas cost {}", format_ether(gas_cost))));
    lines
}

pub(super) fn describe_final_state(last_record: &JournalRecord) -> String {
    let state = last_record.state;
    match &last_record.entry {
        JournalEntry::OutcomeUpdate(update) if let Some(fill) = &update.fill => {
            format!("state {state}; {}", format_holdings(&fill.holdings_after))
        }
        _ => format!("state {state}"),
    }
}
