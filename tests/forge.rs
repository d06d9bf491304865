//! An owner who sends every transaction with `forge script --broadcast`, and uses `belay` only for the agent.

use std::fs;

use alloy::primitives::Address;
use belay_core::{
    Seconds,
    local::{ENTRY_POINT_V08, OWNER, OWNER_KEY, USDC, WETH},
};
use belay_mandate::EXAMPLE_INSTRUCTION;
use rust_decimal::{Decimal, dec};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::*;

/// Broadcasts the script `script_name` as the owner, after the shell assignments `variables`, and returns its stdout.
async fn run_forge_script(shell: &TestShell, script_name: &str, variables: &str) -> String {
    let options = format!("--rpc-url $ETH_RPC_URL --private-key {OWNER_KEY} --broadcast");
    let command_line = format!("{variables} forge script contracts/script/{script_name}.s.sol {options}");
    shell.run_script(&command_line).await.assert_success().stdout
}

#[tokio::test]
async fn deploys_funds_authorises_and_revokes_with_forge_scripts() {
    let _forge_guard = FORGE_LOCK.lock().await;
    let devnet = start_devnet().await;
    let strategy = TestStrategy::from_devnet(&devnet);
    let shell = TestShell::new(devnet.rpc_url());
    strategy.run_json_command(&["init", EXAMPLE_INSTRUCTION]).await;

    let deploy_output = run_forge_script(&shell, "Deploy", "").await;
    let account_text = deploy_output.lines().find_map(|line| line.strip_prefix("account: address ")).unwrap();
    let account: Address = account_text.parse().unwrap();
    strategy.run_json_command(&["attach", account_text]).await;
    assert_eq!(strategy.read_account_address(), account);

    strategy.run_json_command(&["authorise", "--no-send"]).await;
    assert_eq!(devnet.read_grant(account).await, None);
    // Forge can read files only inside the repository.
    let grant_file = NamedTempFile::new_in(get_repository_root().join("cache")).unwrap();
    fs::copy(strategy.get_path().join("grant.json"), &grant_file).unwrap();
    let grant_variable = format!("GRANT_FILE='{}'", grant_file.path().canonicalize().unwrap().display());

    run_forge_script(&shell, "Fund", &grant_variable).await;
    assert_eq!(devnet.read_token_balance(USDC, account).await, dec!(10));
    assert!(devnet.read_gas_deposit(ENTRY_POINT_V08, account).await > Decimal::ZERO);
    let fund_report = strategy.run_json_command(&["fund"]).await;
    assert_eq!(fund_report["transactions"], json!([]), "the Fund script must transfer all that `belay fund` would");

    run_forge_script(&shell, "Authorise", &grant_variable).await;
    let grant = devnet.read_grant(account).await.unwrap();
    assert_eq!(grant.expiry - grant.start, Seconds::DAY);
    assert_eq!(grant.approver, OWNER);

    let mut agent = strategy.spawn_command(&["run"]);
    wait_until("a purchase of WETH", async || devnet.read_token_balance(WETH, account).await > Decimal::ZERO).await;
    assert_eq!(agent.read_output().exit_code, None);
    agent.stop_with_signal(Signal::TERM).await.assert_success();

    run_forge_script(&shell, "Revoke", &format!("BELAY_ACCOUNT={account}")).await;
    assert!(devnet.read_account_state(account).await.revoked);
    assert_eq!(strategy.read_state().await, "expired");
}
