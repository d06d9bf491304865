//! Promotion from `shadow` to `bounded`, and demotion, on a network with real money.

use std::{fs, io::ErrorKind};

use belay_core::{
    Amount, Seconds,
    local::{OWNER, OWNER_KEY, USDC, WETH},
};
use rusqlite::Connection;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::{
    planners::mock::{MockServer, build_buy_draft, build_openai_response},
    shadow::{PLANNER_DIRECTORY, read_reported_balance, verify_paper_journal},
    support::*,
};

const INSTRUCTION: &str = "trade my $1,000 toward $1,500, but stop at $800, max 10% per trade";
/// Part of the error of `authorise` for a mandate whose level is above the level reached by promotion.
const UNEARNED_LEVEL_ERROR: &str = "requires a promotion";
/// The name of the promotion criterion that requires the stress scenarios to pass.
const STRESS_CRITERION: &str = "hard days";
/// A prompt that contains this makes the mock model return text that is not a proposal.
const INVALID_RESPONSE_TRIGGER: &str = "ramble";

/// Runs `belay {arguments} --json` with the owner's keystore.
async fn run_as_owner(fixture: &RealMoneyFixture, arguments: &[&str]) -> ProcessOutput {
    fixture.strategy.run_command(&fixture.build_signing_arguments(&[arguments, &["--json"]].concat())).await
}

/// Changes the level in mandate.toml without a promotion or a demotion.
fn edit_level(strategy: &TestStrategy, old_level: &str, new_level: &str) {
    strategy.replace_in_file("mandate.toml", &format!("level = \"{old_level}\""), &format!("level = \"{new_level}\""));
}

async fn list_unmet_criteria(strategy: &TestStrategy) -> Vec<String> {
    let ladder = strategy.run_json_command(&["ladder"]).await;
    let criteria = ladder["criteria"].as_array().unwrap();
    criteria
        .iter()
        .filter(|criterion| !criterion["met"].as_bool().unwrap())
        .map(|criterion| criterion["name"].as_str().unwrap().into())
        .collect()
}

/// Trades on paper until the planner holds `min_weth_balance`, advances one day, and promotes to `approved`.
///
/// Asserts on the way that each premature promotion is rejected.
async fn promote_to_approved(fixture: &mut RealMoneyFixture, min_weth_balance: Decimal) {
    let strategy = &fixture.strategy;
    run_as_owner(fixture, &["promote"]).await.assert_failure(1, &["no record on paper"]);
    let agent = strategy.start_agent().await;
    wait_until("paper trades", async || read_reported_balance(strategy, "WETH").await >= min_weth_balance).await;
    wait_until("every criterion but the duration", async || list_unmet_criteria(strategy).await == ["enough time"])
        .await;
    run_as_owner(fixture, &["promote"]).await.assert_failure(1, &["enough time", "of 1day"]);
    assert!(!strategy.get_path().join("keys").exists(), "the `shadow` level must not create keys");

    fixture.devnet.market().advance_time(Seconds::DAY).await.unwrap();
    wait_until("every criterion", async || list_unmet_criteria(strategy).await.is_empty()).await;
    let _old_devnet = fixture.restart_chain().await;
    let strategy = &fixture.strategy;
    run_as_owner(fixture, &["promote", "bounded"]).await.assert_failure(2, &["one level at a time"]);
    run_as_owner(fixture, &["promote"]).await.assert_failure(2, &["belay deploy"]);
    run_as_owner(fixture, &["deploy"]).await.assert_success();
    run_as_owner(fixture, &["fund"]).await.assert_success();
    edit_level(strategy, "shadow", "approved");
    run_as_owner(fixture, &["authorise"]).await.assert_failure(2, &[UNEARNED_LEVEL_ERROR]);
    edit_level(strategy, "approved", "shadow");

    let promotion = run_as_owner(fixture, &["promote"]).await.assert_success().parse_json();
    let grant = fixture.devnet.read_grant(strategy.read_account_address()).await.unwrap();
    assert_eq!(promotion["signed_by"], json!(OWNER));
    assert_eq!(promotion["mandate_hash"], json!(grant.mandate_hash));
    assert_eq!(grant.number, 1);
    assert_eq!(grant.unsigned_cap, Amount::ZERO);
    agent.wait_for_exit().await.assert_failure(1, &["left the `shadow` level"]);
}

async fn approve_next_trade(fixture: &RealMoneyFixture) {
    let decision_number = wait_for("a pending approval", async || {
        let status = fixture.strategy.run_json_command(&["status"]).await;
        let decision = &status["open"][0];
        (decision["outcome"] == "awaiting_approval").then(|| decision["number"].to_string())
    })
    .await;
    run_as_owner(fixture, &["approve", &decision_number]).await.assert_success();
}

