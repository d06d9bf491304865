//! A mirror of the account's execution of a session call.
//!
//! It runs the contract's checks in the contract's order, so both return the same error. The differential tests in
//! `belay-chain` verify this.

use alloy_primitives::U256;
use belay_primitives::account::{
    AccountState, AssetIndex, AssetKind, Grant, HaltReason, Restriction, SessionAction, SessionCall, Trade,
};

use super::{
    error::AccountError,
    prices::{ExchangeRate, OraclePrices, check_sequencer},
};
use crate::{Amount, Bps, Timestamp, quote::Quote, snapshot::Snapshot};

const MAX_BALANCE: Amount = Amount((1 << 112) - 1);
/// The value at which the contract's loss counter saturates.
const MAX_LOSS: Amount = Amount((1 << 96) - 1);
/// The number of units by which an aToken's rounding may make the input exceed the order's maximum.
const MAX_AAVE_ROUNDING_ERROR: Amount = Amount(4);

/// Returns the account's state after it executes `call` at the block of `snapshot`, if the venue fills as in `quote`.
///
/// An approval's expiry and limits are checked, and its signature is assumed valid and unused. Gas is not charged.
pub fn precheck_call(
    grant: &Grant,
    snapshot: &Snapshot,
    call: &SessionCall,
    quote: &Quote,
) -> Result<AccountState, AccountError> {
    check_session(grant, snapshot, call)?;
    match &call.action {
        SessionAction::Trade(trade) => {
            validate_trade(grant, snapshot, trade)?;
            simulate_trade(grant, snapshot, trade, quote)
        }
        SessionAction::Restrict(restriction) => Ok(apply_restriction(snapshot.account, *restriction)),
    }
}

fn check_session(grant: &Grant, snapshot: &Snapshot, call: &SessionCall) -> Result<(), AccountError> {
    let state = &snapshot.account;
    let now = snapshot.block.time;
    if !state.is_granted() {
        return Err(AccountError::NoSession);
    }
    if call.grant != state.grant {
        return Err(AccountError::GrantMismatch { provided: call.grant, current: state.grant });
    }
    if now >= grant.expiry {
        return Err(AccountError::SessionExpired { expiry: grant.expiry });
    }
    if now > call.deadline {
        return Err(AccountError::DeadlinePassed { deadline: call.deadline });
    }
    Ok(())
}

fn apply_restriction(mut state: AccountState, restriction: Restriction) -> AccountState {
    match restriction {
        Restriction::Halt(reason) => state.halt = state.halt.or(Some(reason)),
        Restriction::RequireSignature => state.signature_required = true,
        Restriction::Revoke => state.revoked = true,
    }
    state
}

/// Checks the trade's nonce, indices and approval.
fn validate_trade(grant: &Grant, snapshot: &Snapshot, trade: &Trade) -> Result<(), AccountError> {
    let &Trade { asset_in, asset_out, venue_index, trade_nonce, .. } = trade;
    if trade_nonce != snapshot.account.trade_nonce {
        return Err(AccountError::TradeNonceMismatch { provided: trade_nonce, current: snapshot.account.trade_nonce });
    }
    let is_granted = asset_in.max(asset_out) < grant.assets.len() && venue_index < grant.venues.len();
    if !is_granted || asset_in == asset_out {
        return Err(AccountError::TradeNotAllowed { asset_in, asset_out, venue: venue_index });
    }
    let Some(approval) = &trade.approval else { return Ok(()) };
    if snapshot.block.time > approval.expiry {
        return Err(AccountError::ApprovalExpired { expiry: approval.expiry });
    }
    if trade.max_amount_in > approval.max_amount_in || trade.min_amount_out < approval.min_amount_out {
        return Err(AccountError::ApprovalLimitsExceeded {
            max_amount_in: approval.max_amount_in,
            min_amount_out: approval.min_amount_out,
        });
    }
    Ok(())
}

