//! Polls the chain head once for all strategies that use the same node.

use std::{sync::Arc, time::Duration};

use belay_chain::{RpcError, RpcProvider};
use belay_core::{Seconds, text::format_duration};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

const POLLS_PER_BLOCK: u32 = 10;
/// The node counts as stalled after this many block times without a new block, but not before [`MIN_STALL_TIMEOUT`].
const STALL_BLOCK_COUNT: u32 = 10;
const MIN_STALL_TIMEOUT: Duration = Duration::from_secs(20);
/// The additional delay after a failed poll.
const OUTAGE_RETRY_DELAY: Duration = Duration::from_millis(500);

/// The chain head is unknown or out of date.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum HeadPollError {
    #[error(transparent)]
    Rpc(Arc<RpcError>),
    #[error("the node has reported no new block for {}", format_duration(*.duration))]
    Stalled { duration: Seconds },
    #[error("the task that polls the chain head has stopped")]
    PollerStopped,
}

/// A subscription to the number of the latest block. Polling stops when the last clone is dropped.
#[derive(Clone)]
pub struct HeadPoller {
    receiver: watch::Receiver<Result<u64, HeadPollError>>,
}

impl HeadPoller {
    /// Spawns a task that polls `rpc` ten times per `block_time`, which is treated as at least one second.
    pub fn start_polling(rpc: RpcProvider, block_time: Seconds) -> Self {
        let (sender, receiver) = watch::channel(Ok(0));
        tokio::spawn(poll_head(rpc, Duration::from_secs(block_time.0.max(1)), sender));
        Self { receiver }
    }

    /// Waits for the next new block number or failed poll. Cancellation safe.
    pub(super) async fn wait_for_head(&mut self) -> Result<u64, HeadPollError> {
        self.receiver.changed().await.map_err(|_| HeadPollError::PollerStopped)?;
        self.receiver.borrow_and_update().clone()
    }
}

/// Publishes each higher block number and each failure, until `sender` has no receivers.
async fn poll_head(rpc: RpcProvider, block_time: Duration, sender: watch::Sender<Result<u64, HeadPollError>>) {
    let stall_timeout = MIN_STALL_TIMEOUT.max(STALL_BLOCK_COUNT * block_time);
    let mut latest_block = 0;
    let mut advanced_at = Instant::now();
    while !sender.is_closed() {
        let failure = match rpc.fetch_block_number().await {
            Ok(block_number) if block_number > latest_block => {
                latest_block = block_number;
                advanced_at = Instant::now();
                let _ = sender.send_replace(Ok(block_number));
                None
            }
            Ok(_) if advanced_at.elapsed() < stall_timeout => None,
            Ok(_) => Some(HeadPollError::Stalled { duration: Seconds(advanced_at.elapsed().as_secs()) }),
            Err(error) => Some(HeadPollError::Rpc(Arc::new(error))),
        };
        if let Some(error) = failure {
            let _ = sender.send_replace(Err(error));
            sleep(OUTAGE_RETRY_DELAY).await;
        }
        sleep(block_time / POLLS_PER_BLOCK).await;
    }
}
