//! Following a message from exchange to exchange, to all of its queues.

use std::collections::BTreeSet;

use plaitmq_message::Message;

use crate::{Destination, Engine, ExchangeId, ExchangeKind, QueueId};

#[derive(Default)]
pub(crate) struct Route {
    /// Each once, in order.
    pub queues: Vec<QueueId>,
    /// Exchanges that hold the message back, and route it when its delay is over.
    pub delaying: Vec<ExchangeId>,
    found: Vec<Destination>,
}

impl Route {
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty() && self.delaying.is_empty()
    }
}

impl Engine {
    /// Give the route back to `turn.route`, to be used again.
    #[inline]
    pub(crate) fn route(&mut self, first: ExchangeId, message: &Message<'_>) -> Box<Route> {
        let mut route = self.empty_route();
        // Empty, and so free, until a second exchange is reached.
        let (mut pending, mut seen) = (Vec::new(), BTreeSet::new());
        let mut next = Some(first);
        while let Some(id) = next {
            self.match_exchange(id, message, &mut route);
            for destination in route.found.drain(..) {
                match destination {
                    Destination::Queue(queue) => route.queues.push(queue),
                    Destination::Exchange(other) => {
                        pending.extend((other != first && seen.insert(other)).then_some(other))
                    }
                }
            }
            next = pending.pop();
        }
        if route.queues.len() > 1 {
            route.queues.sort_unstable();
            route.queues.dedup();
        }
        route
    }

    #[inline]
    pub(crate) fn empty_route(&mut self) -> Box<Route> {
        let mut route = self.turn.route.take().unwrap_or_default();
        route.queues.clear();
        route.delaying.clear();
        route
    }

    #[inline]
    fn match_exchange(&mut self, id: ExchangeId, message: &Message<'_>, route: &mut Route) {
        let exchange = self.exchanges.get_mut(&id).expect("the exchange exists");
        let (settings, host) = (&exchange.settings, &self.hosts[&exchange.host]);
        if settings.is_delaying && message.attributes.delay_ms().is_some() {
            route.delaying.push(id);
        } else if matches!(settings.kind, ExchangeKind::QueueName) {
            route.queues.extend(host.queues.get(message.routing_key));
            if !message.attributes.is_empty() {
                route.queues.extend(message.routing_keys().filter_map(|key| host.queues.get(key)));
            }
        } else {
            exchange.matcher.collect(message, self.read_properties, &mut route.found);
            let alternate = settings
                .alternate
                .as_ref()
                .filter(|_| route.found.is_empty())
                .and_then(|name| host.exchanges.get(name));
            route.found.extend(alternate.copied().map(Destination::Exchange));
        }
    }
}
