//! Configures the `tracing` subscriber.

use std::{
    env,
    io::{self, IsTerminal},
};

use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::output::OutputFormat;

const MAX_BUFFERED_LINES: usize = 4096;

/// Starts writing logs to standard error. Dropping the returned guard flushes them.
///
/// `min_level` defaults to `INFO` for text and `DEBUG` for JSON. A separate thread writes the lines, and lines beyond
/// [`MAX_BUFFERED_LINES`] are discarded, so that a blocked reader never delays an exit.
pub fn start_logging(format: OutputFormat, min_level: Option<Level>) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(MAX_BUFFERED_LINES).finish(io::stderr());
    let default_level = match format {
        OutputFormat::Text => Level::INFO,
        OutputFormat::Json => Level::DEBUG,
    };
    // Excludes the libraries' logs, because they contain full URLs with API keys.
    let filter = Targets::new().with_target("belay", min_level.unwrap_or(default_level));
    let registry = tracing_subscriber::registry().with(filter);
    let layer = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false).log_internal_errors(false);
    match format {
        OutputFormat::Text => {
            let use_color = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none();
            registry.with(layer.with_ansi(use_color)).init();
        }
        OutputFormat::Json => registry.with(layer.json().flatten_event(true)).init(),
    }
    guard
}
