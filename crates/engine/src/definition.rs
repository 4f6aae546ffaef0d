//! Virtual hosts, and the named things that are defined in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use plaitmq_store::Tier;
use serde::{Deserialize, Serialize};

use crate::durability::fact::Fact;
use crate::id::NameMap;
use crate::queues::queue::Queue;
use crate::routing::exchange::{Binding, Exchange};
use crate::routing::topic::Topic;
use crate::streams::group::Member;
use crate::{
    DELAYED_SITE, Engine, ExchangeId, ExchangeKind, ExchangeSettings, GroupSettings, HostId, Policy, QueueId,
    QueueSettings, Site, SiteKind, StreamId, StreamSettings,
};

pub const DEFAULT_HOST: &str = "/";
/// The exchange that carries the topics of every protocol.
pub const TOPIC_EXCHANGE: &str = "amq.topic";

const BUILT_IN_EXCHANGES: [(&str, ExchangeKind); 6] = [
    ("", ExchangeKind::QueueName),
    ("amq.direct", ExchangeKind::Direct),
    ("amq.fanout", ExchangeKind::Fanout),
    (TOPIC_EXCHANGE, ExchangeKind::Topic),
    ("amq.headers", ExchangeKind::Headers),
    ("amq.match", ExchangeKind::Headers),
];

/// Defining a queue, a stream, a group or a policy again changes its settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Definition {
    Host { id: HostId, name: Arc<str>, annex: QueueId },
    Queue { id: QueueId, site: Site, settings: Arc<QueueSettings> },
    Exchange { id: ExchangeId, host: HostId, name: Arc<str>, settings: Arc<ExchangeSettings> },
    Stream { id: StreamId, site: Site, annex: QueueId, partitions: u32, settings: StreamSettings },
    Group { host: HostId, name: Arc<str>, settings: GroupSettings },
    Binding(Binding),
    Policy(Arc<Policy>),
}

pub(crate) struct Host {
    pub name: Arc<str>,
    pub annex: QueueId,
    pub queues: NameMap<QueueId>,
    pub exchanges: NameMap<ExchangeId>,
    pub streams: NameMap<StreamId>,
    pub topics: NameMap<Topic>,
    /// The connected members of each consumer group, by their own names.
    pub groups: NameMap<BTreeMap<Arc<str>, Member>>,
    pub group_settings: BTreeMap<Arc<str>, GroupSettings>,
}

impl Host {
    /// What to add to a name in a report.
    pub fn qualifier(&self) -> String {
        if *self.name == *DEFAULT_HOST { String::new() } else { format!(" in {:?}", self.name) }
    }
}

impl Engine {
    pub fn find_host(&self, name: &str) -> Option<HostId> {
        self.host_names().find(|(_, found)| ***found == *name).map(|(id, _)| id)
    }

    pub fn host_names(&self) -> impl Iterator<Item = (HostId, &Arc<str>)> {
        self.hosts.iter().map(|(id, host)| (*id, &host.name))
    }

    pub fn host_name(&self, id: HostId) -> &Arc<str> {
        &self.hosts[&id].name
    }

    /// Creates the host and its built-in exchanges, as far as they are missing.
    pub fn ensure_host(&mut self, name: &str) -> HostId {
        let host = self.find_host(name).unwrap_or_else(|| {
            let (annex, id) = (QueueId(self.new_id()), HostId(self.new_id()));
            self.enact(Tier::Durable, Fact::Defined(Definition::Host { id, name: name.into(), annex }));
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
        self.hosts.get_mut(&host).expect("a host stays")
    }

    pub(crate) fn apply_defined(&mut self, definition: Definition) {
        let annex_settings = || QueueSettings { is_durable: true, ..Default::default() }.into();
        let host = match &definition {
            Definition::Queue { site, .. } | Definition::Stream { site, .. } => Some(site.host),
            Definition::Exchange { host, .. } | Definition::Group { host, .. } => Some(*host),
            Definition::Host { .. } | Definition::Binding(_) | Definition::Policy(_) => None,
        };
        if host.is_some_and(|host| !self.hosts.contains_key(&host)) {
            return;
        }
        let id = match definition {
            Definition::Host { id, name, annex } => {
                let (queues, exchanges, streams, topics, groups, group_settings) = Default::default();
                self.hosts.insert(
                    id,
                    Host { name, annex, queues, exchanges, streams, topics, groups, group_settings },
                );
                let site = Site { host: id, kind: SiteKind::Host, name: DELAYED_SITE.into() };
                self.define_queue(annex, site, annex_settings());
                id.0
            }
            Definition::Queue { id, site, settings } => {
                self.define_queue(id, site, settings);
                id.0
            }
            Definition::Exchange { id, host, name, settings } => {
                self.host_mut(host).exchanges.insert(name.clone(), id);
                self.exchanges.insert(id, Exchange::new(host, name, settings));
                id.0
            }
            Definition::Stream { id, site, annex, partitions, settings } => {
                self.define_stream(id, &site, annex, partitions, settings);
                if !self.queues.contains_key(&annex) {
                    self.define_queue(annex, site, annex_settings());
                }
                id.0
            }
            Definition::Group { host, name, settings } => {
                self.host_mut(host).group_settings.insert(name, settings);
                return;
            }
            Definition::Binding(binding) => return self.apply_bound(binding),
            Definition::Policy(policy) => {
                self.policies.insert(policy.name.clone(), policy);
                return self.refresh_all_settings();
            }
        };
        self.last_id = self.last_id.max(id);
    }

    fn define_queue(&mut self, id: QueueId, site: Site, settings: Arc<QueueSettings>) {
        if site.kind == SiteKind::Queue {
            self.host_mut(site.host).queues.insert(site.name.clone(), id);
        }
        settings.topic.iter().for_each(|topic| self.note_topic(site.host, topic));
        let queue = self.queues.entry(id).or_insert_with(|| Box::new(Queue::new(site, settings.clone())));
        queue.declared = settings;
        self.refresh_settings(id);
        self.mark_used(id);
    }

    /// All that is durable, each before what refers to it.
    pub(crate) fn definitions(&self) -> Vec<Definition> {
        let mut all: Vec<_> = self.policies.values().cloned().map(Definition::Policy).collect();
        for (&id, host) in &self.hosts {
            all.push(Definition::Host { id, name: host.name.clone(), annex: host.annex });
            let groups = host.group_settings.clone().into_iter();
            all.extend(groups.map(|(name, settings)| Definition::Group { host: id, name, settings }));
        }
        all.extend(self.streams.iter().map(|(id, stream)| stream.definition(*id)));
        let queues = self.queues.iter().filter(|(_, queue)| queue.tier() == Tier::Durable);
        all.extend(queues.map(|(&id, queue)| Definition::Queue {
            id,
            site: queue.site.clone(),
            settings: queue.declared.clone(),
        }));
        for (&id, exchange) in self.exchanges.iter().filter(|(_, exchange)| exchange.settings.is_durable) {
            let (name, settings) = (exchange.name.clone(), exchange.settings.clone());
            all.push(Definition::Exchange { id, host: exchange.host, name, settings });
        }
        let bindings = self.bindings.iter().filter(|binding| self.binding_tier(binding) == Tier::Durable);
        all.extend(bindings.cloned().map(Definition::Binding));
        all
    }
}
