//! `/metrics` and `/health` of a running fleet.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    middleware,
    response::IntoResponse,
    routing::get,
};
use belay_runtime::metrics::MetricsRegistry;
use eyre::Result;
use serde_json::json;

use crate::{auth::enforce_same_origin, listener::spawn_server};

const OPEN_METRICS_CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Starts serving `metrics` on loopback `port`, and returns the bound address.
pub async fn serve_metrics(port: u16, metrics: MetricsRegistry) -> Result<SocketAddr> {
    let router =
        Router::new().route("/metrics", get(get_metrics)).route("/health", get(get_health)).with_state(metrics);
    spawn_server(port, router.layer(middleware::from_fn_with_state(Arc::<[String]>::default(), enforce_same_origin)))
        .await
}

async fn get_metrics(State(metrics): State<MetricsRegistry>) -> impl IntoResponse {
    metrics
        .encode_text()
        .map(|text| ([(CONTENT_TYPE, OPEN_METRICS_CONTENT_TYPE)], text))
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

async fn get_health(State(metrics): State<MetricsRegistry>) -> impl IntoResponse {
    let strategies = metrics.collect_health();
    let is_ok = strategies.values().all(|health| health.is_ok);
    let status = if is_ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({ "ok": is_ok, "strategies": strategies })))
}
