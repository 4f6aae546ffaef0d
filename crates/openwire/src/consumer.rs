//! A JMS consumer: what it has been sent, what its acknowledgements mean, and its credit.

use std::collections::VecDeque;

use plaitmq_broker::Turn;
use plaitmq_engine::{ChannelId, ConsumerId, ConsumerOptions, Delivery, Engine, HostId, Outcome};
use plaitmq_message::{Cause, Format};

use crate::codec::{EndpointId, LocalId, Writer};
use crate::command::{Ack, AckKind, ConsumerInfo};
use crate::destination::{self, Target};
use crate::exception::{Class, Result, unsupported};
use crate::message::JmsMessage;

/// Stands for "for ever".
const PULL_MS_MAX: u64 = 1 << 40;

pub(crate) struct Consumer {
    connection_id: Vec<u8>,
    local_id: LocalId,
    channel: ChannelId,
    pub id: ConsumerId,
    prefetch: u32,
    /// In the order of dispatch, which is that of their sequence ids.
    dispatched: VecDeque<Dispatched>,
    /// How many of those the application has been handed. They no longer use up the prefetch.
    handed_over: u32,
    /// With a prefetch of 0, until when the client waits for one message.
    pub pull_until_ms: Option<u64>,
}

#[derive(Clone, Copy)]
struct Dispatched {
    sequence: i64,
    tag: u64,
    priority: u8,
    is_persistent: bool,
    expiration_ms: i64,
    is_handed_over: bool,
}

impl Consumer {
    pub fn open(turn: &mut Turn<'_>, host: HostId, info: &ConsumerInfo<'_>) -> Result<Self> {
        let target = Target::of(info.destination)?;
        let is_topic = matches!(target, Target::Topic(_));
        let features = [
            (info.is_browser, "queue browsers"),
            (info.selector.is_some(), "selectors"),
            (info.subscription_name.is_some(), "durable subscriptions"),
            (info.is_no_local && is_topic, "noLocal"),
            (info.is_retroactive && is_topic, "retroactive consumers"),
            (info.is_exclusive && !is_topic, "exclusive consumers"),
            (info.priority != 0 && !is_topic, "consumer priorities"),
        ];
        if let Some((_, feature)) = features.iter().find(|(is_used, _)| *is_used) {
            return Err(unsupported(feature));
        }
        let queue = match target {
            Target::Queue(name) => destination::queue(turn, host, &name)?,
            Target::Topic(name) => destination::subscription(turn, host, &name),
        };
        let (channel, prefetch) = (turn.engine.open_channel(turn.client), info.prefetch.max(0) as u32);
        let id = turn
            .engine
            .consume(channel, queue, ConsumerOptions { prefetch: Some(prefetch), ..Default::default() })
            .map_err(|refusal| {
                turn.engine.close_channel(channel);
                Class::Jms.because(refusal.to_string())
            })?;
        let (connection_id, local_id) = (info.id.connection.into(), info.id.local);
        Ok(Self {
            connection_id,
            local_id,
            channel,
            id,
            prefetch,
            dispatched: VecDeque::new(),
            handed_over: 0,
            pull_until_ms: None,
        })
    }

    /// Messages after the last that the application saw go back unmarked.
    pub fn close(self, engine: &mut Engine, last_delivered: i64) {
        for unseen in self
            .dispatched
            .iter()
            .filter(|message| message.sequence > last_delivered && !message.is_handed_over)
        {
            engine.settle(self.channel, unseen.tag..=unseen.tag, Outcome::Unseen);
        }
        engine.close_channel(self.channel);
    }

    pub fn dispatch(&mut self, delivery: &Delivery, sequence: i64, writer: &mut Writer<'_>) -> Result<()> {
        let stored = delivery.stored();
        if stored.message.format != Format::OpenWire {
            let format = stored.message.format;
            return Err(Class::Io.because(format!(
                "plaitmq does not support delivering a message sent over {format} to a JMS client"
            )));
        }
        let mut jms = JmsMessage::from_stored(&stored.message);
        jms.id.broker_sequence = sequence;
        jms.redelivery_counter =
            delivery.failures.max(delivery.is_redelivery.into()).try_into().unwrap_or(i32::MAX);
        (jms.broker_in_ms, jms.broker_out_ms) = (stored.stored_ms as i64, delivery.delivered_ms as i64);
        writer.dispatch(self.endpoint_id(), jms.destination, Some(&jms));
        let JmsMessage { priority, is_persistent, expiration_ms, .. } = jms;
        self.dispatched.push_back(Dispatched {
            sequence,
            tag: delivery.tag,
            priority,
            is_persistent,
            expiration_ms,
            is_handed_over: false,
        });
        self.pull_until_ms = None;
        Ok(())
    }