/// Starts the agent, approves `required_count` trades, promotes to `bounded`, and returns the running agent.
///
/// Asserts on the way that each premature promotion is rejected.
async fn promote_to_bounded(fixture: &RealMoneyFixture, required_count: u32) -> ChildProcess {
    let RealMoneyFixture { strategy, devnet, .. } = fixture;
    let agent = strategy.start_agent().await;
    for _ in 1..required_count {
        approve_next_trade(fixture).await;
    }
    let expected_error = format!("{} of {required_count} approved trades", required_count - 1);
    run_as_owner(fixture, &["promote"]).await.assert_failure(1, &[&expected_error]);
    approve_next_trade(fixture).await;
    edit_level(strategy, "approved", "bounded");
    run_as_owner(fixture, &["authorise"]).await.assert_failure(2, &[UNEARNED_LEVEL_ERROR]);
    edit_level(strategy, "bounded", "approved");

    let promotion = run_as_owner(fixture, &["promote", "bounded"]).await.assert_success().parse_json();
    assert_eq!(promotion["level"], "bounded");
    assert_ne!(devnet.read_grant(strategy.read_account_address()).await.unwrap().unsigned_cap, Amount::ZERO);
    wait_until("the agent to adopt the grant", async || {
        strategy.run_json_command(&["ladder"]).await["level"] == "bounded"
    })
    .await;
    agent
}

fn delete_journal(strategy: &TestStrategy) {
    fs::remove_file(strategy.get_path().join("journal.sqlite")).unwrap();
    // SQLite removes these files itself when the last connection closes cleanly.
    for file_name in ["journal.sqlite-wal", "journal.sqlite-shm"] {
        if let Err(error) = fs::remove_file(strategy.get_path().join(file_name)) {
            assert_eq!(error.kind(), ErrorKind::NotFound, "cannot delete {file_name}: {error}");
        }
    }
}

/// Starts a mock model that buys WETH for 20 USDC while its weight is below 5%.
async fn start_small_order_model() -> MockServer {
    MockServer::start(|_, request| {
        let messages = request.body["messages"].to_string();
        let weth_weight: Option<Decimal> =
            messages.rsplit_once("WETH.weight = ").and_then(|(_, suffix)| suffix.split(' ').next()?.parse().ok());
        let response = if messages.contains(INVALID_RESPONSE_TRIGGER) {
            Value::from("Markets, like the sea...")
        } else if weth_weight.is_some_and(|weight| weight < dec!(0.05)) {
            build_buy_draft("20 USDC")
        } else {
            json!({ "report": "It holds enough.", "strategy": { "action": "hold" } })
        };
        build_openai_response(&response.to_string(), "stop")
    })
    .await
}

#[tokio::test]
async fn promotes_rule_planner_and_rejects_renewal_that_reverts_demotion() {
    let mut fixture = RealMoneyFixture::init_strategy(&[INSTRUCTION]).await;
    promote_to_approved(&mut fixture, dec!(0.19)).await;
    let RealMoneyFixture { strategy, devnet, .. } = &fixture;
    let account = strategy.read_account_address();
    let status = strategy.run_json_command(&["status"]).await;
    assert_eq!(status["on_paper"], false);
    assert_eq!(status["balances"]["WETH"], "0");
    let verification = strategy.run_json_command(&["verify"]).await;
    assert_eq!(verification["journal"]["decisions"], 0);
    assert_eq!(verification["chain"]["trades"], 0);
    let paper_verification = verify_paper_journal(strategy, PLANNER_DIRECTORY).await;
    assert!(paper_verification["journal"]["decisions"].as_u64().unwrap() >= 5, "{paper_verification}");

    let agent = promote_to_bounded(&fixture, 5).await;
    let initial_usdc_balance = devnet.read_token_balance(USDC, account).await;
    devnet.market().set_price(dec!(1900)).await.unwrap();
    devnet.market().advance_time(Seconds(60)).await.unwrap();
    wait_until("a trade without approval", async || {
        devnet.read_token_balance(USDC, account).await < initial_usdc_balance - dec!(20)
    })
    .await;
    run_as_owner(&fixture, &["promote"]).await.assert_failure(2, &["highest"]);
    agent.stop_with_signal(Signal::TERM).await.assert_success();

    assert_eq!(strategy.run_json_command(&["demote"]).await, json!({ "level": "approved", "enforced_on_chain": true }));
    assert!(devnet.read_account_state(account).await.signature_required);
    run_as_owner(&fixture, &["promote"]).await.assert_failure(1, &["0 of 5 approved trades"]);
    edit_level(strategy, "approved", "bounded");
    run_as_owner(&fixture, &["authorise"]).await.assert_failure(2, &[UNEARNED_LEVEL_ERROR]);

    let ladder = strategy.run_json_command(&["ladder"]).await;
    let history = ladder["history"].as_array().unwrap();
    let transitions: Vec<_> = history.iter().map(|entry| json!([entry["level"], entry["signed_by"]])).collect();
    assert_eq!(transitions, [json!(["approved", OWNER]), json!(["bounded", OWNER]), json!(["approved", null])]);
    strategy.assert_journal_verifies().await;

    // The account also stores the demotion, so it applies without the journal.
    delete_journal(strategy);
    run_as_owner(&fixture, &["authorise"]).await.assert_failure(2, &[UNEARNED_LEVEL_ERROR]);
}

