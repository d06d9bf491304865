//! `belay demo`, and the journal that it writes.

use std::fs;

use belay_core::DecisionNumber;
use belay_journal::Journal;
use belay_strategy::directory::StrategyDirectory;
use serde_json::json;

use crate::support::*;

/// Returns whether the process `pid` no longer exists, or is a zombie.
fn is_terminated(pid: u32) -> bool {
    !fs::exists(format!("/proc/{pid}")).unwrap() || procfs::has_text_in_file(pid, "stat", ") Z")
}

#[tokio::test]
async fn runs_full_life_cycle_and_explains_every_decision_offline() {
    let strategy = TestStrategy::new_offline();
    let report = strategy.run_json_command(&["demo", "--keep", "."]).await;
    assert_eq!(report["states"], json!(["draft", "authorised", "active", "restricted", "expired"]));
    assert_contains(report["refusals"][0].as_str().unwrap(), "order cap");

    let journal = Journal::open_read_only(&StrategyDirectory::new(strategy.get_path()).get_journal_path()).unwrap();
    let mut decision_count = 0;
    let mut fill_count = 0;
    while let Some(status) = journal.read_decision_status(DecisionNumber(decision_count + 1)).unwrap() {
        decision_count += 1;
        fill_count += u64::from(status.outcome.has_fill());
        let explanation = strategy.run_command(&["explain", &status.id.to_string()]).await.assert_success().stdout;
        assert_contains(&explanation, "WETH");
        assert_contains(&explanation, &status.verdict.to_string());
    }
    assert!(fill_count > 5, "only {fill_count} decisions have a fill");
    assert!(decision_count > fill_count, "all {decision_count} decisions have a fill");
    assert_eq!(report["trades"], fill_count);
    assert_eq!(strategy.run_json_command(&["verify", "--offline"]).await["ok"], true);
}

#[tokio::test]
async fn replays_price_file_and_settles_without_halt() {
    let strategy = TestStrategy::new_offline();
    let price_csv = "date,close\n2024-01-01,2000\n2024-01-02,2700\n2024-01-03,2650\n";
    fs::write(strategy.get_path().join("eth.csv"), price_csv).unwrap();
    let report = strategy.run_json_command(&["demo", "--prices", "eth.csv"]).await;
    assert_eq!(report["states"], json!(["draft", "authorised", "active", "settling", "expired"]));
    assert!(report["final_equity"].as_str().unwrap().starts_with("11"), "{report}");
}

#[tokio::test]
async fn terminates_child_processes_on_completion_and_on_interrupt() {
    for signal in [None, Some(Signal::INT)] {
        let strategy = TestStrategy::new_offline();
        let mut demo = strategy.spawn_command(&["demo"]);
        demo.wait_for_line("The agent starts").await;
        let child_pids = procfs::list_child_pids(demo.get_pid());
        assert!(child_pids.len() >= 2, "expected Anvil and a signer, but the child processes are {child_pids:?}");

        match signal {
            Some(signal) => demo.stop_with_signal(signal).await,
            None => demo.wait_for_exit().await.assert_success(),
        };
        wait_until("the child processes to exit", async || child_pids.iter().copied().all(is_terminated)).await;
    }
}
