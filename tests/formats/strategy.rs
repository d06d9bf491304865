//! The release's strategy directory and exports, offline and against the release's account.

use std::fs;

use axum::{http::StatusCode, response::IntoResponse};
use rust_decimal::dec;
use serde_json::{Value, json};

use super::{
    chain::restore_chain,
    copy_fixture,
    json::{assert_json_contains, assert_same_data, assert_same_schema},
    outputs::{Comparison, replay_commands},
    read_checkpoint, read_fixture, read_json, read_json_fixture, read_json_lines_fixture, restore_directory,
};
use crate::{
    planners::mock::MockServer,
    support::{ChildProcess, Signal, TestStrategy, assert_contains, wait_until},
};

/// The number of CSV columns before `summary`, which is prose and the only column that can contain a comma.
const CSV_DATA_COLUMN_COUNT: usize = 14;

fn list_csv_data(text: &str) -> Vec<Vec<&str>> {
    text.lines().map(|row| row.split(',').take(CSV_DATA_COLUMN_COUNT).collect()).collect()
}

/// Requires `status` to show the recorded account, session key, pause, stops and pending approval.
#[track_caller]
fn assert_recorded_status(status: &Value) {
    let recorded = &read_json_lines_fixture("outputs/account.jsonl")[0]["output"];
    let session = &recorded["session"];
    let expected = json!({
        "state": "paused",
        "account": recorded["account"],
        "balances": recorded["balances"],
        "positions": [{ "symbol": "WETH", "stop_loss": "2000", "take_profit": "3500" }],
        "session": { "grant": 1, "key": session["key"], "mandate_hash": session["mandate_hash"] },
        "open": [{ "number": 6, "id": recorded["open"][0]["id"], "outcome": "awaiting_approval" }],
        "unreconciled": null,
        // `null` means that mandate.toml still has the granted hash.
        "draft": null,
    });
    assert_json_contains(&expected, status, "belay status");
}

#[tokio::test]
async fn verifies_lists_and_explains_released_journal() {
    let strategy = restore_directory("strategy", TestStrategy::new_offline());
    copy_fixture("exports/journal.jsonl", &strategy, "journal.jsonl");
    replay_commands(&strategy, "outputs/journal.jsonl", Comparison::SchemaAndData).await;
}

#[tokio::test]
async fn preserves_exported_journal_data() {
    let strategy = restore_directory("strategy", TestStrategy::new_offline());
    let json_lines = strategy.run_command(&["export", "--format", "jsonl"]).await.assert_success().stdout;
    let expected_json_lines = read_fixture("exports/journal.jsonl");
    let (header, records) = json_lines.split_once('\n').unwrap();
    let (expected_header, expected_records) = expected_json_lines.split_once('\n').unwrap();
    assert_same_data(&expected_header.parse().unwrap(), &header.parse().unwrap(), "export header");
    assert_eq!(records, expected_records);

    let csv = strategy.run_command(&["export"]).await.assert_success().stdout;
    let expected_csv = read_fixture("exports/journal.csv");
    assert!(csv.starts_with(expected_csv.lines().next().unwrap()), "the CSV header changed:\n{csv}");
    assert_eq!(list_csv_data(&csv), list_csv_data(&expected_csv));
}

/// Runs `status` and `verify`, approves decision 6, renews the session and withdraws.
///
/// The approved trade commits only if the stored session key and relay key both open and sign.
#[tokio::test]
async fn verifies_trades_renews_and_withdraws_on_released_account() {
    let devnet = restore_chain().await;
    let strategy = restore_directory("strategy", TestStrategy::from_devnet(&devnet));
    copy_fixture("exports/journal.jsonl", &strategy, "journal.jsonl");
    let outputs = replay_commands(&strategy, "outputs/account.jsonl", Comparison::Schema).await;

    let [status, journal_audit, export_audit, _, _, approval, final_audit, ..] = &outputs[..] else {
        panic!("outputs/account.jsonl has only {} commands", outputs.len());
    };
    assert_recorded_status(status);
    let expected_audit = json!({ "ok": true, "chain": { "trades": 3, "anchored_through": 31 } });
    assert_json_contains(&expected_audit, journal_audit, "belay verify");
    assert_json_contains(&expected_audit, export_audit, "belay verify --file");
    assert_json_contains(&json!({ "number": 6, "outcome": "committed" }), approval, "belay approve");
    assert_json_contains(&json!({ "ok": true, "chain": { "trades": 4 } }), final_audit, "belay verify after the trade");
}

