//! Virtual hosts, and the named things that are defined in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use plaitmq_store::Tier;
use serde::{Deserialize, Serialize};

use crate::exchange::{Binding, Exchange};
use crate::fact::Fact;
use crate::group::Member;
use crate::id::NameMap;
use crate::queue::Queue;
use crate::stream::Stream;
use crate::{Engine, ExchangeId, ExchangeKind, ExchangeSettings, HostId, QueueId, QueueSettings, StreamId};

pub const DEFAULT_HOST: &str = "/";
/// The exchange that carries the topics of every protocol.
pub const TOPIC_EXCHANGE: &str = "amq.topic";
/// How reports name a host's delayed messages. No client can name them.
pub(crate) const DELAY_QUEUE: &str = "(delayed)";

const BUILT_IN_EXCHANGES: [(&str, ExchangeKind); 6] = [
    ("", ExchangeKind::QueueName),
    ("amq.direct", ExchangeKind::Direct),
    ("amq.fanout", ExchangeKind::Fanout),
    (TOPIC_EXCHANGE, ExchangeKind::Topic),
    ("amq.headers", ExchangeKind::Headers),
    ("amq.match", ExchangeKind::Headers),
];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Definition {
    Host { id: HostId, name: Arc<str>, delay_queue: QueueId },
    Queue { id: QueueId, host: HostId, name: Arc<str>, settings: Arc<QueueSettings> },
    Exchange { id: ExchangeId, host: HostId, name: Arc<str>, settings: Arc<ExchangeSettings> },
    Stream { id: StreamId, host: HostId, name: Arc<str>, partitions: u32 },
    Binding(Binding),
}

#[derive(Default)]
pub(crate) struct Host {
    pub name: Arc<str>,
    /// Delayed messages wait in a queue without consumers, and are routed when they expire from it.
    pub delay_queue: Option<QueueId>,
    pub queues: NameMap<QueueId>,
    pub exchanges: NameMap<ExchangeId>,
    pub streams: NameMap<StreamId>,
    /// The connected members of each consumer group, by their own names.
    pub groups: NameMap<BTreeMap<Arc<str>, Member>>,
}

impl Host {
    /// What to add to a name in a report.
    pub fn qualifier(&self) -> String {
        if *self.name == *DEFAULT_HOST { String::new() } else { format!(" in {:?}", self.name) }
    }
}

impl Engine {
    pub fn find_host(&self, name: &str) -> Option<HostId> {
        self.hosts.iter().find(|(_, host)| *host.name == *name).map(|(id, _)| *id)
    }

    /// Creates the host and its built-in exchanges, as far as they are missing.
    pub fn ensure_host(&mut self, name: &str) -> HostId {
        let host = self.find_host(name).unwrap_or_else(|| {
            let (delay_queue, id) = (QueueId(self.new_id()), HostId(self.new_id()));
            self.enact(Tier::Durable, Fact::Defined(Definition::Host { id, name: name.into(), delay_queue }));
            id
        });
        for (name, kind) in BUILT_IN_EXCHANGES {
            if self.find_exchange(host, name).is_none() {
                self.create_exchange(
                    host,
                    name,
                    ExchangeSettings { kind, is_durable: true, ..Default::default() },
                );
            }
        }
        host
    }

    pub(crate) fn host_mut(&mut self, host: HostId) -> &mut Host {
        self.hosts.entry(host).or_default()
    }

    pub(crate) fn is_delay_queue(&self, id: QueueId) -> bool {
        self.hosts[&self.queues[&id].host].delay_queue == Some(id)
    }

    pub(crate) fn apply_defined(&mut self, definition: Definition) {
        let id = match definition {
            Definition::Host { id, name, delay_queue } => {
                let host = self.host_mut(id);
                (host.name, host.delay_queue) = (name, Some(delay_queue));
                let settings = QueueSettings { is_durable: true, ..Default::default() };
                self.queues
                    .insert(delay_queue, Box::new(Queue::new(id, DELAY_QUEUE.into(), settings.into())));
                id.0
            }
            Definition::Queue { id, host, name, settings } => {
                self.host_mut(host).queues.insert(name.clone(), id);
                self.queues.insert(id, Box::new(Queue::new(host, name, settings)));
                self.mark_used(id);
                id.0
            }
            Definition::Exchange { id, host, name, settings } => {
                self.host_mut(host).exchanges.insert(name.clone(), id);
                self.exchanges.insert(id, Exchange::new(host, name, settings));
                id.0
            }
            Definition::Stream { id, host, name, partitions } => {
                self.host_mut(host).streams.insert(name.clone(), id);
                self.streams.insert(id, Stream::new(host, name, partitions));
                id.0
            }
            Definition::Binding(binding) => return self.apply_bound(binding),
        };
        self.last_id = self.last_id.max(id);
    }

    /// All that is durable, each before what refers to it.
    pub(crate) fn definitions(&self) -> impl Iterator<Item = Definition> {
        let hosts = self.hosts.iter().filter_map(|(&id, host)| {
            Some(Definition::Host { id, name: host.name.clone(), delay_queue: host.delay_queue? })
        });
        let queues = self
            .queues
            .iter()
            .filter(|(id, queue)| queue.tier() == Tier::Durable && !self.is_delay_queue(**id));
        let queues = queues.map(|(&id, queue)| Definition::Queue {
            id,
            host: queue.host,
            name: queue.name.clone(),
            settings: queue.settings.clone(),
        });
        let exchanges = self.exchanges.iter().filter(|(_, exchange)| exchange.settings.is_durable).map(
            |(&id, exchange)| {
                let (name, settings) = (exchange.name.clone(), exchange.settings.clone());
                Definition::Exchange { id, host: exchange.host, name, settings }
            },
        );
        let streams = self.streams.iter().map(|(&id, stream)| {
            let partitions = stream.partitions.len() as u32;
            Definition::Stream { id, host: stream.host, name: stream.name.clone(), partitions }
        });
        let bindings = self.bindings.iter().filter(|binding| self.binding_tier(binding) == Tier::Durable);
        hosts.chain(queues).chain(exchanges).chain(streams).chain(bindings.cloned().map(Definition::Binding))
    }
}
