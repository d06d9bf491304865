//! Compares the account's events with the journal's records.

use std::collections::HashSet;

use alloy::primitives::B256;
use belay_chain::{ChainReader, RpcProvider};
use belay_core::{
    Amount, DecisionId, DecisionNumber,
    account::{SessionAction, Trade},
    chain_log::{ChainEvent, ChainLog},
    mandate::{AssetConfig, Mandate},
    paper,
    record::{Fill, JournalEntry},
};
use belay_journal::{DecisionStatus, Journal, RecordKind, StoredRecord};
use belay_strategy::{directory::Deployment, settings::Settings};
use eyre::{Result, bail, ensure};

use super::report::ChainMatchReport;

/// The number of blocks whose logs are held in memory at once.
const LOG_BATCH_BLOCK_COUNT: u64 = 100_000;

/// Matches `journal` against every event of the account in `deployment`.
///
/// An unrecorded trade after `last_covered_block` is counted but is not a problem. Pass an export's last block, or
/// `u64::MAX` for a live journal.
pub async fn match_chain(
    journal: &Journal,
    deployment: Option<Deployment>,
    settings: &Settings,
    last_covered_block: u64,
) -> Result<ChainMatchReport> {
    // The journal's head is read before the chain's, so a trade recorded in between is not reported as missing.
    let mut matcher = ChainMatcher::new(journal, last_covered_block)?;
    if let Some(Deployment { chain_id, account, start_block, .. }) = deployment {
        let rpc = RpcProvider::new(&settings.resolve_rpc_urls(chain_id)?, chain_id)?;
        let head = rpc.fetch_block_number().await?;
        ensure!(
            head >= start_block,
            "the node is at block {head}, but the account was deployed at block {start_block}"
        );
        let reader = ChainReader::new(rpc, &find_recorded_mandate(journal)?, Some(account), None);
        for from_block in (start_block..=head).step_by(LOG_BATCH_BLOCK_COUNT as usize) {
            let to_block = head.min(from_block + LOG_BATCH_BLOCK_COUNT - 1);
            for log in reader.fetch_logs(from_block, to_block).await? {
                matcher.match_log(&log)?;
            }
        }
        matcher.report.deployment = deployment;
        matcher.report.last_checked_block = head;
    } else if let Some(session) = journal.find_session_at(u64::MAX)? {
        if session.grant.key == paper::SESSION_KEY {
            return Ok(ChainMatchReport { is_paper: true, ..ChainMatchReport::default() });
        }
        ensure!(session.grant.number == 0, "the account's address is unknown; run `belay attach ADDRESS` to record it");
    }
    matcher.check_recorded_fills()?;
    Ok(matcher.report)
}

/// Returns the latest mandate record, or the latest session's mandate if there is no such record.
fn find_recorded_mandate(journal: &Journal) -> Result<Mandate> {
    let mut records = journal.list_latest_records(RecordKind::Session, u64::MAX, 1)?;
    records.extend(journal.list_latest_records(RecordKind::Mandate, u64::MAX, 1)?);
    match records.pop().map(|stored| stored.record.entry) {
        Some(JournalEntry::Mandate(mandate) | JournalEntry::Session { mandate, .. }) => Ok(*mandate),
        _ => bail!("the journal records no mandate"),
    }
}

/// A `Traded` event and its location on the chain.
struct OnChainTrade {
    block: u64,
    transaction: B256,
    decision_id: DecisionId,
    trade_nonce: u32,
    amount_in: Amount,
    amount_out: Amount,
}

impl OnChainTrade {
    /// Returns whether `fill` has this trade's transaction, assets and amounts.
    fn matches_fill(&self, fill: &Fill, asset_in: &AssetConfig, asset_out: &AssetConfig) -> bool {
        fill.transaction == self.transaction
            && fill.asset_in == asset_in.symbol
            && fill.asset_out == asset_out.symbol
            && fill.amount_in == self.amount_in.to_decimal(asset_in.decimals)
            && fill.amount_out == self.amount_out.to_decimal(asset_out.decimals)
    }
}

/// A trade that the agent signed, and the sequence number of its record.
struct SignedTrade<'a> {
    seq: u64,
    trade: &'a Trade,
}

/// A disagreement between an on-chain trade and the journal. It displays as a predicate of that trade.
#[derive(Debug, thiserror::Error)]
enum TradeMismatch {
    #[error(
        "matches no decision in the journal: the session key was used outside the agent, or the journal was rewritten"
    )]
    UnknownDecision,
    #[error("is a second trade for decision #{0}")]
    Duplicate(DecisionNumber),
    #[error("references decision #{0}, for which the agent signed no such trade")]
    NotSigned(DecisionNumber),
    #[error("differs from what the journal says decision #{0} traded")]
    DifferentFill(DecisionNumber),
    #[error("belongs to decision #{0}, which the journal says did not trade")]
    MissingFill(DecisionNumber),
}

/// Accumulates a [`ChainMatchReport`] from the account's logs.
struct ChainMatcher<'a> {
    journal: &'a Journal,
    last_covered_block: u64,
    /// The journal's head when matching started.
    last_seq: u64,
    /// The decisions whose trade was found on the chain or has been reported as missing.
    checked_decisions: HashSet<DecisionNumber>,
    report: ChainMatchReport,
}

