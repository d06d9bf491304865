//! Commands that act on several strategies.

use std::{fs, time::Duration};

use belay_core::local::{OWNER, USDC, WETH};
use reqwest::StatusCode;
use rust_decimal::dec;

use super::arguments::build_fleet_arguments;
use crate::support::*;

/// Returns the name that identifies `strategy` in logs and in `/health`.
fn get_strategy_name(strategy: &TestStrategy) -> &str {
    strategy.get_path().file_name().unwrap().to_str().unwrap()
}

/// Runs `command` on all of `fleet`, and returns `field` of each strategy's result.
async fn collect_result_field(fleet: &[TestStrategy], command: &str, field: &str) -> Vec<String> {
    let results = fleet[0].run_json_command(&build_fleet_arguments(&[command], fleet)).await;
    results.as_array().unwrap().iter().map(|result| result[field].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn shares_signer_and_pauses_and_revokes_fleet_with_one_command() {
    let devnet = start_devnet().await;
    let fleet = [
        TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await,
        TestStrategy::create_manual(&devnet, "trade $2,000").await,
    ];
    let [first, second] = &fleet;
    let mut agent = first.spawn_command(&build_fleet_arguments(&["run", "--json", "--metrics", "0"], &fleet));
    let metrics = MetricsClient::from_agent(&mut agent).await;
    wait_until("both strategies to be healthy", async || metrics.fetch_health_status().await == StatusCode::OK).await;
    for strategy in &fleet {
        strategy.buy_weth("100 USDC").await;
    }
    if cfg!(target_os = "linux") {
        assert_eq!(procfs::list_child_pids(agent.get_pid()).len(), 1);
    }

    assert_eq!(collect_result_field(&fleet, "status", "capital").await, ["10000", "2000"]);
    assert_eq!(collect_result_field(&fleet, "status", "folder").await, build_fleet_arguments(&[], &fleet));
    let deduplicated_status = first.run_json_command(&build_fleet_arguments(&["status"], [second, second])).await;
    assert_eq!(deduplicated_status["capital"], "2000");
    assert_eq!(collect_result_field(&fleet, "pause", "state").await, ["paused", "paused"]);

    let batch = first.run_json_command(&build_fleet_arguments(&["revoke", "--unsigned", "safe"], &fleet)).await;
    assert_eq!(batch["unsigned"]["transactions"].as_array().unwrap().len(), 2);
    assert!(!devnet.read_account_state(first.read_account_address()).await.revoked);

    let uninitialised = TestStrategy::from_devnet(&devnet);
    let revoke_arguments = build_fleet_arguments(&["revoke", "--yes", "--json"], [first, &uninitialised, second]);
    let results = uninitialised.run_command(&revoke_arguments).await.assert_failure(1, &[]).parse_json();
    assert!(results[1]["error"].as_str().unwrap().contains("no strategy"), "{results}");
    for strategy in &fleet {
        assert!(devnet.read_account_state(strategy.read_account_address()).await.revoked);
    }
    assert_eq!(collect_result_field(&fleet, "status", "state").await, ["expired", "expired"]);

    let results = agent.stop_with_signal(Signal::TERM).await.assert_success().parse_json();
    assert_eq!(results.as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn exits_position_while_other_strategies_fail_or_block() {
    let devnet = start_devnet().await;
    let healthy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let with_stalled_node = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let with_locked_journal = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let uninitialised = TestStrategy::from_devnet(&devnet);
    let write_rpc_url = |strategy: &TestStrategy, url: &str| {
        fs::write(strategy.get_path().join(".env"), format!("ETH_RPC_URL={url}")).unwrap();
    };
    for strategy in [&healthy, &with_locked_journal] {
        strategy.run_json_command(&["propose", "buy", "WETH", "--size", "500 USDC", "--stop-loss", "2400"]).await;
        write_rpc_url(strategy, devnet.rpc_url());
    }
    let proxy = FaultProxy::start(devnet.rpc_url()).await;
    write_rpc_url(&with_stalled_node, proxy.url().as_str());

    let fleet = [&uninitialised, &with_stalled_node, &with_locked_journal, &healthy];
    let mut command = healthy.build_command(&build_fleet_arguments(&["run", "--metrics", "0"], fleet));
    command.env_remove("ETH_RPC_URL");
    let mut agent = ChildProcess::spawn(command);
    let metrics = MetricsClient::from_agent(&mut agent).await;
    let fetch_health =
        async |strategy| metrics.fetch_health_report().await["strategies"][get_strategy_name(strategy)].take();
    for strategy in [&healthy, &with_stalled_node, &with_locked_journal] {
        wait_until("the strategy to be healthy", async || fetch_health(strategy).await["ok"] == true).await;
    }
    assert!(agent.wait_for_line("will be tried again").await.contains(get_strategy_name(&uninitialised)));
    assert!(fetch_health(&uninitialised).await["fault"].as_str().unwrap().contains("no strategy"));

    proxy.inject_fault(ANY_METHOD, RpcFault::Delay(Duration::from_mins(10)));
    let locking_connection = rusqlite::Connection::open(with_locked_journal.get_path().join("journal.sqlite")).unwrap();
    locking_connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    wait_until("the node to stall", async || proxy.take_fired_fault_count() > 0).await;
    devnet.market().set_price(dec!(2300)).await.unwrap();
    let has_position = async |strategy: &TestStrategy| {
        !devnet.read_token_balance(WETH, strategy.read_account_address()).await.is_zero()
    };
    wait_until("the healthy strategy to exit", async || !has_position(&healthy).await).await;
    assert!(has_position(&with_locked_journal).await);
    assert_eq!(metrics.fetch_health_status().await, StatusCode::SERVICE_UNAVAILABLE);

    drop(locking_connection);
    wait_until("the unlocked strategy to exit", async || !has_position(&with_locked_journal).await).await;
}

#[tokio::test]
async fn fails_when_no_strategy_can_run() {
    let fleet = [TestStrategy::new_offline(), TestStrategy::new_offline()];
    let output = fleet[0].run_command(&build_fleet_arguments(&["run"], &fleet)).await.assert_failure(1, &[]);
    assert_eq!(output.stdout.matches("no strategy").count(), 2);
}

#[tokio::test]
async fn moves_capital_and_records_transfer_in_both_journals() {
    let devnet = start_devnet().await;
    let source = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let target = TestStrategy::create_manual(&devnet, "trade $2,000").await;
    let target_path = target.get_path().to_str().unwrap();
    let owner_balance = devnet.read_token_balance(USDC, OWNER).await;

    let output = source.run_command(&["move", "20000 USDC", "--to", target_path, "--yes"]).await;
    output.assert_failure(1, &["can be raised"]);
    source.run_command(&["move", "1 USDC", "--to", ".", "--yes"]).await.assert_failure(2, &["same strategy"]);
    source.run_json_command(&["move", "1000 USDC", "--to", target_path]).await;

    assert_eq!(devnet.read_token_balance(USDC, OWNER).await, owner_balance);
    assert_eq!(source.run_json_command(&["status"]).await["risk_threshold"], "7650");
    let expected_entry =
        format!("moved 1000 USDC from {} to {}", source.read_account_address(), target.read_account_address());
    for (strategy, capital) in [(&source, dec!(9000)), (&target, dec!(3000))] {
        assert_eq!(devnet.read_token_balance(USDC, strategy.read_account_address()).await, capital);
        assert_eq!(strategy.run_json_command(&["status"]).await["capital"], capital.to_string());
        let log = strategy.run_command(&["log"]).await.assert_success().stdout;
        assert!(log.contains(&expected_entry), "{log}");
        strategy.assert_journal_verifies().await;
    }
}