    /// An acknowledgement of what was not dispatched on this link, as after a failover, is ignored.
    pub fn acknowledge(&mut self, engine: &mut Engine, ack: &Ack, version: i32) {
        let mut indexes = self.covered_by(ack);
        match ack.kind {
            AckKind::Standard | AckKind::Individual | AckKind::Unmatched => {
                self.settle(engine, &indexes, |_| Outcome::Acknowledged)
            }
            AckKind::Poison => self.settle(engine, &indexes, |_| Outcome::Parked(Cause::DeliveryLimit)),
            AckKind::Expired => self.settle(engine, &indexes, Dispatched::expiry),
            AckKind::Redelivered => {}
            AckKind::Delivered => {
                for index in &indexes {
                    self.handed_over +=
                        u32::from(!std::mem::replace(&mut self.dispatched[*index].is_handed_over, true));
                }
                // Client 5.9 reports an expired message in the same words.
                if version <= 10 {
                    let now_ms = engine.now().wall_ms as i64;
                    indexes.retain(|index| (1..now_ms).contains(&self.dispatched[*index].expiration_ms));
                    self.settle(engine, &indexes, Dispatched::expiry);
                }
            }
        }
        self.update_credit(engine);
    }

    pub fn set_prefetch(&mut self, engine: &mut Engine, prefetch: i32) {
        self.prefetch = prefetch.max(0) as u32;
        self.update_credit(engine);
    }

    /// A timeout of 0 waits for ever, and a negative one only for the next dispatch.
    pub fn pull(&mut self, engine: &mut Engine, timeout_ms: i64) {
        if self.prefetch == 0 {
            let wait_ms =
                if timeout_ms == 0 { PULL_MS_MAX } else { (timeout_ms.max(1) as u64).min(PULL_MS_MAX) };
            self.pull_until_ms = Some(engine.now().steady_ms + wait_ms);
            self.update_credit(engine);
        }
    }

    /// The client has no timer of its own.
    pub fn end_pull(&mut self, engine: &mut Engine, writer: &mut Writer<'_>) {
        self.pull_until_ms = None;
        self.update_credit(engine);
        writer.dispatch(self.endpoint_id(), None, None);
    }

    fn endpoint_id(&self) -> EndpointId<'_> {
        EndpointId { connection: &self.connection_id, local: self.local_id }
    }

    fn update_credit(&self, engine: &mut Engine) {
        let limit = match (self.prefetch, self.pull_until_ms) {
            (0, Some(_)) => self.dispatched.len() as u32 + 1,
            (0, None) => 0,
            (prefetch, _) => prefetch.saturating_add(self.handed_over),
        };
        engine.set_prefetch(self.id, Some(limit));
    }

    /// The indexes in `dispatched`, rising.
    fn covered_by(&self, ack: &Ack) -> Vec<usize> {
        let index = |sequence| self.dispatched.binary_search_by_key(&sequence, |message| message.sequence);
        let Ok(last) = index(ack.last) else { return Vec::new() };
        let first = match (ack.kind, ack.first) {
            (AckKind::Individual, _) | (AckKind::Expired, None) => last,
            (_, first) => first.map_or(0, |first| index(first).unwrap_or_else(|next| next)),
        };
        let count = ack.count.max(0) as usize;
        if first == last || first < last && last + 1 - first == count {
            return (first..=last).collect();
        }
        if count >= self.dispatched.len() && ack.first.is_some() {
            return (0..self.dispatched.len()).collect();
        }
        // A client may hand over urgent messages first, and then its range is not ours. Take only
        // what it must have seen before either end: the rest comes again, rather than being lost.
        let ends = [first.min(self.dispatched.len() - 1), last];
        let precedes = |index: usize, end: usize| {
            index <= end && self.dispatched[index].priority >= self.dispatched[end].priority
        };
        (first.min(last)..=ends[0].max(last))
            .filter(|index| ends.iter().any(|end| precedes(*index, *end)))
            .collect()
    }

    fn settle(&mut self, engine: &mut Engine, indexes: &[usize], outcome: impl Fn(&Dispatched) -> Outcome) {
        let is_same_run = |a: &usize, b: &usize| {
            a + 1 == *b && outcome(&self.dispatched[*a]) == outcome(&self.dispatched[*b])
        };
        let runs: Vec<_> = indexes.chunk_by(is_same_run).collect();
        for run in runs.into_iter().rev() {
            let (first, last) = (run[0], run[run.len() - 1]);
            engine.settle(
                self.channel,
                self.dispatched[first].tag..=self.dispatched[last].tag,
                outcome(&self.dispatched[first]),
            );
            self.handed_over -=
                self.dispatched.drain(first..=last).filter(|message| message.is_handed_over).count() as u32;
        }
    }
}

impl Dispatched {
    fn expiry(&self) -> Outcome {
        if self.is_persistent { Outcome::Parked(Cause::Expired) } else { Outcome::Dead(Cause::Expired) }
    }
}
