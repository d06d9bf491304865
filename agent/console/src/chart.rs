//! Equity over time, from a bounded sample of the journal.

use std::collections::BTreeSet;

use belay_core::{
    Amount, DecisionNumber, Seconds, Timestamp,
    account::BASE_ASSET,
    mandate::Mandate,
    record::{Holdings, JournalEntry},
};
use belay_journal::{Journal, RecordKind, StoredRecord};
use belay_owner::ladder::read_baseline_curve;
use belay_strategy::directory::StrategyDirectory;
use eyre::Result;
use rust_decimal::Decimal;
use serde::Serialize;

const MAX_POINTS: u64 = 240;
/// The baseline records its holdings up to this long after the strategy does.
const MAX_BASELINE_LAG: Seconds = Seconds::MINUTE;
const MAX_TRADES: usize = 100;
/// One trade can have several outcome records.
const MAX_OUTCOME_RECORDS: usize = 4 * MAX_TRADES;

/// The data of the equity chart. Both lists are oldest first, and amounts are in the base asset.
#[derive(Debug, Default, Serialize)]
pub(crate) struct EquityChart {
    /// Whether the baseline series is the mandate's baseline planner. Otherwise it is buy-and-hold.
    has_baseline: bool,
    points: Vec<EquityPoint>,
    trades: Vec<TradeMarker>,
}

#[derive(Debug, Serialize)]
struct EquityPoint {
    time: Timestamp,
    equity: Option<Decimal>,
    baseline: Option<Decimal>,
    goal: Option<Decimal>,
    risk_threshold: Decimal,
}

#[derive(Debug, Serialize)]
struct TradeMarker {
    decision: DecisionNumber,
    time: Timestamp,
    is_sale: bool,
    equity: Option<Decimal>,
    summary: String,
}

/// Computes the baseline's equity as a multiple of capital at each sampled time, oldest first.
struct BaselineSeries {
    /// The paper baseline's multiples over time. Empty if none runs.
    curve: Vec<(Timestamp, Decimal)>,
    /// Aligns `curve` with the strategy's equity at its first point, since the baseline restarts at each level.
    scale: Option<Decimal>,
    /// The first holdings with every price, from which buy-and-hold is measured.
    first_holdings: Option<Holdings>,
}

impl BaselineSeries {
    fn compute_multiple(&mut self, time: Timestamp, holdings: &Holdings, capital: Decimal) -> Option<Decimal> {
        if self.curve.is_empty() {
            if self.first_holdings.is_none() && holdings.assets.iter().all(|asset| asset.price.is_some()) {
                self.first_holdings = Some(holdings.clone());
            }
            return compute_buy_and_hold_multiple(self.first_holdings.as_ref()?, holdings);
        }
        let point_count = self.curve.partition_point(|(point_time, _)| *point_time <= time + MAX_BASELINE_LAG);
        let &(_, multiple) = self.curve[..point_count].last()?;
        self.scale = self.scale.or_else(|| holdings.equity?.checked_div(capital * multiple));
        self.scale?.checked_mul(multiple)
    }
}

impl EquityChart {
    /// Builds the chart from `journal`, with the paper baseline of `directory` if one runs.
    pub fn from_journal(directory: &StrategyDirectory, journal: &Journal) -> Result<Self> {
        let Some(session) = journal.find_session_at(u64::MAX)? else { return Ok(Self::default()) };
        let curve = read_baseline_curve(directory, MAX_POINTS)?;
        let has_baseline = !curve.is_empty();
        let baseline = BaselineSeries { curve, scale: None, first_holdings: None };
        Ok(Self {
            has_baseline,
            points: sample_equity_points(journal, &session.mandate, baseline)?,
            trades: list_trade_markers(journal, &session.mandate)?,
        })
    }
}

