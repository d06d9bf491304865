//! The background thread that mines blocks and runs market maintenance.

use std::time::Duration;

use eyre::Result;
use serde_json::json;
use tokio::{
    sync::oneshot,
    time::{Instant, MissedTickBehavior, interval_at},
};

use crate::{anvil::AnvilClient, deployment::DEPLOYER, market::MarketController, options::MiningMode};

const MAINTENANCE_INTERVAL: Duration = Duration::from_millis(500);
const IDLE_BLOCK_INTERVAL: Duration = Duration::from_secs(1);

/// Stops the maintenance thread when dropped.
pub struct MaintenanceHandle {
    _stop_sender: oneshot::Sender<()>,
}

/// Starts the maintenance thread, unless `mining` is [`MiningMode::OnDemand`].
///
/// The thread has its own runtime, so the chain advances while the caller blocks. `client` must therefore share no
/// connection with another runtime.
pub fn spawn_maintenance(client: AnvilClient, mining: MiningMode) -> Result<MaintenanceHandle> {
    let (stop_sender, stop_receiver) = oneshot::channel();
    if mining != MiningMode::OnDemand {
        let market = MarketController::new(client);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::spawn(move || runtime.block_on(run_until_stopped(&market, mining, stop_receiver)));
    }
    Ok(MaintenanceHandle { _stop_sender: stop_sender })
}

async fn run_until_stopped(market: &MarketController, mining: MiningMode, stop_receiver: oneshot::Receiver<()>) {
    tokio::select! {
        biased;
        _ = stop_receiver => {}
        () = mine_periodically(market.client(), mining) => {}
        () = run_periodically(MAINTENANCE_INTERVAL, async || market.run_maintenance().await) => {}
    }
}

/// Replaces Anvil's block timer, with which Anvil retains 1,500 states (over 1 GB) regardless of its options.
async fn mine_periodically(client: &AnvilClient, mining: MiningMode) {
    if let MiningMode::Interval(block_time) = mining {
        run_periodically(block_time.into(), async || client.call_method("evm_mine", json!([])).await).await;
    } else {
        // An empty transaction triggers automining. `evm_mine` would race with the automining of other transactions.
        run_periodically(IDLE_BLOCK_INTERVAL, async || client.send_transaction(DEPLOYER, Vec::new()).await).await;
    }
}

/// Runs `task` once per `interval` and logs its errors. Never returns.
async fn run_periodically(interval: Duration, task: impl AsyncFn() -> Result<()>) {
    let mut timer = interval_at(Instant::now() + interval, interval);
    timer.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        timer.tick().await;
        if let Err(error) = task().await {
            tracing::warn!("devnet mining or maintenance failed: {error:#}");
        }
    }
}
