//! A client of a running agent's `/health` and `/metrics` endpoints.

use reqwest::{Response, StatusCode};
use serde_json::Value;

use super::process::ChildProcess;

/// Queries the monitoring endpoints of one `belay run`.
pub struct MetricsClient {
    base_url: String,
}

impl MetricsClient {
    /// Waits until `agent`, which was started with `--metrics 0`, logs its URL.
    pub async fn from_agent(agent: &mut ChildProcess) -> Self {
        let line = agent.wait_for_line("serving /metrics").await;
        let url_start = line.find("http://").unwrap();
        // In a JSON log line, a quote ends the URL.
        let base_url = line[url_start..].split('"').next().unwrap().into();
        Self { base_url }
    }

    /// Returns the HTTP status of `/health`.
    pub async fn fetch_health_status(&self) -> StatusCode {
        self.send_get_request("/health").await.status()
    }

    /// Returns the JSON body of `/health`.
    pub async fn fetch_health_report(&self) -> Value {
        self.send_get_request("/health").await.json().await.unwrap()
    }

    /// Sums the series of the counter `belay_{metric}` whose labels contain `label`. An absent series counts as zero.
    pub async fn sum_counter(&self, metric: &str, label: &str) -> u64 {
        self.fetch_series_values(metric, label).await.into_iter().sum()
    }

    /// Returns the one series of the gauge `belay_{metric}` whose labels contain `label`. Panics if it is absent.
    pub async fn read_gauge(&self, metric: &str, label: &str) -> u64 {
        let values = self.fetch_series_values(metric, label).await;
        assert_eq!(values.len(), 1, "expected one series of belay_{metric} with `{label}`");
        values[0]
    }

    async fn fetch_series_values(&self, metric: &str, label: &str) -> Vec<u64> {
        let exposition = self.send_get_request("/metrics").await.error_for_status().unwrap().text().await.unwrap();
        let prefix = format!("belay_{metric}{{");
        exposition
            .lines()
            .filter(|line| line.starts_with(&prefix) && line.contains(label))
            .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
            .collect()
    }

    async fn send_get_request(&self, path: &str) -> Response {
        let client = belay_chain::configure_http_client(&self.base_url.parse().unwrap()).build().unwrap();
        client.get(format!("{}{path}", self.base_url)).send().await.unwrap()
    }
}
