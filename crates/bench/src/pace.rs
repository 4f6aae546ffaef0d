//! When each message of a fixed-rate run is due.

/// One producer's share of the rate. Producers take turns, so the total is evenly spaced.
#[derive(Clone, Copy)]
pub struct Pace {
    first_ns: f64,
    interval_ns: f64,
}

impl Pace {
    pub fn new(total_per_second: u64, producer: usize, producers: usize) -> Self {
        let step_ns = 1e9 / total_per_second as f64;
        Self { first_ns: step_ns * producer as f64, interval_ns: step_ns * producers as f64 }
    }

    pub fn due_ns(self, number: u64) -> u64 {
        (self.first_ns + self.interval_ns * number as f64) as u64
    }
}

/// Linux otherwise wakes a sleeper up to 50 µs late, which would count as the broker's latency.
pub fn sharpen_timers() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_current_timer_slack(std::num::NonZeroU64::new(1));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn producers_take_turns() {
        let due = [(0, 0), (1, 0), (0, 1), (1, 1)]
            .map(|(producer, number)| Pace::new(5000, producer, 2).due_ns(number));
        assert_eq!(due, [0, 200_000, 400_000, 600_000]);
    }
}
