//! Generates random grants, account states and session calls from a seed.

use alloy::primitives::{Address, Bytes};
use belay_core::{
    Amount, Bps, Seconds, Timestamp,
    account::{
        AccountError, AccountState, Approval, AssetIndex, AssetKind, BASE_ASSET, EquityThresholds, Grant, GrantedAsset,
        HaltReason, OraclePrices, Restriction, SequencerConfig, SessionAction, SessionCall, TURNOVER_WINDOW, Trade,
        precheck_call,
    },
    quote::Quote,
    snapshot::{AssetReading, Block, FeedRound, SequencerReading, Snapshot},
};
use rand::{
    RngExt,
    rngs::StdRng,
    seq::{IndexedMutRandom, IndexedRandom},
};

use crate::support::derive_key;

pub const START_TIME: Timestamp = Timestamp(1_800_000_000);
pub const SESSION_KEY_SEED: u8 = 1;
pub const APPROVER_KEY_SEED: u8 = 2;
/// The account stores amounts as `uint96`.
pub const MAX_STORED_AMOUNT: u128 = (1 << 96) - 1;
/// The largest balance or trade amount of a valid case.
const MAX_GENERATED_AMOUNT: Amount = Amount(1 << 110);

/// A session call, the state that it runs on, and what the venue exchanges for it.
#[derive(Clone, Debug)]
pub struct DifferentialCase {
    pub snapshot: Snapshot,
    pub call: SessionCall,
    pub quote: Quote,
}

impl DifferentialCase {
    pub fn run_precheck(&self, grant: &Grant) -> Result<AccountState, AccountError> {
        precheck_call(grant, &self.snapshot, &self.call, &self.quote)
    }
}

