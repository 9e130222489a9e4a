//! The log: one line for each event on standard error, with no secret in it at any level.

use std::io::{self, Write};

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::{channels::Terminal, config::redact};

/// `RUST_LOG` can raise or lower `level`. Libraries stay silent unless it names them, since they
/// log whole requests and their faults are reported here in plain words anyway.
pub fn start_logging(level: Level, as_json: bool) {
    let asked: Targets =
        std::env::var("RUST_LOG").ok().and_then(|text| text.parse().ok()).unwrap_or_default();
    let own = asked.default_level().unwrap_or(level.into());
    let filter = Targets::new().with_target("lapwing", own).with_targets(asked);
    let lines = fmt::layer().with_target(false).log_internal_errors(false).with_writer(|| Redacted);
    let lines = if as_json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
    tracing_subscriber::registry().with(lines).with(filter).init();
    std::panic::set_hook(Box::new(|panic| {
        let trace = std::backtrace::Backtrace::capture();
        tracing::error!("{panic}\n{trace}");
    }));
}

struct Redacted;

impl Write for Redacted {
    /// Each event arrives in one call, so a secret is never split between two.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = redact(&String::from_utf8_lossy(line));
        if !Terminal::print_above_prompt(&text) {
            io::stderr().write_all(text.as_bytes())?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
