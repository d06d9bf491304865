//! Runs the commands of docs/testnet.md on Anvil, with Base Sepolia's chain id and block time and no unlocked account.

use std::time::Duration;

use belay_core::Seconds;
use belay_strategy::directory::StrategyDirectory;
use rust_decimal::{Decimal, dec};

use crate::support::*;

const BASE_SEPOLIA_CHAIN_ID: u64 = 84_532;
const PUBLIC_RPC_URL: &str = "https://sepolia.base.org";
/// Marks the step of the guide at which the reader requests ETH from a faucet.
const FAUCET_MARKER: &str = "<!-- faucet -->";
/// Replaces that step: sets the owner's balance to 0.01 ETH.
const MOCK_FAUCET_BLOCK: &str =
    "```sh\ncast rpc anvil_setBalance \"$OWNER\" \"$(cast to-hex \"$(cast to-wei 0.01)\")\"\n```";
const SCRIPT_TIMEOUT: Duration = Duration::from_mins(5);

/// Concatenates the `sh` blocks of `guide`, with the node at `rpc_url` in place of the public node and the faucet.
fn extract_script(guide: &str, rpc_url: &str) -> String {
    assert_contains(guide, FAUCET_MARKER);
    assert_contains(guide, PUBLIC_RPC_URL);
    let guide = guide.replace(FAUCET_MARKER, MOCK_FAUCET_BLOCK).replace(PUBLIC_RPC_URL, rpc_url);
    let script: String = guide.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect();
    assert!(!script.contains("https://"), "the script must not contact a remote host:\n{script}");
    script
}

#[tokio::test]
async fn runs_guide_from_deployment_to_revocation() {
    let _forge_guard = FORGE_LOCK.lock().await;
    let options = DevnetOptions {
        chain_id: BASE_SEPOLIA_CHAIN_ID,
        mining: MiningMode::Interval(Seconds(2)),
        is_owner_unlocked: false,
        ..DevnetOptions::default()
    };
    let devnet = Devnet::start(options).await.unwrap();
    let shell = TestShell::new(devnet.rpc_url());
    let script = extract_script(include_str!("../docs/testnet.md"), devnet.rpc_url());
    let output = tokio::time::timeout(SCRIPT_TIMEOUT, shell.run_script(&script)).await;
    output.expect("the guide's script timed out").assert_success();

    let directory = StrategyDirectory::new(shell.get_home_directory().join("belay-practice/strategy"));
    let deployment = directory.require_deployment().unwrap();
    let assets = directory.read_mandate().unwrap().assets;
    let account_state = devnet.read_account_state(deployment.account).await;
    assert_eq!(account_state.grant, 1);
    assert!(account_state.trade_nonce >= 1, "{account_state:?}");
    assert!(account_state.revoked, "{account_state:?}");

    for asset in &assets {
        assert_eq!(devnet.read_token_balance(asset.token, deployment.account).await, Decimal::ZERO);
    }
    assert!(devnet.read_token_balance(assets[1].token, deployment.owner).await > Decimal::ZERO);
    assert_eq!(devnet.read_gas_deposit(deployment.entry_point, deployment.account).await, Decimal::ZERO);
    let owner_ether = devnet.read_ether_balance(deployment.owner).await;
    assert!(owner_ether > dec!(0.009), "the owner must recover 0.01 ETH less fees, but has {owner_ether} ETH");
}
