//! `deploy`, `attach` and `doctor`, and the checks that precede a grant.

use std::fs;

use alloy::primitives::{Address, hex};
use belay_chain::artifacts::build_account_code;
use belay_core::{
    Amount, Seconds,
    local::{ENTRY_POINT_V08, ETH_USD_FEED, OWNER, OWNER_KEY, USDC, USDC_USD_FEED},
};
use belay_mandate::EXAMPLE_INSTRUCTION;
use rust_decimal::dec;
use serde_json::{Value, json};

use super::fixtures::MANUAL_INIT_ARGUMENTS;
use crate::support::*;

/// Chainlink's ETH/USD feed on Base. The devnet has no contract at this address.
const BASE_ETH_USD_FEED: &str = "0x71041dddad3595F9CEd3DcCFBe3D1F4b0a16Bb70";

async fn read_owner_nonce(devnet: &Devnet) -> Value {
    devnet.call_rpc("eth_getTransactionCount", json!([OWNER, "latest"])).await
}

#[tokio::test]
async fn deploys_and_funds_idempotently_with_one_account_per_directory() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, &[EXAMPLE_INSTRUCTION]).await;
    let account = strategy.read_account_address();
    let initial_nonce = read_owner_nonce(&devnet).await;
    strategy.run_json_command(&["deploy"]).await;
    strategy.run_json_command(&["fund"]).await;
    assert_eq!(strategy.read_account_address(), account);
    assert_eq!(read_owner_nonce(&devnet).await, initial_nonce);

    let second_strategy = TestStrategy::create_authorised(&devnet, &[EXAMPLE_INSTRUCTION]).await;
    assert_ne!(second_strategy.read_account_address(), account);
}

#[tokio::test]
async fn reports_one_error_and_sends_no_transaction_for_each_invalid_command() {
    let other_options = DevnetOptions { chain_id: 1_337, ..DevnetOptions::default() };
    let (devnet, other_devnet) = tokio::join!(start_devnet(), Devnet::start(other_options));
    let other_devnet = other_devnet.unwrap();
    let strategy = TestStrategy::from_devnet(&devnet);
    let assert_rejected = async |arguments: &[&str], exit_code, fragments: &[&str]| {
        let initial_nonce = read_owner_nonce(&devnet).await;
        let output = strategy.run_command(&[arguments, &["--yes"]].concat()).await.assert_failure(exit_code, fragments);
        assert_eq!(output.stderr.matches("error:").count(), 1, "{}", output.stderr);
        assert_eq!(read_owner_nonce(&devnet).await, initial_nonce, "{arguments:?} sent a transaction");
    };
    strategy.run_json_command(&["init", EXAMPLE_INSTRUCTION]).await;
    assert_rejected(&["fund"], 2, &["belay deploy"]).await;
    assert_rejected(&["deploy", "--rpc-url", UNREACHABLE_URL], 1, &["no response", "belay devnet"]).await;

    strategy.run_json_command(&["deploy"]).await;
    let account = strategy.read_account_address();
    for command in ["deploy", "fund", "authorise", "revoke", "withdraw"] {
        assert_rejected(&[command, "--rpc-url", UNREACHABLE_URL], 1, &["no response", "URL"]).await;
        assert_rejected(&[command, "--rpc-url", other_devnet.rpc_url()], 1, &["chain 1337", "chain 31337"]).await;
    }
    assert_rejected(&["authorise"], 1, &["holds no USDC", "belay fund"]).await;
    assert_rejected(&["fund", "900m"], 1, &["holds 100000000 USDC", "smaller amount"]).await;
    assert_rejected(&["fund", "10.000"], 2, &["two amounts"]).await;

    // A plain transfer of the 10 USDC of capital leaves the gas deposit empty.
    devnet.market().mint_tokens(USDC, account, Amount(10_000_000)).await.unwrap();
    assert_rejected(&["authorise"], 1, &["gas", "belay fund"]).await;
    strategy.run_json_command(&["fund"]).await;
    assert_eq!(devnet.read_token_balance(USDC, account).await, dec!(10));

    strategy.replace_in_file("mandate.toml", "order_cap", "order_kap");
    for command in ["deploy", "fund", "authorise", "doctor"] {
        assert_rejected(&[command], 2, &["mandate.toml", "line", "order_kap"]).await;
    }
    strategy.replace_in_file("mandate.toml", "order_kap", "order_cap");

    strategy.run_command(&["authorise"]).await.assert_failure(2, &["take", "--yes"]);
    assert_eq!(devnet.read_grant(account).await, None);
    // The American spelling is an alias.
    strategy.run_json_command(&["authorize"]).await;
    assert!(devnet.read_grant(account).await.is_some());
}

#[tokio::test]
async fn attaches_only_account_deployed_by_factory() {
    let devnet = start_devnet().await;
    let account = TestStrategy::create_authorised(&devnet, &[EXAMPLE_INSTRUCTION]).await.read_account_address();
    let strategy = TestStrategy::from_devnet(&devnet);
    strategy.run_json_command(&["init", EXAMPLE_INSTRUCTION]).await;
    let cloned_account = Address::repeat_byte(7);
    devnet.call_rpc("anvil_setCode", json!([cloned_account, build_account_code(ENTRY_POINT_V08)])).await;
    for (address, fragment) in [(OWNER, "no contract"), (USDC, "not an account"), (cloned_account, "factory")] {
        strategy.run_command(&["attach", &address.to_string()]).await.assert_failure(2, &[fragment]);
        assert!(!strategy.get_path().join("deployment.json").exists());
    }

    // This puts the deployment before the first block range that `attach` searches, and before Anvil's oldest state.
    devnet.market().mine_blocks(520).await.unwrap();
    strategy.run_json_command(&["attach", &account.to_string()]).await;
    assert_eq!(strategy.read_account_address(), account);
    strategy.run_command(&["attach", &cloned_account.to_string()]).await.assert_failure(2, &["new directory"]);
}