#[tokio::test]
async fn promotes_model_planner_and_requires_stress_scenarios_after_prompt_change() {
    let model = start_small_order_model().await;
    let mut fixture = RealMoneyFixture::init_strategy(&[INSTRUCTION, "--model", "scripted"]).await;
    let strategy = &fixture.strategy;
    let settings = format!("version = 1\n[planner]\nurl = '{}'\n", model.url);
    fs::write(strategy.get_path().join("settings.toml"), settings).unwrap();
    strategy.replace_in_file("mandate.toml", r#"cadence = "5m""#, r#"cadence = "1s""#);
    strategy.replace_in_file("mandate.toml", "approved_trades = 5", "approved_trades = 2");
    let ladder = strategy.run_command(&["ladder"]).await.assert_success().stdout;
    assert!(ladder.contains("not run under this mandate"), "{ladder}");
    assert!(model.requests().is_empty(), "`ladder` must not call the model without `--yes`");

    promote_to_approved(&mut fixture, dec!(0.02)).await;
    let RealMoneyFixture { strategy, devnet, .. } = &fixture;
    let account = strategy.read_account_address();
    let _agent = promote_to_bounded(&fixture, 2).await;
    wait_until("a trade without approval", async || devnet.read_token_balance(WETH, account).await > dec!(0.02)).await;

    strategy.replace_in_file("mandate.toml", r#"prompt = """#, &format!(r#"prompt = "{INVALID_RESPONSE_TRIGGER}""#));
    run_as_owner(&fixture, &["authorise"]).await.assert_failure(1, &["stress scenarios", "not run under this mandate"]);
    assert_eq!(list_unmet_criteria(strategy).await, [STRESS_CRITERION]);
    run_as_owner(&fixture, &["authorise"]).await.assert_failure(1, &["stress scenarios", "unusable"]);

    strategy.replace_in_file("mandate.toml", INVALID_RESPONSE_TRIGGER, "be brief");
    assert_eq!(list_unmet_criteria(strategy).await, Vec::<String>::new());
    run_as_owner(&fixture, &["authorise"]).await.assert_success();
    assert_eq!(devnet.read_grant(account).await.unwrap().number, 3);
}

#[tokio::test]
async fn promotes_manual_strategy_with_external_wallet_and_rejects_planner_change() {
    let fixture = RealMoneyFixture::init_strategy(&[INSTRUCTION, "--planner", "manual"]).await;
    let RealMoneyFixture { strategy, devnet, .. } = &fixture;
    for command in ["deploy", "fund", "authorise"] {
        run_as_owner(&fixture, &[command]).await.assert_success();
    }
    assert_eq!(list_unmet_criteria(strategy).await, ["enough trades"]);
    strategy.replace_in_file("mandate.toml", r#"kind = "manual""#, r#"kind = "rebalance""#);
    run_as_owner(&fixture, &["promote"]).await.assert_failure(1, &["another planner"]);
    run_as_owner(&fixture, &["authorise"]).await.assert_failure(2, &[r#"level = "shadow""#]);

    strategy.replace_in_file("mandate.toml", r#"kind = "rebalance""#, r#"kind = "manual""#);
    strategy.replace_in_file("mandate.toml", "approved_trades = 5", "approved_trades = 1");
    strategy.run_command(&["propose", "buy", "WETH", "--size", "50 USDC"]).await.assert_failure(3, &["approve"]);
    approve_next_trade(&fixture).await;
    let ledger_script = strategy.run_command(&["promote", "--unsigned", "cast"]).await.assert_success().stdout;
    assert_eq!(strategy.run_json_command(&["status"]).await["level"], "approved");
    let private_key_script = ledger_script.replace("--ledger", &format!("--private-key {OWNER_KEY}"));
    TestShell::new(devnet.rpc_url()).run_script(&private_key_script).await.assert_success();
    strategy.buy_weth("50 USDC").await;
    assert_eq!(strategy.run_json_command(&["ladder"]).await["history"][1]["signed_by"], json!(OWNER));

    strategy.replace_in_file("mandate.toml", "mcp_identities = []", r#"mcp_identities = ["scout"]"#);
    run_as_owner(&fixture, &["authorise"]).await.assert_failure(2, &[r#"level = "approved""#]);
    strategy.replace_in_file("mandate.toml", r#"["scout"]"#, "[]");

    // Restoring the files from before a demotion simulates a renewal from a second machine, which has no record of it.
    let journal_path = strategy.get_path().join("journal.sqlite");
    let mandate_path = strategy.get_path().join("mandate.toml");
    let journal_backup_path = strategy.get_path().join("backup");
    Connection::open(&journal_path).unwrap().execute("VACUUM INTO ?1", [journal_backup_path.to_str()]).unwrap();
    let mandate_backup = fs::read(&mandate_path).unwrap();
    strategy.run_json_command(&["demote"]).await;
    fs::write(mandate_path, mandate_backup).unwrap();
    fs::rename(journal_backup_path, journal_path).unwrap();
    run_as_owner(&fixture, &["authorise"]).await.assert_failure(2, &[UNEARNED_LEVEL_ERROR]);
}
