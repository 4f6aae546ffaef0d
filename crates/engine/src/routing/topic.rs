//! Topics: the keys on the topic exchange that are known by name, for their streams and counters.

use std::sync::Arc;

use plaitmq_message::Message;

use crate::{Engine, HostId, StreamId, TOPIC_EXCHANGE};

/// Further topics work, but have no counters.
const TOPICS_MAX: usize = 100_000;

#[derive(Default)]
pub(crate) struct Topic {
    pub streams: Vec<StreamId>,
    /// Since the broker started. The second counts for subscriptions that have ended.
    pub enqueued: u64,
    pub dequeued: u64,
}

impl Engine {
    pub fn topic_exchange(&self, host: HostId) -> crate::ExchangeId {
        self.hosts[&host].exchanges[TOPIC_EXCHANGE]
    }

    /// Makes a topic appear in listings.
    pub fn note_topic(&mut self, host: HostId, name: &str) {
        let topics = &mut self.host_mut(host).topics;
        if !topics.contains_key(name) && topics.len() < TOPICS_MAX {
            topics.insert(name.into(), Topic::default());
        }
    }

    pub fn forget_topic(&mut self, host: HostId, name: &str) {
        let topics = &mut self.host_mut(host).topics;
        if topics.get(name).is_some_and(|topic| topic.streams.is_empty()) {
            topics.remove(name);
        }
    }

    /// The key under which a stream's messages are published, unless it stands apart.
    pub fn stream_key(&self, id: StreamId) -> Option<&Arc<str>> {
        self.streams[&id].key.as_ref()
    }

    pub(crate) fn bind_stream(&mut self, id: StreamId, key: Option<Arc<str>>) {
        let stream = self.streams.get_mut(&id).expect("the stream exists");
        let topics = &mut self.hosts.get_mut(&stream.site.host).expect("a host stays").topics;
        if let Some(topic) = stream.key.take().and_then(|old| topics.get_mut(&old)) {
            topic.streams.retain(|other| *other != id);
        }
        stream.key = key.filter(|_| stream.settings.is_topic);
        stream.key.iter().for_each(|key| topics.entry(key.clone()).or_default().streams.push(id));
    }

    #[inline]
    pub(crate) fn count_published(&mut self, inlet: crate::Inlet, message: &Message<'_>) {
        if message.exchange == TOPIC_EXCHANGE {
            let host = self.queues[&self.waiting_room(inlet)].site.host;
            self.host_mut(host)
                .topics
                .get_mut(message.routing_key)
                .into_iter()
                .for_each(|topic| topic.enqueued += 1);
        }
    }
}
