//! Consumers of every kind, and every way of ending a delivery.

use std::collections::BTreeMap;
use std::sync::Arc;

use plaitmq_engine::{
    ChannelId, ClientId, ConsumerId, ConsumerOptions, Engine, Event, Fate, Outcome, QueueId, SendBack,
    Sharing, SiteKind, Spot,
};
use plaitmq_message::{Cause, Dialect, Selector, Stored, Unconvertible, What};

use super::sending::Open;
use super::{Ledger, any_message};
use crate::body::number;
use crate::scenario::Turn;

const SELECTORS: [&str; 3] = ["JMSPriority > 2", "JMSPriority < 2", "JMSXDeliveryCount > 1"];

pub struct Client {
    pub id: ClientId,
    pub transaction: Option<Open>,
    channel: ChannelId,
    consumers: BTreeMap<ConsumerId, (QueueId, ConsumerOptions)>,
    /// By tag, unless an operator has taken them away. Some may have been settled in a transaction.
    deliveries: BTreeMap<u64, (QueueId, Issue)>,
}

/// Tells the copies of one message in one queue apart.
#[derive(Clone, Copy, PartialEq)]
pub struct Issue {
    number: u64,
    reissue: Option<u64>,
}

impl Issue {
    pub fn of(stored: &Stored<'_>) -> Self {
        Self { number: number(stored), reissue: stored.message.attributes.terms().reissue }
    }
}

impl Client {
    pub fn connect(engine: &mut Engine) -> Self {
        let id = engine.connect(Default::default());
        engine.answer_for(id, "all", true);
        let (transaction, consumers, deliveries) = Default::default();
        Self { id, transaction, channel: engine.open_channel(id), consumers, deliveries }
    }
}

impl Ledger {
    pub(super) fn consume(&mut self, turn: &mut Turn<'_>, index: usize) {
        match turn.rng.u32(..100) {
            0..30 => self.settle(turn, index),
            30..45 => self.settle_in_transaction(turn, index),
            45..50 => self.end_open(turn, index),
            50..72 => self.get(turn, index),
            72..83 => self.subscribe(turn, index),
            83..89 => {
                let consumer = self.clients[index].consumers.pop_first();
                consumer.into_iter().for_each(|(id, _)| turn.engine.cancel_consumer(id));
            }
            89..91 => turn.engine.set_channel_prefetch(
                self.clients[index].channel,
                turn.rng.choice([None, Some(5)]).flatten(),
            ),
            91..95 => self.send_back(turn),
            _ => self.reconnect(turn, index),
        }
    }

    /// From now on, acknowledging these deliveries does nothing.
    pub(super) fn disown(&mut self, queue: QueueId, copy: Option<Issue>) {
        for client in &mut self.clients {
            client.deliveries.retain(|_, (id, held)| *id != queue || copy.is_some_and(|copy| copy != *held));
        }
    }

    pub(super) fn receive(
        &mut self,
        turn: &mut Turn<'_>,
        index: usize,
        getting: Option<&(QueueId, ConsumerOptions)>,
    ) {
        let (engine, client, mut events) = (&mut *turn.engine, &mut self.clients[index], Vec::new());
        engine.take_events(client.id, &mut events);
        let loaded = engine.store().files().load(events.iter_mut().flat_map(Event::records));
        loaded.unwrap_or_else(|error| panic!("{error}"));
        for event in &events {
            let Event::Delivery(delivery) = event else { continue };
            let (queue, options) =
                delivery.consumer.map(|id| &client.consumers[&id]).or(getting).expect("asked for");
            let (stored, copy) = (delivery.stored(), Issue::of(&delivery.stored()));
            assert!(engine.queue_settings(*queue).pauses.consumption.is_none(), "a paused queue delivers");
            let selects =
                |selector: &Arc<_>| engine.readers().selects(selector, &stored.message, delivery.failures);
            assert!(options.selector.as_ref().is_none_or(selects), "{} does not match", copy.number);
            assert!(stored.message.attributes.terms().onward.is_none(), "{} was withheld", copy.number);
            if turn.rng.u32(..40) == 0 {
                delivery.give_up(&Unconvertible("it is odd".into()));
            } else if options.is_auto_ack {
                *self.copies.entry(copy.number).or_default() -= 1;
            } else {
                client.deliveries.insert(delivery.tag, (*queue, copy));
            }
        }
        engine.events_sent(&events);
    }