/// A checkpoint without `paused` must not read as an unpaused strategy, and must not prevent a revocation.
#[tokio::test]
async fn rejects_checkpoint_with_missing_key_but_still_revokes() {
    let devnet = restore_chain().await;
    let strategy = restore_directory("strategy", TestStrategy::from_devnet(&devnet));
    let database = rusqlite::Connection::open(strategy.get_path().join("journal.sqlite")).unwrap();
    database.execute("UPDATE checkpoint SET memory = json_remove(memory, '$.paused')", []).unwrap();
    drop(database);

    for arguments in [&["status"][..], &["run"], &["authorise", "--yes"], &["approve", "6", "--yes"]] {
        let output = strategy.run_command(arguments).await;
        assert_eq!(output.exit_code, Some(1), "{arguments:?}");
        assert_contains(&output.stderr, "missing field `paused`");
    }

    let revocation = strategy.run_command(&["revoke", "--yes"]).await.assert_success();
    assert_contains(&(revocation.stdout + &revocation.stderr), "Done: revoke");
}

/// `attach` recognises an account by its code, which depends on the bytecode of the factory that created it.
#[tokio::test]
async fn attaches_released_account() {
    let devnet = restore_chain().await;
    let strategy = TestStrategy::from_devnet(&devnet);
    copy_fixture("strategy/mandate.toml", &strategy, "mandate.toml");
    let mut expected = read_json_fixture("strategy/deployment.json");
    strategy.run_json_command(&["attach", expected["account"].as_str().unwrap()]).await;

    // `block` is only a lower bound on the account's events, and `deploy` and `attach` choose different ones.
    expected.as_object_mut().unwrap().remove("block");
    assert_json_contains(&expected, &read_json(&strategy.get_path().join("deployment.json")), "deployment.json");
}

#[tokio::test]
async fn resumes_from_released_checkpoint_and_executes_stop_loss() {
    let devnet = restore_chain().await;
    let strategy = restore_directory("strategy", TestStrategy::from_devnet(&devnet));
    let recorded_checkpoint = read_checkpoint(strategy.get_path());
    let health_path = strategy.get_path().join("health.json");
    fs::remove_file(&health_path).unwrap();
    let webhook = MockServer::start(|_, _| Some(StatusCode::OK.into_response())).await;
    let mut command = strategy.build_command(&["run"]);
    command.env("BELAY_WEBHOOK_URL", &webhook.url);
    let agent = ChildProcess::spawn(command);

    wait_until("health.json to report a block", async || {
        health_path.exists() && read_json(&health_path)["block"].is_number()
    })
    .await;
    assert_recorded_status(&strategy.run_json_command(&["status"]).await);

    // The stored stop loss is 2000. Equity stays above the risk threshold, so nothing else would sell.
    devnet.market().set_price(dec!(1990)).await.unwrap();
    wait_until("the stop-loss exit", async || strategy.run_json_command(&["status"]).await["balances"]["WETH"] == "0")
        .await;
    agent.stop_with_signal(Signal::TERM).await.assert_success();

    let checkpoint = read_checkpoint(strategy.get_path());
    for key in ["paused", "session", "term_start"] {
        assert_eq!(checkpoint[key], recorded_checkpoint[key], "checkpoint key `{key}`");
    }
    strategy.assert_journal_verifies().await;

    // The journal holds alerts, and alerts.json records that all of them were delivered.
    assert!(webhook.requests().is_empty(), "{:?}", webhook.requests());
    let alerts = read_json(&strategy.get_path().join("alerts.json"));
    assert_same_schema(&read_json_fixture("strategy/alerts.json"), &alerts, "alerts.json");
}
