//! Account statements: the profit or loss of a period, net of deposits and withdrawals.

use std::{collections::BTreeMap, fmt};

use alloy_primitives::Address;
use belay_core::{
    Amount, Symbol, Timestamp,
    account::{AssetKind, BASE_ASSET},
    chain_log::ChainEvent,
    invalid_input,
    mandate::AssetConfig,
    record::{Holdings, JournalEntry, OutcomeUpdate},
    text::{format_timestamp, round_amount},
};
use eyre::{Result, bail};
use rust_decimal::Decimal;
use serde::Serialize;

use crate::{
    database::Journal,
    formatter::to_ether,
    kind::RecordKind,
    query::TimeRange,
    row::{StoredRecord, to_sqlite_integer},
};

const STATEMENT_VERSION: u32 = 1;
const VALUE_DECIMAL_PLACES: u32 = 6;

/// The change in equity between two recorded valuations.
///
/// Values are in the base asset. A value is `None` if a price or a balance that it depends on is unknown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AccountStatement {
    /// The version of the statement's JSON format.
    pub version: u32,
    /// The time of the opening valuation, in RFC 3339 format.
    pub from: String,
    /// The time of the closing valuation, in RFC 3339 format.
    pub to: String,
    /// The base asset.
    pub base: Symbol,
    /// Equity at the opening valuation.
    pub opening_equity: Option<Decimal>,
    /// The total value of the owner's deposits.
    pub deposits: Option<Decimal>,
    /// The total value of the owner's withdrawals, as a positive number.
    pub withdrawals: Option<Decimal>,
    /// The net value of balance changes for which the account emitted no event, such as plain token transfers.
    pub other_transfers: Option<Decimal>,
    /// The change in equity, net of deposits, withdrawals and other transfers. A loss is negative.
    pub profit: Option<Decimal>,
    /// Equity at the closing valuation.
    pub closing_equity: Option<Decimal>,
    /// The number of the agent's trades that were filled.
    #[serde(rename = "trades")]
    pub trade_count: u64,
    /// The gas cost in ETH. It is paid from the gas deposit, so equity and profit exclude it.
    pub gas_eth: Decimal,
}

impl fmt::Display for AccountStatement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "Statement from {} to {}, in {}", self.from, self.to, self.base)?;
        for (label, value) in [
            ("Opening equity", self.opening_equity),
            ("Deposits", self.deposits),
            ("Withdrawals", negate_value(self.withdrawals)),
            ("Other transfers", self.other_transfers),
            ("Profit or loss", self.profit),
            ("Closing equity", self.closing_equity),
        ] {
            let value = value.map_or("unknown".into(), |value| format!("{:.4}", value.round_dp(4).normalize()));
            writeln!(formatter, "  {label:<16}{value:>18}")?;
        }
        let gas_eth = round_amount(self.gas_eth);
        write!(formatter, "Trades: {}. Gas cost, not included in equity or profit: {gas_eth} ETH.", self.trade_count)
    }
}

impl Journal {
    /// Builds the statement for `period`.
    ///
    /// It opens at the last valuation before `period` or, if there is none, at the first one in it. It closes at the
    /// last valuation in `period`.
    ///
    /// # Errors
    /// Returns an [`InvalidInputError`](belay_core::InvalidInputError) if `period` contains no valuation.
    pub fn build_statement(&self, period: TimeRange) -> Result<AccountStatement> {
        self.run_read_transaction(|| {
            let start = period.to_sqlite_start();
            let closing = self.find_valuation("time < ? ORDER BY seq DESC", period.to_sqlite_end())?;
            let mut opening = self.find_valuation("time < ? ORDER BY seq DESC", start)?;
            if opening.is_none() {
                opening = self.find_valuation("time >= ? ORDER BY seq", start)?;
            }
            if let Some(opening) = opening
                && let Some(closing) = closing
                && to_sqlite_integer(closing.time.0) >= start
                && !closing.holdings.assets.is_empty()
            {
                return StatementBuilder::new(self, &opening, &closing).build_statement();
            }
            bail!(invalid_input!("the journal has no valuation in that period: `belay log` shows the recorded times"))
        })
    }

    /// Returns the first holdings record that `clause` selects. `clause` is a SQL condition with one placeholder, for
    /// `parameter`, followed by an `ORDER BY`.
    fn find_valuation(&self, clause: &'static str, parameter: i64) -> Result<Option<PortfolioValuation>> {
        let sql = format!(
            "SELECT seq, hash, body FROM records INDEXED BY records_by_kind
             WHERE verdict = '' AND kind = 'holdings' AND {clause} LIMIT 1"
        );
        Ok(self.query_records(&sql, [parameter])?.pop().and_then(PortfolioValuation::from_record))
    }
}

