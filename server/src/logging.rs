//! The log: one JSON object a line, on stderr.

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Starts logging, panics included.
pub fn start() {
    let lines = fmt::layer()
        .json()
        .flatten_event(true)
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    // Libraries stay silent: sqlx, for one, repeats parts of the database's URL.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// An error and its causes on one line, less those that the one before already quotes.
pub fn causes(error: &anyhow::Error) -> String {
    let mut line = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}