impl<'a> ChainMatcher<'a> {
    fn new(journal: &'a Journal, last_covered_block: u64) -> Result<Self> {
        Ok(Self {
            journal,
            last_covered_block,
            last_seq: journal.read_head()?.seq,
            checked_decisions: HashSet::new(),
            report: ChainMatchReport::default(),
        })
    }

    fn match_log(&mut self, log: &ChainLog) -> Result<()> {
        let ChainLog { block, transaction, .. } = *log;
        match log.event {
            ChainEvent::Traded { decision, trade_nonce, amount_in, amount_out } => {
                let trade =
                    OnChainTrade { block, transaction, decision_id: decision, trade_nonce, amount_in, amount_out };
                if let Some(mismatch) = self.match_trade(&trade)? {
                    let problem = format!("the trade in {transaction} (block {block}) {mismatch}");
                    self.report.problems.add_problem(problem);
                }
            }
            ChainEvent::Granted { number, mandate_hash, .. } => {
                let recorded_session = self.journal.find_session(number)?;
                if recorded_session.is_some_and(|session| session.grant.mandate_hash != mandate_hash) {
                    let problem = format!("session {number} was granted with a different mandate than is recorded");
                    self.report.problems.add_problem(problem);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Counts `on_chain_trade` in the report, or returns its mismatch with the journal.
    fn match_trade(&mut self, on_chain_trade: &OnChainTrade) -> Result<Option<TradeMismatch>> {
        let Some(number) = self.journal.find_decision_number(on_chain_trade.decision_id)? else {
            if on_chain_trade.block > self.last_covered_block {
                self.report.post_export_trade_count += 1;
                return Ok(None);
            }
            return Ok(Some(TradeMismatch::UnknownDecision));
        };
        if !self.checked_decisions.insert(number) {
            return Ok(Some(TradeMismatch::Duplicate(number)));
        }
        let records = self.journal.list_decision_records(number)?;
        let Some(SignedTrade { seq, trade }) = find_signed_trade(&records, on_chain_trade) else {
            return Ok(Some(TradeMismatch::NotSigned(number)));
        };
        self.report.last_anchored_seq = self.report.last_anchored_seq.max(records[0].seq);

        let session = self.journal.find_session_at(seq)?;
        let Some(fill) = find_latest_fill(&records) else {
            if DecisionStatus::from_records(&records).is_some_and(|status| status.outcome.is_in_flight()) {
                self.report.unsettled_trade_count += 1;
                return Ok(None);
            }
            return Ok(Some(TradeMismatch::MissingFill(number)));
        };
        if let Some(session) = session
            && let Some(asset_in) = session.mandate.assets.get(trade.asset_in)
            && let Some(asset_out) = session.mandate.assets.get(trade.asset_out)
            && on_chain_trade.matches_fill(fill, asset_in, asset_out)
        {
            self.report.matched_trade_count += 1;
            return Ok(None);
        }
        Ok(Some(TradeMismatch::DifferentFill(number)))
    }

    /// Reports each fill in the journal that has no trade on the chain. Call it after every log is matched.
    fn check_recorded_fills(&mut self) -> Result<()> {
        self.journal.visit_records(RecordKind::OutcomeUpdate, 0, |stored| {
            let JournalEntry::OutcomeUpdate(update) = stored.record.entry else { return Ok(()) };
            let number = update.decision;
            if stored.seq > self.last_seq || !update.outcome.has_fill() || self.checked_decisions.contains(&number) {
                return Ok(());
            }
            // A later record can retract the fill, for example after a reorganisation.
            let records = self.journal.list_decision_records(number)?;
            if DecisionStatus::from_records(&records).is_none_or(|status| status.outcome.has_fill()) {
                self.checked_decisions.insert(number);
                let problem = format!("decision #{number} is recorded as a trade that the chain lacks");
                self.report.problems.add_problem(problem);
            }
            Ok(())
        })
    }
}

/// Finds the first signed trade in a decision's `records` that `on_chain_trade` fills.
fn find_signed_trade<'a>(records: &'a [StoredRecord], on_chain_trade: &OnChainTrade) -> Option<SignedTrade<'a>> {
    let OnChainTrade { trade_nonce, amount_in, amount_out, .. } = *on_chain_trade;
    for stored in records {
        if let JournalEntry::Signed { action, .. } = &stored.record.entry
            && let SessionAction::Trade(trade) = action.as_ref()
            && trade.is_filled_by(trade_nonce, amount_in, amount_out)
        {
            return Some(SignedTrade { seq: stored.seq, trade });
        }
    }
    None
}

/// Returns the fill of the latest outcome update in a decision's `records`. Earlier updates are superseded.
fn find_latest_fill(records: &[StoredRecord]) -> Option<&Fill> {
    for stored in records.iter().rev() {
        if let JournalEntry::OutcomeUpdate(update) = &stored.record.entry {
            return update.fill.as_ref();
        }
    }
    None
}
