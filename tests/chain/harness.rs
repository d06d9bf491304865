//! The fixture of the chain tests: a funded account with a live session, and its signer.

use alloy::{
    primitives::{Address, B256, U256},
    signers::local::PrivateKeySigner,
    sol_types::SolCall,
};
use belay_chain::{
    ChainObservation, ChainReader, RpcProvider,
    artifacts::{CREATE2_DEPLOYER, SharedContract, compute_account_address},
    venues::{compute_venue_addresses, list_venue_contracts},
};
use belay_core::{
    Amount, Bps, DecisionId, Seconds, Urgency,
    account::{
        ApprovalMessage, AssetIndex, BASE_ASSET, HaltReason, Restriction, SessionAction, SessionCall, Trade,
        abi::{IBelayAccount, IBelayFactory, IEntryPoint},
    },
    chain_log::ChainEvent,
    failure::SubmissionError,
    local,
    mandate::{GrantInputs, Mandate},
    quote::{Order, Quote},
};
use belay_mandate::testing::build_local_mandate;
use belay_runtime::submit::{OperationSubmitter, SignedSubmission, SubmissionResult};
use belay_signer::{AccountBinding, KeyDirectory, SignerClient, SignerServer};
use serde_json::json;
use tempfile::TempDir;
use tokio::task::JoinSet;
use url::Url;

use crate::support::*;

/// The account's initial balance of USDC.
pub const CAPITAL: Amount = to_usdc_amount(10_000);
/// 0.1 ETH, the initial gas deposit and the initial balance of the relay.
pub const GAS_FUNDING_WEI: U256 = U256::from_limbs([10u64.pow(17), 0, 0, 0]);
/// The index of WETH in both test mandates.
pub const WETH_INDEX: AssetIndex = 1;
const DECISION_ID: DecisionId = DecisionId(B256::repeat_byte(7));

pub const fn to_usdc_amount(whole_tokens: u128) -> Amount {
    Amount(whole_tokens * 1_000_000)
}

/// Builds a mandate with USDC and WETH.
pub fn build_trading_mandate() -> Mandate {
    build_local_mandate("trade my $10,000, but stop at $5,000")
}

/// Builds a divisible order at the venue that `mandate` selects for the pair.
pub fn build_order(mandate: &Mandate, asset_in: AssetIndex, asset_out: AssetIndex, amount: Amount) -> Order {
    let venue_index = mandate.select_venue(asset_in, asset_out).unwrap();
    Order { asset_in, asset_out, venue_index, amount, is_divisible: true }
}

pub fn create_owner_signer() -> PrivateKeySigner {
    PrivateKeySigner::from_bytes(&local::OWNER_KEY).unwrap()
}

/// Creates a provider for the devnet's chain id with `url` as its only endpoint.
pub fn create_provider(url: Url) -> RpcProvider {
    RpcProvider::new(&[url], local::CHAIN_ID).unwrap()
}

/// Signs `call` at normal urgency.
pub async fn sign_call(
    submitter: &mut OperationSubmitter,
    call: &SessionCall,
) -> Result<SignedSubmission, SubmissionError> {
    submitter.sign_operation(call, DECISION_ID, Urgency::Normal).await
}

/// Signs `call` as the agent signs a protective exit.
pub async fn sign_urgent_call(submitter: &mut OperationSubmitter, call: &SessionCall) -> SignedSubmission {
    submitter.sign_operation(call, DECISION_ID, Urgency::Urgent).await.unwrap()
}

/// The amounts of a quote or of a `Traded` event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TradeAmounts {
    pub amount_in: Amount,
    pub amount_out: Amount,
}

impl From<Quote> for TradeAmounts {
    fn from(quote: Quote) -> Self {
        Self { amount_in: quote.amount_in, amount_out: quote.amount_out }
    }
}

/// `rpc`, `reader` and the submitters reach the node through `proxy`.
pub struct Harness {
    pub devnet: Devnet,
    pub proxy: FaultProxy,
    pub rpc: RpcProvider,
    pub mandate: Mandate,
    pub account: Address,
    pub signer: SignerClient,
    pub reader: ChainReader,
    _signer_task: JoinSet<()>,
    _key_directory: TempDir,
}

impl Harness {
    /// Uses [`build_trading_mandate`], on a devnet that mines on demand.
    pub async fn start_trading() -> Self {
        Self::start(build_on_demand_options(), build_trading_mandate()).await
    }

    /// Like [`Self::start_trading`], with both lending markets too.
    pub async fn start_lending() -> Self {
        let options = DevnetOptions { has_lending: true, ..build_on_demand_options() };
        Self::start(options, build_local_mandate("trade and lend $10,000")).await
    }