/// A holdings record.
struct PortfolioValuation {
    seq: u64,
    time: Timestamp,
    holdings: Holdings,
}

impl PortfolioValuation {
    fn from_record(stored: StoredRecord) -> Option<Self> {
        let JournalEntry::Holdings(holdings) = stored.record.entry else { return None };
        Some(Self { seq: stored.seq, time: stored.record.time, holdings: *holdings })
    }

    /// Returns the price of `symbol` in the base asset, or `None` if it is unknown.
    fn get_price(&self, symbol: Symbol) -> Option<Decimal> {
        let asset = self.holdings.assets.iter().position(|holding| holding.symbol == symbol)?;
        if asset == BASE_ASSET { Some(Decimal::ONE) } else { self.holdings.assets[asset].price }
    }

    /// Returns the balance of `symbol`, or `None` if it is unknown. Returns zero for an asset that the mandate did not
    /// list, because equity excluded it.
    fn get_balance(&self, symbol: Symbol) -> Option<Decimal> {
        let holding = self.holdings.assets.iter().find(|holding| holding.symbol == symbol);
        holding.map_or(Some(Decimal::ZERO), |holding| holding.balance)
    }
}

/// Accumulates the trades and transfers between two valuations.
struct StatementBuilder<'a> {
    journal: &'a Journal,
    opening: &'a PortfolioValuation,
    closing: &'a PortfolioValuation,
    /// The net change of each balance that recorded events account for, in whole tokens.
    balance_changes: BTreeMap<Symbol, Decimal>,
    deposits: Option<Decimal>,
    withdrawals: Option<Decimal>,
    trade_count: u64,
    gas_eth: Decimal,
}

impl<'a> StatementBuilder<'a> {
    fn new(journal: &'a Journal, opening: &'a PortfolioValuation, closing: &'a PortfolioValuation) -> Self {
        Self {
            journal,
            opening,
            closing,
            balance_changes: BTreeMap::new(),
            deposits: Some(Decimal::ZERO),
            withdrawals: Some(Decimal::ZERO),
            trade_count: 0,
            gas_eth: Decimal::ZERO,
        }
    }

    fn build_statement(mut self) -> Result<AccountStatement> {
        let Self { journal, opening, closing, .. } = self;
        for kind in [RecordKind::Chain, RecordKind::Reorged, RecordKind::OutcomeUpdate] {
            journal.visit_records(kind, opening.seq, |stored| self.apply_record(stored))?;
        }
        let other_transfers = self.compute_other_transfers()?;
        let net_deposits = add_values(self.deposits, negate_value(self.withdrawals));
        let net_inflow = add_values(net_deposits, other_transfers);
        let break_even_equity = add_values(opening.holdings.equity, net_inflow);
        let profit = add_values(closing.holdings.equity, negate_value(break_even_equity));
        Ok(AccountStatement {
            version: STATEMENT_VERSION,
            from: format_timestamp(opening.time).to_string(),
            to: format_timestamp(closing.time).to_string(),
            base: closing.holdings.assets[BASE_ASSET].symbol,
            opening_equity: round_value(opening.holdings.equity),
            deposits: round_value(self.deposits),
            withdrawals: round_value(self.withdrawals),
            other_transfers: round_value(other_transfers),
            profit: round_value(profit),
            closing_equity: round_value(closing.holdings.equity),
            trade_count: self.trade_count,
            gas_eth: self.gas_eth.normalize(),
        })
    }

    /// An event belongs to the period by its block number, regardless of when the agent recorded it.
    fn is_block_in_period(&self, block: u64) -> bool {
        self.opening.holdings.block < block && block <= self.closing.holdings.block
    }

    fn apply_record(&mut self, stored: StoredRecord) -> Result<()> {
        match stored.record.entry {
            JournalEntry::Chain(log) if self.is_block_in_period(log.block) => {
                self.apply_event(stored.seq, log.event, Decimal::ONE)
            }
            JournalEntry::Reorged(log) if self.is_block_in_period(log.block) => {
                self.apply_event(stored.seq, log.event, Decimal::NEGATIVE_ONE)
            }
            JournalEntry::OutcomeUpdate(update) => self.apply_outcome_update(stored.seq, &update),
            _ => Ok(()),
        }
    }

