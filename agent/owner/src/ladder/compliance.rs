//! Collects the current level's promotion evidence from the journals.

use belay_core::{
    Seconds, Timestamp,
    account::BASE_ASSET,
    chain_log::ChainEvent,
    ladder::{ComplianceStats, MissingEvidence, PortfolioTracker},
    mandate::{AutonomyLevel, Mandate},
    proposal::Verdict,
    record::{JournalEntry, JournalRecord},
    risk::{ProposalOrigin, RiskCheckInput},
};
use belay_journal::{Journal, RecordKind};
use belay_strategy::{
    directory::{PaperRole, StrategyDirectory},
    level_state::{LevelState, open_existing_journal},
    paper_run::PaperRun,
};
use eyre::Result;
use rust_decimal::Decimal;

const RECORD_BATCH_SIZE: usize = 512;
/// How much later than the strategy's agent its baseline can start.
const MAX_BASELINE_START_DELAY: Seconds = Seconds::from_minutes(1);

/// The records of `journal` after `after_seq`, all of which were produced under the planner of `mandate`.
struct JournalSegment {
    journal: Journal,
    after_seq: u64,
    mandate: Mandate,
}

/// How the risk checks authorised an on-chain trade.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TradeAuthorisation {
    /// No decision that passed the checks matches the trade.
    Breach,
    /// The trade passed the checks, but does not count as an approved trade of the planner.
    Passed,
    /// The trade passed the checks with an approval, and counts toward a promotion.
    Approved,
}

/// Computes the statistics of the current level. The inner error is the reason that no records qualify.
pub(super) fn read_compliance_stats(
    directory: &StrategyDirectory,
    level_state: &LevelState,
    draft: &Mandate,
) -> Result<Result<ComplianceStats, MissingEvidence>> {
    let segment = match JournalSegment::open_evidence_segment(directory, level_state, draft)? {
        Ok(segment) => segment,
        Err(reason) => return Ok(Err(reason)),
    };
    let baseline_segment = JournalSegment::open_paper_segment(directory, level_state, PaperRole::Baseline)?;
    let baseline_tracker = match &baseline_segment {
        Some(baseline_segment) => Some(baseline_segment.build_tracker(Timestamp::EPOCH, |_| Ok(()))?),
        None => None,
    };
    let baseline_start = baseline_tracker.as_ref().and_then(PortfolioTracker::get_window_start).unwrap_or_default();
    let window_start = baseline_start.saturating_sub(MAX_BASELINE_START_DELAY);

    let mut stats = ComplianceStats::default();
    let tracker = segment.build_tracker(window_start, |record| segment.count_record(record, &mut stats))?;
    stats.active_duration = tracker.active_duration;
    stats.performance = baseline_tracker.and_then(|baseline| tracker.compare_with_baseline(&baseline));
    stats.journal_error = segment.journal.verify()?.problems.messages.into_iter().next();
    Ok(Ok(stats))
}

/// Samples the baseline's equity as a multiple of its capital, at up to `max_sample_count` times in the current level.
///
/// The result is empty if no baseline has started at this level.
pub fn read_baseline_curve(directory: &StrategyDirectory, max_sample_count: u64) -> Result<Vec<(Timestamp, Decimal)>> {
    let level_state = LevelState::read(directory)?;
    let Some(segment) = JournalSegment::open_paper_segment(directory, &level_state, PaperRole::Baseline)? else {
        return Ok(Vec::new());
    };
    let base_decimals = segment.mandate.assets[BASE_ASSET].decimals;
    let mut curve = Vec::new();
    for stored in segment.journal.sample_records(RecordKind::Holdings, segment.after_seq, max_sample_count)? {
        if let JournalEntry::Holdings(holdings) = &stored.record.entry
            && let Some(equity) = holdings.equity
            && let Some(multiple) = equity.checked_div(holdings.thresholds.capital.to_decimal(base_decimals))
        {
            curve.push((stored.record.time, multiple));
        }
    }
    Ok(curve)
}

impl JournalSegment {
    /// Opens the records that count as evidence for `draft`: the paper run's at `shadow`, otherwise the live journal's.
    fn open_evidence_segment(
        directory: &StrategyDirectory,
        level_state: &LevelState,
        draft: &Mandate,
    ) -> Result<Result<Self, MissingEvidence>> {
        if level_state.level == AutonomyLevel::Shadow {
            let segment = Self::open_paper_segment(directory, level_state, PaperRole::Planner)?;
            return Ok(segment.ok_or(MissingEvidence::NoPaperRun));
        }
        let Some(mandate) = &level_state.granted_mandate else {
            return Ok(Err(MissingEvidence::NoSession));
        };
        if !draft.planning.has_same_planner(&mandate.planning) {
            return Ok(Err(MissingEvidence::PlannerChanged));
        }
        let Some(journal) = open_existing_journal(&directory.to_live())? else {
            return Ok(Err(MissingEvidence::NoJournal));
        };
        Ok(Ok(Self { journal, after_seq: level_state.after_seq, mandate: mandate.clone() }))
    }

