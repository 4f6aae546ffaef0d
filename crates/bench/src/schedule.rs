//! When each delayed or expiring message is due.

use std::time::Duration;

use crate::clock::{nanoseconds, unix_time};

#[derive(Clone, Copy)]
pub struct Schedule {
    opens: Duration,
    spread: Duration,
}

pub struct Due {
    pub delay_ms: u64,
    pub unix_ns: u64,
}

impl Schedule {
    /// A window of length `spread`, which opens `after` from now.
    pub fn new(after: Duration, spread: Duration) -> Self {
        Self { opens: unix_time() + after, spread }
    }

    /// A message that is published after its place in the window is due at once.
    pub fn due(self, number: u64, unix_now: Duration) -> Due {
        // Multiples of the golden ratio fill the window evenly, with neighbours far apart.
        let fraction = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) as f64 / u64::MAX as f64;
        let planned = self.opens + self.spread.mul_f64(fraction);
        let delay_ms = planned.saturating_sub(unix_now).as_millis() as u64;
        // Rounded down, or a broker whose clock counts milliseconds would seem early.
        let due = Duration::from_millis(unix_now.as_millis() as u64 + delay_ms);
        Due { delay_ms, unix_ns: nanoseconds(due) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCHEDULE: Schedule = Schedule { opens: Duration::from_secs(100), spread: Duration::from_secs(10) };

    #[test]
    fn due_times_fill_the_window_out_of_order() {
        let seconds = (0..1000).map(|number| SCHEDULE.due(number, Duration::ZERO).delay_ms / 1000);
        let seconds: Vec<_> = seconds.collect();
        assert!(!seconds.is_sorted());
        for second in 100..110 {
            let count = seconds.iter().filter(|&&due| due == second).count();
            assert!((95..=105).contains(&count), "{count} are due in second {second}");
        }
    }

    #[test]
    fn a_message_published_after_the_window_is_due_at_once() {
        let due = SCHEDULE.due(7, Duration::from_micros(200_000_900));
        assert_eq!((due.delay_ms, due.unix_ns), (0, 200_000_000_000));
    }
}
