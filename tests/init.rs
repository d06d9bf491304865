//! `belay init`, and the error output that all commands share.

use std::{assert_matches, fs, io, process::Stdio};

use belay_core::mandate::PlannerConfig;
use belay_mandate::EXAMPLE_INSTRUCTION;
use belay_strategy::directory::StrategyDirectory;
use serde_json::{Value, json};

use crate::support::*;

/// Returns the `key` field of each element of the JSON array `entries`.
fn list_keys(entries: &Value) -> Vec<&str> {
    entries.as_array().unwrap().iter().map(|entry| entry["key"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn writes_mandate_and_distinguishes_stated_values_from_defaults() {
    let strategy = TestStrategy::new_offline();
    let report = strategy.run_json_command(&["init", EXAMPLE_INSTRUCTION]).await;
    assert_eq!(report["mandate"]["capital"], "10");
    assert_eq!(report["mandate"]["goal"], "100");
    assert_eq!(report["mandate"]["risk_threshold"], "5");
    assert_eq!(list_keys(&report["stated"]), ["capital", "goal", "risk_threshold"]);
    assert!(list_keys(&report["defaults"]).contains(&"limits.order_cap"), "{report}");

    let directory = StrategyDirectory::new(strategy.get_path());
    assert_eq!(report["hash"], json!(directory.read_mandate().unwrap().compute_hash()));
    assert!(directory.get_settings_path().exists());
}

#[tokio::test]
async fn rejects_invalid_input_without_writing_files() {
    let strategy = TestStrategy::new_offline();
    let run_init = async |arguments: &[&str]| strategy.run_command(&[&["init"], arguments].concat()).await;

    let output = run_init(&["trade $10 on weekdays", "--json"]).await.assert_failure(2, &["weekdays"]);
    assert_eq!(output.parse_json()["exit_code"], 2);
    // A shell expands `$1` and `$5` in the example instruction to this, if it is in double quotes.
    run_init(&["trade my 0 toward 00, but stop at "]).await.assert_failure(2, &["single quotes"]);
    run_init(&[]).await.assert_failure(2, &["has no capital"]);
    run_init(&[EXAMPLE_INSTRUCTION, "--network", "bsae"]).await.assert_failure(2, &["base-sepolia"]);
    run_init(&[EXAMPLE_INSTRUCTION, "--network", "base", "--level", "bounded"])
        .await
        .assert_failure(2, &["real money"]);
    assert_eq!(fs::read_dir(strategy.get_path()).unwrap().count(), 0);
}

#[tokio::test]
async fn preserves_existing_files() {
    let strategy = TestStrategy::new_offline();
    let read_file = |file_name| fs::read_to_string(strategy.get_path().join(file_name)).unwrap();
    fs::write(strategy.get_path().join(".gitignore"), "/existing").unwrap();
    fs::write(strategy.get_path().join("settings.toml"), "version = 1").unwrap();
    strategy.run_json_command(&["init", EXAMPLE_INSTRUCTION]).await;
    let gitignore = read_file(".gitignore");
    assert!(gitignore.starts_with("/existing\n"), "{gitignore}");
    assert_contains(&gitignore, "/keys/\n");

    let original_mandate = read_file("mandate.toml");
    strategy.run_command(&["init", "trade $99", "--yes"]).await.assert_failure(2, &["exists already"]);
    assert_eq!(read_file("mandate.toml"), original_mandate);
    assert_eq!(read_file("settings.toml"), "version = 1");
}

#[tokio::test]
async fn reports_signature_count_and_warns_about_high_gas_costs() {
    for (network, is_warning_expected) in [("local", false), ("ethereum", true)] {
        let strategy = TestStrategy::new_offline();
        let arguments = ["init", "trade $10 for a week", "--network", network];
        let summary = strategy.run_command(&arguments).await.assert_success().stdout;
        assert_contains(&summary, "7 signatures");
        assert_contains(&summary, "ETH needed");
        assert_eq!(summary.contains("Gas costs are too high"), is_warning_expected, "{summary}");
    }
}

#[tokio::test]
async fn copies_network_file_into_mandate() {
    let strategy = TestStrategy::new_offline();
    let token = "0x1111111111111111111111111111111111111111";
    let network_path = strategy.get_path().join("practice.toml");
    let network_toml = format!("version = 1\n[network]\nname = 'base-sepolia'\n[assets.WETH]\ntoken = '{token}'");
    fs::write(&network_path, network_toml).unwrap();
    strategy.run_json_command(&["init", EXAMPLE_INSTRUCTION, "--network", "practice.toml", "--model", "small"]).await;
    fs::remove_file(network_path).unwrap();

    let mandate = StrategyDirectory::new(strategy.get_path()).read_mandate().unwrap();
    assert_eq!(mandate.network.chain_id, 84_532);
    assert_eq!(mandate.assets[1].token.to_string(), token);
    assert_matches!(&mandate.planning.planner, PlannerConfig::Model(config) if config.model == "small");
}

#[test]
fn exits_successfully_when_stdout_is_closed() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let strategy = TestStrategy::new_offline();
    let mut command = strategy.build_command(&["init", EXAMPLE_INSTRUCTION]);
    let output = command.stdin(Stdio::null()).stdout(writer).output().unwrap();
    assert_eq!(String::from_utf8(output.stderr).unwrap(), "");
    assert_eq!(output.status.code(), Some(0));
}
