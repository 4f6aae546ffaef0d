//! Sends of every kind, and transactions.

use plaitmq_engine::{Inlet, Inquiry, Outcome, Partition, Sequence, Spot, TOPIC_EXCHANGE, TransactionId};
use plaitmq_message::{Attribute, Attributes, Format, Message, Schedule};

use super::Ledger;
use super::layout::{DELAYING, PARTITIONS, PRODUCERS, QUEUES, STREAM};
use super::picture::occurrences;
use crate::body::body;
use crate::inspect::host;
use crate::scenario::Turn;

/// A transaction that is only in memory.
pub struct Open {
    pub id: TransactionId,
    /// Of all that it settles.
    pub outcome: Outcome,
    sends: Vec<Draft>,
}

struct Draft {
    number: u64,
    inlet: Inlet,
    exchange: &'static str,
    key: &'static str,
    is_durable: bool,
    priority: u8,
    attributes: Vec<u8>,
    body: Vec<u8>,
}

impl Draft {
    fn new(Turn { engine, memory, rng }: &mut Turn<'_>) -> Self {
        let (host, name) = (host(engine), rng.choice(QUEUES).expect("some"));
        let partition = Partition {
            stream: engine.find_stream(host, STREAM).expect("defined"),
            index: rng.u32(..PARTITIONS),
        };
        let (inlet, exchange, key) = match rng.u32(..12) {
            0 => (Inlet::Exchange(engine.find_exchange(host, DELAYING).expect("defined")), DELAYING, name),
            1 => (Inlet::Exchange(engine.topic_exchange(host)), TOPIC_EXCHANGE, STREAM),
            2 => (Inlet::Partition(partition), TOPIC_EXCHANGE, STREAM),
            _ => (Inlet::Queue(engine.find_queue(host, name).expect("defined")), "", name),
        };
        let (ms, unit) = (rng.u64(..1000), rng.choice(["a", "b"]).expect("some"));
        let timing = match rng.u32(..10) {
            _ if exchange == DELAYING => Some(Attribute::DelayMs(ms)),
            0 => Some(Attribute::Schedule(Schedule {
                delay_ms: ms,
                repeats: rng.u64(..3),
                period_ms: 150,
                cron: None,
            })),
            1 => Some(Attribute::NotBeforeMs(engine.now().wall_ms + 4 * ms)),
            _ => None,
        };
        let order = match rng.u32(..5) {
            0 => Some(Attribute::UnitOfOrder(unit)),
            1 => Some(Attribute::Group {
                key: rng.choice(["c", "d"]).expect("some"),
                is_last: rng.u32(..5) == 0,
            }),
            _ => None,
        };
        let expiry = (rng.u32(..8) == 0).then(|| Attribute::TimeToLiveMs(rng.u64(..1000)));
        let limit = (rng.u32(..10) == 0).then_some(Attribute::FailuresMax(1));
        let mut attributes = Vec::new();
        [timing, order, expiry, limit]
            .iter()
            .flatten()
            .for_each(|attribute| attribute.append_to(&mut attributes));
        memory.last_number += 1;
        let (number, is_durable, priority) = (memory.last_number, rng.u32(..5) > 0, rng.u8(..5));
        Self { number, inlet, exchange, key, is_durable, priority, attributes, body: body(number) }
    }

    fn message(&self) -> Message<'_> {
        Message {
            is_durable: self.is_durable,
            priority: Some(self.priority),
            exchange: self.exchange,
            routing_key: self.key,
            attributes: Attributes::new(&self.attributes),
            ..Message::new(Format::Amqp, &[], &self.body)
        }
    }

    fn sequence(&self) -> Sequence {
        Sequence { producer: self.number % PRODUCERS, number: self.number }
    }
}

impl Ledger {
    pub(super) fn send(&mut self, turn: &mut Turn<'_>, index: usize) {
        match turn.rng.u32(..100) {
            0..55 => (0..turn.rng.u32(1..4)).for_each(|_| self.publish(turn)),
            55..75 => self.publish_in_transaction(turn, index),
            75..93 => self.end_open(turn, index),
            _ => self.end_prepared(turn),
        }
    }

