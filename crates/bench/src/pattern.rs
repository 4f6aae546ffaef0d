//! The ways in which a run can use the broker.

/// How often the requeue pattern hands each message back before it acknowledges it.
pub const REQUEUES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Pattern {
    /// Publish straight to the queues, and consume from them
    Plain,
    /// Publish through a topic exchange
    Topic,
    /// Publish through a headers exchange
    Headers,
    /// Publish each message to every queue; the rate counts deliveries
    Fanout,
    /// Requeue each message three times, then acknowledge it
    Requeue,
    /// Reject each message into a dead-letter exchange, and consume it from there
    DeadLetter,
    /// Fetch with basic.get, one at a time per consumer
    Get,
    /// Answer each message by direct reply-to; the rate and latency are of round trips
    Rpc,
    /// Publish to an x-delayed-message exchange; consuming reports lateness
    Delayed,
    /// Publish messages that expire into the consumed queues; consuming reports lateness
    Expiring,
    /// Each producer opens and closes connections; the rate counts them
    ConnectionChurn,
    /// Each producer declares, binds and deletes queues; the rate counts them
    QueueChurn,
}

impl Pattern {
    /// Whether each message is due at a time of its own, and so may overtake others.
    pub fn is_scheduled(self) -> bool {
        matches!(self, Self::Delayed | Self::Expiring)
    }

    /// Whether consumers hand messages back.
    pub fn rejects(self) -> bool {
        matches!(self, Self::Requeue | Self::DeadLetter)
    }

    pub fn is_churn(self) -> bool {
        matches!(self, Self::ConnectionChurn | Self::QueueChurn)
    }
}