fn simulate_trade(
    grant: &Grant,
    snapshot: &Snapshot,
    trade: &Trade,
    quote: &Quote,
) -> Result<AccountState, AccountError> {
    let mut state = snapshot.account;
    let is_purchase = !trade.is_exit();
    if is_purchase {
        check_purchases_allowed(grant, &state)?;
    }
    // An exit from a lending position reads no feed, so it does not depend on the sequencer.
    if is_purchase || grant.assets[trade.asset_in].kind == AssetKind::Token {
        check_sequencer(grant, snapshot)?;
    }

    let prices = OraclePrices::from_snapshot(grant, snapshot);
    // The fields are evaluated in order, which determines the error that is returned.
    let simulation = TradeSimulation {
        grant,
        snapshot,
        trade,
        quote,
        rate_in: prices.get_rate(trade.asset_in)?,
        rate_out: prices.get_rate(trade.asset_out)?,
        opening_balance_in: get_balance(grant, snapshot, trade.asset_in)?,
        opening_balance_out: get_balance(grant, snapshot, trade.asset_out)?,
    };
    simulation.check_amounts()?;

    let value_in = simulation.rate_in.compute_value_ceil(quote.amount_in);
    if is_purchase {
        simulation.check_equity_limits(&prices, value_in)?;
        state = charge_turnover(state, grant, trade, value_in.into(), snapshot.block.time)?;
    }
    state = simulation.charge_shortfall(state, value_in)?;
    state.trade_nonce += 1;
    Ok(state)
}

fn check_purchases_allowed(grant: &Grant, state: &AccountState) -> Result<(), AccountError> {
    if let Some(reason) = state.halt {
        return Err(AccountError::ExitsOnly { reason });
    }
    if state.loss >= grant.loss_budget {
        return Err(AccountError::LossBudgetExhausted { loss: state.loss, budget: grant.loss_budget });
    }
    Ok(())
}

/// A trade with the prices and opening balances of its two assets.
struct TradeSimulation<'a> {
    grant: &'a Grant,
    snapshot: &'a Snapshot,
    trade: &'a Trade,
    quote: &'a Quote,
    rate_in: ExchangeRate,
    rate_out: ExchangeRate,
    opening_balance_in: Amount,
    opening_balance_out: Amount,
}

