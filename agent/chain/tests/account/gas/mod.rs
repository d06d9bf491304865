//! Measures whole-transaction gas on Anvil, with one operation per bundle. Each figure is the median of the last three
//! of five similar operations.
//!
//! The standard swap is 100 USDC to WETH in a 0.05% pool of 25M USDC and 10,000 WETH, by an account that holds both.

mod account_fixture;
mod baselines;
mod harness;

use std::{env, fs};

use belay_core::{
    Amount,
    account::{AssetKind, abi::IBelayAccount},
    local::{AAVE_USDC, ENTRY_POINT_V08, ENTRY_POINT_V09, VAULT},
};
use serde::{Deserialize, Serialize};

use self::{
    account_fixture::{BelayAccountFixture, TradeKind},
    baselines::{SimpleAccountBaseline, measure_minimal_account_gas},
    harness::{FeedSetup, GasHarness, USDC_ORDER_AMOUNT},
};
use crate::support::{fetch_token_balance, get_repository_root};

const SNAPSHOT_PATH: &str = "contracts/test/gas/snapshot.json";
/// The number of zero bytes in signatures and timestamps varies between runs.
const GAS_TOLERANCE: u64 = 150;
/// The maximum gas of each named measurement.
const GAS_TARGETS: [(&str, u64); 4] =
    [("swap", 189_000), ("swap_production_feeds", 205_000), ("deploy_and_grant", 290_000), ("revoke", 35_000)];

const WETH_ORDER_AMOUNT: Amount = Amount(40_000_000_000_000_000);

/// One row of the snapshot and of the benchmark report.
#[derive(Debug, Serialize, Deserialize)]
struct GasMeasurement {
    name: String,
    value: u64,
    unit: String,
    #[serde(rename = "peer")]
    baseline_name: Option<String>,
    #[serde(rename = "peer_value")]
    baseline_value: Option<u64>,
}

impl GasMeasurement {
    fn new(name: &str, value: u64, baseline: Option<GasBaseline>) -> Self {
        Self {
            name: name.into(),
            value,
            unit: "gas".into(),
            baseline_name: baseline.map(|baseline| baseline.name.into()),
            baseline_value: baseline.map(|baseline| baseline.gas),
        }
    }
}

/// The gas of the same operation by another account.
#[derive(Clone, Copy)]
struct GasBaseline {
    name: &'static str,
    gas: u64,
}

/// With `BELAY_BENCH_REPORT` set, writes the measurements to that path instead of checking them.
#[tokio::test]
async fn meets_gas_targets_and_matches_snapshot() {
    let harness = GasHarness::start().await;
    let simple_account = SimpleAccountBaseline::new(&harness).await;
    let mut measurements = measure_swaps(&harness, &simple_account).await;
    measurements.extend(measure_lending(&harness, &simple_account).await);
    if let Some(report_path) = env::var_os("BELAY_BENCH_REPORT") {
        fs::write(report_path, serde_json::to_string_pretty(&measurements).unwrap() + "\n").unwrap();
        return;
    }

    for (name, target) in GAS_TARGETS {
        let gas = measurements.iter().find(|measurement| measurement.name == name).unwrap().value;
        assert!(gas <= target, "{name} costs {gas} gas, above its target of {target}");
    }
    let snapshot: Vec<GasMeasurement> =
        serde_json::from_slice(&fs::read(get_repository_root().join(SNAPSHOT_PATH)).unwrap()).unwrap();
    assert_eq!(measurements.len(), snapshot.len());
    for (actual, expected) in measurements.iter().zip(&snapshot) {
        assert!(
            actual.name == expected.name && actual.value.abs_diff(expected.value) <= GAS_TOLERANCE,
            "expected {expected:?}, measured {actual:?}; to accept it, run `scripts/bench gas --json > {SNAPSHOT_PATH}`"
        );
    }
}

