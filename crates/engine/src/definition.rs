//! Virtual hosts, and the named things that are defined in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use plaitmq_store::Tier;
use serde::{Deserialize, Serialize};

use crate::exchange::Exchange;
use crate::fact::Fact;
use crate::id::NameMap;
use crate::queue::Queue;
use crate::stream::Stream;
use crate::{ClientId, Engine, ExchangeId, HostId, QueueId, StreamId};

pub const DEFAULT_HOST: &str = "/";
/// The exchange that carries the topics of every protocol.
pub const TOPIC_EXCHANGE: &str = "amq.topic";

const BUILT_IN_EXCHANGES: [(&str, ExchangeKind); 4] = [
    ("", ExchangeKind::QueueName),
    ("amq.direct", ExchangeKind::Direct),
    ("amq.fanout", ExchangeKind::Fanout),
    (TOPIC_EXCHANGE, ExchangeKind::Topic),
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueSettings {
    pub is_durable: bool,
    /// Goes when its last consumer does.
    pub is_auto_delete: bool,
    /// Keeps even transient messages over a restart.
    pub persists_all: bool,
    /// Came to be by being used, so no declaration contradicts it.
    pub is_implicit: bool,
    /// Higher priorities rank as this one. Without it, priority changes nothing.
    pub priority_max: Option<u8>,
    /// The rank of a message that has no priority.
    pub default_priority: u8,
    /// Belongs to this client alone, and goes when it does.
    #[serde(skip)]
    pub owner: Option<ClientId>,
}

impl QueueSettings {
    pub(crate) fn tier(&self) -> Tier {
        tier(self.is_durable && self.owner.is_none())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExchangeKind {
    /// The key is the name of a queue.
    QueueName,
    Direct,
    Fanout,
    Topic,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExchangeSettings {
    pub kind: ExchangeKind,
    pub is_durable: bool,
    /// Goes when its last binding does.
    pub is_auto_delete: bool,
    /// Clients may not publish to it.
    pub is_internal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Destination {
    Queue(QueueId),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub destination: Destination,
    pub exchange: ExchangeId,
    pub key: Arc<str>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Definition {
    Host { id: HostId, name: Arc<str> },
    Queue { id: QueueId, host: HostId, name: Arc<str>, settings: QueueSettings },
    Exchange { id: ExchangeId, host: HostId, name: Arc<str>, settings: ExchangeSettings },
    Stream { id: StreamId, host: HostId, name: Arc<str>, partitions: u32 },
    Binding(Binding),
}

#[derive(Default)]
pub(crate) struct Host {
    pub name: Arc<str>,
    pub queues: NameMap<QueueId>,
    pub exchanges: NameMap<ExchangeId>,
    pub streams: NameMap<StreamId>,
    /// The connected members of each consumer group, by their own names.
    pub groups: NameMap<BTreeMap<Arc<str>, ClientId>>,
}

impl Host {
    /// What to add to a name in a report.
    pub fn qualifier(&self) -> String {
        if *self.name == *DEFAULT_HOST { String::new() } else { format!(" in {:?}", self.name) }
    }
}

pub(crate) fn tier(is_durable: bool) -> Tier {
    if is_durable { Tier::Durable } else { Tier::Transient }
}

impl Engine {
    pub fn find_host(&self, name: &str) -> Option<HostId> {
        self.hosts.iter().find(|(_, host)| *host.name == *name).map(|(id, _)| *id)
    }

    /// Creates the host and its built-in exchanges, as far as they are missing.
    pub fn ensure_host(&mut self, name: &str) -> HostId {
        let host = self.find_host(name).unwrap_or_else(|| {
            let id = HostId(self.new_id());
            self.enact(Tier::Durable, Fact::Defined(Definition::Host { id, name: name.into() }));
            id
        });
        for (name, kind) in BUILT_IN_EXCHANGES {
            if self.find_exchange(host, name).is_none() {
                let settings =
                    ExchangeSettings { kind, is_durable: true, is_auto_delete: false, is_internal: false };
                self.create_exchange(host, name, settings);
            }
        }
        host
    }

    pub(crate) fn host_mut(&mut self, host: HostId) -> &mut Host {
        self.hosts.entry(host).or_default()
    }

    pub(crate) fn apply_defined(&mut self, definition: Definition) {
        let id = match definition {
            Definition::Host { id, name } => {
                self.host_mut(id).name = name;
                id.0
            }
            Definition::Queue { id, host, name, settings } => {
                self.host_mut(host).queues.insert(name.clone(), id);
                self.queues.insert(id, Queue::new(host, name, settings));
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
        let hosts = self.hosts.iter().map(|(&id, host)| Definition::Host { id, name: host.name.clone() });
        let queues =
            self.queues.iter().filter(|(_, queue)| queue.tier() == Tier::Durable).map(|(&id, queue)| {
                Definition::Queue {
                    id,
                    host: queue.host,
                    name: queue.name.clone(),
                    settings: queue.settings.clone(),
                }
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
