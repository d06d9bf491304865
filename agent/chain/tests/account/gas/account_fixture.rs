//! A funded Belay account whose trades are measured.

use alloy::primitives::{Address, Bytes, keccak256};
use belay_chain::artifacts::{SharedContract, build_account_code, compute_account_address};
use belay_core::{
    Amount, Bps, DecisionId,
    account::{
        ApprovalMessage, AssetIndex, BASE_ASSET, EquityThresholds, Grant, SessionAction, SessionCall, Trade,
        abi::{IBelayAccount, IBelayFactory},
    },
    local::{CHAIN_ID, OWNER, POOL_FEE},
};

use super::harness::{EQUITY, GasHarness, HOUR, ONE_ETHER};
use crate::support::sign_digest;

/// The asset that every measured trade exchanges with the base asset: WETH or a lending position.
const TRADED_ASSET: AssetIndex = 1;
const GRANT_NUMBER: u32 = 1;

/// The direction of a trade of [`TRADED_ASSET`], and whether it carries an approval.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TradeKind {
    Buy,
    ApprovedBuy,
    Sell,
}

pub struct BelayAccountFixture<'a> {
    pub address: Address,
    /// The gas of the transaction that created and authorised the account.
    pub deployment_gas: u64,
    harness: &'a GasHarness,
    entry_point: Address,
    grant: Grant,
}

impl<'a> BelayAccountFixture<'a> {
    /// Creates an account with `grant`, and funds it with each of the grant's tokens.
    pub async fn new(harness: &'a GasHarness, entry_point: Address, grant: Grant) -> Self {
        // Each grant has newly deployed feeds, so this salt is unique.
        let salt = keccak256(grant.assets[BASE_ASSET].feed);
        let thresholds = EquityThresholds {
            capital: EQUITY,
            goal: Bps::from_percent(150).mul_floor(EQUITY),
            risk_threshold: Bps::from_percent(80).mul_floor(EQUITY),
        };
        let call = IBelayFactory::createAndAuthoriseCall { salt, grant: (&grant).into(), marks: thresholds.into() };
        let receipt = harness.call_contract(SharedContract::new_factory(entry_point).address, call).await;
        let address = compute_account_address(entry_point, OWNER, salt);
        assert_eq!(harness.devnet.rpc().fetch_code(address).await.unwrap(), build_account_code(entry_point));

        let tokens: Vec<_> =
            grant.assets.iter().filter(|asset| !asset.kind.is_lending()).map(|asset| asset.token).collect();
        harness.fund_account(address, entry_point, &tokens).await;
        Self { address, deployment_gas: receipt.gas_used, harness, entry_point, grant }
    }

    pub async fn measure_trade_gas(&self, kind: TradeKind, max_amount_in: Amount) -> u64 {
        let rpc = self.harness.devnet.rpc();
        let (_, state) = rpc.call_contract(self.address, &IBelayAccount::describeCall {}).await.unwrap().into_parts();
        let build_call_data = |index| self.encode_trade(kind, max_amount_in, state.trade_nonce + index);
        self.harness.measure_median_gas(self.address, self.entry_point, build_call_data).await
    }

    fn encode_trade(&self, kind: TradeKind, max_amount_in: Amount, trade_nonce: u32) -> Bytes {
        let is_sell = kind == TradeKind::Sell;
        let asset_in = if is_sell { TRADED_ASSET } else { BASE_ASSET };
        let asset_out = if is_sell { BASE_ASSET } else { TRADED_ASSET };
        // These limits have as many non-zero bytes as real ones, and are low enough for every measured trade.
        let is_weth_out = !is_sell && !self.grant.assets[TRADED_ASSET].kind.is_lending();
        let min_amount_out = if is_weth_out { ONE_ETHER.mul_div(1, 26) } else { Amount(49_000_001) };

        let decision = DecisionId(keccak256(trade_nonce.to_be_bytes()));
        let approval = (kind == TradeKind::ApprovedBuy).then(|| {
            let message = ApprovalMessage {
                chain_id: CHAIN_ID,
                account: self.address,
                grant: GRANT_NUMBER,
                decision,
                token_in: self.grant.assets[asset_in].token,
                token_out: self.grant.assets[asset_out].token,
                venue: self.grant.venues[0],
                max_amount_in,
                min_amount_out,
                expiry: self.grant.expiry,
            };
            message.to_approval(sign_digest(&self.harness.approver, message.compute_digest()))
        });
        let trade = Trade {
            asset_in,
            asset_out,
            venue_index: 0,
            route: POOL_FEE,
            max_amount_in,
            min_amount_out,
            trade_nonce,
            approval,
        };
        let deadline = self.harness.start_time + HOUR;
        SessionCall { grant: GRANT_NUMBER, deadline, action: SessionAction::Trade(trade) }.encode(decision)
    }
}
