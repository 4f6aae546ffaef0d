//! The result of a run, as text or JSON.

use std::fmt;

use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    /// Messages delivered in the measured time; in a publish-only run, those confirmed.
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

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |label: &str, value: String| writeln!(formatter, "{label:<16}{value}");
        let Self { messages, seconds, messages_per_second, published, delivered, refused, .. } = self;
        line("rate", format!("{messages_per_second:.0} msg/s ({messages} in {seconds:.2} s)"))?;
        if let Some(latency_ms) = &self.latency_ms {
            line("latency, ms", latency_ms.to_string())?;
        }
        if let Some(send_lag_ms) = &self.send_lag_ms {
            line("send lag, ms", send_lag_ms.to_string())?;
        }
        if let Some(first_delivery_ms) = self.first_delivery_ms {
            line("first delivery", format!("{first_delivery_ms:.1} ms"))?;
        }
        line("total", format!("{published} published, {delivered} delivered, {refused} refused"))?;
        line("generator CPU", format!("{:.0}% of one core", self.generator_cpu_percent))
    }
}

impl fmt::Display for Percentiles {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { p50, p90, p99, p999, max } = self;
        write!(formatter, "p50 {p50:.3}  p90 {p90:.3}  p99 {p99:.3}  p99.9 {p999:.3}  max {max:.3}")
    }
}