impl TradeSimulation<'_> {
    /// Checks the quoted input and output against the order's limits and the balances.
    fn check_amounts(&self) -> Result<(), AccountError> {
        let &Quote { amount_in, amount_out, .. } = self.quote;
        let max_amount_in = self.trade.max_amount_in.min(self.opening_balance_in);
        let max_rounding_error = match self.grant.assets[self.trade.asset_in].kind {
            AssetKind::Aave => MAX_AAVE_ROUNDING_ERROR,
            AssetKind::Token | AssetKind::Vault => Amount::ZERO,
        };
        if amount_in > (max_amount_in + max_rounding_error).min(self.opening_balance_in) {
            return Err(AccountError::ExcessiveAmountIn { amount_in, max_amount_in });
        }
        if self.opening_balance_out + amount_out > MAX_BALANCE {
            return Err(AccountError::BalanceUnreadable { token: self.grant.assets[self.trade.asset_out].token });
        }
        let min_amount_out = self.trade.min_amount_out.max(Amount(1));
        if amount_out < min_amount_out {
            return Err(AccountError::InsufficientAmountOut { amount_out, min_amount_out });
        }
        Ok(())
    }

    /// Checks a purchase of `value_in` against the risk threshold, the order cap and the concentration cap.
    fn check_equity_limits(&self, prices: &OraclePrices, value_in: U256) -> Result<(), AccountError> {
        let untraded_value = self.compute_untraded_value(prices);
        let opening_equity = untraded_value
            + self.rate_in.compute_value_floor(self.opening_balance_in)
            + self.rate_out.compute_value_floor(self.opening_balance_out);
        let closing_balance_in = self.opening_balance_in.saturating_sub(self.quote.amount_in);
        let position_value = self.rate_out.compute_value_floor(self.opening_balance_out + self.quote.amount_out);
        let closing_equity = untraded_value + self.rate_in.compute_value_floor(closing_balance_in) + position_value;

        let threshold = self.snapshot.account.thresholds.risk_threshold;
        if opening_equity <= U256::from(threshold.0) {
            return Err(AccountError::AtRiskThreshold { equity: opening_equity.into(), threshold });
        }
        let max_order_value = mul_bps(opening_equity, self.grant.order_cap);
        if value_in > max_order_value {
            return Err(AccountError::OrderCapExceeded { value: value_in.into(), cap: max_order_value.into() });
        }
        let max_position_value = mul_bps(closing_equity, self.grant.assets[self.trade.asset_out].concentration_cap);
        if position_value > max_position_value {
            return Err(AccountError::ConcentrationExceeded {
                position_value: position_value.into(),
                cap: max_position_value.into(),
            });
        }
        Ok(())
    }

    /// Sums the values of the assets outside the trade. An asset without a usable price or balance counts as zero.
    fn compute_untraded_value(&self, prices: &OraclePrices) -> U256 {
        let mut total_value = U256::ZERO;
        for asset in 0..self.grant.assets.len() {
            if asset != self.trade.asset_in
                && asset != self.trade.asset_out
                && let Ok(rate) = prices.get_rate(asset)
                && let Ok(balance) = get_balance(self.grant, self.snapshot, asset)
            {
                total_value += rate.compute_value_floor(balance);
            }
        }
        total_value
    }

    /// Checks the fill's shortfall against the tolerance and adds it to `state.loss`, halting at the loss budget.
    fn charge_shortfall(&self, mut state: AccountState, value_in: U256) -> Result<AccountState, AccountError> {
        let shortfall = value_in.saturating_sub(self.rate_out.compute_value_floor(self.quote.amount_out));
        if shortfall.is_zero() {
            return Ok(state);
        }
        let assets = &self.grant.assets;
        let tolerance = assets[self.trade.asset_in].tolerance.max(assets[self.trade.asset_out].tolerance);
        let max_shortfall = mul_bps(value_in, tolerance);
        if shortfall > max_shortfall {
            return Err(AccountError::ToleranceExceeded {
                shortfall: shortfall.into(),
                max_shortfall: max_shortfall.into(),
            });
        }
        state.loss = (state.loss + shortfall.into()).min(MAX_LOSS);
        if state.halt.is_none() && state.loss >= self.grant.loss_budget {
            state.halt = Some(HaltReason::LossBudget);
        }
        Ok(state)
    }
}

/// Charges `value` to the turnover of the window at `now` and, unless `trade` is approved, to the unsigned allowance.
fn charge_turnover(
    state: AccountState,
    grant: &Grant,
    trade: &Trade,
    value: Amount,
    now: Timestamp,
) -> Result<AccountState, AccountError> {
    let mut state = state.with_current_window(grant, now);
    let remaining = state.compute_remaining_turnover(grant, now);
    if value > remaining {
        return Err(AccountError::TurnoverExceeded { value, remaining });
    }
    if trade.approval.is_none() {
        let remaining = state.compute_remaining_unsigned_allowance(grant, now);
        if value > remaining {
            return Err(AccountError::ApprovalRequired { value, remaining });
        }
        state.unsigned_turnover = state.unsigned_turnover + value;
    }
    state.turnover = state.turnover + value;
    Ok(state)
}

fn get_balance(grant: &Grant, snapshot: &Snapshot, asset: AssetIndex) -> Result<Amount, AccountError> {
    let balance = snapshot.assets.get(asset).and_then(|reading| reading.balance);
    balance
        .filter(|balance| *balance <= MAX_BALANCE)
        .ok_or(AccountError::BalanceUnreadable { token: grant.assets[asset].token })
}

/// Multiplies `value` by `ratio`, rounding down.
fn mul_bps(value: U256, ratio: Bps) -> U256 {
    value.saturating_mul(U256::from(ratio.0)) / U256::from(Bps::ONE.0)
}
