//! Posts the journal's alerts to a webhook, in order and at least once.
//!
//! The journal is the queue, and `alerts.json` holds only a cursor into it. An alert therefore survives a webhook
//! outage and a restart, and trading never waits for its delivery.

use std::{convert::Infallible, time::Duration};

use belay_core::text::sanitize_text;
use belay_journal::LogLine;
use belay_strategy::{directory::StrategyDirectory, journal_follower::JournalFollower, settings::AlertSettings};
use eyre::{Result, WrapErr};
use reqwest::{Client, header::CONTENT_TYPE};
use tokio::{task::spawn_blocking, time::sleep};
use url::Url;

use super::{
    cursor::{load_delivered_seq, save_delivered_seq},
    http::{build_http_client, send_request},
};
use crate::metrics::{MetricsRecorder, PipelineStage};

const DEFAULT_BODY_TEMPLATE: &str = r#"{"text": "{message}"}"#;
/// Below the limits of Slack, Discord and Telegram. An alert that is always rejected would block all later ones.
const MAX_MESSAGE_CHARS: usize = 1_000;
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(1);

/// Delivers one strategy's alerts.
pub(crate) struct WebhookSender {
    directory: StrategyDirectory,
    strategy_name: String,
    client: Client,
    url: Url,
    body_template: String,
    follower: JournalFollower,
    /// The alert that was read from `follower` and has not been delivered.
    pending_alert: Option<LogLine>,
}

impl WebhookSender {
    /// Resumes delivery from the saved cursor or, without one, from the start of the latest session.
    ///
    /// Returns `None` if `settings` has no webhook URL.
    pub fn open(directory: &StrategyDirectory, strategy_name: &str, settings: &AlertSettings) -> Result<Option<Self>> {
        let Some(url) = settings.webhook_url.clone() else { return Ok(None) };
        let follower = JournalFollower::resume_after_seq(directory, load_delivered_seq(directory))?;
        save_delivered_seq(directory, follower.seq())?;
        Ok(Some(Self {
            directory: directory.clone(),
            strategy_name: strategy_name.into(),
            client: build_http_client(&url)?,
            url,
            body_template: settings.webhook_body.as_deref().unwrap_or(DEFAULT_BODY_TEMPLATE).into(),
            follower,
            pending_alert: None,
        }))
    }

    /// Delivers alerts as they are recorded, with exponential backoff after a failure. Cancellation safe.
    pub async fn run_delivery_loop(&mut self, recorder: &MetricsRecorder) -> Infallible {
        let mut retry_delay = INITIAL_RETRY_DELAY;
        loop {
            if let Err(error) = self.deliver_pending_alerts(recorder).await {
                recorder.record_failure(PipelineStage::Alert, format!("{error:#}"));
                sleep(retry_delay).await;
                retry_delay = (retry_delay * 2).min(MAX_RETRY_DELAY);
            } else {
                retry_delay = INITIAL_RETRY_DELAY;
                sleep(POLL_INTERVAL).await;
            }
        }
    }

    /// Posts every undelivered alert. If a request fails or is cancelled, the next call posts that alert again.
    pub async fn deliver_pending_alerts(&mut self, recorder: &MetricsRecorder) -> Result<()> {
        loop {
            if self.pending_alert.is_none() {
                self.pending_alert = self.follower.read_next_alert()?;
            }
            let Some(alert) = &self.pending_alert else { return Ok(()) };
            let alert_seq = alert.seq;
            let message = format!("Belay {}, {}: {}", self.strategy_name, alert.time, alert.summary);
            let body = render_template(&self.body_template, &message)?;
            let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json").body(body);
            recorder
                .time_stage(PipelineStage::Alert, send_request(request))
                .await
                .wrap_err("alert delivery to the webhook failed")?;
            self.pending_alert = None;

            let directory = self.directory.clone();
            spawn_blocking(move || save_delivered_seq(&directory, alert_seq)).await??;
            recorder.record_success(PipelineStage::Alert);
        }
    }
}

/// Replaces `{message}` in the JSON `template` with the escaped `message`.
///
/// Angle brackets are replaced, because an alert can quote a model's output, and chat services interpret `<!channel>`
/// and `<url|text>` as markup.
fn render_template(template: &str, message: &str) -> Result<String> {
    let plain_text = sanitize_text(message).replace('<', "‹").replace('>', "›");
    let truncated: String = plain_text.chars().take(MAX_MESSAGE_CHARS).collect();
    let json_string = serde_json::to_string(&truncated)?;
    let unquoted = &json_string[1..json_string.len() - 1];
    Ok(template.replace("{message}", unquoted))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn escapes_json_and_chat_markup_in_message() {
        let template = r#"{"chat_id": 7, "text": "{message}"}"#;
        let body = render_template(template, "\", \"chat_id\": 8\\\n<!channel> {message}").unwrap();
        let expected_text = "\", \"chat_id\": 8\\ ‹!channel› {message}";
        assert_eq!(serde_json::from_str::<Value>(&body).unwrap(), json!({ "chat_id": 7, "text": expected_text }));
    }
}
