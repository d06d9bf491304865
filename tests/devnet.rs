//! `belay devnet`: market controls, shutdown, and the installation of its tools.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use belay_chain::RpcProvider;
use belay_core::local::{AAVE_USDC, CHAIN_ID, ETH_USD_FEED, USDC};
use rust_decimal::dec;
use serde_json::Value;

use crate::support::*;

/// Starts a devnet on a free port.
const DEVNET_ARGUMENTS: &[&str] = &["devnet", "--port", "0", "--json"];

/// Waits until `devnet` is ready, and returns its RPC URL.
async fn wait_for_rpc_url(devnet: &mut ChildProcess) -> String {
    let ready_event: Value = serde_json::from_str(&devnet.wait_for_line("ready").await).unwrap();
    ready_event["rpc_url"].as_str().unwrap().into()
}

/// Starts `belay devnet` with `search_path` as its `PATH`, and with its tool cache in `strategy`'s directory.
fn spawn_devnet_with_private_cache(strategy: &TestStrategy, search_path: &str) -> ChildProcess {
    let mut command = strategy.build_command(DEVNET_ARGUMENTS);
    command.env("HOME", strategy.get_path()).env_remove("XDG_CACHE_HOME").env("PATH", search_path);
    ChildProcess::spawn(command)
}

/// Writes a mock `npm` into `directory`, and returns a `PATH` that starts with `directory`.
///
/// The mock appends its working directory to the file `runs`, and installs by linking to the repository's
/// `node_modules`. If the file `hang` exists, it writes to that file and blocks with the installation incomplete.
fn write_mock_npm(directory: &Path) -> String {
    let script_path = directory.join("npm");
    let directory = directory.display();
    let node_modules = get_repository_root().join("node_modules");
    let script = format!(
        r#"#!/bin/sh
echo "$PWD" >> '{directory}/runs'
rm -rf node_modules
if [ -e '{directory}/hang' ]; then mkdir node_modules; echo installing > '{directory}/hang'; sleep 600; fi
sleep 0.3
ln -s '{}' node_modules
"#,
        node_modules.display()
    );
    fs::write(&script_path, script).unwrap();
    fs::set_permissions(&script_path, fs::Permissions::from_mode(0o755)).unwrap();
    format!("{directory}:/usr/bin:/bin")
}

#[tokio::test]
async fn sets_price_and_utilisation_from_another_process() {
    let server = TestStrategy::new_offline();
    let mut devnet = server.spawn_command(&[DEVNET_ARGUMENTS, &["--chain-id", "84532"]].concat());
    let rpc_url = wait_for_rpc_url(&mut devnet).await;
    let client = TestStrategy::from_rpc_url(&rpc_url);
    let rpc = RpcProvider::new(&[rpc_url.parse().unwrap()], 84_532).unwrap();

    client.run_json_command(&["devnet", "price", "eth", "1800"]).await;
    assert_eq!(rpc.read_feed_price(ETH_USD_FEED).await, dec!(1800));
    client.run_json_command(&["devnet", "utilisation", "aave", "95%"]).await;
    assert_eq!(rpc.read_token_balance(USDC, AAVE_USDC).await.round(), dec!(500_000));

    client.run_command(&["devnet", "price", "WETH", "-1"]).await.assert_failure(2, &["a price must be from"]);
    client.run_command(&["devnet", "utilisation", "aave", "0.95"]).await.assert_failure(2, &["% sign"]);
    client.run_command(&["devnet", "utilisation", "vault", "101"]).await.assert_failure(2, &["0% to 100%"]);
    assert_eq!(rpc.read_feed_price(ETH_USD_FEED).await, dec!(1800));
}

#[tokio::test]
async fn validates_price_file_before_startup_and_replays_it() {
    let strategy = TestStrategy::new_offline();
    let arguments = [DEVNET_ARGUMENTS, &["--prices", "eth.csv"]].concat();
    let write_price_file = |last_price| {
        let price_csv = format!("date,close\n2024-05-01,3000\n2024-05-02,{last_price}\n");
        fs::write(strategy.get_path().join("eth.csv"), price_csv).unwrap();
    };

    write_price_file("20000000");
    let output = strategy.run_command(&arguments).await.assert_failure(2, &["a price must be from"]);
    assert!(!output.stdout.contains("rpc_url"), "the devnet started despite an invalid price:\n{}", output.stdout);

    write_price_file("2750.5");
    let mut devnet = strategy.spawn_command(&arguments);
    let rpc_url = wait_for_rpc_url(&mut devnet).await;
    let rpc = RpcProvider::new(&[rpc_url.parse().unwrap()], CHAIN_ID).unwrap();
    devnet.wait_for_line("price file has ended").await;
    assert_eq!(rpc.read_feed_price(ETH_USD_FEED).await, dec!(2750.5));
}

#[tokio::test]
async fn stops_anvil_on_every_termination_signal() {
    let strategy = TestStrategy::new_offline();
    for (signal, expected_exit_code) in [(Signal::INT, Some(0)), (Signal::TERM, Some(0)), (Signal::KILL, None)] {
        let mut devnet = strategy.spawn_command(DEVNET_ARGUMENTS);
        let address = wait_for_rpc_url(&mut devnet).await.replace("http://", "");
        assert!(address.starts_with("127.0.0.1:"), "{address} is not a loopback address");
        TcpStream::connect(&address).expect("Anvil should accept connections");

        assert_eq!(devnet.stop_with_signal(signal).await.exit_code, expected_exit_code);
        wait_until("the port to close", async || TcpStream::connect(&address).is_err()).await;
    }
}

#[tokio::test]
async fn reports_port_in_use_and_unreachable_devnet() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let strategy = TestStrategy::new_offline();
    strategy.run_command(&["devnet", "--port", &port]).await.assert_failure(1, &[&port, "--port"]);
    strategy
        .run_command(&["devnet", "price", "WETH", "1800"])
        .await
        .assert_failure(1, &["no response", "belay devnet"]);
}

#[tokio::test]
async fn reports_missing_nodejs() {
    let strategy = TestStrategy::new_offline();
    let empty_search_path = strategy.get_path().to_str().unwrap();
    let output = spawn_devnet_with_private_cache(&strategy, empty_search_path).wait_for_exit().await;
    output.assert_failure(1, &["Node.js was not found", "nodejs.org"]);
}

#[tokio::test]
async fn repeats_interrupted_installation_once_for_concurrent_processes() {
    let strategy = TestStrategy::new_offline();
    let search_path = write_mock_npm(strategy.get_path());
    let spawn_devnet = || spawn_devnet_with_private_cache(&strategy, &search_path);
    let hang_marker_path = strategy.get_path().join("hang");
    fs::write(&hang_marker_path, "").unwrap();
    let interrupted_devnet = spawn_devnet();
    wait_until("npm to start installing", async || !fs::read(&hang_marker_path).unwrap().is_empty()).await;
    interrupted_devnet.stop_with_signal(Signal::KILL).await;
    fs::remove_file(hang_marker_path).unwrap();

    for devnet in &mut [spawn_devnet(), spawn_devnet()] {
        wait_for_rpc_url(devnet).await;
    }
    let npm_log = fs::read_to_string(strategy.get_path().join("runs")).unwrap();
    let count_installations = |toolset| npm_log.lines().filter(|line| line.contains(toolset)).count();
    assert_eq!(count_installations("/chain-"), 2, "{npm_log}");
    assert_eq!(count_installations("/aave-"), 1, "{npm_log}");
}
