//! The devnet on which gas is measured.

use alloy::{
    primitives::{Address, Bytes, TxKind, U64, U256, aliases::U192, keccak256},
    rpc::types::eth::TransactionReceipt,
    signers::local::PrivateKeySigner,
    sol_types::{SolCall, SolEvent, SolType, SolValue, abi::TokenSeq},
};
use belay_chain::artifacts::{CREATE2_DEPLOYER, SharedContract};
use belay_core::{
    Amount, Bps, Seconds, Timestamp,
    account::{AssetIndex, AssetKind, Grant, GrantedAsset, SequencerConfig, UserOperation, abi::IEntryPoint},
    local::{CHAIN_ID, ENTRY_POINT_V08, ENTRY_POINT_V09, OWNER, OWNER_KEY, UNISWAP_FACTORY, USDC, WETH},
};
use belay_devnet::{Devnet, DevnetOptions, MiningMode};
use serde_json::{Value, json};

use crate::support::{derive_key, load_creation_code, sign_digest};

/// 10,000 USDC.
pub const EQUITY: Amount = Amount(10_000_000_000);
/// 100 USDC.
pub const USDC_ORDER_AMOUNT: Amount = Amount(100_000_000);
pub const ONE_ETHER: Amount = Amount(10u128.pow(18));
pub const HOUR: Seconds = Seconds(3600);
const WETH_USD_PRICE: u64 = 2500;

/// The price feeds of a grant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FeedSetup {
    /// Feeds that read one storage slot.
    SingleSlot,
    /// Feeds behind a proxy, like Chainlink's.
    Production,
    /// Feeds behind a proxy, and a sequencer uptime feed.
    ProductionWithSequencer,
}

/// A devnet with Belay's shared contracts, and the keys that sign for its accounts.
pub struct GasHarness {
    pub devnet: Devnet,
    pub session_key: PrivateKeySigner,
    pub approver: PrivateKeySigner,
    /// The chain's time when the harness started.
    pub start_time: Timestamp,
    owner: PrivateKeySigner,
}

impl GasHarness {
    pub async fn start() -> Self {
        let options = DevnetOptions { has_lending: true, mining: MiningMode::OnDemand, ..DevnetOptions::default() };
        let devnet = Devnet::start(options).await.unwrap();
        // Interest accrual costs gas only if time has passed, which must not depend on the machine's speed.
        devnet.rpc().call_method::<Value>("anvil_setBlockTimestampInterval", json!([2])).await.unwrap();
        let header: Value = devnet.rpc().call_method("eth_getBlockByNumber", json!(["latest", false])).await.unwrap();
        let harness = Self {
            devnet,
            session_key: derive_key(1),
            approver: derive_key(2),
            start_time: Timestamp(serde_json::from_value::<U64>(header["timestamp"].clone()).unwrap().to()),
            owner: PrivateKeySigner::from_bytes(&OWNER_KEY).unwrap(),
        };

        for contract in [
            SharedContract::new_factory(ENTRY_POINT_V08),
            SharedContract::new_factory(ENTRY_POINT_V09),
            SharedContract::new_uniswap_venue(UNISWAP_FACTORY),
            SharedContract::new_lending_venue(),
        ] {
            if harness.devnet.rpc().fetch_code(contract.address).await.unwrap().is_empty() {
                harness.send_transaction(CREATE2_DEPLOYER, Amount::ZERO, contract.encode_deploy_data()).await;
            }
        }
        harness
    }

    /// Builds a grant with the default limits for USDC, WETH and further mock tokens at WETH's price.
    pub async fn build_grant(&self, feed_setup: FeedSetup, asset_count: usize) -> Grant {
        let mut assets = Vec::new();
        for index in 0..asset_count {
            assets.push(self.build_asset(feed_setup, index).await);
        }
        let mut sequencer = None;
        if feed_setup == FeedSetup::ProductionWithSequencer {
            let feed = self.deploy_feed(feed_setup, 0, self.start_time - 2 * HOUR).await;
            sequencer = Some(SequencerConfig { feed, grace_period: HOUR });
        }
        Grant {
            expiry: self.start_time + 24 * HOUR,
            mandate_hash: keccak256("mandate"),
            key: self.session_key.address(),
            approver: self.approver.address(),
            guardian: Some(derive_key(3).address()),
            sequencer,
            reference_equity: EQUITY,
            turnover_cap: EQUITY,
            unsigned_cap: Bps::from_percent(80).mul_floor(EQUITY),
            loss_budget: Bps::from_percent(1).mul_floor(EQUITY),
            order_cap: Bps::from_percent(20),
            gas_budget: ONE_ETHER,
            exit_gas_reserve: ONE_ETHER.mul_div(1, 10),
            assets,
            venues: vec![SharedContract::new_uniswap_venue(UNISWAP_FACTORY).address],
            ..Grant::default()
        }
    }

    /// Builds a grant for USDC and the lending position `token`.
    pub async fn build_lending_grant(&self, kind: AssetKind, token: Address) -> Grant {
        let mut grant = self.build_grant(FeedSetup::SingleSlot, 2).await;
        grant.assets[1] = GrantedAsset { token, kind, feed: Address::ZERO, band: Bps(100), ..grant.assets[1] };
        Grant { venues: vec![SharedContract::new_lending_venue().address], ..grant }
    }

