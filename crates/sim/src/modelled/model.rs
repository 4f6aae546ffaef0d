//! What the broker should hold, in the plainest terms: lists, and loops over them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use plaitmq_engine::{Overflow, QueueSettings};

pub const QUEUES: [&str; 8] = ["plain", "ranked", "transient", "limited", "refusing", "fragile", DEAD, LATER];
/// Where dead letters go, and delayed messages. Several sources feed each at once, so the model
/// says what they hold but not in which order.
pub const DEAD: &str = "dead";
pub const LATER: &str = "later";
pub const PARTITIONS: usize = 2;
pub const GROUPS: [&str; 2] = ["first", "second"];

pub fn is_ordered(queue: &str) -> bool {
    queue != DEAD && queue != LATER
}

pub fn settings(queue: &str) -> QueueSettings {
    let durable = QueueSettings { is_durable: true, ..Default::default() };
    let dead_lettering = QueueSettings {
        dead_letter_exchange: Some("".into()),
        dead_letter_key: Some(DEAD.into()),
        ..durable.clone()
    };
    match queue {
        "ranked" => QueueSettings { priority_max: Some(3), failures_max: Some(3), ..dead_lettering },
        "transient" => QueueSettings::default(),
        "limited" => QueueSettings {
            priority_max: Some(1),
            length_max: Some(12),
            time_to_live_ms: Some(901),
            ..dead_lettering
        },
        "refusing" => {
            QueueSettings { length_max: Some(20), overflow: Overflow::Refuse, persists_all: true, ..durable }
        }
        "fragile" => {
            QueueSettings { failures_max: Some(1), dead_letter_exchange: Some("missing".into()), ..durable }
        }
        _ => durable,
    }
}

