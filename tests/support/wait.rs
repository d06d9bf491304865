//! Polling with a timeout.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// Generous, because only a failing test reaches it.
const WAIT_TIMEOUT: Duration = Duration::from_mins(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Calls `poll` until it returns a value. Panics with `description` on timeout.
pub async fn wait_for<T>(description: &str, mut poll: impl AsyncFnMut() -> Option<T>) -> T {
    let started_at = Instant::now();
    loop {
        if let Some(value) = poll().await {
            return value;
        }
        assert!(started_at.elapsed() < WAIT_TIMEOUT, "timed out after {WAIT_TIMEOUT:?} waiting for {description}");
        sleep(POLL_INTERVAL).await;
    }
}

/// Calls `condition` until it returns true. Panics with `description` on timeout.
pub async fn wait_until(description: &str, mut condition: impl AsyncFnMut() -> bool) {
    wait_for(description, async || condition().await.then_some(())).await;
}
