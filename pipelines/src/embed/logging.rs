//! Warnings, for a program that has no logger.

use std::io::Write;

use crate::redact;

/// Sends warnings to standard error, unless the process has a logger.
pub fn start_logging() {
    let _ = env_logger::Builder::from_env(env_logger::Env::new().filter_or("PLANEFLOW_LOG", "warn"))
        .format(|out, record| {
            let level = if record.level() == log::Level::Warn { "warning" } else { record.level().as_str() };
            writeln!(out, "{}: {}", level.to_lowercase(), redact(&record.args().to_string()))
        })
        .try_init();
}
