//! An owner or guardian whose key is in an external wallet, or on another machine.

use std::fs;

use alloy::primitives::{Address, B256};
use belay_core::local::{OWNER, OWNER_KEY, USDC};
use belay_mandate::EXAMPLE_INSTRUCTION;
use belay_signer::KeyDirectory;
use rust_decimal::{Decimal, dec};

use super::fixtures::{MANUAL_INIT_ARGUMENTS, RoundedThresholds, read_thresholds};
use crate::support::*;

/// Runs the `script` that `--unsigned cast` printed, with the owner's private key in place of a Ledger.
///
/// The maximum fee is fixed, because on a busy machine the base fee can outgrow `cast`'s estimate before it sends.
async fn run_cast_script(shell: &TestShell, script: &str) -> ProcessOutput {
    assert_contains(script, "--ledger");
    shell.run_script(&script.replace("--ledger", &format!("--private-key {OWNER_KEY} --gas-price 10gwei"))).await
}

/// Signs the EIP-712 JSON `typed_data` with `cast`, and returns the signature in hexadecimal.
async fn sign_typed_data(shell: &TestShell, typed_data: &str, private_key: B256) -> String {
    fs::write(shell.get_home_directory().join("trade.json"), typed_data).unwrap();
    let command_line = format!("cast wallet sign --private-key {private_key} --data --from-file ~/trade.json");
    shell.run_script(&command_line).await.assert_success().stdout.trim().to_owned()
}

#[tokio::test]
async fn deploys_funds_and_authorises_with_printed_cast_commands() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::from_devnet(&devnet);
    let shell = TestShell::new(devnet.rpc_url());
    let send_with_cast = async |arguments: &[&str]| {
        let output = strategy.run_command(&[arguments, &["--unsigned", "cast"]].concat()).await.assert_success();
        run_cast_script(&shell, &output.stdout).await.assert_success();
        output
    };
    strategy.run_json_command(&["init", EXAMPLE_INSTRUCTION]).await;

    let deploy_output = send_with_cast(&["deploy", "--owner", &OWNER.to_string()]).await;
    let (_, account_text) = deploy_output.stderr.split_once("Next: belay attach ").unwrap();
    strategy.run_json_command(&["attach", account_text.trim()]).await;
    send_with_cast(&["fund"]).await;
    send_with_cast(&["authorise"]).await;

    let account = strategy.read_account_address();
    assert_eq!(devnet.read_token_balance(USDC, account).await, dec!(10));
    assert!(devnet.read_ether_balance(strategy.read_relay_address()).await > Decimal::ZERO);
    assert_eq!(devnet.read_account_state(account).await.grant, 1);
}

#[tokio::test]
async fn authorises_and_approves_from_machine_without_signer() {
    let devnet = start_devnet().await;
    let agent_host = TestStrategy::create_authorised(&devnet, MANUAL_INIT_ARGUMENTS).await;
    let owner_host = TestStrategy::from_devnet(&devnet);
    let account = agent_host.read_account_address();
    agent_host.replace_in_file("mandate.toml", r#"order_cap = "20%""#, r#"order_cap = "30%""#);
    let prepared_grant = agent_host.run_json_command(&["authorise", "--no-send"]).await;
    let session_key = prepared_grant["session_key"].as_str().unwrap();
    let relay = prepared_grant["relay"].as_str().unwrap();

    fs::copy(agent_host.get_path().join("mandate.toml"), owner_host.get_path().join("mandate.toml")).unwrap();
    owner_host.run_json_command(&["attach", &account.to_string()]).await;
    let authorise_arguments = ["authorise", "--session-key", session_key, "--relay", relay, "--yes"];
    let summary = owner_host.run_command(&authorise_arguments).await.assert_success().stderr;
    assert_contains(&summary, "order_cap");
    assert_contains(&summary, "relay key's 0.0006 ETH");
    assert_eq!(KeyDirectory::new(owner_host.get_path()).list_key_addresses().unwrap(), Default::default());
    assert_eq!(devnet.read_grant(account).await.unwrap().key, session_key.parse::<Address>().unwrap());

    agent_host.propose_unexecuted_buy("250 USDC").await;
    let shell = TestShell::new(devnet.rpc_url());
    let typed_data = agent_host.run_command(&["approve", "1", "--typed-data"]).await.assert_success().stdout;
    let unauthorised_signature = sign_typed_data(&shell, &typed_data, B256::repeat_byte(1)).await;
    agent_host
        .run_command(&["approve", "1", "--signature", &unauthorised_signature])
        .await
        .assert_failure(2, &["not a signature of the approver"]);
    let owner_signature = sign_typed_data(&shell, &typed_data, OWNER_KEY).await;
    agent_host.run_json_command(&["approve", "1", "--signature", &owner_signature]).await;
    assert_eq!(devnet.read_token_balance(USDC, account).await, dec!(750));

    owner_host.run_json_command(&["fund", "10 USDC", "--relay", relay]).await;
    assert_eq!(owner_host.read_state().await, "authorised", "the agent's trade must not count as a key compromise");
}

#[tokio::test]
async fn allows_guardian_to_revoke_but_not_withdraw() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, MANUAL_INIT_ARGUMENTS).await;
    let account = strategy.read_account_address();
    let shell = TestShell::new(devnet.rpc_url());
    let guardian_key = B256::repeat_byte(2);
    let import_script = format!(
        "echo secret > ~/password
        cast wallet import guardian --private-key {guardian_key} --unsafe-password secret >&2
        GUARDIAN=$(cast wallet address --account guardian --password-file ~/password)
        cast send $GUARDIAN --value 1ether --private-key {OWNER_KEY} >&2
        echo $GUARDIAN"
    );
    let import_output = shell.run_script(&import_script).await.assert_success().stdout;
    let guardian = import_output.trim();
    strategy.replace_in_file("mandate.toml", r#"guardian = "none""#, &format!(r#"guardian = "{guardian}""#));
    strategy.run_json_command(&["authorise"]).await;

    let run_as_guardian = async |command: &str| {
        let directory = strategy.get_path().display();
        let command_line = format!("belay -C '{directory}' {command} --account guardian --password-file ~/password");
        shell.run_script(&command_line).await
    };
    run_as_guardian("withdraw").await.assert_failure(2, &["the account's owner is"]);
    assert!(!devnet.read_account_state(account).await.revoked);
    run_as_guardian("revoke").await.assert_success();
    assert!(devnet.read_account_state(account).await.revoked);
}

#[tokio::test]
async fn reverts_printed_withdrawal_after_balance_is_spent() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, MANUAL_INIT_ARGUMENTS).await;
    let shell = TestShell::new(devnet.rpc_url());
    let script = strategy.run_command(&["withdraw", "950", "--unsigned", "cast"]).await.assert_success().stdout;
    strategy.buy_weth("100 USDC").await;

    run_cast_script(&shell, &script).await.assert_failure(1, &["revert"]);
    let thresholds = read_thresholds(&devnet, strategy.read_account_address()).await;
    assert_eq!(thresholds, RoundedThresholds { capital: 1000, goal: 2000, risk_threshold: 800 });
}
