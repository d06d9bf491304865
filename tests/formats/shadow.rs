//! The release's paper journals and stress test results.

use std::fs;

use serde_json::json;

use super::{
    chain::restore_chain,
    json::{assert_json_contains, assert_same_schema},
    outputs::{Comparison, replay_commands},
    read_checkpoint, read_json, read_json_fixture, restore_directory,
};
use crate::support::{Signal, TestStrategy, wait_until};

const STRESS_RESULTS_FILE: &str = "shadow/hard-days.json";

#[tokio::test]
async fn reads_released_paper_journals_as_promotion_evidence() {
    let strategy = restore_directory("shadow-strategy", TestStrategy::new_offline());
    replay_commands(&strategy, "outputs/shadow.jsonl", Comparison::SchemaAndData).await;
}

#[tokio::test]
async fn reads_and_writes_released_stress_result_format() {
    let strategy = restore_directory("shadow-strategy", TestStrategy::new_offline());
    // An unreadable file is recomputed silently, so the copy gets a value that no computation gives.
    strategy.replace_in_file(STRESS_RESULTS_FILE, r#""decisions": 50"#, r#""decisions": 12345"#);
    assert_eq!(strategy.run_json_command(&["ladder"]).await["hard_days"][0]["decisions"], 12345);

    let path = strategy.get_path().join(STRESS_RESULTS_FILE);
    fs::remove_file(&path).unwrap();
    strategy.run_json_command(&["ladder"]).await;
    let expected = read_json_fixture(&format!("shadow-strategy/{STRESS_RESULTS_FILE}"));
    assert_same_schema(&expected, &read_json(&path), STRESS_RESULTS_FILE);
}

#[tokio::test]
async fn resumes_both_released_paper_runs() {
    let devnet = restore_chain().await;
    let strategy = restore_directory("shadow-strategy", TestStrategy::from_devnet(&devnet));
    let directories = ["shadow", "shadow/baseline"].map(|name| strategy.get_path().join(name));
    let recorded_checkpoints = directories.each_ref().map(|directory| read_checkpoint(directory));

    let agent = strategy.spawn_command(&["run"]);
    for directory in &directories {
        wait_until("an active checkpoint", async || read_checkpoint(directory)["state"] == "active").await;
    }
    agent.stop_with_signal(Signal::TERM).await.assert_success();

    for (directory, recorded) in directories.iter().zip(&recorded_checkpoints) {
        let context = directory.display().to_string();
        let checkpoint = read_checkpoint(directory);
        let paper_run = &recorded["trial"];
        assert_same_schema(paper_run, &checkpoint["trial"], &context);
        // A restart would change `after_seq`, the grant and the balances.
        let expected = json!({
            "term_start": recorded["term_start"],
            "positions": recorded["positions"],
            "trial": {
                "key": paper_run["key"],
                "mandate": paper_run["mandate"],
                "after_seq": paper_run["after_seq"],
                "account": { "grant": paper_run["account"]["grant"], "holdings": paper_run["account"]["holdings"] },
            },
        });
        assert_json_contains(&expected, &checkpoint, &context);
    }
    strategy.assert_journal_verifies().await;
}
