//! Exports the metrics and the health of every strategy in a process.

use std::{collections::BTreeMap, sync::Arc};

use eyre::Result;
use prometheus_client::{encoding::text::encode, registry::Registry};

use super::{families::MetricFamilies, health::AgentHealth, recorder::MetricsRecorder};

/// The recorders of every strategy in this process. Clones share them.
#[derive(Clone)]
pub struct MetricsRegistry {
    registry: Arc<Registry>,
    recorders: Arc<[MetricsRecorder]>,
}

impl MetricsRegistry {
    /// Creates one recorder for each of `strategy_names`.
    pub(crate) fn new<'a>(strategy_names: impl IntoIterator<Item = &'a str>) -> Self {
        let families = Arc::new(MetricFamilies::default());
        Self {
            registry: Arc::new(families.build_registry()),
            recorders: strategy_names
                .into_iter()
                .map(|name| MetricsRecorder::new(name, Arc::clone(&families)))
                .collect(),
        }
    }

    /// Returns the recorders, in the order of the names given to [`Self::new`].
    pub(crate) fn recorders(&self) -> &[MetricsRecorder] {
        &self.recorders
    }

    /// Returns the current health of each strategy, by name.
    pub fn collect_health(&self) -> BTreeMap<&str, AgentHealth> {
        self.recorders.iter().map(|recorder| (recorder.strategy_name(), recorder.get_health())).collect()
    }

    /// Encodes all metrics in the OpenMetrics text format.
    pub fn encode_text(&self) -> Result<String> {
        for recorder in self.recorders() {
            recorder.update_health_gauge();
        }
        let mut text = String::new();
        encode(&mut text, &self.registry)?;
        Ok(text)
    }
}
