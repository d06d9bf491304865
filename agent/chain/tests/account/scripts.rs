//! Broadcasts the forge scripts to a node that has no unlocked account.

use std::{fs, process::Output};

use alloy::primitives::{Address, B256};
use belay_chain::artifacts::compute_account_address;
use belay_core::{
    Amount, Bps, Seconds, Timestamp,
    account::{
        AssetKind, EquityThresholds, Grant, GrantFile, GrantedAsset, SequencerConfig,
        abi::{IBelayAccount, IEntryPoint},
    },
    local::{
        AAVE_USDC, ENTRY_POINT_V09, OWNER, OWNER_KEY, SEQUENCER_FEED, UNISWAP_FACTORY, USDC, USDC_USD_FEED, VAULT,
    },
};
use belay_devnet::{Devnet, DevnetOptions};
use tempfile::TempDir;

use crate::support::{build_contracts, build_forge_command, fetch_token_balance};

/// A public network's chain id, with which the devnet starts without Belay's shared contracts.
const BASE_SEPOLIA_CHAIN_ID: u64 = 84_532;
const SESSION_DURATION: Seconds = Seconds(3600);

#[tokio::test(flavor = "multi_thread")]
async fn deploys_funds_authorises_and_revokes_with_scripts() {
    let runner = ScriptRunner::start().await;
    let account = runner.account;
    let rpc = runner.devnet.rpc();
    let read_session_state =
        async || rpc.call_contract(account, &IBelayAccount::describeCall {}).await.unwrap().into_parts();

    runner.assert_script_succeeds("Deploy");

    let mut grant_file = build_grant_file(account);
    runner.write_grant_file(&GrantFile { chain_id: 1, ..grant_file.clone() });
    let output = runner.broadcast_script("Fund");
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("for another chain"));

    // The second run must transfer nothing.
    runner.write_grant_file(&grant_file);
    runner.assert_script_succeeds("Fund");
    runner.assert_script_succeeds("Fund");
    assert_eq!(fetch_token_balance(rpc, USDC, account).await, grant_file.grant.reference_equity);
    let deposit = rpc.call_contract(ENTRY_POINT_V09, &IEntryPoint::balanceOfCall { account }).await.unwrap();
    assert_eq!(Amount::from(deposit), grant_file.grant.gas_budget);
    assert_eq!(Amount::from(rpc.fetch_balance(grant_file.relay).await.unwrap()), grant_file.relay_gas);

    for number in [1, 2] {
        runner.assert_script_succeeds("Authorise");
        let (Some(actual), state) = read_session_state().await else { panic!("the account has no grant") };
        let mut expected =
            Grant { number, start: actual.start, expiry: actual.start + SESSION_DURATION, ..grant_file.grant.clone() };
        // The account reads these values from the assets' contracts.
        for (expected_asset, actual_asset) in expected.assets.iter_mut().zip(&actual.assets) {
            expected_asset.decimals = actual_asset.decimals;
            expected_asset.feed_decimals = actual_asset.feed_decimals;
            expected_asset.share_anchor = actual_asset.share_anchor;
        }
        assert_eq!(actual, expected);
        assert_eq!(state.thresholds, grant_file.thresholds);

        // The second grant omits the optional fields.
        grant_file.grant.guardian = None;
        grant_file.grant.sequencer = None;
        runner.write_grant_file(&grant_file);
    }

    runner.assert_script_succeeds("Revoke");
    let (_, state) = read_session_state().await;
    assert!(state.revoked);
}

/// Runs scripts for one account on a devnet.
struct ScriptRunner {
    devnet: Devnet,
    account: Address,
    /// Holds the grant file and forge's broadcast logs.
    directory: TempDir,
}

impl ScriptRunner {
    async fn start() -> Self {
        let options = DevnetOptions {
            chain_id: BASE_SEPOLIA_CHAIN_ID,
            has_lending: true,
            is_owner_unlocked: false,
            ..DevnetOptions::default()
        };
        Self {
            devnet: Devnet::start(options).await.unwrap(),
            account: compute_account_address(ENTRY_POINT_V09, OWNER, B256::ZERO),
            directory: tempfile::tempdir().unwrap(),
        }
    }

    fn write_grant_file(&self, grant_file: &GrantFile) {
        fs::write(self.directory.path().join("grant.json"), serde_json::to_vec(grant_file).unwrap()).unwrap();
    }

    fn assert_script_succeeds(&self, script_name: &str) {
        let output = self.broadcast_script(script_name);
        assert!(output.status.success(), "{script_name}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn broadcast_script(&self, script_name: &str) -> Output {
        build_contracts();
        build_forge_command()
            .args(["script", &format!("contracts/script/{script_name}.s.sol"), "--broadcast", "--offline"])
            .args(["--rpc-url", self.devnet.rpc_url(), "--private-key", &OWNER_KEY.to_string()])
            .env("ENTRY_POINT", ENTRY_POINT_V09.to_string())
            .env("UNISWAP_FACTORY", UNISWAP_FACTORY.to_string())
            .env("BELAY_ACCOUNT", self.account.to_string())
            .env("GRANT_FILE", self.directory.path().join("grant.json"))
            .env("FOUNDRY_BROADCAST", self.directory.path())
            .env_remove("BELAY_OWNER")
            .output()
            .unwrap()
    }
}

/// Every field has a distinct value, so swapped fields are detected. The start is in the future, as it is for a Safe.
fn build_grant_file(account: Address) -> GrantFile {
    let build_asset = |token, kind, feed| GrantedAsset {
        token,
        kind,
        feed,
        max_age: Seconds(4000),
        tolerance: Bps(100),
        concentration_cap: Bps(6000),
        band: Bps(50),
        ..GrantedAsset::default()
    };
    let start = Timestamp(4_000_000_000);
    let grant = Grant {
        number: 0,
        start,
        expiry: start + SESSION_DURATION,
        mandate_hash: B256::repeat_byte(1),
        key: Address::repeat_byte(2),
        approver: Address::repeat_byte(3),
        guardian: Some(Address::repeat_byte(4)),
        sequencer: Some(SequencerConfig { feed: SEQUENCER_FEED, grace_period: Seconds(1800) }),
        reference_equity: Amount(10_000_000),
        turnover_cap: Amount(10u128.pow(27) + 1),
        unsigned_cap: Amount(8_000_000),
        loss_budget: Amount(100_000),
        order_cap: Bps(2000),
        gas_budget: Amount(10u128.pow(16) + 1),
        exit_gas_reserve: Amount(10u128.pow(15)),
        assets: vec![
            build_asset(USDC, AssetKind::Token, USDC_USD_FEED),
            build_asset(AAVE_USDC, AssetKind::Aave, Address::ZERO),
            build_asset(VAULT, AssetKind::Vault, Address::ZERO),
        ],
        venues: vec![Address::repeat_byte(5), Address::repeat_byte(6)],
    };
    GrantFile {
        version: GrantFile::VERSION,
        chain_id: BASE_SEPOLIA_CHAIN_ID,
        account,
        relay: Address::repeat_byte(7),
        relay_gas: Amount(12_345),
        grant,
        thresholds: EquityThresholds {
            capital: Amount(9_000_000),
            goal: Amount(100_000_000),
            risk_threshold: Amount(5_000_000),
        },
    }
}