fn sample_equity_points(
    journal: &Journal,
    mandate: &Mandate,
    mut baseline: BaselineSeries,
) -> Result<Vec<EquityPoint>> {
    let to_decimal = |amount: Amount| amount.to_decimal(mandate.assets[BASE_ASSET].decimals).normalize();
    let mut points = Vec::new();
    for StoredRecord { record, .. } in journal.sample_records(RecordKind::Holdings, 0, MAX_POINTS)? {
        let JournalEntry::Holdings(holdings) = record.entry else { continue };
        let thresholds = holdings.thresholds;
        // Capital is zero before the first grant and after a full withdrawal.
        if thresholds.capital.is_zero() {
            continue;
        }
        let capital = to_decimal(thresholds.capital);
        let baseline_multiple = baseline.compute_multiple(record.time, &holdings, capital);
        points.push(EquityPoint {
            time: record.time,
            equity: holdings.equity,
            baseline: baseline_multiple.and_then(|multiple| Some(multiple.checked_mul(capital)?.round_dp(6))),
            goal: (!thresholds.goal.is_zero()).then(|| to_decimal(thresholds.goal)),
            risk_threshold: to_decimal(thresholds.risk_threshold),
        });
    }
    Ok(points)
}

fn list_trade_markers(journal: &Journal, mandate: &Mandate) -> Result<Vec<TradeMarker>> {
    let mut markers = Vec::new();
    let mut visited_decisions = BTreeSet::new();
    for StoredRecord { record, .. } in
        journal.list_latest_records(RecordKind::OutcomeUpdate, u64::MAX, MAX_OUTCOME_RECORDS)?
    {
        // Only a decision's latest outcome counts, because a reorg may have removed its trade.
        if let JournalEntry::OutcomeUpdate(update) = &record.entry
            && visited_decisions.insert(update.decision)
            && let Some(fill) = &update.fill
            && markers.len() < MAX_TRADES
        {
            markers.push(TradeMarker {
                decision: update.decision,
                time: record.time,
                is_sale: fill.asset_out == mandate.assets[BASE_ASSET].symbol,
                equity: fill.holdings_after.equity,
                summary: belay_journal::summarize_record(&record, Some(mandate)),
            });
        }
    }
    markers.reverse();
    Ok(markers)
}

/// Returns the mean ratio of `current` to `initial` price over every asset but the base.
fn compute_buy_and_hold_multiple(initial: &Holdings, current: &Holdings) -> Option<Decimal> {
    let initial_assets = initial.assets.get(BASE_ASSET + 1..)?;
    let price_ratios = initial_assets.iter().map(|initial_asset| {
        let current_asset = current.assets.iter().find(|asset| asset.symbol == initial_asset.symbol)?;
        current_asset.price?.checked_div(initial_asset.price?)
    });
    Some(price_ratios.sum::<Option<Decimal>>()?.checked_div(initial_assets.len().into())?.round_dp(8))
}

#[cfg(test)]
mod tests {
    use belay_core::{account::EquityThresholds, lifecycle::StrategyState, record::JournalRecord};

    use super::*;

    fn build_holdings_record(block: u64) -> JournalRecord {
        let thresholds = EquityThresholds::default();
        let holdings = Holdings { block, equity: None, liquid_equity: None, thresholds, assets: Vec::new() };
        let entry = JournalEntry::Holdings(Box::new(holdings));
        JournalRecord { time: Timestamp(block), state: StrategyState::Active, entry }
    }

    #[test]
    fn samples_long_journal_evenly_from_first_to_last_record() {
        let journal = Journal::open_temporary().unwrap();
        let sample_after = |seq| journal.sample_records(RecordKind::Holdings, seq, MAX_POINTS).unwrap();

        journal.append_records(&(1..=100).map(build_holdings_record).collect::<Vec<_>>()).unwrap();
        assert_eq!(sample_after(0).len(), 100);
        assert_eq!(sample_after(90).len(), 10);

        journal.append_records(&(101..=5_000).map(build_holdings_record).collect::<Vec<_>>()).unwrap();
        let times: Vec<_> = sample_after(0).iter().map(|stored| stored.record.time.0).collect();
        assert_eq!(times.len() as u64, MAX_POINTS);
        assert_eq!(times.first(), Some(&1));
        assert_eq!(times.last(), Some(&5_000));
        assert!(times.array_windows().all(|[earlier, later]| (20..=21).contains(&(later - earlier))), "{times:?}");
    }
}
