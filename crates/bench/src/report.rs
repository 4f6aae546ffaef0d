//! The result of a run, as text or JSON.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Report {
    /// Messages delivered in the measured time; in a publish-only run, those confirmed.
    /// Churn counts its connections or queues here.
    pub messages: u64,
    pub seconds: f64,
    pub messages_per_second: f64,
    /// When measuring began, to line it up with samples of the broker's CPU time.
    pub start_unix_seconds: f64,
    /// Totals, with the warm-up and the drain.
    pub published: u64,
    pub delivered: u64,
    pub refused: u64,
    pub latency_ms: Option<Percentiles>,
    /// At a fixed rate, how late messages left. It is part of the latency.
    pub send_lag_ms: Option<Percentiles>,
    /// How long after they were due delayed or expiring messages arrived.
    pub lateness_ms: Option<Percentiles>,
    /// In a consume-only run, from before connecting.
    pub first_delivery_ms: Option<f64>,
    /// Of one core. Near 100, the generator is the limit and not the broker.
    pub generator_cpu_percent: f64,
}

#[derive(Serialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

impl Report {
    /// A report of the rate alone.
    pub fn new(messages: u64, measured: Duration, unix_start: Duration) -> Self {
        Self {
            messages,
            seconds: measured.as_secs_f64(),
            messages_per_second: messages as f64 / measured.as_secs_f64(),
            start_unix_seconds: unix_start.as_secs_f64(),
            ..Default::default()
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |label: &str, value: String| writeln!(formatter, "{label:<16}{value}");
        let Self { messages, seconds, messages_per_second, published, delivered, refused, .. } = self;
        let moved_messages = published + delivered > 0;
        let unit = if moved_messages { "msg/s" } else { "cycles/s" };
        line("rate", format!("{messages_per_second:.0} {unit} ({messages} in {seconds:.2} s)"))?;
        for (label, percentiles) in [
            ("latency, ms", &self.latency_ms),
            ("send lag, ms", &self.send_lag_ms),
            ("lateness, ms", &self.lateness_ms),
        ] {
            if let Some(percentiles) = percentiles {
                line(label, percentiles.to_string())?;
            }
        }
        if let Some(first_delivery_ms) = self.first_delivery_ms {
            line("first delivery", format!("{first_delivery_ms:.1} ms"))?;
        }
        if moved_messages {
            line("total", format!("{published} published, {delivered} delivered, {refused} refused"))?;
        }
        line("generator CPU", format!("{:.0}% of one core", self.generator_cpu_percent))
    }
}

impl fmt::Display for Percentiles {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { p50, p90, p99, p999, max } = self;
        write!(formatter, "p50 {p50:.3}  p90 {p90:.3}  p99 {p99:.3}  p99.9 {p999:.3}  max {max:.3}")
    }
}