    pub async fn start(options: DevnetOptions, mut mandate: Mandate) -> Self {
        let entry_point = options.entry_point.to_address();
        mandate.network.entry_point = entry_point;
        let devnet = Devnet::start(options).await.unwrap();
        let proxy = FaultProxy::start(devnet.rpc_url()).await;
        let rpc = create_provider(proxy.url());
        let account = compute_account_address(entry_point, local::OWNER, B256::ZERO);

        let key_directory = TempDir::new().unwrap();
        let binding = AccountBinding { chain_id: local::CHAIN_ID, entry_point, account, owner: local::OWNER };
        KeyDirectory::new(key_directory.path()).write_binding(binding).unwrap();
        let mut signer_task = JoinSet::new();
        signer_task.spawn(SignerServer::bind(&[key_directory.path().into()], None, None).unwrap().run());
        let signer = SignerClient::connect(key_directory.path()).await.unwrap();

        let reader = ChainReader::new(rpc.clone(), &mandate, Some(account), Some(signer.relay()));
        let harness = Self {
            devnet,
            proxy,
            rpc,
            mandate,
            account,
            signer,
            reader,
            _signer_task: signer_task,
            _key_directory: key_directory,
        };
        harness.create_account().await;
        harness.fund_account().await;
        harness
    }

    /// Deploys any missing shared contracts, then creates the account with its first grant.
    async fn create_account(&self) {
        let network = &self.mandate.network;
        let factory = SharedContract::new_factory(network.entry_point);
        let venues = list_venue_contracts(&self.mandate);
        for contract in [&factory].into_iter().chain(&venues) {
            if self.devnet.call_rpc("eth_getCode", json!([contract.address, "latest"])).await == "0x" {
                self.send_owner_transaction(CREATE2_DEPLOYER, U256::ZERO, contract.encode_deploy_data().into()).await;
            }
        }

        let reader = ChainReader::new(self.devnet.rpc().clone(), &self.mandate, None, None);
        let inputs = GrantInputs {
            equity: CAPITAL,
            key: self.signer.create_session_key().await.unwrap(),
            owner: local::OWNER,
            now: reader.fetch_observation(None).await.unwrap().snapshot.block.time,
            venues: compute_venue_addresses(network),
            ..GrantInputs::default()
        };
        let (grant, thresholds) = self.mandate.build_grant(&inputs).unwrap();
        let call = IBelayFactory::createAndAuthoriseCall {
            salt: B256::ZERO,
            grant: (&grant).into(),
            marks: thresholds.into(),
        };
        self.send_owner_call(factory.address, call).await;
    }

    async fn fund_account(&self) {
        let deposit_call = IEntryPoint::depositToCall { account: self.account };
        self.send_owner_transaction(self.mandate.network.entry_point, GAS_FUNDING_WEI, deposit_call.abi_encode()).await;
        self.send_owner_transaction(self.signer.relay(), GAS_FUNDING_WEI, Vec::new()).await;
        self.devnet.market().mint_tokens(local::USDC, self.account, CAPITAL).await.unwrap();
    }

    async fn send_owner_transaction(&self, to: Address, value: U256, data: Vec<u8>) {
        self.devnet.rpc().send_transaction(&create_owner_signer(), to, value, data).await.unwrap();
    }

    pub async fn send_owner_call(&self, to: Address, call: impl SolCall) {
        self.send_owner_transaction(to, U256::ZERO, call.abi_encode()).await;
    }

    pub async fn revoke_session(&self) {
        self.send_owner_call(self.account, IBelayAccount::revokeCall {}).await;
    }

    /// Sets the relay's balance of ETH to zero.
    pub async fn drain_relay(&self) {
        self.devnet.call_rpc("anvil_setBalance", json!([self.signer.relay(), "0x0"])).await;
    }

    /// Creates a submitter that tries `bundler_urls` in order, and then the relay.
    pub fn create_submitter(&self, bundler_urls: &[Url]) -> OperationSubmitter {
        OperationSubmitter::new(self.rpc.clone(), bundler_urls, self.signer.clone(), &self.mandate, self.account)
            .unwrap()
    }

    pub fn create_relay_submitter(&self) -> OperationSubmitter {
        self.create_submitter(&[])
    }

    pub fn get_asset_index(&self, symbol: &str) -> AssetIndex {
        self.mandate.find_asset_index(symbol).unwrap()
    }

    /// Returns the latest state, with all of the account's events.
    pub async fn fetch_observation(&self) -> ChainObservation {
        self.reader.fetch_observation(Some(0)).await.unwrap()
    }

    pub async fn fetch_trade_nonce(&self) -> u32 {
        self.fetch_observation().await.snapshot.account.trade_nonce
    }