    /// Counts the fill in `update`, unless a later update of the same decision supersedes it.
    fn apply_outcome_update(&mut self, seq: u64, update: &OutcomeUpdate) -> Result<()> {
        let latest_update_sql = "SELECT max(seq) FROM records WHERE decision = ? AND kind = 'progress'";
        if let Some(fill) = &update.fill
            && self.is_block_in_period(fill.block)
            && self.journal.query_scalar(latest_update_sql, [update.decision.0])? == Some(seq)
        {
            self.trade_count += 1;
            self.add_balance_change(fill.asset_in, -fill.amount_in);
            self.add_balance_change(fill.asset_out, fill.amount_out);
        }
        Ok(())
    }

    /// Applies `event` if `sign` is 1, and reverses it if `sign` is -1.
    fn apply_event(&mut self, seq: u64, event: ChainEvent, sign: Decimal) -> Result<()> {
        match event {
            ChainEvent::Funded { token, amount } => {
                let value = self.apply_transfer(seq, token, amount, sign)?;
                self.deposits = add_values(self.deposits, value);
            }
            ChainEvent::Withdrawn { token, amount } => {
                let value = self.apply_transfer(seq, token, amount, -sign)?;
                self.withdrawals = add_values(self.withdrawals, negate_value(value));
            }
            ChainEvent::OwnerTraded { token_in, token_out, amount_in, amount_out } => {
                self.apply_transfer(seq, token_in, amount_in, -sign)?;
                self.apply_transfer(seq, token_out, amount_out, sign)?;
            }
            ChainEvent::OperationExecuted { gas_cost, .. } => {
                self.gas_eth = self.gas_eth.saturating_add(sign * to_ether(gas_cost));
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds `sign * amount` to the balance change of `token`, and returns its value at the first valuation after `seq`.
    ///
    /// A token that the mandate does not list has a value of zero, because equity excludes it.
    fn apply_transfer(&mut self, seq: u64, token: Address, amount: Amount, sign: Decimal) -> Result<Option<Decimal>> {
        let Some(config) = self.read_asset_configs(seq)?.into_iter().find(|config| config.token == token) else {
            return Ok(Some(Decimal::ZERO));
        };
        let change = sign * amount.to_decimal(config.decimals);
        self.add_balance_change(config.symbol, change);
        let next_valuation = self.journal.find_valuation("seq > ? ORDER BY seq", to_sqlite_integer(seq))?;
        let price = next_valuation.as_ref().unwrap_or(self.closing).get_price(config.symbol);
        Ok(price.and_then(|price| price.checked_mul(change)))
    }

    fn add_balance_change(&mut self, symbol: Symbol, change: Decimal) {
        let total = self.balance_changes.entry(symbol).or_default();
        *total = total.saturating_add(change);
    }

    /// Returns the assets of the mandate that applies to record `seq`.
    fn read_asset_configs(&self, seq: u64) -> Result<Vec<AssetConfig>> {
        Ok(self.journal.find_session_at(seq)?.map(|session| session.mandate.assets.clone()).unwrap_or_default())
    }

    /// Returns the total value of the balance changes that no recorded event accounts for.
    fn compute_other_transfers(&self) -> Result<Option<Decimal>> {
        let mut asset_kinds = BTreeMap::new();
        for seq in [self.closing.seq, self.opening.seq] {
            asset_kinds.extend(self.read_asset_configs(seq)?.into_iter().map(|config| (config.symbol, config.kind)));
        }
        let mut total = Some(Decimal::ZERO);
        for (symbol, kind) in asset_kinds {
            // An aToken's balance accrues interest without any event, and interest is profit.
            if kind != AssetKind::Aave {
                total = add_values(total, self.compute_unexplained_value(symbol));
            }
        }
        Ok(total)
    }

    /// Returns the value of the difference between the closing balance of `symbol` and its expected balance.
    fn compute_unexplained_value(&self, symbol: Symbol) -> Option<Decimal> {
        let recorded_change = self.balance_changes.get(&symbol).copied().unwrap_or_default();
        let expected_balance = self.opening.get_balance(symbol)?.checked_add(recorded_change)?;
        let difference = self.closing.get_balance(symbol)?.checked_sub(expected_balance)?;
        if difference.is_zero() {
            return Some(difference);
        }
        let price = self.closing.get_price(symbol).or(self.opening.get_price(symbol))?;
        price.checked_mul(difference)
    }
}

/// Returns `None` if either value is unknown or the sum overflows.
fn add_values(left: Option<Decimal>, right: Option<Decimal>) -> Option<Decimal> {
    left?.checked_add(right?)
}

fn negate_value(value: Option<Decimal>) -> Option<Decimal> {
    Some(-value?)
}

fn round_value(value: Option<Decimal>) -> Option<Decimal> {
    Some(value?.round_dp(VALUE_DECIMAL_PLACES).normalize())
}