    /// Opens the paper run of `role` that `level_state` requires. Returns `None` if that run has not started.
    fn open_paper_segment(
        directory: &StrategyDirectory,
        level_state: &LevelState,
        role: PaperRole,
    ) -> Result<Option<Self>> {
        let Some(journal) = open_existing_journal(&directory.with_paper_role(role))? else { return Ok(None) };
        let expected_run = PaperRun::from_level_state(level_state, || directory.read_mandate(), role)?;
        let stored_run = PaperRun::load_from_journal(&journal)?.filter(|run| run.has_same_key(&expected_run));
        Ok(stored_run.map(|run| Self { journal, after_seq: run.after_seq, mandate: run.mandate }))
    }

    /// Tracks the portfolio's performance from `window_start`, and passes every record to `visit_record`.
    fn build_tracker(
        &self,
        window_start: Timestamp,
        mut visit_record: impl FnMut(&JournalRecord) -> Result<()>,
    ) -> Result<PortfolioTracker<'_>> {
        let mut tracker = PortfolioTracker::new(&self.mandate, window_start);
        let mut last_seq = self.after_seq;
        loop {
            let batch = self.journal.list_records_after(last_seq, RECORD_BATCH_SIZE)?;
            for stored in &batch {
                last_seq = stored.seq;
                tracker.add_record(&stored.record);
                visit_record(&stored.record)?;
            }
            if batch.len() < RECORD_BATCH_SIZE {
                return Ok(tracker);
            }
        }
    }

    fn count_record(&self, record: &JournalRecord, stats: &mut ComplianceStats) -> Result<()> {
        match &record.entry {
            // An approved decision is recorded again with its approval, so only its first record counts.
            JournalEntry::Decision(decision) if decision.input.signed_approval.is_none() => {
                stats.decision_count += 1;
                if decision.input.proposal.reason.trim().is_empty() {
                    stats.unexplained_count += 1;
                }
            }
            JournalEntry::Chain(log) if let Some(authorisation) = self.classify_trade(&log.event)? => {
                update_trade_counts(stats, authorisation, |count| count.saturating_add(1));
            }
            JournalEntry::Reorged(log) if let Some(authorisation) = self.classify_trade(&log.event)? => {
                update_trade_counts(stats, authorisation, |count| count.saturating_sub(1));
            }
            _ => {}
        }
        Ok(())
    }

    /// Looks up how the trade in `event` was authorised. Returns `None` if `event` is not a trade.
    fn classify_trade(&self, event: &ChainEvent) -> Result<Option<TradeAuthorisation>> {
        let ChainEvent::Traded { decision: decision_id, trade_nonce, amount_in, amount_out } = *event else {
            return Ok(None);
        };
        let Some(number) = self.journal.find_decision_number(decision_id)? else {
            return Ok(Some(TradeAuthorisation::Breach));
        };
        for stored in self.journal.list_decision_records(number)? {
            if let JournalEntry::Decision(decision) = &stored.record.entry
                && decision.result.verdict == Verdict::Pass
                && let Some(trade) = &decision.result.trade
                && trade.is_filled_by(trade_nonce, amount_in, amount_out)
            {
                return Ok(Some(self.classify_passed_decision(&decision.input)));
            }
        }
        Ok(Some(TradeAuthorisation::Breach))
    }

    fn classify_passed_decision(&self, input: &RiskCheckInput) -> TradeAuthorisation {
        // The operator's proposals are evidence only if the strategy has no other source of proposals.
        let is_evidence = input.origin != ProposalOrigin::Operator || self.mandate.planning.is_operator_only();
        if is_evidence && input.signed_approval.is_some() {
            TradeAuthorisation::Approved
        } else {
            TradeAuthorisation::Passed
        }
    }
}

/// Applies `update_count` to each counter in `stats` that includes a trade with `authorisation`.
fn update_trade_counts(stats: &mut ComplianceStats, authorisation: TradeAuthorisation, update_count: fn(u64) -> u64) {
    stats.trade_count = update_count(stats.trade_count);
    match authorisation {
        TradeAuthorisation::Breach => stats.breach_count = update_count(stats.breach_count),
        TradeAuthorisation::Approved => stats.approved_trade_count = update_count(stats.approved_trade_count),
        TradeAuthorisation::Passed => {}
    }
}
