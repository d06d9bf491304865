//! Finds pairs of cases that differ by one unit in one parameter and have different outcomes.

use std::mem::{discriminant, swap};

use belay_core::{
    Amount, Timestamp,
    account::{AssetIndex, BASE_ASSET, Grant, SessionAction},
};
use rand::{RngExt, rngs::StdRng};

use self::CaseParameter::*;
use super::cases::{DifferentialCase, MAX_STORED_AMOUNT, choose_value};

/// The upper end of the search for an amount or a price.
const MAX_SEARCH_AMOUNT: u128 = 1 << 113;

/// A numeric input of a case that the search varies.
#[derive(Clone, Copy)]
enum CaseParameter {
    /// Both amounts of the quote, at a constant price.
    TradeSize,
    AmountOut,
    RiskThreshold,
    Loss,
    Turnover,
    UnsignedTurnover,
    /// The block's time, with every feed updated at that time.
    BlockTime,
    Deadline,
    FeedUpdateTime,
    SequencerUpTime,
    ApprovalExpiry,
    Balance,
    SharePrice,
    FeedAnswer,
    MaxAmountIn,
    MinAmountOut,
    AmountIn,
}

/// The parameters to choose from. Those that the most checks depend on are listed twice.
const WEIGHTED_PARAMETERS: [CaseParameter; 19] = [
    TradeSize,
    TradeSize,
    AmountOut,
    RiskThreshold,
    Loss,
    Turnover,
    UnsignedTurnover,
    BlockTime,
    Deadline,
    FeedUpdateTime,
    SequencerUpTime,
    ApprovalExpiry,
    Balance,
    Balance,
    SharePrice,
    FeedAnswer,
    MaxAmountIn,
    MinAmountOut,
    AmountIn,
];

/// Bisects on one random parameter of `case` for a change of outcome, and returns the cases on either side of it.
///
/// Returns `None` if `case` is not a trade, or if both ends of the chosen interval have the same outcome.
pub fn find_boundary_cases(rng: &mut StdRng, grant: &Grant, case: &DifferentialCase) -> Option<[DifferentialCase; 2]> {
    let SessionAction::Trade(trade) = &case.call.action else { return None };
    let random_asset = rng.random_range(0..grant.assets.len());
    let asset =
        choose_value(rng, &[trade.asset_in, trade.asset_out, BASE_ASSET, random_asset]).min(grant.assets.len() - 1);
    let parameter = choose_value(rng, &WEIGHTED_PARAMETERS);
    let build_case = |value| replace_parameter(case, parameter, asset, value);
    let compute_outcome = |value| match build_case(value).run_precheck(grant) {
        Ok(state) => Ok((state.halt, state.window_index)),
        Err(error) => Err(discriminant(&error)),
    };

    let [mut start, mut end] = choose_search_interval(rng, grant, case, parameter, asset);
    if rng.random_bool(0.5) {
        swap(&mut start, &mut end);
    }
    let start_outcome = compute_outcome(start);
    if start_outcome == compute_outcome(end) {
        return None;
    }
    while start.abs_diff(end) > 1 {
        let midpoint = start.midpoint(end);
        if compute_outcome(midpoint) == start_outcome {
            start = midpoint;
        } else {
            end = midpoint;
        }
    }
    Some([build_case(start), build_case(end)])
}

/// Returns an interior value of `parameter` and one end of its range. The interior value can have any magnitude, so
/// that some seed finds each boundary in the range.
fn choose_search_interval(
    rng: &mut StdRng,
    grant: &Grant,
    case: &DifferentialCase,
    parameter: CaseParameter,
    asset: AssetIndex,
) -> [u128; 2] {
    let now = u128::from(case.snapshot.block.time.0);
    let (min, max) = match parameter {
        RiskThreshold | Loss => 0..=MAX_STORED_AMOUNT,
        Turnover => case.snapshot.account.unsigned_turnover.0..=grant.turnover_cap.0,
        UnsignedTurnover => 0..=grant.unsigned_cap.0,
        BlockTime => grant.start.0.into()..=u128::from(grant.expiry.0) + 1,
        Deadline | FeedUpdateTime | SequencerUpTime | ApprovalExpiry => 0..=now + 1,
        _ => 0..=MAX_SEARCH_AMOUNT,
    }
    .into_inner();
    let interior = match parameter {
        BlockTime => now,
        SharePrice => grant.assets[asset].share_anchor.0,
        Deadline | FeedUpdateTime | SequencerUpTime | ApprovalExpiry => {
            now - choose_value(rng, &[0, 60, 4000, 100_000])
        }
        _ => {
            let offset = rng.random_range(0..=max - min);
            min + (offset >> rng.random_range(0..=(max - min).max(1).ilog2()))
        }
    };
    [interior, choose_value(rng, &[min, max])]
}

/// Returns `case` with `parameter` set to `value`. `asset` selects the asset of a per-asset parameter.
fn replace_parameter(
    case: &DifferentialCase,
    parameter: CaseParameter,
    asset: AssetIndex,
    value: u128,
) -> DifferentialCase {
    let mut case = case.clone();
    let DifferentialCase { snapshot, call, quote } = &mut case;
    let SessionAction::Trade(trade) = &mut call.action else { unreachable!("only trades are searched") };
    let state = &mut snapshot.account;
    let reading = &mut snapshot.assets[asset];
    let amount = Amount(value);
    let time = Timestamp(u64::try_from(value).unwrap_or(u64::MAX));
    match parameter {
        TradeSize => {
            quote.amount_out = quote.amount_out.mul_div(value, quote.amount_in.0).min(Amount(MAX_SEARCH_AMOUNT));
            quote.amount_in = amount;
        }
        AmountOut => quote.amount_out = amount,
        RiskThreshold => state.thresholds.risk_threshold = amount,
        Loss => state.loss = amount,
        Turnover => state.turnover = amount,
        UnsignedTurnover => {
            state.unsigned_turnover = amount;
            state.turnover = state.turnover.max(amount);
        }
        BlockTime => {
            snapshot.block.time = time;
            for round in snapshot.assets.iter_mut().flat_map(|reading| &mut reading.round) {
                round.updated_at = time;
            }
        }
        Deadline => call.deadline = time,
        FeedUpdateTime if let Some(round) = &mut reading.round => round.updated_at = time,
        SequencerUpTime if let Some(sequencer) = &mut snapshot.sequencer => sequencer.since = time,
        ApprovalExpiry if let Some(approval) = &mut trade.approval => approval.expiry = time,
        FeedAnswer if let Some(round) = &mut reading.round => round.answer = amount,
        FeedUpdateTime | SequencerUpTime | ApprovalExpiry | FeedAnswer => {}
        Balance => reading.balance = Some(amount),
        SharePrice => reading.share_price = Some(amount),
        MaxAmountIn => trade.max_amount_in = amount,
        MinAmountOut => trade.min_amount_out = amount,
        AmountIn => quote.amount_in = amount,
    }
    case
}
