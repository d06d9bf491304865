//! Mandate files, settings and the model answer cache.

use std::fs;

use belay_mandate::{parse_mandate, render_mandate};
use serde_json::json;

use super::{copy_fixture, get_fixture_path, json::assert_same_schema, read_fixture, read_json, read_json_fixture};
use crate::{
    planners::mock::{MockServer, build_openai_response},
    support::TestStrategy,
};

/// A grant stores the hash on-chain, and the hash covers defaults and presets, so those must not change either.
#[test]
fn preserves_mandate_file_hashes() {
    let hashes = read_json_fixture("mandates/hashes.json");
    let hashes = hashes.as_object().unwrap();
    assert_eq!(hashes.len(), 22);
    for (name, expected_hash) in hashes {
        let text = read_fixture(&format!("mandates/{name}"));
        let mandate = parse_mandate(&text).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(json!(mandate.compute_hash()), *expected_hash, "{name}");
        assert_eq!(parse_mandate(&render_mandate(&mandate)).unwrap(), mandate, "{name}, rewritten");
    }
}

#[tokio::test]
async fn accepts_every_settings_key() {
    let strategy = TestStrategy::new_offline();
    copy_fixture("mandates/every-key.toml", &strategy, "mandate.toml");
    copy_fixture("settings.toml", &strategy, "settings.toml");
    assert_eq!(strategy.run_json_command(&["status"]).await["state"], "draft");

    // An unknown key fails the same command, which shows that the command checks the keys.
    strategy.replace_in_file("settings.toml", "heartbeat_url", "unknown_key");
    strategy.run_command(&["status"]).await.assert_failure(2, &["unknown_key"]);
}

/// An entry's file name is the hash of the prompt, which is prose, so only the entry's content is fixed.
#[tokio::test]
async fn reads_and_writes_released_model_cache_format() {
    let fixture_path = fs::read_dir(get_fixture_path("model-answers")).unwrap().next().unwrap().unwrap().path();
    let fixture = read_json(&fixture_path);
    let response = fixture["answer"].as_str().unwrap().to_owned();
    let model = MockServer::start(move |_, _| build_openai_response(&response, "stop")).await;
    let strategy = TestStrategy::new_offline();
    copy_fixture("mandates/planner-model.toml", &strategy, "mandate.toml");
    copy_fixture("prices.csv", &strategy, "prices.csv");
    let settings = format!("version = 1\n[planner]\nurl = \"{}/v1\"\n", model.url);
    fs::write(strategy.get_path().join("settings.toml"), settings).unwrap();

    let report = strategy.run_json_command(&["replay", "--prices", "prices.csv"]).await;
    assert_eq!(report["mandate_hash"], read_json_fixture("mandates/hashes.json")["planner-model.toml"]);
    let request_count = model.requests().len();
    assert!(request_count > 0);
    for entry in fs::read_dir(strategy.get_path().join("model-answers")).unwrap() {
        let path = entry.unwrap().path();
        assert_same_schema(&fixture, &read_json(&path), "new cache entry");
        fs::copy(&fixture_path, path).unwrap();
    }

    strategy.run_json_command(&["replay", "--prices", "prices.csv"]).await;
    assert_eq!(model.requests().len(), request_count, "the second replay missed the cache");
}