    /// Dead-letter queues too, and more often those that have messages.
    fn any_queue(&self, Turn { engine, rng, .. }: &mut Turn<'_>) -> QueueId {
        let queues = self.pages.iter().filter(|(site, _)| site.kind == SiteKind::Queue);
        let weighted = queues.flat_map(|(site, page)| {
            let weight = 1 + page.listed().len().min(3);
            engine.site_queue(site).into_iter().flat_map(move |id| std::iter::repeat_n(id, weight))
        });
        rng.choice(weighted.collect::<Vec<_>>()).expect("some")
    }

    fn get(&mut self, turn: &mut Turn<'_>, index: usize) {
        let options = ConsumerOptions { is_auto_ack: turn.rng.u32(..4) == 0, ..Default::default() };
        let getting = (self.any_queue(turn), options);
        for _ in 0..turn.rng.u32(1..5) {
            turn.engine.get(self.clients[index].channel, getting.0, getting.1.is_auto_ack);
        }
        self.receive(turn, index, Some(&getting));
    }

    fn subscribe(&mut self, turn: &mut Turn<'_>, index: usize) {
        let (queue, client, rng) = (self.any_queue(turn), &mut self.clients[index], &mut *turn.rng);
        let selector = rng.choice(SELECTORS).filter(|_| rng.u32(..3) == 0);
        let options = ConsumerOptions {
            prefetch: Some(rng.u32(1..6)),
            is_auto_ack: rng.u32(..8) == 0,
            sharing: if rng.u32(..6) == 0 { Sharing::TakesAll } else { Sharing::InTurn },
            priority: rng.i32(0..2),
            selector: selector.map(|text| Selector::parse(text, Dialect::Jms).expect("valid").into()),
            ..Default::default()
        };
        let id = turn.engine.consume(client.channel, queue, options.clone()).expect("none is alone");
        client.consumers.insert(id, (queue, options));
    }

    fn any_tags(&self, turn: &mut Turn<'_>, index: usize) -> std::ops::RangeInclusive<u64> {
        let client = &self.clients[index];
        let tags = client.deliveries.keys().filter(|tag| turn.engine.is_unsettled(client.channel, **tag));
        let last = turn.rng.choice(tags.copied().collect::<Vec<_>>()).unwrap_or(u64::MAX);
        if turn.rng.bool() { 0..=last } else { last..=last }
    }

    fn settle(&mut self, turn: &mut Turn<'_>, index: usize) {
        let (tags, client) = (self.any_tags(turn, index), &mut self.clients[index]);
        let outcome = match turn.rng.u32(..12) {
            0..5 => Outcome::Acknowledged,
            5..8 => Outcome::Returned,
            8 => Outcome::Unseen,
            9 => Outcome::Rejected,
            10 => Outcome::GivenUp { error: "it is odd".into(), deliveries: Some(7) },
            _ => Outcome::Unconvertible("it is odd".into()),
        };
        let is_unsettled = |tag: &u64, _: &mut _| turn.engine.is_unsettled(client.channel, *tag);
        let ended: Vec<_> = client.deliveries.extract_if(tags.clone(), is_unsettled).collect();
        turn.engine.settle(client.channel, tags, &outcome);
        if outcome == Outcome::Acknowledged {
            ended.into_iter().for_each(|(_, (_, copy))| self.add(copy.number, -1));
        }
    }

    fn settle_in_transaction(&mut self, turn: &mut Turn<'_>, index: usize) {
        let (tags, channel) = (self.any_tags(turn, index), self.clients[index].channel);
        let open = self.transaction(turn, index);
        turn.engine.settle_in(open.id, channel, tags, &open.outcome);
    }

    /// What it gets last never leaves the broker, and so must come back.
    fn reconnect(&mut self, turn: &mut Turn<'_>, index: usize) {
        let (queue, client) = (self.any_queue(turn), &mut self.clients[index]);
        turn.engine.get(client.channel, queue, true);
        turn.engine.disconnect(client.id, &[]);
        *client = Client::connect(turn.engine);
    }

    fn send_back(&mut self, turn: &mut Turn<'_>) {
        let pages = self.pages.clone();
        let Some((site, listed, stored)) =
            any_message(&pages, turn, |listed| matches!(listed.spot, Spot::Logged { .. }))
        else {
            return;
        };
        let fate = if turn.rng.bool() { Fate::RetryAfterMs(300) } else { Fate::Dead(Cause::DeliveryLimit) };
        let (host, origin, what) = (site.host, (&*site.name, listed.position), What::Returned);
        let back = SendBack { host, group: "group", origin, times: 1, what, who: "", detail: "", fate };
        if turn.engine.send_back(&stored.message, Some(&stored), &back).is_ok() {
            self.add(number(&stored), 1);
        }
    }
}
