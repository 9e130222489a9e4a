//! Faults that tests inject, through `LAPWING_FAULT_*` variables. Debug builds read them, and so
//! does a release build with the `failpoints` feature. In any other build these functions do nothing.

use std::{
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use rustix::process::{Signal, getpid, kill_process};

const ENABLED: bool = cfg!(any(debug_assertions, feature = "failpoints"));

fn variable(name: &str) -> Option<String> {
    ENABLED.then(|| std::env::var(format!("LAPWING_FAULT_{name}")).ok())?
}

/// Panics if `text` holds the word in `LAPWING_FAULT_PANIC`, and aborts for the one in `…_ABORT`.
pub fn crash_if_named(text: &str) {
    let is_named = |fault| variable(fault).is_some_and(|word| text.contains(&word));
    assert!(!is_named("PANIC"), "staged panic");
    if is_named("ABORT") {
        std::process::abort();
    }
}

/// Called before and after every commit. Kills the process at call number `LAPWING_FAULT_KILL_AT`.
pub fn kill_point() {
    static PASSED: AtomicU32 = AtomicU32::new(0);
    if let Some(point) = variable("KILL_AT")
        && point.parse() == Ok(PASSED.fetch_add(1, Ordering::Relaxed) + 1)
    {
        let _ = kill_process(getpid(), Signal::KILL);
    }
}

/// The number of seconds in `LAPWING_FAULT_{name}`, or else the `usual` timeout.
pub fn timeout(name: &str, usual: Duration) -> Duration {
    variable(name).and_then(|seconds| seconds.parse().ok()).map_or(usual, Duration::from_secs)
}

/// How many milliseconds a test has moved the clock on. They are in the file that
/// `LAPWING_FAULT_CLOCK` names, so that the test can move it while the gateway runs.
pub fn clock_offset() -> i64 {
    let written = variable("CLOCK").and_then(|path| std::fs::read_to_string(path).ok());
    written.and_then(|millis| millis.parse().ok()).unwrap_or(0)
}
