//! The destinations. Each keeps whatever dies in it, or passes it on.

use plaitmq_engine::{
    Backoff, DEAD_LETTER_QUEUE, Destination, Engine, ExchangeKind, ExchangeSettings, Expiry, Overflow,
    QueueSettings, StreamSettings,
};

use crate::inspect::host;

pub const QUEUES: [&str; 8] =
    ["work.plain", "work.ranked", "work.slow", "work.refusing", "work.fragile", TRANSIENT, SUBSCRIBER, DEAD];
pub const TRANSIENT: &str = "work.transient";
pub const DEAD: &str = "dead";
/// The stream's topic has one queue too.
pub const STREAM: &str = "topic";
pub const SUBSCRIBER: &str = "subscriber";
pub const PARTITIONS: u32 = 2;
/// Each queue is bound to it under its own name.
pub const DELAYING: &str = "delaying";
pub const PRODUCERS: u64 = 3;

fn settings(name: &str) -> QueueSettings {
    let usual = QueueSettings {
        is_durable: true,
        dead_letter_queue: Some(DEAD_LETTER_QUEUE.into()),
        expiry: Some(Expiry::Redirect),
        ..Default::default()
    };
    match name {
        "work.ranked" => QueueSettings {
            priority_max: Some(3),
            failures_max: Some(2),
            length_max: Some(10),
            dead_letter_exchange: Some("".into()),
            dead_letter_key: Some(DEAD.into()),
            ..usual
        },
        "work.slow" => {
            let backoff = Some(Backoff { first_ms: 100, factor: 2.0, longest_ms: 1000 });
            QueueSettings { priority_max: Some(9), failures_max: Some(3), backoff, ..usual }
        }
        "work.refusing" => QueueSettings { length_max: Some(4), overflow: Overflow::Refuse, ..usual },
        "work.fragile" => {
            QueueSettings { failures_max: Some(0), dead_letter_exchange: Some("missing".into()), ..usual }
        }
        TRANSIENT => QueueSettings { is_durable: false, ..usual },
        SUBSCRIBER => QueueSettings { topic: Some(STREAM.into()), ..usual },
        _ => usual,
    }
}

/// Defines whatever is missing.
pub fn define(engine: &mut Engine) {
    let host = host(engine);
    let delaying = engine.find_exchange(host, DELAYING).unwrap_or_else(|| {
        let kind = ExchangeKind::Direct;
        let settings = ExchangeSettings { kind, is_durable: true, is_delaying: true, ..Default::default() };
        engine.create_exchange(host, DELAYING, settings)
    });
    for name in QUEUES {
        if engine.find_queue(host, name).is_none() {
            let queue = Destination::Queue(engine.create_queue(host, name, settings(name)));
            engine.bind(queue, delaying, name.into());
            if name == SUBSCRIBER {
                engine.bind(queue, engine.topic_exchange(host), STREAM.into());
            }
        }
    }
    if engine.find_stream(host, STREAM).is_none() {
        engine.set_stream(host, STREAM, StreamSettings::new(PARTITIONS, true));
    }
}
