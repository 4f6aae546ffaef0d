//! Counts and times the messages of the measured window.

use std::ops::Range;

use hdrhistogram::Histogram;

use crate::report::Percentiles;

pub struct Meter {
    window_ns: Range<u64>,
    /// Deliveries inside the window.
    pub delivered: u64,
    pub first_delivery_ns: Option<u64>,
    pub latency: Durations,
    pub send_lag: Durations,
    pub lateness: Durations,
}

impl Meter {
    pub fn new(window_ns: Range<u64>) -> Self {
        Self {
            window_ns,
            delivered: 0,
            first_delivery_ns: None,
            latency: Durations::new(),
            send_lag: Durations::new(),
            lateness: Durations::new(),
        }
    }

    #[inline]
    pub fn record_delivery(&mut self, sent_ns: u64, now_ns: u64) {
        self.first_delivery_ns.get_or_insert(now_ns);
        self.delivered += u64::from(self.window_ns.contains(&now_ns));
        // Latency counts past the window's end, or the slowest messages would be left out.
        if now_ns >= self.window_ns.start {
            self.latency.record(now_ns.saturating_sub(sent_ns));
        }
    }

    pub fn record_send_lag(&mut self, due_ns: u64, now_ns: u64) {
        if now_ns >= self.window_ns.start {
            self.send_lag.record(now_ns - due_ns);
        }
    }
}

/// A histogram that is cheap for repeated values: the messages of a batch share their times.
pub struct Durations {
    histogram: Histogram<u64>,
    last_ns: u64,
    repeats: u64,
}

impl Durations {
    fn new() -> Self {
        const HOUR_NS: u64 = 3_600_000_000_000;
        let histogram = Histogram::new_with_max(HOUR_NS, 3).expect("the bounds are valid");
        Self { histogram, last_ns: 0, repeats: 0 }
    }

    #[inline]
    pub fn record(&mut self, duration_ns: u64) {
        if duration_ns != self.last_ns {
            self.flush();
            self.last_ns = duration_ns;
        }
        self.repeats += 1;
    }

    fn flush(&mut self) {
        if self.repeats > 0 {
            self.histogram.saturating_record_n(self.last_ns, self.repeats);
            self.repeats = 0;
        }
    }

    pub fn percentiles(mut self) -> Option<Percentiles> {
        self.flush();
        let at = |quantile| self.histogram.value_at_quantile(quantile) as f64 / 1e6;
        (!self.histogram.is_empty()).then(|| Percentiles {
            p50: at(0.5),
            p90: at(0.9),
            p99: at(0.99),
            p999: at(0.999),
            max: at(1.0),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_counts_the_window_and_latency_also_the_drain() {
        let mut meter = Meter::new(1000..2000);
        for now_ns in [10, 1000, 1000, 1000, 2000] {
            meter.record_delivery(0, now_ns);
        }
        assert_eq!((meter.delivered, meter.first_delivery_ns), (3, Some(10)));
        let latency_ms = meter.latency.percentiles().unwrap();
        assert_eq!((latency_ms.p50, latency_ms.max), (0.001, 0.002));
    }
}
