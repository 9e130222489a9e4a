//! Noticing that the system's time has been set.

use rustix::time::{ClockId, clock_gettime};

use super::{Millis, SECOND, now};

/// Smaller corrections disturb no schedule.
const LEAST: Millis = 3 * SECOND;

/// Nobody can set this clock, and it goes on while the machine sleeps.
#[cfg(target_os = "linux")]
const STEADY: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const STEADY: ClockId = ClockId::Monotonic;

/// How far the system's time was from the steady clock at the last look.
pub struct Jumps(Millis);

impl Default for Jumps {
    fn default() -> Self {
        let steady = clock_gettime(STEADY);
        Self(now() - steady.tv_sec * SECOND - steady.tv_nsec as Millis / 1_000_000)
    }
}

impl Jumps {
    /// How far the time has been set ahead since the last call. It is negative if it was set back.
    pub fn take(&mut self) -> Option<Millis> {
        let before = std::mem::take(self);
        Some(self.0 - before.0).filter(|jump| jump.abs() >= LEAST)
    }
}
