//! JMS destinations in the engine's terms: a queue is the queue of that name, and a topic is a key
//! on the topic exchange.

use std::borrow::Cow;

use plaitmq_broker::Turn;
use plaitmq_engine::{ExchangeId, HostId, QueueId, QueueSettings, TOPIC_EXCHANGE};

use crate::codec::{Destination, decode, kind};
use crate::exception::{Class, Result, unsupported};

const ADVISORY_PREFIX: &str = "ActiveMQ.Advisory.";
/// Every connection subscribes to this, to learn of temporary destinations.
pub(crate) const TEMPORARY_ADVISORIES: &[u8] = b"ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic";

pub(crate) enum Target<'a> {
    Queue(Cow<'a, str>),
    Topic(Cow<'a, str>),
}

impl<'a> Target<'a> {
    pub fn of(destination: Destination<'a>) -> Result<Self> {
        let name = decode(destination.name)?;
        let has_wildcard = || name.split('.').any(|word| matches!(word, "*" | ">"));
        match destination.kind {
            _ if name.is_empty() => Err(Class::InvalidDestination.because("a destination needs a name")),
            _ if name.contains(',') => Err(unsupported("composite destinations")),
            kind::QUEUE if has_wildcard() => Err(unsupported("wildcards in queue names")),
            kind::QUEUE if name.starts_with("Consumer.") && name.contains(".VirtualTopic.") => {
                Err(unsupported("virtual topics"))
            }
            kind::QUEUE => Ok(Self::Queue(name)),
            kind::TOPIC if name.starts_with(ADVISORY_PREFIX) => Err(unsupported("advisory topics")),
            kind::TOPIC if name.split('.').any(|word| word == "#") => Err(Class::InvalidDestination
                .because("a topic's name may not have # as a word, since AMQP shares the topics")),
            kind::TOPIC => Ok(Self::Topic(name)),
            _ => Err(unsupported("temporary destinations")),
        }
    }
}

/// Queues are created on first use, with the ten priorities of JMS.
pub(crate) fn queue(turn: &mut Turn<'_>, host: HostId, name: &str) -> Result<QueueId> {
    match turn.engine.find_queue(host, name) {
        Some(id) if turn.engine.queue_settings(id).owner.is_some() => {
            Err(Class::InvalidDestination.because(format!("queue {name} belongs to another connection")))
        }
        Some(id) => Ok(id),
        None => {
            let settings = QueueSettings {
                is_durable: true,

                priority_max: Some(9),
                default_priority: 4,
                ..Default::default()
            };
            Ok(turn.engine.create_queue(host, name, settings))
        }
    }
}

/// A queue that receives a topic's messages for as long as its consumer lives.
pub(crate) fn subscription(turn: &mut Turn<'_>, host: HostId, topic: &str) -> QueueId {
    let name = format!("amq.jms-{:032x}", fastrand::u128(..));
    let settings = QueueSettings { is_auto_delete: true, owner: Some(turn.client), ..Default::default() };
    let queue = turn.engine.create_queue(host, &name, settings);
    let words = topic.split('.').map(|word| if word == ">" { "#" } else { word });
    let pattern = words.collect::<Vec<_>>().join(".").as_str().into();
    turn.engine.bind(plaitmq_engine::Destination::Queue(queue), topic_exchange(turn, host), pattern);
    queue
}

pub(crate) fn topic_exchange(turn: &Turn<'_>, host: HostId) -> ExchangeId {
    turn.engine.find_exchange(host, TOPIC_EXCHANGE).expect("it is built in")
}
