//! Random clients. Each thing they do is done to the engine and to the model.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use fastrand::Rng;
use plaitmq_engine::{
    ChannelId, ClientId, ConsumerId, ConsumerOptions, Destination, Engine, Event, ExchangeKind,
    ExchangeSettings, Inlet, Outcome, QueueId, Refused, StreamSettings,
};
use plaitmq_message::{Attribute, Attributes, Format, Message};

use super::check::{self, STREAM};
use super::model::{self, GROUPS, LATER, Model, PARTITIONS, QUEUES, Sent, is_ordered};
use crate::body::{body, number};
use crate::inspect::host;
use crate::scenario::Memory;

const DIRECT: &str = "direct";
const DELAYING: &str = "delaying";
/// Each ordered queue is bound under its own name, and under this.
const EVERYONE: &str = "everyone";

/// One connection with one channel, so that its events are in the order of dispatch.
pub struct Client {
    id: ClientId,
    channel: ChannelId,
    consumers: BTreeMap<ConsumerId, (&'static str, bool)>,
    /// By tag: the queue, and the message's arrival in the model.
    unsettled: BTreeMap<u64, (&'static str, u64)>,
}

pub struct Actors<'a> {
    pub engine: &'a mut Engine,
    pub model: &'a mut Model,
    pub memory: &'a mut Memory,
    pub rng: &'a mut Rng,
}

impl Client {
    pub fn connect(engine: &mut Engine) -> Self {
        let id = engine.connect(Default::default());
        Self { id, channel: engine.open_channel(id), consumers: BTreeMap::new(), unsettled: BTreeMap::new() }
    }
}

/// Defines whatever is missing: all of it in a new store, and the transient queue after a restart.
pub fn define(engine: &mut Engine) {
    let host = host(engine);
    let [direct, delaying] = [(DIRECT, false), (DELAYING, true)].map(|(name, is_delaying)| {
        let settings = ExchangeSettings {
            kind: ExchangeKind::Direct,
            is_durable: true,
            is_delaying,
            ..Default::default()
        };
        engine.find_exchange(host, name).unwrap_or_else(|| engine.create_exchange(host, name, settings))
    });
    for name in QUEUES.into_iter().filter(|name| engine.find_queue(host, name).is_none()).collect::<Vec<_>>()
    {
        let queue = Destination::Queue(engine.create_queue(host, name, model::settings(name)));
        engine.bind(queue, if name == LATER { delaying } else { direct }, name.into());
        if is_ordered(name) {
            engine.bind(queue, direct, EVERYONE.into());
        }
    }
    if engine.find_stream(host, STREAM).is_none() {
        let stream = engine.set_stream(host, STREAM, StreamSettings::new(PARTITIONS as u32, false));
        GROUPS.into_iter().for_each(|group| engine.follow(group, stream));
    }
}

/// A publish, ready to be made.
struct Publish {
    sent: Sent,
    exchange: &'static str,
    key: &'static str,
    delay_ms: Option<u64>,
    attributes: Vec<u8>,
    body: Vec<u8>,
}

impl Publish {
    fn message(&self) -> Message<'_> {
        Message {
            is_durable: self.sent.is_durable,
            priority: Some(self.sent.priority),
            exchange: self.exchange,
            routing_key: self.key,
            attributes: Attributes::new(&self.attributes),
            ..Message::new(Format::Amqp, &[], &self.body)
        }
    }

    fn queues(&self) -> impl Iterator<Item = &'static str> {
        QUEUES.into_iter().filter(|name| is_ordered(name) && [*name, EVERYONE].contains(&self.key))
    }
}

