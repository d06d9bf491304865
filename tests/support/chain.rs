//! Starts devnets, and reads their state independently of the `belay` binary.

use alloy::primitives::{Address, U256};
use belay_chain::RpcProvider;
use belay_core::{
    Amount, Timestamp,
    account::{AccountState, BASE_ASSET, Grant, SessionAction, SessionCall, Trade, abi::IBelayAccount::describeCall},
    local,
};
use belay_devnet::{Devnet, DevnetOptions, MiningMode};
use rust_decimal::Decimal;
use serde_json::{Value, json};

/// The number of decimals of ETH.
pub const ETHER_DECIMALS: u8 = 18;
/// The number of decimals of USDC.
pub const USDC_DECIMALS: u8 = 6;
const FEED_DECIMALS: u8 = 8;

alloy::sol! {
    function balanceOf(address holder) returns (uint256);
    function decimals() returns (uint8);
    function latestAnswer() returns (uint256);
}

/// Starts a devnet that mines a block for each transaction, and one each second.
pub async fn start_devnet() -> Devnet {
    Devnet::start(DevnetOptions::default()).await.unwrap()
}

/// Starts a devnet like [`start_devnet`] that also has an Aave market and a vault.
pub async fn start_lending_devnet() -> Devnet {
    Devnet::start(DevnetOptions { has_lending: true, ..DevnetOptions::default() }).await.unwrap()
}

/// Starts a devnet with [`build_on_demand_options`].
pub async fn start_on_demand_devnet() -> Devnet {
    Devnet::start(build_on_demand_options()).await.unwrap()
}

/// Returns the options of a devnet that mines only for a transaction or on request.
pub fn build_on_demand_options() -> DevnetOptions {
    DevnetOptions { mining: MiningMode::OnDemand, ..DevnetOptions::default() }
}

/// Builds a call that swaps 100 USDC for WETH at any price, under the first grant.
pub fn build_purchase_call(trade_nonce: u32, deadline: Timestamp) -> SessionCall {
    let trade = Trade {
        asset_in: BASE_ASSET,
        asset_out: 1,
        venue_index: 0,
        route: local::POOL_FEE,
        max_amount_in: Amount(100_000_000),
        min_amount_out: Amount(1),
        trade_nonce,
        approval: None,
    };
    SessionCall { grant: 1, deadline, action: SessionAction::Trade(trade) }
}

/// Direct queries of a node. Each panics if the node returns an error. Amounts are in whole tokens.
#[expect(async_fn_in_trait, reason = "tests never send these futures between threads")]
pub trait ChainQueries {
    /// Returns the provider that the queries use.
    fn get_rpc(&self) -> &RpcProvider;

    /// Calls any JSON-RPC `method`, such as Anvil's own, and returns its result.
    async fn call_rpc(&self, method: &'static str, params: Value) -> Value {
        self.get_rpc().call_method(method, params).await.unwrap_or_else(|error| panic!("{method} failed: {error}"))
    }

    /// Returns `holder`'s balance of the ERC-20 `token`.
    async fn read_token_balance(&self, token: Address, holder: Address) -> Decimal {
        let balance = self.get_rpc().call_contract(token, &balanceOfCall { holder }).await.unwrap();
        let decimals = self.get_rpc().call_contract(token, &decimalsCall {}).await.unwrap();
        Amount::from(balance).to_decimal(decimals)
    }

    /// Returns `holder`'s balance of ETH.
    async fn read_ether_balance(&self, holder: Address) -> Decimal {
        let wei: U256 = self.get_rpc().call_method("eth_getBalance", json!([holder, "latest"])).await.unwrap();
        Amount::from(wei).to_decimal(ETHER_DECIMALS)
    }

    /// Returns the ETH that `holder` has deposited with `entry_point`.
    async fn read_gas_deposit(&self, entry_point: Address, holder: Address) -> Decimal {
        let wei = self.get_rpc().call_contract(entry_point, &balanceOfCall { holder }).await.unwrap();
        Amount::from(wei).to_decimal(ETHER_DECIMALS)
    }

    /// Returns the session state of `account`.
    async fn read_account_state(&self, account: Address) -> AccountState {
        let (_, state) = self.get_rpc().call_contract(account, &describeCall {}).await.unwrap().into_parts();
        state
    }

    /// Returns the latest grant of `account`, or `None` before its first.
    async fn read_grant(&self, account: Address) -> Option<Grant> {
        let (grant, _) = self.get_rpc().call_contract(account, &describeCall {}).await.unwrap().into_parts();
        grant
    }

    /// Returns the latest answer of `feed`, in dollars.
    async fn read_feed_price(&self, feed: Address) -> Decimal {
        let answer = self.get_rpc().call_contract(feed, &latestAnswerCall {}).await.unwrap();
        Amount::from(answer).to_decimal(FEED_DECIMALS)
    }
}

impl ChainQueries for RpcProvider {
    fn get_rpc(&self) -> &RpcProvider {
        self
    }
}

impl ChainQueries for Devnet {
    fn get_rpc(&self) -> &RpcProvider {
        self.rpc()
    }
}