    /// Returns the quote of each slice of the order, the largest first.
    pub async fn fetch_quotes(&self, asset_in: AssetIndex, asset_out: AssetIndex, amount: Amount) -> Vec<Quote> {
        self.reader.quote_order(&build_order(&self.mandate, asset_in, asset_out, amount)).await.unwrap()
    }

    /// Builds the account's next trade from the largest quote, with a slippage of 0.1%.
    async fn build_trade(&self, asset_in: AssetIndex, asset_out: AssetIndex, amount: Amount) -> Trade {
        let order = build_order(&self.mandate, asset_in, asset_out, amount);
        let quote = self.reader.quote_order(&order).await.unwrap()[0];
        Trade {
            asset_in,
            asset_out,
            venue_index: order.venue_index,
            route: quote.route,
            max_amount_in: quote.amount_in,
            min_amount_out: Bps(9_990).mul_floor(quote.amount_out),
            trade_nonce: self.fetch_trade_nonce().await,
            approval: None,
        }
    }

    async fn build_call(&self, action: SessionAction) -> SessionCall {
        let now = self.fetch_observation().await.snapshot.block.time;
        SessionCall { grant: 1, deadline: now + Seconds(300), action }
    }

    pub async fn build_trade_call(&self, asset_in: AssetIndex, asset_out: AssetIndex, amount: Amount) -> SessionCall {
        self.build_call(SessionAction::Trade(self.build_trade(asset_in, asset_out, amount).await)).await
    }

    /// Builds a call that buys WETH for 100 USDC.
    pub async fn build_purchase_call(&self) -> SessionCall {
        self.build_trade_call(BASE_ASSET, WETH_INDEX, to_usdc_amount(100)).await
    }

    /// Like [`Self::build_purchase_call`], with an approval that `sign_digest` signs.
    pub async fn build_approved_purchase_call(&self, sign_digest: impl Fn(B256) -> Vec<u8>) -> SessionCall {
        let mut trade = self.build_trade(BASE_ASSET, WETH_INDEX, to_usdc_amount(100)).await;
        let grant = self.fetch_observation().await.grant.unwrap();
        let message = ApprovalMessage {
            chain_id: local::CHAIN_ID,
            account: self.account,
            grant: grant.number,
            decision: DECISION_ID,
            token_in: local::USDC,
            token_out: local::WETH,
            venue: grant.venues[trade.venue_index],
            max_amount_in: trade.max_amount_in,
            min_amount_out: trade.min_amount_out,
            expiry: grant.expiry,
        };
        trade.approval = Some(message.to_approval(sign_digest(message.compute_digest()).into()));
        self.build_call(SessionAction::Trade(trade)).await
    }

    /// Builds a call that halts the session for drawdown.
    pub async fn build_halt_call(&self) -> SessionCall {
        self.build_call(SessionAction::Restrict(Restriction::Halt(HaltReason::Drawdown))).await
    }

    /// Signs and sends `call`, and waits until it has succeeded.
    pub async fn execute_call(&self, submitter: &mut OperationSubmitter, call: &SessionCall) -> SignedSubmission {
        let signed = sign_call(submitter, call).await.unwrap();
        assert_eq!(submitter.send_operation(signed.clone()).await, SubmissionResult::Accepted);
        self.wait_for_success(signed.hash).await;
        signed
    }

    /// Executes a trade through the relay, and returns the amounts of its event.
    pub async fn execute_trade(&self, asset_in: AssetIndex, asset_out: AssetIndex, amount: Amount) -> TradeAmounts {
        let call = self.build_trade_call(asset_in, asset_out, amount).await;
        self.execute_call(&mut self.create_relay_submitter(), &call).await;
        for log in self.fetch_observation().await.logs.into_iter().rev() {
            if let ChainEvent::Traded { amount_in, amount_out, .. } = log.event {
                return TradeAmounts { amount_in, amount_out };
            }
        }
        panic!("the operation succeeded without a Traded event");
    }

    /// Buys WETH for 100 USDC through the relay, and returns the amount of WETH.
    pub async fn execute_purchase(&self) -> Amount {
        self.execute_trade(BASE_ASSET, WETH_INDEX, to_usdc_amount(100)).await.amount_out
    }

    /// Waits until the operation `operation_hash` is executed, and asserts that it did not revert.
    pub async fn wait_for_success(&self, operation_hash: B256) {
        wait_until("the operation to be executed", async || {
            for log in self.fetch_observation().await.logs {
                if let ChainEvent::OperationExecuted { hash, success, revert_reason, .. } = log.event
                    && hash == operation_hash
                {
                    assert!(success, "operation {hash} reverted: {revert_reason:?}");
                    return true;
                }
            }
            false
        })
        .await;
    }
}