impl Actors<'_> {
    /// One turn. The higher `thirst`, from 0 to 100, the more is consumed.
    pub fn act(&mut self, client: &mut Client, thirst: u32) {
        self.engine.set_room(client.id, self.rng.choice([0, 300, 1 << 20]).expect("some"));
        match (self.rng.u32(..100) < thirst, self.rng.u32(..100)) {
            (false, 0..70) => (0..self.rng.u32(1..4)).for_each(|_| self.publish()),
            (false, 70..80) => self.transact(client),
            (false, _) => self.append(),
            (true, 0..45) => self.settle(client),
            (true, 45..80) => self.get(client),
            (true, 80..88) => self.toggle_consumer(client),
            (true, 88..96) => self.commit_offset(client),
            (true, 96..98) => self.reconnect(client),
            (true, _) => self.empty_queue(),
        }
    }

    /// Checks each delivery against the model, which then holds the message too.
    pub fn receive(&mut self, client: &mut Client, getting: Option<(&'static str, bool)>) {
        let mut events = Vec::new();
        self.engine.take_events(client.id, &mut events);
        let loaded = self.engine.store().files().load(events.iter_mut().flat_map(Event::records));
        loaded.unwrap_or_else(|error| panic!("{error}"));
        let mut acknowledged = Vec::new();
        for event in &events {
            let Event::Delivery(delivery) = event else { continue };
            let (name, is_auto_ack) =
                delivery.consumer.map(|id| client.consumers[&id]).or(getting).expect("asked for");
            let (number, queue) = (number(&delivery.stored()), self.model.queue(name));
            let is_it = |message: &&model::Queued| {
                (message.sent.number, message.failures) == (number, delivery.failures)
            };
            let expected =
                if is_ordered(name) { queue.next().filter(is_it) } else { queue.waiting().find(is_it) };
            let expected =
                *expected.unwrap_or_else(|| panic!("{name} delivered {number}, not {:?}", queue.next()));
            queue.find(expected.arrival).expect("just found").is_held = true;
            if is_ordered(name) && expected.is_durable {
                assert!(
                    delivery.is_redelivery || !self.memory.seen.contains(&(name, number)),
                    "{number} is not flagged in {name}"
                );
                self.memory.pending.push((event.commit_point(), name, number));
            }
            if is_auto_ack {
                acknowledged.push((name, expected.arrival));
            } else {
                client.unsettled.insert(delivery.tag, (name, expected.arrival));
            }
        }
        self.engine.events_sent(&events);
        acknowledged.into_iter().for_each(|delivery| self.conclude(delivery, &Outcome::Acknowledged));
    }

    fn now_ms(&self) -> u64 {
        self.engine.now().wall_ms
    }

    fn queue_id(&self, name: &str) -> QueueId {
        self.engine.find_queue(host(self.engine), name).expect("defined")
    }

    /// The clock is always even and these times are odd, so nothing is due exactly now.
    fn new_publish(&mut self) -> Publish {
        let rng = &mut *self.rng;
        self.memory.last_number += 1;
        let mut odd_ms = |one_in| (rng.u32(..one_in) == 0).then(|| rng.u64(..1000) | 1);
        let (delay_ms, time_to_live_ms) = (odd_ms(10), odd_ms(5));
        let sent = Sent {
            number: self.memory.last_number,
            is_durable: rng.u32(..4) > 0,
            priority: rng.u8(..5),
            time_to_live_ms: time_to_live_ms.filter(|_| delay_ms.is_none()),
            unit: (rng.u32(..5) == 0 && delay_ms.is_none()).then(|| rng.u8(..3)),
        };
        let key = rng.choice(QUEUES).filter(|name| is_ordered(name)).unwrap_or(EVERYONE);
        let (exchange, key) = if delay_ms.is_some() { (DELAYING, LATER) } else { (DIRECT, key) };
        let (unit, mut attributes) = (sent.unit.map(|unit| unit.to_string()), Vec::new());
        let all = [
            delay_ms.map(Attribute::DelayMs),
            sent.time_to_live_ms.map(Attribute::TimeToLiveMs),
            unit.as_deref().map(Attribute::UnitOfOrder),
        ];
        all.iter().flatten().for_each(|attribute| attribute.append_to(&mut attributes));
        Publish { sent, exchange, key, delay_ms, attributes, body: body(sent.number) }
    }

    fn model_publish(&mut self, publish: &Publish) {
        let now_ms = self.now_ms();
        self.model.delayed.extend(publish.delay_ms.map(|ms| (now_ms + ms, publish.sent)));
        for name in publish.queues() {
            if self.model.has_room(name, 1) {
                self.model.enqueue(name, publish.sent, now_ms);
            }
        }
    }

    fn publish(&mut self) {
        let publish = self.new_publish();
        let exchange = self.engine.find_exchange(host(self.engine), publish.exchange).expect("defined");
        if let Ok(accepted) = self.engine.publish(Inlet::Exchange(exchange), &publish.message()) {
            assert_eq!(accepted.is_refused, publish.queues().any(|name| !self.model.has_room(name, 1)));
            self.model_publish(&publish);
            self.model.catch_up(self.now_ms());
        }
    }

    fn transact(&mut self, client: &mut Client) {
        let id = self.engine.begin(client.id, None);
        let publishes: Vec<_> = (0..self.rng.u32(..6)).map(|_| self.new_publish()).collect();
        for publish in &publishes {
            let exchange = self.engine.find_exchange(host(self.engine), publish.exchange).expect("defined");
            self.engine.publish_in(id, Inlet::Exchange(exchange), &publish.message(), false).expect("small");
        }
        let count =
            |name| publishes.iter().filter(|publish| publish.queues().any(|queue| queue == name)).count();
        let fits = QUEUES.into_iter().all(|name| count(name) == 0 || self.model.has_room(name, count(name)));
        let (tags, settled) = self.choose_settlement(client);
        self.engine.settle_in(id, client.channel, tags.clone(), &settled);
        let outcome = (self.rng.u32(..5) > 0).then(|| self.engine.commit(id));
        assert!(outcome.as_ref().is_none_or(|outcome| matches!(outcome, Err(Refused::QueueFull)) != fits));
        if let Some(Ok(_)) = outcome {
            publishes.iter().for_each(|publish| self.model_publish(publish));
            self.model_settlement(client, tags, &settled);
        } else {
            self.engine.roll_back(id);
        }
    }

    fn append(&mut self) {
        let (index, publishes) = (self.rng.usize(..PARTITIONS), [(); 2].map(|()| self.new_publish()));
        let partition = check::partition(self.engine, index);
        let messages = publishes
            .each_ref()
            .map(|publish| (Inlet::Partition(partition), Message::new(Format::RocketMq, &[], &publish.body)));
        if let Ok(positions) = self.engine.publish_all(&messages) {
            let offset = self.model.partitions[index].len() as u64;
            assert_eq!(
                self.engine.locate(positions[0]),
                Some((partition, offset)),
                "one offset names one message"
            );
            self.model.partitions[index].extend(publishes.map(|publish| publish.sent.number));
        }
    }

    fn commit_offset(&mut self, client: &Client) {
        let (group, index) = (self.rng.choice(GROUPS).expect("some"), self.rng.usize(..PARTITIONS));
        let offset = self.model.offsets.entry((group, index)).or_default();
        *offset = self.rng.u64(*offset..=self.model.partitions[index].len() as u64);
        self.engine.commit_offset(client.id, group, check::partition(self.engine, index), *offset);
    }

    fn get(&mut self, client: &mut Client) {
        let (name, is_auto_ack) = (self.rng.choice(QUEUES).expect("some"), self.rng.bool());
        for _ in 0..self.rng.u32(1..6) {
            let has_message = self.engine.get(client.channel, self.queue_id(name), is_auto_ack);
            assert!(
                !is_ordered(name) || has_message == self.model.queue(name).next().is_some(),
                "a get from {name}"
            );
            self.receive(client, Some((name, is_auto_ack)));
        }
    }

    /// A queue with a limit has only gets, since what is delivered first decides what is dropped.
    fn toggle_consumer(&mut self, client: &mut Client) {
        let (name, is_auto_ack) = (self.rng.choice(QUEUES).expect("some"), self.rng.u32(..4) == 0);
        if self.rng.bool() {
            client.consumers.pop_first().into_iter().for_each(|(id, _)| self.engine.cancel_consumer(id));
        } else if model::settings(name).length_max.is_none() {
            let options =
                ConsumerOptions { prefetch: Some(self.rng.u32(1..10)), is_auto_ack, ..Default::default() };
            let id =
                self.engine.consume(client.channel, self.queue_id(name), options).expect("not exclusive");
            client.consumers.insert(id, (name, is_auto_ack));
        }
    }

    fn settle(&mut self, client: &mut Client) {
        let (tags, outcome) = self.choose_settlement(client);
        self.engine.settle(client.channel, tags.clone(), &outcome);
        self.model_settlement(client, tags, &outcome);
    }

    fn choose_settlement(&mut self, client: &Client) -> (RangeInclusive<u64>, Outcome) {
        let last = self.rng.choice(client.unsettled.keys().collect::<Vec<_>>()).copied().unwrap_or(0);
        let tags = if self.rng.bool() { 0..=last } else { last..=last };
        let outcomes = [Outcome::Acknowledged, Outcome::Acknowledged, Outcome::Returned, Outcome::Rejected];
        (tags, self.rng.choice(outcomes).expect("some"))
    }

    fn model_settlement(&mut self, client: &mut Client, tags: RangeInclusive<u64>, outcome: &Outcome) {
        client
            .unsettled
            .extract_if(tags, |_, _| true)
            .for_each(|(_, delivery)| self.conclude(delivery, outcome));
    }

    fn conclude(&mut self, (name, arrival): (&'static str, u64), outcome: &Outcome) {
        match outcome {
            Outcome::Returned => self.model.fail(name, arrival, self.now_ms()),
            Outcome::Rejected => self.model.kill(name, arrival, self.now_ms()),
            _ => _ = self.model.queue(name).take(arrival),
        }
    }

    pub fn reconnect(&mut self, client: &mut Client) {
        self.engine.disconnect(client.id, &[]);
        let old = std::mem::replace(client, Client::connect(self.engine));
        self.model.abandon(&Vec::from_iter(old.unsettled.into_values()), self.now_ms());
    }

    fn empty_queue(&mut self) {
        let Some(name) = self.rng.choice(QUEUES).filter(|name| is_ordered(name)) else { return };
        let (id, waiting) = (self.queue_id(name), self.model.queue(name).waiting().count() as u64);
        // Dead letters that wait to be routed stay parked if their queue goes.
        if self.rng.bool() && model::settings(name).dead_letter_key.is_none() {
            assert_eq!(self.engine.delete_queue(id), waiting);
            self.model.queue(name).messages.clear();
            define(self.engine);
        } else {
            assert_eq!(self.engine.purge_queue(id), waiting);
            self.model.queue(name).messages.retain(|message| message.is_held);
        }
    }
}
