//! A simulated account. It rejects the calls that the contract would, and emits the logs that the chain would.

use std::sync::Arc;

use alloy_primitives::{Address, B256};

use super::operation::PaperOperation;
use crate::{
    Amount, Bps, InvalidInputError, Seconds, Timestamp,
    account::{AccountError, AccountState, AssetIndex, AssetKind, BASE_ASSET, Grant, precheck_call},
    agent::Agent,
    chain_log::{ChainEvent, ChainLog},
    mandate::{GrantInputs, Mandate, compute_prefund},
    portfolio::TRADE_GAS,
    quote::Quote,
    session::Session,
    snapshot::Snapshot,
};

/// The owner of every paper account. No private key is known for it.
pub const OWNER: Address = Address::repeat_byte(0x11);
/// The session key of every paper grant, which identifies a paper session in a journal. No private key is known for it.
pub const SESSION_KEY: Address = Address::repeat_byte(0x22);

/// The grant, contract state and balances of a simulated account.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PaperAccount {
    pub(super) grant: Grant,
    pub(super) state: AccountState,
    /// In the order of the grant's assets.
    pub(super) holdings: Vec<PaperHolding>,
    pub(super) term_start: Timestamp,
    pub(super) last_accrual_time: Timestamp,
    /// The logs that the agent has not confirmed yet.
    pub(super) logs: Vec<ChainLog>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct PaperHolding {
    pub balance: Amount,
    /// An aToken's last known annual rate.
    pub supply_rate: Bps,
    /// Accrued interest of less than one unit, as the numerator over a year in seconds times [`Bps::ONE`].
    pub interest_remainder: Amount,
}

impl PaperAccount {
    /// Opens an account that holds the mandate's capital under a first grant.
    ///
    /// `feed_decimals` is in the order of the mandate's assets.
    pub fn open(mandate: &Mandate, market: &Snapshot, feed_decimals: &[u8]) -> Result<Self, InvalidInputError> {
        let capital = mandate.to_thresholds().capital;
        let mut holdings = vec![PaperHolding::default(); mandate.assets.len()];
        holdings[BASE_ASSET].balance = capital;
        let mut account = Self {
            grant: Grant::default(),
            state: AccountState::default(),
            holdings,
            term_start: market.block.time,
            last_accrual_time: market.block.time,
            logs: Vec::new(),
        };
        account.apply_grant(mandate, market, capital, feed_decimals)?;
        Ok(account)
    }

    /// Builds the session to send in [`AgentEvent::SessionLoaded`](crate::agent::AgentEvent::SessionLoaded), after
    /// [`Self::open`] and after each renewal.
    pub fn build_session(&self, mandate: &Mandate) -> Arc<Session> {
        Arc::new(Session { mandate: mandate.clone(), grant: self.grant.clone() })
    }

    /// Returns the balance of `asset`, with interest up to the latest snapshot.
    pub fn get_balance(&self, asset: AssetIndex) -> Amount {
        self.holdings[asset].balance
    }

    /// Returns when the session is due for renewal: before the agent would start to sell for its expiry.
    pub fn compute_renewal_time(&self, mandate: &Mandate) -> Timestamp {
        let lead_time = (2 * mandate.timeouts.settlement_lead_time).max(Seconds(1)).min(mandate.session / 2);
        self.grant.expiry - lead_time
    }

    /// Grants a new session if one is due, and `agent`, which has observed `market`, is idle and can value the account.
    /// Returns whether it did.
    ///
    /// A session is not renewed after a revocation, a halt or a settlement, or past the end of the term.
    pub fn renew_session(&mut self, agent: &Agent, market: &Snapshot) -> bool {
        let Some(portfolio) = agent.portfolio() else { return false };
        let mandate = portfolio.mandate();
        let is_stopped = self.state.revoked
            || self.state.halt.is_some()
            || agent.agent_state().halt_reason().is_some()
            || agent.agent_state().settlement_cause().is_some();
        let is_last_session = mandate.term.is_some_and(|term| self.grant.expiry >= self.term_start + term);
        if market.block.time < self.compute_renewal_time(mandate) || is_stopped || is_last_session || !agent.is_idle() {
            return false;
        }
        let Some(equity) = portfolio.equity() else { return false };
        let feed_decimals: Vec<u8> = self.grant.assets.iter().map(|asset| asset.feed_decimals).collect();
        self.apply_grant(mandate, market, equity, &feed_decimals).is_ok()
    }

    fn apply_grant(
        &mut self,
        mandate: &Mandate,
        market: &Snapshot,
        equity: Amount,
        feed_decimals: &[u8],
    ) -> Result<(), InvalidInputError> {
        let (mut grant, thresholds) = mandate.build_grant(&GrantInputs {
            equity,
            key: SESSION_KEY,
            owner: OWNER,
            now: market.block.time,
            term_start: Some(self.term_start),
            previous_grant: Some((mandate, self.state.thresholds)),
            ..GrantInputs::default()
        })?;
        grant.number = self.state.grant + 1;
        for ((asset, reading), decimals) in grant.assets.iter_mut().zip(&market.assets).zip(feed_decimals) {
            asset.share_anchor = reading.share_price.unwrap_or_default();
            asset.feed_decimals = *decimals;
        }
        self.state = AccountState {
            grant: grant.number,
            trade_nonce: self.state.trade_nonce,
            thresholds,
            ..AccountState::default()
        };
        let event = ChainEvent::Granted { number: grant.number, mandate_hash: grant.mandate_hash, granted_by: OWNER };
        self.emit_log(market.block.number + 1, B256::ZERO, event);
        self.grant = grant;
        Ok(())
    }

