//! Periodic requests to an uptime monitor, which raises its own alarm when they stop.

use std::{convert::Infallible, time::Duration};

use eyre::Result;
use tokio::time::sleep;
use url::Url;

use super::http::{build_http_client, send_request};
use crate::metrics::MetricsRecorder;

const HEARTBEAT_INTERVAL: Duration = Duration::from_mins(1);
const RETRY_DELAY: Duration = Duration::from_secs(5);
const HEALTH_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Requests `url` every minute while all of `recorders` report a healthy agent.
///
/// Heartbeats stop while any of those agents is not running, or cannot read the chain, write its journal, submit an
/// operation or deliver an alert.
pub(crate) async fn send_heartbeats(url: Url, recorders: Vec<MetricsRecorder>) -> Result<Infallible> {
    let client = build_http_client(&url)?;
    loop {
        if !recorders.iter().all(|recorder| recorder.get_health().is_ok) {
            sleep(HEALTH_POLL_INTERVAL).await;
            continue;
        }
        let is_delivered = send_request(client.get(url.clone())).await.is_ok();
        sleep(if is_delivered { HEARTBEAT_INTERVAL } else { RETRY_DELAY }).await;
    }
}