#[tokio::test]
async fn rejects_mismatched_stale_or_missing_feed_and_wrong_decimals() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, MANUAL_INIT_ARGUMENTS).await;
    assert_eq!(strategy.run_json_command(&["doctor"]).await["passed"], true);
    let assert_authorise_and_doctor_fail = async |fragments: &[&str]| {
        strategy.run_command(&["authorise", "--yes"]).await.assert_failure(1, fragments);
        let report = strategy.run_command(&["doctor"]).await.assert_failure(1, &[]).stdout;
        for fragment in fragments {
            assert_contains(&report, fragment);
        }
        assert_eq!(devnet.read_account_state(strategy.read_account_address()).await.grant, 1);
    };

    devnet.market().set_feed_price(dec!(1.12)).await.unwrap();
    assert_authorise_and_doctor_fail(&["WETH", &ETH_USD_FEED.to_string(), "1.12", "2500"]).await;
    devnet.market().set_price(dec!(2500)).await.unwrap();

    devnet.market().make_feed_stale(USDC_USD_FEED, Seconds::from_hours(26)).await.unwrap();
    assert_authorise_and_doctor_fail(&["USDC feed", "over the limit"]).await;
    devnet.market().set_usdc_price(dec!(1)).await.unwrap();

    let feed_line = format!(r#"feed = "{BASE_ETH_USD_FEED}""#);
    strategy.replace_in_file("mandate.toml", "[assets.WETH]", &format!("[assets.WETH]\n{feed_line}"));
    assert_authorise_and_doctor_fail(&["WETH feed", BASE_ETH_USD_FEED, "this chain"]).await;

    strategy.replace_in_file("mandate.toml", &feed_line, "decimals = 8");
    assert_authorise_and_doctor_fail(&["18 decimals"]).await;
}

#[tokio::test]
async fn diagnoses_invalid_bundler_url_and_missing_session_key() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, MANUAL_INIT_ARGUMENTS).await;
    fs::write(strategy.get_path().join(".env"), format!("BELAY_BUNDLER_URL={}", devnet.rpc_url())).unwrap();
    let session_key = devnet.read_grant(strategy.read_account_address()).await.unwrap().key;
    fs::remove_file(strategy.get_path().join(format!("keys/session-1-{session_key}.json"))).unwrap();

    let report = strategy.run_command(&["doctor", "--json"]).await.assert_failure(1, &[]).parse_json();
    let failed_checks = report["checks"].as_array().unwrap().iter().filter(|check| check["grade"] == "failed");
    let failed_check_names: Vec<_> = failed_checks.map(|check| check["name"].as_str().unwrap()).collect();
    assert_eq!(failed_check_names, ["bundler", "signer"]);
}

#[tokio::test]
async fn requires_external_keystore_and_approved_level_for_real_money() {
    let fixture = RealMoneyFixture::init_strategy(MANUAL_INIT_ARGUMENTS).await;
    let strategy = &fixture.strategy;
    let run_with_keystore = async |command| strategy.run_command(&fixture.build_signing_arguments(&[command])).await;
    let env_path = strategy.get_path().join(".env");
    let password_variable = format!("BELAY_PASSWORD_FILE={}\n", fixture.password_path);
    fs::write(&env_path, format!("{password_variable}PRIVATE_KEY={OWNER_KEY}\n")).unwrap();

    strategy.run_command(&["deploy", "--yes"]).await.assert_failure(2, &["--keystore"]);
    let wrong_password_path = &fixture.network_path;
    strategy
        .run_command(&["deploy", "--keystore", &fixture.keystore_path, "--password-file", wrong_password_path])
        .await
        .assert_failure(2, &["password"]);
    run_with_keystore("deploy").await.assert_success();
    run_with_keystore("fund").await.assert_success();

    let output = run_with_keystore("authorise").await.assert_failure(1, &[".env", "owner's"]);
    assert!(!output.stderr.contains(&hex::encode(OWNER_KEY)), "the error message reveals the owner's private key");
    assert_contains(&strategy.run_command(&["doctor"]).await.assert_failure(1, &[]).stdout, ".env");
    fs::write(&env_path, password_variable).unwrap();

    strategy.replace_in_file("mandate.toml", r#"level = "approved""#, r#"level = "bounded""#);
    run_with_keystore("authorise").await.assert_failure(2, &["approved"]);
    strategy.replace_in_file("mandate.toml", r#"level = "bounded""#, r#"level = "approved""#);
    run_with_keystore("authorise").await.assert_success();
    let grant = fixture.devnet.read_grant(strategy.read_account_address()).await.unwrap();
    assert_eq!(grant.number, 1);
    assert_eq!(grant.unsigned_cap, Amount::ZERO);
}
