//! The Prometheus metric families and their exported names.

use std::sync::atomic::AtomicU64;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

/// The upper bound of the first duration bucket, in seconds. The last bound is about 105 seconds.
const FIRST_BUCKET_SECONDS: f64 = 0.000_1;
const BUCKET_GROWTH_FACTOR: f64 = 4.0;
const BUCKET_COUNT: u16 = 11;

/// Label names and values, in the form that `prometheus_client` encodes.
pub(super) type MetricLabels = Vec<(&'static str, String)>;

/// The metric families of all strategies in a process. [`Self::build_registry`] describes each.
pub(super) struct MetricFamilies {
    pub stage_seconds: Family<MetricLabels, Histogram>,
    pub stage_failures: Family<MetricLabels, Counter>,
    pub stage_up: Family<MetricLabels, Gauge>,
    pub healthy: Family<MetricLabels, Gauge>,
    pub blocks_observed: Family<MetricLabels, Counter>,
    pub blocks_missed: Family<MetricLabels, Counter>,
    pub decisions: Family<MetricLabels, Counter>,
    pub outcomes: Family<MetricLabels, Counter>,
    pub alerts: Family<MetricLabels, Counter>,
    pub state: Family<MetricLabels, Gauge>,
    pub equity: Family<MetricLabels, Gauge<f64, AtomicU64>>,
}

impl Default for MetricFamilies {
    fn default() -> Self {
        Self {
            stage_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(FIRST_BUCKET_SECONDS, BUCKET_GROWTH_FACTOR, BUCKET_COUNT))
            }),
            stage_failures: Family::default(),
            stage_up: Family::default(),
            healthy: Family::default(),
            blocks_observed: Family::default(),
            blocks_missed: Family::default(),
            decisions: Family::default(),
            outcomes: Family::default(),
            alerts: Family::default(),
            state: Family::default(),
            equity: Family::default(),
        }
    }
}

impl MetricFamilies {
    /// Builds a registry that exports every family with the prefix `belay_`.
    pub fn build_registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("belay");
        registry.register("stage_seconds", "Duration of each run of a stage", self.stage_seconds.clone());
        registry.register("stage_failures", "Failed runs of a stage", self.stage_failures.clone());
        registry.register("stage_up", "1 if the stage's last run succeeded", self.stage_up.clone());
        registry.register("healthy", "1 if /health reports the strategy as ok", self.healthy.clone());
        registry.register("blocks_observed", "Blocks that were observed and checked", self.blocks_observed.clone());
        registry.register("blocks_missed", "Blocks skipped between two observations", self.blocks_missed.clone());
        registry.register("decisions", "Decisions, by verdict", self.decisions.clone());
        registry.register("outcomes", "Changes of a decision's outcome", self.outcomes.clone());
        registry.register("alerts", "Alerts raised, by kind", self.alerts.clone());
        registry.register("state", "1 for the strategy's current state", self.state.clone());
        registry.register("equity", "Equity in the base asset; absent while unknown", self.equity.clone());
        registry
    }
}