/// Chooses uniformly, so a repeated choice has a higher weight.
pub fn choose_value<T: Copy>(rng: &mut StdRng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

/// Generates a grant whose token, feed and venue addresses are zero.
pub fn generate_grant(rng: &mut StdRng) -> Grant {
    let base_decimals = choose_value(rng, &[6, 6, 6, 8, 18]);
    let equity = Amount(choose_value(rng, &[1, 10, 10_000, 100_000_000]) * 10u128.pow(base_decimals.into()));
    let asset_count = choose_value(rng, &[2, 2, 3, 3, 5, 8]);
    let assets = (0..asset_count).map(|index| generate_asset(rng, index, base_decimals)).collect();
    let turnover_cap = Bps(choose_value(rng, &[2000, 10_000, 30_000])).mul_floor(equity);
    Grant {
        start: START_TIME,
        expiry: START_TIME + choose_value(rng, &[TURNOVER_WINDOW, TURNOVER_WINDOW, 7 * TURNOVER_WINDOW]),
        key: derive_key(SESSION_KEY_SEED).address(),
        approver: derive_key(APPROVER_KEY_SEED).address(),
        sequencer: rng.random_bool(0.5).then_some(SequencerConfig { feed: Address::ZERO, grace_period: Seconds(3600) }),
        reference_equity: equity,
        turnover_cap,
        unsigned_cap: Bps(choose_value(rng, &[0, 5000, 8000, 8000, 10_000])).mul_floor(turnover_cap),
        loss_budget: Bps(choose_value(rng, &[1, 100, 100])).mul_floor(equity),
        order_cap: Bps(choose_value(rng, &[777, 2000, 2000, 10_000])),
        gas_budget: Amount(10u128.pow(16)),
        exit_gas_reserve: Amount(3 * 10u128.pow(15)),
        assets,
        venues: vec![Address::ZERO; rng.random_range(1..=2)],
        ..Grant::default()
    }
}

fn generate_asset(rng: &mut StdRng, index: AssetIndex, base_decimals: u8) -> GrantedAsset {
    let kinds = [AssetKind::Token, AssetKind::Token, AssetKind::Vault, AssetKind::Aave];
    let kind = if index == BASE_ASSET { AssetKind::Token } else { choose_value(rng, &kinds) };
    let token_decimals = choose_value(rng, &[2, 6, 8, 18, 18, 24]);
    let base_unit = 10u128.pow(base_decimals.into());
    GrantedAsset {
        kind,
        max_age: Seconds(choose_value(rng, &[60, 3900, 90_000])),
        tolerance: Bps(choose_value(rng, &[0, 1, 30, 100, 100, 500])),
        concentration_cap: Bps(choose_value(rng, &[3333, 6000, 10_000, 10_000])),
        band: Bps(choose_value(rng, &[0, 50, 500])),
        share_anchor: Amount(if kind == AssetKind::Vault { rng.random_range(base_unit / 2..base_unit * 2) } else { 0 }),
        decimals: if index == BASE_ASSET || kind == AssetKind::Aave { base_decimals } else { token_decimals },
        feed_decimals: if kind == AssetKind::Token { choose_value(rng, &[8, 8, 18]) } else { 0 },
        ..GrantedAsset::default()
    }
}

/// Generates a case that the account usually accepts.
pub fn generate_valid_case(rng: &mut StdRng, grant: &Grant) -> DifferentialCase {
    let time = Timestamp(rng.random_range(grant.start.0..grant.expiry.0));
    let snapshot = generate_snapshot(rng, grant, time);
    let (trade, quote) = generate_trade(rng, grant, &snapshot);
    let restrictions = [Restriction::Halt(HaltReason::Probing), Restriction::RequireSignature, Restriction::Revoke];
    let restriction = choose_value(rng, &restrictions);
    let action = if rng.random_bool(0.03) { SessionAction::Restrict(restriction) } else { SessionAction::Trade(trade) };
    let deadline = choose_value(rng, &[time, time + Seconds(300), Timestamp::MAX]);
    DifferentialCase { snapshot, call: SessionCall { grant: grant.number, deadline, action }, quote }
}

/// Generates fresh prices, and balances that split the grant's equity about evenly.
fn generate_snapshot(rng: &mut StdRng, grant: &Grant, time: Timestamp) -> Snapshot {
    let mut snapshot = Snapshot {
        block: Block { time, ..Block::default() },
        account: generate_account_state(rng, grant, time),
        assets: (0..grant.assets.len()).map(|index| generate_price_reading(rng, grant, index, time)).collect(),
        sequencer: Some(SequencerReading { is_up: true, since: START_TIME - TURNOVER_WINDOW }),
        ..Snapshot::default()
    };
    let prices = OraclePrices::from_snapshot(grant, &snapshot);
    for (index, reading) in snapshot.assets.iter_mut().enumerate() {
        let value = grant.reference_equity.mul_div(rng.random_range(500..1500), 1000 * grant.assets.len() as u128);
        reading.balance = Some(prices.convert_from_base(index, value).unwrap_or(value).min(MAX_GENERATED_AMOUNT));
    }
    snapshot
}

fn generate_account_state(rng: &mut StdRng, grant: &Grant, time: Timestamp) -> AccountState {
    let turnover = Bps(rng.random_range(0..5000)).mul_floor(grant.turnover_cap);
    let trade_nonce = rng.random_range(0..1000);
    let last_trade_time = Timestamp(rng.random_range(grant.start.0..=time.0));
    AccountState {
        grant: grant.number,
        trade_nonce,
        window_index: u32::try_from((last_trade_time - grant.start) / TURNOVER_WINDOW).unwrap(),
        turnover,
        unsigned_turnover: Bps(rng.random_range(0..=10_000)).mul_floor(turnover.min(grant.unsigned_cap)),
        loss: Bps(rng.random_range(0..10_000)).mul_floor(grant.loss_budget),
        thresholds: EquityThresholds {
            risk_threshold: Bps(rng.random_range(0..5000)).mul_floor(grant.reference_equity),
            ..EquityThresholds::default()
        },
        ..AccountState::default()
    }
}

fn generate_price_reading(rng: &mut StdRng, grant: &Grant, index: AssetIndex, time: Timestamp) -> AssetReading {
    let asset = &grant.assets[index];
    let dollar = 10u128.pow(asset.feed_decimals.into());
    let mean_price = match index {
        BASE_ASSET => dollar,
        _ => choose_value(rng, &[dollar / 1000, dollar, 2500 * dollar, 90_000 * dollar]),
    };
    let answer = Amount(rng.random_range(mean_price - mean_price / 10..=mean_price + mean_price / 10));
    let age = Seconds(rng.random_range(0..=asset.max_age.0));
    let (min_share_price, max_share_price) = asset.compute_share_price_band();
    AssetReading {
        round: Some(FeedRound { answer, updated_at: time - age }),
        share_price: Some(Amount(rng.random_range(min_share_price.0..=max_share_price.0))),
        ..AssetReading::default()
    }
}

/// Generates a trade, and a quote for it that is within the oracle tolerance.
fn generate_trade(rng: &mut StdRng, grant: &Grant, snapshot: &Snapshot) -> (Trade, Quote) {
    let asset_count = grant.assets.len();
    let asset_in = rng.random_range(0..asset_count);
    let asset_out = if asset_in != BASE_ASSET && rng.random_bool(0.3) {
        BASE_ASSET
    } else {
        (asset_in + rng.random_range(1..asset_count)) % asset_count
    };
    let balance = snapshot.assets[asset_in].balance.unwrap();
    let amount_in = if rng.random_bool(0.1) {
        Amount(rng.random_range(1..1000))
    } else {
        Bps(rng.random_range(1..2500)).mul_floor(balance)
    };

    let prices = OraclePrices::from_snapshot(grant, snapshot);
    let tolerance = grant.assets[asset_in].tolerance.max(grant.assets[asset_out].tolerance);
    let value_in = prices.convert_to_base(asset_in, amount_in).unwrap_or(amount_in);
    let value_out = Bps(10_010 - rng.random_range(0..=tolerance.0 + 9)).mul_floor(value_in);
    let amount_out = prices.convert_from_base(asset_out, value_out).unwrap_or(value_out).min(MAX_GENERATED_AMOUNT);

    let max_amount_in = choose_value(rng, &[amount_in, balance, balance + balance]);
    let min_amount_out = choose_value(rng, &[amount_out, Amount::ZERO, Amount::ZERO]);
    // The harness signs the approval once the addresses are known.
    let approval = rng.random_bool(0.3).then(|| Approval {
        max_amount_in,
        min_amount_out,
        expiry: grant.expiry,
        signature: Bytes::new(),
    });
    let trade = Trade {
        asset_in,
        asset_out,
        venue_index: rng.random_range(0..grant.venues.len()),
        route: 0,
        max_amount_in,
        min_amount_out,
        trade_nonce: snapshot.account.trade_nonce,
        approval,
    };
    (trade, Quote { route: 0, amount_in, amount_out })
}

/// Applies one random change that may make the account reject `case`.
pub fn inject_fault(rng: &mut StdRng, grant: &Grant, case: &mut DifferentialCase) {
    let DifferentialCase { snapshot, call, .. } = case;
    let state = &mut snapshot.account;
    let reading = snapshot.assets.choose_mut(rng).unwrap();
    match (rng.random_range(0..16), &mut call.action) {
        (0, _) => state.revoked = true,
        (1, _) => state.halt = Some(choose_value(rng, &[HaltReason::RiskThreshold, HaltReason::Drawdown])),
        (2, _) => state.signature_required = true,
        (3, _) => call.grant = choose_value(rng, &[0, grant.number - 1, grant.number + 1]),
        (4, _) => reading.balance = choose_value(rng, &[None, Some(Amount::ZERO), Some(Amount(1)), Some(Amount::MAX)]),
        (5, _) => {
            reading.round = None;
            reading.share_price = None;
        }
        (6, _) => {
            if let Some(round) = &mut reading.round {
                round.answer = choose_value(rng, &[Amount::ZERO, Amount(1), Amount::MAX]);
            }
        }
        (7, _) => {
            if let Some(round) = &mut reading.round {
                round.updated_at -= 2 * TURNOVER_WINDOW;
            }
        }
        (8, _) => {
            if let Some(share_price) = &mut reading.share_price {
                *share_price = Bps(choose_value(rng, &[4000, 16_000])).mul_floor(*share_price);
            }
        }
        (9, _) => {
            snapshot.sequencer = choose_value(rng, &[None, Some(SequencerReading { is_up: false, since: START_TIME })]);
        }
        (10, _) => snapshot.block.time = grant.expiry,
        (11, SessionAction::Trade(trade)) => {
            trade.trade_nonce = choose_value(rng, &[trade.trade_nonce.saturating_sub(1), trade.trade_nonce + 1]);
        }
        (12, SessionAction::Trade(trade)) => trade.asset_in = choose_value(rng, &[trade.asset_out, grant.assets.len()]),
        (13, SessionAction::Trade(trade)) => trade.asset_out = grant.assets.len(),
        (14, SessionAction::Trade(trade)) => trade.venue_index = grant.venues.len(),
        _ => state.loss = Amount(MAX_STORED_AMOUNT - 1),
    }
}
