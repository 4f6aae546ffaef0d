//! Queues: what they hold, and how it goes to consumers and is settled.

pub(crate) mod consumer;
pub(crate) mod dispatch;
pub(crate) mod entry;
pub(crate) mod exposure;
pub(crate) mod messages;
pub(crate) mod queue;
pub(crate) mod selection;
pub(crate) mod settle;
pub(crate) mod timers;
pub(crate) mod units;
pub(crate) mod withhold;