    /// Begins one if the client has none.
    pub(super) fn transaction(&mut self, turn: &mut Turn<'_>, index: usize) -> &mut Open {
        let client = &mut self.clients[index];
        client.transaction.get_or_insert_with(|| {
            turn.memory.last_number += 1;
            let name = format!("branch {}", turn.memory.last_number).into();
            let outcomes =
                [Outcome::Acknowledged, Outcome::Acknowledged, Outcome::Returned, Outcome::Rejected];
            let outcome = turn.rng.choice(outcomes).expect("some");
            Open { id: turn.engine.begin(client.id, Some(name)), outcome, sends: Vec::new() }
        })
    }

    fn publish(&mut self, turn: &mut Turn<'_>) {
        let draft = Draft::new(turn);
        if turn.engine.publish(draft.inlet, &draft.message()).is_ok_and(|accepted| !accepted.is_refused) {
            turn.engine.note_sequence(draft.sequence(), None);
            self.enter(turn, &draft);
        }
    }

    fn publish_in_transaction(&mut self, turn: &mut Turn<'_>, index: usize) {
        let (draft, open) = (Draft::new(turn), self.transaction(turn, index));
        if turn.engine.publish_in(open.id, draft.inlet, &draft.message(), false).is_ok() {
            turn.engine.note_sequence(draft.sequence(), Some(open.id));
            open.sends.push(draft);
        }
    }

    /// What a transaction has sent to may have been deleted since.
    fn enter(&mut self, Turn { engine, .. }: &Turn<'_>, draft: &Draft) {
        assert!(
            engine.highest_sequence(draft.sequence().producer) >= Some(draft.number),
            "a resend is known"
        );
        let has_inlet = match draft.inlet {
            Inlet::Queue(id) => engine.find_queue(host(engine), draft.key) == Some(id),
            Inlet::Partition(partition) => engine.has_partition(partition),
            Inlet::Exchange(_) => true,
        };
        if has_inlet {
            let places = if draft.exchange == TOPIC_EXCHANGE { 2 } else { 1 };
            self.add(draft.number, places * occurrences(&draft.message()));
        }
    }

    /// Only acknowledgements are prepared, as in XA.
    pub(super) fn end_open(&mut self, turn: &mut Turn<'_>, index: usize) {
        let Some(Open { id, outcome, sends }) = self.clients[index].transaction.take() else { return };
        let acknowledges = outcome == Outcome::Acknowledged;
        let inquiry = Inquiry { coordinator: "all".into(), after_ms: 200, every_ms: 200 };
        let is_accepted = match turn.rng.u32(..6) {
            0 => false,
            1..4 if acknowledges => turn.engine.prepare(id, "", turn.rng.bool().then_some(inquiry)).is_ok(),
            _ => turn.engine.commit(id).is_ok(),
        };
        if !is_accepted {
            return turn.engine.roll_back(id);
        }
        sends.iter().for_each(|draft| self.enter(turn, draft));
        if acknowledges && turn.engine.stage(id).is_none() {
            self.write_off(|item| item.transaction == Some(id));
        }
    }

    fn end_prepared(&mut self, Turn { engine, rng, .. }: &mut Turn<'_>) {
        let name = rng.choice(engine.prepared_names().collect::<Vec<_>>());
        let Some(id) = name.and_then(|name| engine.find_transaction(name)) else { return };
        let commits = rng.bool();
        if commits {
            assert!(engine.commit(id).is_ok(), "a prepared transaction keeps its promise");
        } else {
            engine.roll_back(id);
        }
        // A commit ends what it has received, and a rollback what it has sent.
        self.write_off(|item| {
            item.transaction == Some(id) && matches!(item.spot, Spot::Queued(_)) == commits
        });
    }
}
