//! Measurements of a running agent's pipeline stages, as Prometheus metrics and as a health summary.

mod families;
mod health;
mod recorder;
mod registry;
mod stored;
#[cfg(test)]
mod tests;

pub use health::{AgentHealth, PipelineStage, StageHealth};
pub use recorder::MetricsRecorder;
pub use registry::MetricsRegistry;
