//! Outbound notifications: alerts to a webhook, and heartbeats to an uptime monitor.

mod cursor;
mod heartbeat;
mod http;
mod stored;
mod webhook;

pub(crate) use heartbeat::send_heartbeats;
pub(crate) use webhook::WebhookSender;
