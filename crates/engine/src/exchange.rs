//! Exchanges and bindings: from a routing key to destinations.

use std::collections::BTreeSet;
use std::sync::Arc;

use plaitmq_message::Message;
use plaitmq_store::Tier;

use crate::definition::{Binding, Definition, Destination, tier};
use crate::fact::Fact;
use crate::id::NameMap;
use crate::topic::TopicTree;
use crate::{Engine, ExchangeId, ExchangeKind, ExchangeSettings, HostId, QueueId};

pub(crate) struct Exchange {
    pub host: HostId,
    pub name: Arc<str>,
    pub settings: ExchangeSettings,
    pub bindings: BTreeSet<Binding>,
    index: Index,
}

/// The bindings, arranged for the exchange's kind.
enum Index {
    None,
    Keys(NameMap<BTreeSet<Binding>>),
    Patterns(TopicTree<Binding>),
}

impl Exchange {
    pub fn new(host: HostId, name: Arc<str>, settings: ExchangeSettings) -> Self {
        let index = match settings.kind {
            ExchangeKind::QueueName | ExchangeKind::Fanout => Index::None,
            ExchangeKind::Direct => Index::Keys(NameMap::default()),
            ExchangeKind::Topic => Index::Patterns(TopicTree::new()),
        };
        Self { host, name, settings, bindings: BTreeSet::new(), index }
    }

    fn add(&mut self, binding: Binding) {
        match &mut self.index {
            Index::None => {}
            Index::Keys(keys) => drop(keys.entry(binding.key.clone()).or_default().insert(binding.clone())),
            Index::Patterns(tree) => tree.insert(&binding.key, binding.clone()),
        }
        self.bindings.insert(binding);
    }

    fn remove(&mut self, binding: &Binding) {
        match &mut self.index {
            Index::None => {}
            Index::Keys(keys) => {
                if keys.get_mut(&binding.key).is_some_and(|bound| bound.remove(binding) && bound.is_empty()) {
                    keys.remove(&binding.key);
                }
            }
            Index::Patterns(tree) => tree.remove(&binding.key, binding),
        }
        self.bindings.remove(binding);
    }

    fn route(&mut self, key: &str, destinations: &mut Vec<Destination>) {
        let destination = |binding: &Binding| binding.destination;
        match &mut self.index {
            Index::None => destinations.extend(self.bindings.iter().map(destination)),
            Index::Keys(keys) => destinations.extend(keys.get(key).into_iter().flatten().map(destination)),
            Index::Patterns(tree) => destinations.extend(tree.matches(key).map(destination)),
        }
    }
}

impl Engine {
    #[inline]
    pub fn find_exchange(&self, host: HostId, name: &str) -> Option<ExchangeId> {
        self.hosts[&host].exchanges.get(name).copied()
    }

    /// The name must be free.
    pub fn create_exchange(&mut self, host: HostId, name: &str, settings: ExchangeSettings) -> ExchangeId {
        assert!(self.find_exchange(host, name).is_none(), "exchange {name:?} exists");
        let id = ExchangeId(self.new_id());
        self.enact(
            tier(settings.is_durable),
            Fact::Defined(Definition::Exchange { id, host, name: name.into(), settings }),
        );
        id
    }

    pub fn delete_exchange(&mut self, exchange: ExchangeId) {
        self.enact(tier(self.exchanges[&exchange].settings.is_durable), Fact::ExchangeDeleted(exchange));
    }

    pub fn bind(&mut self, queue: QueueId, exchange: ExchangeId, key: &str) {
        let binding = Binding { destination: Destination::Queue(queue), exchange, key: key.into() };
        if !self.bindings.contains(&binding) {
            self.enact(self.binding_tier(&binding), Fact::Defined(Definition::Binding(binding)));
        }
    }

    pub fn unbind(&mut self, queue: QueueId, exchange: ExchangeId, key: &str) {
        let binding = Binding { destination: Destination::Queue(queue), exchange, key: key.into() };
        if self.bindings.contains(&binding) {
            self.remove_binding(binding);
        }
    }

    pub(crate) fn unbind_all(&mut self, destination: Destination) {
        let first = Binding { destination, exchange: ExchangeId(0), key: Arc::default() };
        let bindings = self.bindings.range(first..).take_while(|binding| binding.destination == destination);
        for binding in bindings.cloned().collect::<Vec<_>>() {
            self.remove_binding(binding);
        }
    }

    /// Adds each destination of a message once, in order.
    #[inline]
    pub(crate) fn route(
        &mut self,
        exchange: ExchangeId,
        message: &Message<'_>,
        destinations: &mut Vec<Destination>,
    ) {
        let exchange = self.exchanges.get_mut(&exchange).expect("the exchange exists");
        if exchange.settings.kind == ExchangeKind::QueueName {
            let queue = self.hosts[&exchange.host].queues.get(message.routing_key);
            destinations.extend(queue.copied().map(Destination::Queue));
        } else {
            exchange.route(message.routing_key, destinations);
            destinations.sort_unstable();
            destinations.dedup();
        }
    }

    /// A binding lasts as long as both of its ends.
    pub(crate) fn binding_tier(&self, binding: &Binding) -> Tier {
        let Destination::Queue(queue) = binding.destination;
        tier(
            self.exchanges[&binding.exchange].settings.is_durable
                && self.queues[&queue].tier() == Tier::Durable,
        )
    }

    fn remove_binding(&mut self, binding: Binding) {
        let id = binding.exchange;
        self.enact(self.binding_tier(&binding), Fact::Unbound(binding));
        let exchange = &self.exchanges[&id];
        if exchange.settings.is_auto_delete && exchange.bindings.is_empty() {
            self.delete_exchange(id);
        }
    }

    pub(crate) fn apply_bound(&mut self, binding: Binding) {
        let Destination::Queue(queue) = binding.destination;
        if let Some(exchange) = self.exchanges.get_mut(&binding.exchange)
            && self.queues.contains_key(&queue)
        {
            exchange.add(binding.clone());
            self.bindings.insert(binding);
        }
    }

    pub(crate) fn apply_unbound(&mut self, binding: &Binding) {
        if let Some(exchange) = self.exchanges.get_mut(&binding.exchange) {
            exchange.remove(binding);
            self.bindings.remove(binding);
        }
    }

    pub(crate) fn apply_exchange_deleted(&mut self, id: ExchangeId) {
        let Some(exchange) = self.exchanges.remove(&id) else { return };
        self.host_mut(exchange.host).exchanges.remove(&exchange.name);
        for binding in &exchange.bindings {
            self.bindings.remove(binding);
        }
    }
}
