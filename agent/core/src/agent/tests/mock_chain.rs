//! A chain with one account and one venue, which tests edit directly.

use alloy_primitives::{B256, U256};
use rust_decimal::{Decimal, dec};

use crate::{
    Amount, Bps, DecisionId, Seconds, Timestamp,
    account::{AssetIndex, BASE_ASSET, Grant, OraclePrices, Restriction, SessionAction, SessionCall, precheck_call},
    chain_log::{ChainEvent, ChainLog},
    mandate::{AssetConfig, Mandate},
    quote::{Order, Quote},
    snapshot::{AssetReading, Block, FeedRound, GasReading, MarketReading, SequencerReading, Snapshot},
};

pub const FEED_DECIMALS: u8 = 8;
const START_TIME: Timestamp = Timestamp(1_800_000_000);
const ONE_ETHER: Amount = Amount(10u128.pow(18));

/// Returns how far below the oracle price the venue pays, in basis points, for an order's value.
pub type PriceImpact = fn(Amount) -> u128;

pub fn to_usdc(amount: Decimal) -> Amount {
    Amount::from_decimal_floor(amount, 6).unwrap()
}

pub fn to_feed_answer(usd_price: Decimal) -> Amount {
    Amount::from_decimal_floor(usd_price, FEED_DECIMALS).unwrap()
}

pub struct SignedOperation {
    pub call: SessionCall,
    pub decision_id: DecisionId,
    pub hash: B256,
}

#[derive(Clone)]
pub struct MockChain {
    pub snapshot: Snapshot,
    pub logs: Vec<ChainLog>,
}

impl MockChain {
    /// Creates an account that holds the mandate's capital and has no grant. Every volatile asset costs 2,000 dollars.
    pub fn new(mandate: &Mandate) -> Self {
        let build_round = |usd_price| FeedRound { answer: to_feed_answer(usd_price), updated_at: START_TIME };
        let build_reading = |(asset, config): (AssetIndex, &AssetConfig)| {
            let is_base = asset == BASE_ASSET;
            let is_lending = config.kind.is_lending();
            AssetReading {
                balance: Some(if is_base { mandate.to_thresholds().capital } else { Amount::ZERO }),
                round: (!is_lending).then(|| build_round(if is_base { dec!(1) } else { dec!(2000) })),
                pool_price: None,
                share_price: Some(to_usdc(dec!(1))),
                market: is_lending.then_some(MarketReading {
                    utilisation: Some(Bps::from_percent(50)),
                    withdrawable: Some(Amount::MAX),
                    total_supplied: Some(to_usdc(dec!(1_000_000))),
                    ..MarketReading::default()
                }),
            }
        };
        let snapshot = Snapshot {
            block: Block { number: 1, hash: B256::ZERO, time: START_TIME },
            assets: mandate.assets.iter().enumerate().map(build_reading).collect(),
            gas: GasReading {
                price: Amount(1_000_000),
                deposit: ONE_ETHER,
                relay_balance: ONE_ETHER,
                native_round: Some(build_round(dec!(2000))),
            },
            sequencer: Some(SequencerReading { is_up: true, since: Timestamp(1) }),
            ..Snapshot::default()
        };
        Self { snapshot, logs: Vec::new() }
    }

    /// Starts a block that is `duration` after the previous one. Fresh feeds stay fresh.
    pub fn advance_block(&mut self, duration: Seconds) {
        let snapshot = &mut self.snapshot;
        let previous_time = snapshot.block.time;
        snapshot.block.number += 1;
        snapshot.block.time += duration;
        let asset_rounds = snapshot.assets.iter_mut().filter_map(|asset| asset.round.as_mut());
        for round in asset_rounds.chain(&mut snapshot.gas.native_round) {
            if round.updated_at == previous_time {
                round.updated_at += duration;
            }
        }
    }

    /// Adds a log to the next block. `unique_number` becomes its transaction hash and its index.
    pub fn emit_log(&mut self, unique_number: u64, event: ChainEvent) {
        let block = self.snapshot.block.number + 1;
        let transaction = U256::from(unique_number).into();
        self.logs.push(ChainLog { block, transaction, log_index: unique_number, event });
    }

    pub fn quote_order(&self, grant: &Grant, price_impact: PriceImpact, order: &Order) -> Option<Quote> {
        let prices = OraclePrices::from_snapshot(grant, &self.snapshot);
        let liquidity = self.snapshot.assets[order.asset_in].market.and_then(|market| market.withdrawable);
        let amount_in = order.amount.min(prices.convert_from_base(order.asset_in, liquidity.unwrap_or(Amount::MAX))?);
        let value_in = prices.convert_to_base(order.asset_in, amount_in)?;
        let value_out = value_in.mul_div(10_000 - price_impact(value_in), 10_000);
        let amount_out = prices.convert_from_base(order.asset_out, value_out)?;
        (!amount_in.is_zero()).then_some(Quote { route: 500, amount_in, amount_out })
    }

    /// Applies `operation` as the account would, and returns the events to emit.
    pub fn execute_operation(
        &mut self,
        grant: &Grant,
        price_impact: PriceImpact,
        operation: &SignedOperation,
    ) -> Vec<ChainEvent> {
        let mut events = Vec::new();
        let mut revert_reason = None;
        match &operation.call.action {
            SessionAction::Restrict(Restriction::Halt(reason)) => self.snapshot.account.halt = Some(*reason),
            SessionAction::Restrict(Restriction::RequireSignature) => self.snapshot.account.signature_required = true,
            SessionAction::Restrict(Restriction::Revoke) => self.snapshot.account.revoked = true,
            SessionAction::Trade(trade) => {
                let order = Order {
                    asset_in: trade.asset_in,
                    asset_out: trade.asset_out,
                    venue_index: trade.venue_index,
                    amount: trade.max_amount_in,
                    is_divisible: false,
                };
                let quote = self.quote_order(grant, price_impact, &order).unwrap();
                match precheck_call(grant, &self.snapshot, &operation.call, &quote) {
                    Ok(account) => {
                        self.snapshot.account = account;
                        self.swap_balances(&order, quote);
                        events.push(ChainEvent::Traded {
                            decision: operation.decision_id,
                            trade_nonce: trade.trade_nonce,
                            amount_in: quote.amount_in,
                            amount_out: quote.amount_out,
                        });
                    }
                    Err(error) => revert_reason = Some(error.to_string()),
                }
            }
        }
        let success = revert_reason.is_none();
        events.push(ChainEvent::OperationExecuted {
            hash: operation.hash,
            success,
            gas_cost: Amount(7),
            revert_reason,
        });
        events
    }

    fn swap_balances(&mut self, order: &Order, quote: Quote) {
        let assets = &mut self.snapshot.assets;
        assets[order.asset_in].balance =
            assets[order.asset_in].balance.map(|balance| balance.saturating_sub(quote.amount_in));
        assets[order.asset_out].balance = assets[order.asset_out].balance.map(|balance| balance + quote.amount_out);
    }
}