    /// Mints [`EQUITY`] to `account`, split evenly by value over `tokens`, and pays its gas deposit.
    pub async fn fund_account(&self, account: Address, entry_point: Address, tokens: &[Address]) {
        let value = EQUITY.mul_div(1, tokens.len() as u128);
        for &token in tokens {
            // USDC has 6 decimals, and the other tokens have 18.
            let amount = if token == USDC { value } else { value.mul_div(10u128.pow(12), WETH_USD_PRICE.into()) };
            self.devnet.market().mint_tokens(token, account, amount).await.unwrap();
        }
        self.send_transaction(entry_point, ONE_ETHER, IEntryPoint::depositToCall { account }.abi_encode()).await;
    }

    /// Executes five operations and returns the median gas of the last three. `build_call_data` receives each index.
    pub async fn measure_median_gas(
        &self,
        account: Address,
        entry_point: Address,
        build_call_data: impl Fn(u32) -> Bytes,
    ) -> u64 {
        let mut samples = Vec::new();
        for index in 0..5 {
            samples.push(self.execute_operation(account, entry_point, build_call_data(index)).await);
        }
        let warm_samples = &mut samples[2..];
        warm_samples.sort_unstable();
        warm_samples[1]
    }

    /// Executes one operation, asserts that it succeeded, and returns its transaction's gas.
    pub async fn execute_operation(&self, sender: Address, entry_point: Address, call_data: Bytes) -> u64 {
        let nonce_call = IEntryPoint::getNonceCall { sender, key: U192::ZERO };
        let mut operation = UserOperation {
            sender,
            nonce: self.devnet.rpc().call_contract(entry_point, &nonce_call).await.unwrap(),
            call_data,
            call_gas_limit: 600_000,
            verification_gas_limit: 100_000,
            pre_verification_gas: 50_000,
            max_fee_per_gas: 2_000_000_000,
            max_priority_fee_per_gas: 1_000_000_000,
            signature: Bytes::new(),
        };
        operation.signature = sign_digest(&self.session_key, operation.compute_hash(entry_point, CHAIN_ID));
        let bundle = IEntryPoint::handleOpsCall { ops: vec![operation.to_packed()], beneficiary: OWNER };
        let receipt = self.call_contract(entry_point, bundle).await;
        let event = IEntryPoint::UserOperationEvent::decode_log(&receipt.logs().last().unwrap().inner).unwrap();
        assert!(event.success, "{:?}", receipt.logs());
        receipt.gas_used
    }

    /// Sends `call` as a transaction from the owner.
    pub async fn call_contract(&self, contract: Address, call: impl SolCall) -> TransactionReceipt {
        self.send_transaction(contract, Amount::ZERO, call.abi_encode()).await
    }

    pub async fn deploy_contract<A: SolValue>(&self, artifact_path: &str, constructor_arguments: A) -> Address
    where
        for<'a> <A::SolType as SolType>::Token<'a>: TokenSeq<'a>,
    {
        self.deploy_code(load_creation_code(artifact_path), constructor_arguments.abi_encode_params()).await
    }

    async fn build_asset(&self, feed_setup: FeedSetup, index: AssetIndex) -> GrantedAsset {
        let token = match index {
            0 => USDC,
            1 => WETH,
            _ => self.deploy_mock_token().await,
        };
        let is_stablecoin = token == USDC;
        let usd_price = if is_stablecoin { 1 } else { WETH_USD_PRICE };
        GrantedAsset {
            token,
            feed: self.deploy_feed(feed_setup, usd_price, self.start_time).await,
            max_age: if is_stablecoin { 25 * HOUR } else { HOUR },
            tolerance: if is_stablecoin { Bps(30) } else { Bps(100) },
            concentration_cap: Bps::from_percent(60),
            ..GrantedAsset::default()
        }
    }

    async fn deploy_feed(&self, feed_setup: FeedSetup, usd_price: u64, updated_at: Timestamp) -> Address {
        let name = if feed_setup == FeedSetup::SingleSlot { "SingleSlotFeed" } else { "ProxiedFeed" };
        self.deploy_contract(&format!("out/GasBaselines.sol/{name}.json"), (usd_price * 100_000_000, updated_at.0))
            .await
    }

    async fn deploy_mock_token(&self) -> Address {
        let creation_code = alloy::hex::decode(include_str!("../../../artifacts/MockERC20.hex")).unwrap();
        self.deploy_code(creation_code, ("Token", "TOKEN", 18).abi_encode_params()).await
    }

    async fn deploy_code(&self, creation_code: Vec<u8>, constructor_arguments: Vec<u8>) -> Address {
        let init_code = [creation_code, constructor_arguments].concat();
        self.send_transaction(TxKind::Create, Amount::ZERO, init_code).await.contract_address.unwrap()
    }

    async fn send_transaction(
        &self,
        to: impl Into<TxKind>,
        value: Amount,
        data: impl Into<Bytes>,
    ) -> TransactionReceipt {
        self.devnet.rpc().send_transaction(&self.owner, to, U256::from(value.0), data).await.unwrap()
    }
}