async fn measure_swaps(harness: &GasHarness, simple_account: &SimpleAccountBaseline<'_>) -> Vec<GasMeasurement> {
    let router_baseline = GasBaseline {
        name: "SimpleAccount, unguarded, through the router",
        gas: simple_account.measure_swap_gas().await,
    };
    let minimal_baseline = GasBaseline {
        name: "an unguarded account that calls the pool",
        gas: measure_minimal_account_gas(harness).await,
    };

    let grant = harness.build_grant(FeedSetup::SingleSlot, 2).await;
    let account = BelayAccountFixture::new(harness, ENTRY_POINT_V08, grant).await;
    let swap_gas = account.measure_trade_gas(TradeKind::Buy, USDC_ORDER_AMOUNT).await;
    let approved_swap_gas = account.measure_trade_gas(TradeKind::ApprovedBuy, USDC_ORDER_AMOUNT).await;
    let exit_gas = account.measure_trade_gas(TradeKind::Sell, WETH_ORDER_AMOUNT).await;
    let revoke_gas = harness.call_contract(account.address, IBelayAccount::revokeCall {}).await.gas_used;
    let mut measurements = vec![
        GasMeasurement::new("swap", swap_gas, Some(router_baseline)),
        GasMeasurement::new("swap_beside_floor", swap_gas, Some(minimal_baseline)),
        GasMeasurement::new("swap_approved", approved_swap_gas, Some(router_baseline)),
        GasMeasurement::new("exit", exit_gas, None),
        GasMeasurement::new("deploy_and_grant", account.deployment_gas, None),
        GasMeasurement::new("revoke", revoke_gas, None),
    ];

    for (name, entry_point, feed_setup, asset_count) in [
        ("swap_entry_point_v09", ENTRY_POINT_V09, FeedSetup::SingleSlot, 2),
        ("swap_production_feeds", ENTRY_POINT_V08, FeedSetup::Production, 2),
        ("swap_production_feeds_and_sequencer", ENTRY_POINT_V08, FeedSetup::ProductionWithSequencer, 2),
        ("swap_three_assets", ENTRY_POINT_V08, FeedSetup::SingleSlot, 3),
        ("swap_eight_assets", ENTRY_POINT_V08, FeedSetup::SingleSlot, 8),
    ] {
        let grant = harness.build_grant(feed_setup, asset_count).await;
        let account = BelayAccountFixture::new(harness, entry_point, grant).await;
        let gas = account.measure_trade_gas(TradeKind::Buy, USDC_ORDER_AMOUNT).await;
        let baseline = (entry_point == ENTRY_POINT_V08).then_some(router_baseline);
        measurements.push(GasMeasurement::new(name, gas, baseline));
    }
    measurements
}

async fn measure_lending(harness: &GasHarness, simple_account: &SimpleAccountBaseline<'_>) -> Vec<GasMeasurement> {
    let build_baseline = |gas| Some(GasBaseline { name: "SimpleAccount, unguarded, with a standing allowance", gas });
    let mut measurements = Vec::new();
    for (name, kind, token) in [("aave", AssetKind::Aave, AAVE_USDC), ("vault", AssetKind::Vault, VAULT)] {
        let grant = harness.build_lending_grant(kind, token).await;
        let account = BelayAccountFixture::new(harness, ENTRY_POINT_V08, grant).await;
        let baseline = simple_account.measure_lending_gas(kind).await;

        let supply_gas = account.measure_trade_gas(TradeKind::Buy, USDC_ORDER_AMOUNT).await;
        measurements.push(GasMeasurement::new(&format!("supply_{name}"), supply_gas, build_baseline(baseline.supply)));

        let position = fetch_token_balance(harness.devnet.rpc(), token, account.address).await;
        let withdraw_gas = account.measure_trade_gas(TradeKind::Sell, position.mul_div(1, 10)).await;
        measurements.push(GasMeasurement::new(
            &format!("withdraw_{name}"),
            withdraw_gas,
            build_baseline(baseline.withdraw),
        ));
    }
    measurements
}
