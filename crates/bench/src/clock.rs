//! The time and CPU time of a run.

use std::time::{Duration, Instant, SystemTime};

use rustix::time::{ClockId, clock_gettime};

pub struct Clock {
    start: Instant,
    cpu_at_start: Duration,
    pub unix_start: Duration,
}

impl Clock {
    pub fn start() -> Self {
        Self { start: Instant::now(), cpu_at_start: cpu_time(), unix_start: unix_time() }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn now_ns(&self) -> u64 {
        nanoseconds(self.elapsed())
    }

    /// The share of one core that this process has used since the start.
    pub fn cpu_percent(&self) -> f64 {
        100.0 * (cpu_time() - self.cpu_at_start).div_duration_f64(self.elapsed())
    }
}

/// The only clock that two runs share.
pub fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}
