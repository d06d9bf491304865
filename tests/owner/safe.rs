//! An account whose owner and approver is a Safe, deployed from Safe's published bytecode.

use std::fs;

use alloy::{
    primitives::{Address, B256, Bytes, TxKind, U256, utils::parse_ether},
    signers::{SignerSync, local::PrivateKeySigner},
    sol,
    sol_types::{SolCall, SolValue},
};
use belay_chain::RpcProvider;
use belay_core::{
    Amount, Bps, Seconds,
    account::ApprovalMessage,
    local::{OWNER, OWNER_KEY, USDC, WETH},
};
use belay_mandate::EXAMPLE_INSTRUCTION;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use super::fixtures::MANUAL_INIT_ARGUMENTS;
use crate::support::*;

const ARTIFACT_DIRECTORY: &str = "node_modules/@safe-global/safe-smart-account/build/artifacts/contracts";
/// The values of Safe's `Enum.Operation`.
const CALL_OPERATION: u8 = 0;
const DELEGATE_CALL_OPERATION: u8 = 1;
/// The `v` of a signature that Safe accepts without verification if its `r` is the transaction's sender.
const PRE_VALIDATED_SIGNATURE_TYPE: u8 = 1;

sol! {
    function setup(address[] owners, uint256 threshold, address to, bytes data, address fallbackHandler,
        address paymentToken, uint256 payment, address paymentReceiver);
    function execTransaction(address to, uint256 value, bytes data, uint8 operation, uint256 safeTxGas, uint256 baseGas,
        uint256 gasPrice, address gasToken, address refundReceiver, bytes signatures);
    function multiSend(bytes transactions);
    function getMessageHash(bytes message) returns (bytes32);
}

/// A Safe whose only signer is Anvil's first account.
struct SafeWallet {
    rpc: RpcProvider,
    signer: PrivateKeySigner,
    address: Address,
    multi_send_address: Address,
}

impl SafeWallet {
    /// Deploys a Safe, and funds it with 1 ETH and 1,000 USDC.
    async fn deploy(devnet: &Devnet) -> Self {
        let rpc = devnet.rpc().clone();
        let signer = PrivateKeySigner::from_bytes(&OWNER_KEY).unwrap();
        let deploy_contract = async |directory: &str, contract_name: &str, constructor_arguments: &[u8]| {
            let init_code = [&read_creation_code(directory, contract_name), constructor_arguments].concat();
            let receipt = rpc.send_transaction(&signer, TxKind::Create, U256::ZERO, init_code).await.unwrap();
            receipt.contract_address.unwrap()
        };
        let singleton = deploy_contract(".", "Safe", &[]).await;
        let address = deploy_contract("proxies", "SafeProxy", &singleton.abi_encode()).await;
        let fallback_handler = deploy_contract("handler", "CompatibilityFallbackHandler", &[]).await;
        let multi_send_address = deploy_contract("libraries", "MultiSendCallOnly", &[]).await;

        let setup_call = setupCall {
            owners: vec![OWNER],
            threshold: U256::ONE,
            to: Address::ZERO,
            data: Bytes::new(),
            fallbackHandler: fallback_handler,
            paymentToken: Address::ZERO,
            payment: U256::ZERO,
            paymentReceiver: Address::ZERO,
        };
        rpc.send_transaction(&signer, address, U256::ZERO, setup_call.abi_encode()).await.unwrap();
        rpc.send_transaction(&signer, address, parse_ether("1").unwrap(), Bytes::new()).await.unwrap();
        devnet.market().mint_tokens(USDC, address, Amount(1_000_000_000)).await.unwrap();
        Self { rpc, signer, address, multi_send_address }
    }

    /// Executes `batch` as Safe's Transaction Builder does: atomically, in one `multiSend` transaction.
    async fn execute_batch(&self, batch: &Value) {
        assert_eq!(batch["version"], "1.0");
        assert_eq!(batch["chainId"], "31337");
        assert_eq!(batch["meta"]["createdFromSafeAddress"], self.address.to_string());
        let transactions = batch["transactions"].as_array().unwrap().iter().flat_map(encode_batch_entry).collect();
        let signature = [OWNER.into_word().as_slice(), B256::ZERO.as_slice(), &[PRE_VALIDATED_SIGNATURE_TYPE]].concat();
        let call = execTransactionCall {
            to: self.multi_send_address,
            value: U256::ZERO,
            data: multiSendCall { transactions }.abi_encode().into(),
            operation: DELEGATE_CALL_OPERATION,
            safeTxGas: U256::ZERO,
            baseGas: U256::ZERO,
            gasPrice: U256::ZERO,
            gasToken: Address::ZERO,
            refundReceiver: Address::ZERO,
            signatures: signature.into(),
        };
        self.rpc.send_transaction(&self.signer, self.address, U256::ZERO, call.abi_encode()).await.unwrap();
    }

    /// Returns the Safe's ERC-1271 signature of `digest`, in hexadecimal.
    async fn sign_digest(&self, digest: B256) -> String {
        let call = getMessageHashCall { message: digest.into() };
        let message_hash = self.rpc.call_contract(self.address, &call).await.unwrap();
        Bytes::from(self.signer.sign_hash_sync(&message_hash).unwrap().as_bytes()).to_string()
    }
}