/// What a client sends. Its body follows from its number.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub number: u64,
    pub is_durable: bool,
    pub priority: u8,
    pub time_to_live_ms: Option<u64>,
    pub unit: Option<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct Queued {
    pub sent: Sent,
    /// Unique, and rising with time.
    pub arrival: u64,
    level: u8,
    pub is_durable: bool,
    expires_ms: Option<u64>,
    pub failures: u32,
    excused: u32,
    pub is_held: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Queue {
    /// In the order of delivery.
    pub messages: Vec<Queued>,
    pub parked: Vec<Queued>,
}

impl Queue {
    pub fn waiting(&self) -> impl Iterator<Item = &Queued> {
        self.messages.iter().filter(|message| !message.is_held)
    }

    /// One channel holds all that is held, so only a waiting message blocks its unit.
    pub fn next(&self) -> Option<&Queued> {
        let is_blocked = |message: &Queued| {
            message.sent.unit.is_some()
                && self
                    .waiting()
                    .any(|other| other.sent.unit == message.sent.unit && other.arrival < message.arrival)
        };
        self.waiting().find(|message| !is_blocked(message))
    }

    pub fn find(&mut self, arrival: u64) -> Option<&mut Queued> {
        self.messages.iter_mut().find(|message| message.arrival == arrival)
    }

    pub fn take(&mut self, arrival: u64) -> Option<Queued> {
        self.messages.extract_if(.., |message| message.arrival == arrival).next()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub queues: BTreeMap<&'static str, Queue>,
    pub delayed: Vec<(u64, Sent)>,
    /// Every message ever, by offset.
    pub partitions: [Vec<u64>; PARTITIONS],
    pub offsets: BTreeMap<(&'static str, usize), u64>,
    pub last_arrival: u64,
}

impl Model {
    pub fn queue(&mut self, name: &'static str) -> &mut Queue {
        self.queues.entry(name).or_default()
    }

    pub fn has_room(&mut self, name: &'static str, count: usize) -> bool {
        let settings = settings(name);
        settings.overflow != Overflow::Refuse
            || settings
                .length_max
                .is_none_or(|max| (self.queue(name).waiting().count() + count) as u64 <= max)
    }

    pub fn enqueue(&mut self, name: &'static str, sent: Sent, now_ms: u64) {
        let settings = settings(name);
        self.last_arrival += 1;
        let queued = Queued {
            sent,
            arrival: self.last_arrival,
            level: sent.priority.min(settings.priority_max.unwrap_or(0)),
            is_durable: settings.is_durable
                && (sent.is_durable || settings.persists_all || sent.unit.is_some()),
            expires_ms: sent
                .time_to_live_ms
                .into_iter()
                .chain(settings.time_to_live_ms)
                .min()
                .map(|ms| now_ms + ms),
            failures: 0,
            excused: 0,
            is_held: false,
        };
        let messages = &mut self.queue(name).messages;
        messages.push(queued);
        messages.sort_by_key(|message| (Reverse(message.level), message.arrival));
    }

    pub fn fail(&mut self, name: &'static str, arrival: u64, now_ms: u64) {
        match self.queue(name).find(arrival) {
            Some(message)
                if settings(name)
                    .failures_max
                    .is_some_and(|max| message.failures - message.excused >= max) =>
            {
                self.kill(name, arrival, now_ms)
            }
            Some(message) => (message.failures, message.is_held) = (message.failures + 1, false),
            None => {}
        }
    }

    /// Messages of one queue and tier that are lost together spend none of their limit.
    pub fn abandon(&mut self, deliveries: &[(&'static str, u64)], now_ms: u64) {
        let held: Vec<_> = deliveries
            .iter()
            .filter_map(|&(name, arrival)| {
                Some(((name, self.queue(name).find(arrival)?.is_durable), arrival))
            })
            .collect();
        for &(batch @ (name, _), arrival) in &held {
            let has_company = held.iter().filter(|(other, _)| *other == batch).count() > 1;
            if has_company && settings(name).failures_max.is_some() {
                let message = self.queue(name).find(arrival).expect("just found");
                (message.failures, message.excused) = (message.failures + 1, message.excused + 1);
                message.is_held = false;
            } else {
                self.fail(name, arrival, now_ms);
            }
        }
    }

    pub fn kill(&mut self, name: &'static str, arrival: u64, now_ms: u64) {
        let Some(message) = self.queue(name).take(arrival) else { return };
        match settings(name).dead_letter_exchange.as_deref() {
            Some("") => self.enqueue(DEAD, Sent { time_to_live_ms: None, ..message.sent }, now_ms),
            Some(_) => self.queue(name).parked.push(message),
            None => {}
        }
    }

    /// Does all that the broker does unasked.
    pub fn catch_up(&mut self, now_ms: u64) {
        for (_, sent) in self.delayed.extract_if(.., |(due_ms, _)| *due_ms <= now_ms).collect::<Vec<_>>() {
            self.enqueue(LATER, sent, now_ms);
        }
        for name in QUEUES {
            let expired = self
                .queue(name)
                .waiting()
                .filter(|message| message.expires_ms.is_some_and(|ms| ms <= now_ms));
            for arrival in expired.map(|message| message.arrival).collect::<Vec<_>>() {
                self.kill(name, arrival, now_ms);
            }
            let settings = settings(name);
            let length_max = settings.length_max.filter(|_| settings.overflow == Overflow::DropLeastUrgent);
            while length_max.is_some_and(|max| self.queue(name).waiting().count() as u64 > max) {
                let victim = self
                    .queue(name)
                    .waiting()
                    .min_by_key(|message| (message.level, message.arrival))
                    .expect("too many")
                    .arrival;
                self.kill(name, victim, now_ms);
            }
        }
    }

    pub fn restart(&mut self) {
        self.delayed.retain(|(_, sent)| sent.is_durable);
        for queue in self.queues.values_mut() {
            queue.parked.retain(|message| message.is_durable);
            queue.messages.retain(|message| message.is_durable);
            queue.messages.iter_mut().for_each(|message| message.is_held = false);
        }
    }
}