    /// Accrues interest up to the time of `market`, and returns `market` with this account's state and balances.
    pub fn build_snapshot(&mut self, mut market: Snapshot) -> Snapshot {
        let elapsed = market.block.time.saturating_duration_since(self.last_accrual_time);
        self.last_accrual_time += elapsed;
        for ((holding, reading), asset) in self.holdings.iter_mut().zip(&mut market.assets).zip(&self.grant.assets) {
            if asset.kind == AssetKind::Aave {
                holding.accrue_interest(elapsed, reading.market.and_then(|lending| lending.supply_rate));
            }
            reading.balance = Some(holding.balance);
            if let Some(lending) = &mut reading.market {
                let position_value = match reading.share_price {
                    Some(price) => holding.balance.mul_div(price.0, 10u128.saturating_pow(asset.decimals.into())),
                    None => holding.balance,
                };
                lending.withdrawable = lending.withdrawable.map(|liquidity| liquidity.min(position_value));
            }
        }
        market.account = self.state;
        market.gas.deposit = self.grant.gas_budget;
        market.gas.relay_balance = self.grant.gas_budget;
        market
    }

    /// Returns the logs from `from_block` to `to_block` inclusive.
    ///
    /// Earlier logs are discarded, so `from_block` must be [`Agent::get_log_start_block`].
    pub fn read_logs(&mut self, from_block: u64, to_block: u64) -> Vec<ChainLog> {
        self.logs.retain(|log| log.block >= from_block);
        self.logs.iter().filter(|log| log.block <= to_block).cloned().collect()
    }

    /// Executes `operation` at the prices of `market`, with its logs in the next block. Returns its gas cost in wei.
    ///
    /// `quote` is the venue's fill of a trade. An operation that would revert costs nothing, as it fails in simulation.
    pub(super) fn execute_operation(
        &mut self,
        market: Snapshot,
        operation: &PaperOperation,
        quote: Quote,
    ) -> Result<Amount, AccountError> {
        let snapshot = self.build_snapshot(market);
        let requested = compute_prefund(1, snapshot.gas.price);
        let remaining = self.state.compute_available_gas_budget(&self.grant, operation.call.get_purpose());
        // For an urgent operation, the relay pays what the account cannot.
        if requested > remaining && !operation.urgency.is_urgent() {
            return Err(AccountError::GasBudgetExceeded { requested, remaining });
        }
        self.state = precheck_call(&self.grant, &snapshot, &operation.call, &quote)?;
        self.state.gas_spent = self.state.gas_spent + requested.min(remaining);

        let block = snapshot.block.number + 1;
        let hash = operation.hash;
        if let Some(trade) = operation.as_trade() {
            let Quote { amount_in, amount_out, .. } = quote;
            self.holdings[trade.asset_in].balance = self.get_balance(trade.asset_in).saturating_sub(amount_in);
            self.holdings[trade.asset_out].balance = self.get_balance(trade.asset_out) + amount_out;
            let trade_nonce = trade.trade_nonce;
            let event = ChainEvent::Traded { decision: operation.decision_id, trade_nonce, amount_in, amount_out };
            self.emit_log(block, hash, event);
        }
        self.emit_restriction_logs(block, hash, &snapshot.account);
        let gas_cost = snapshot.gas.price.mul_div(TRADE_GAS, 1);
        self.emit_log(
            block,
            hash,
            ChainEvent::OperationExecuted { hash, success: true, gas_cost, revert_reason: None },
        );
        Ok(gas_cost)
    }

    /// Emits a log for each restriction that took effect since `previous_state`.
    fn emit_restriction_logs(&mut self, block: u64, transaction: B256, previous_state: &AccountState) {
        if let Some(reason) = self.state.halt
            && previous_state.halt.is_none()
        {
            self.emit_log(block, transaction, ChainEvent::Halted { reason });
        }
        if self.state.signature_required != previous_state.signature_required {
            self.emit_log(block, transaction, ChainEvent::SignatureRequired);
        }
        if self.state.revoked != previous_state.revoked {
            self.emit_log(block, transaction, ChainEvent::Revoked);
        }
    }

    fn emit_log(&mut self, block: u64, transaction: B256, event: ChainEvent) {
        let log_index = self.logs.iter().filter(|log| log.block == block).count() as u64;
        self.logs.push(ChainLog { block, transaction, log_index, event });
    }
}

impl PaperHolding {
    /// Adds the interest for `elapsed` at the last known rate, and then adopts `next_rate` if there is one.
    fn accrue_interest(&mut self, elapsed: Seconds, next_rate: Option<Bps>) {
        let denominator = u128::from(Seconds::YEAR.0) * u128::from(Bps::ONE.0);
        let rate_seconds = u128::from(self.supply_rate.0) * u128::from(elapsed.0);
        let numerator = self.balance.mul_div(rate_seconds, 1) + self.interest_remainder;
        self.balance = self.balance + Amount(numerator.0 / denominator);
        self.interest_remainder = Amount(numerator.0 % denominator);
        self.supply_rate = next_rate.unwrap_or(self.supply_rate);
    }
}