/// Reads the bytecode of `contract_name`, whose source is in `directory` of Safe's npm package.
fn read_creation_code(directory: &str, contract_name: &str) -> Bytes {
    let relative_path = format!("{ARTIFACT_DIRECTORY}/{directory}/{contract_name}.sol/{contract_name}.json");
    let artifact: Value =
        serde_json::from_slice(&fs::read(get_repository_root().join(relative_path)).unwrap()).unwrap();
    artifact["bytecode"].as_str().unwrap().parse().unwrap()
}

/// Encodes one `transaction` of a Transaction Builder batch in the packed format of `multiSend`.
fn encode_batch_entry(transaction: &Value) -> Vec<u8> {
    let to: Address = transaction["to"].as_str().unwrap().parse().unwrap();
    let value: U256 = transaction["value"].as_str().unwrap().parse().unwrap();
    let data: Bytes = transaction["data"].as_str().unwrap().parse().unwrap();
    let mut entry = vec![CALL_OPERATION];
    entry.extend((to, value, U256::from(data.len()), data).abi_encode_packed());
    entry
}

/// Rebuilds the message that `approve --typed-data` printed as `typed_data`, for `account`.
fn parse_approval_message(typed_data: &Value, account: Address) -> ApprovalMessage {
    let mut fields = typed_data["message"].clone();
    fields["most_given"] = fields["mostGiven"].clone();
    fields["least_received"] = fields["leastReceived"].clone();
    fields["chain_id"] = typed_data["domain"]["chainId"].clone();
    fields["account"] = json!(account);
    serde_json::from_value(fields).unwrap()
}

/// Runs `belay {command} --unsigned safe`, and returns the Transaction Builder batch that it prints.
async fn export_batch(strategy: &TestStrategy, command: &str) -> Value {
    strategy.run_command(&[command, "--unsigned", "safe"]).await.assert_success().parse_json()
}

/// Creates a strategy from `init_arguments` whose account `safe` owns and has funded.
async fn create_funded_strategy(devnet: &Devnet, safe: &SafeWallet, init_arguments: &[&str]) -> TestStrategy {
    let strategy = TestStrategy::from_devnet(devnet);
    let safe_address = safe.address.to_string();
    strategy.run_json_command(&[&["init"], init_arguments].concat()).await;
    strategy.run_json_command(&["deploy", "--owner", &safe_address]).await;
    strategy.run_command(&["fund", "--yes"]).await.assert_failure(2, &[&safe_address, "--unsigned"]);
    safe.execute_batch(&export_batch(&strategy, "fund").await).await;
    strategy
}

#[tokio::test]
async fn adopts_delayed_grant_and_withdraws_to_safe() {
    let devnet = start_devnet().await;
    let safe = SafeWallet::deploy(&devnet).await;
    let strategy = create_funded_strategy(&devnet, &safe, &[EXAMPLE_INSTRUCTION]).await;
    let account = strategy.read_account_address();
    let grant_batch = export_batch(&strategy, "authorise").await;
    assert_contains(grant_batch["meta"]["description"].as_str().unwrap(), "stolen session key");

    // Neither a later edit of the mandate nor the delay may change the exported grant.
    strategy.replace_in_file("mandate.toml", r#"order_cap = "20%""#, r#"order_cap = "50%""#);
    let agent = strategy.spawn_command(&["run"]);
    devnet.market().advance_time(Seconds::from_hours(25)).await.unwrap();
    assert_eq!(devnet.read_grant(account).await, None);
    safe.execute_batch(&grant_batch).await;
    wait_until("a purchase of WETH", async || devnet.read_token_balance(WETH, account).await > Decimal::ZERO).await;
    let grant = devnet.read_grant(account).await.unwrap();
    assert_eq!(grant.expiry - grant.start, Seconds::DAY);
    assert_eq!(grant.order_cap, Bps::from_percent(20));
    agent.stop_with_signal(Signal::TERM).await.assert_success();

    safe.execute_batch(&export_batch(&strategy, "withdraw").await).await;
    assert!(devnet.read_account_state(account).await.revoked);
    assert!(devnet.read_token_balance(WETH, safe.address).await > Decimal::ZERO);
    // A Safe batch cannot sign for the relay key, so its ETH is returned by a second `withdraw`.
    assert!(devnet.read_ether_balance(strategy.read_relay_address()).await > dec!(0.0005));
    strategy.run_json_command(&["withdraw"]).await;
    assert!(devnet.read_ether_balance(safe.address).await > dec!(0.99995));
}

#[tokio::test]
async fn accepts_approval_from_safe_but_not_from_its_signer() {
    let devnet = start_devnet().await;
    let safe = SafeWallet::deploy(&devnet).await;
    let strategy = create_funded_strategy(&devnet, &safe, MANUAL_INIT_ARGUMENTS).await;
    let account = strategy.read_account_address();
    safe.execute_batch(&export_batch(&strategy, "authorise").await).await;
    strategy.propose_unexecuted_buy("150 USDC").await;
    strategy.run_command(&["approve", "1", "--yes"]).await.assert_failure(2, &["not a signature of the approver"]);

    let typed_data = strategy.run_json_command(&["approve", "1", "--typed-data"]).await;
    let signature = safe.sign_digest(parse_approval_message(&typed_data, account).compute_digest()).await;
    strategy.run_json_command(&["approve", "1", "--signature", &signature]).await;
    assert_eq!(devnet.read_token_balance(USDC, account).await, dec!(850));
}
