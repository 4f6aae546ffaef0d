//! Looking at the engine, which changes nothing.

use plaitmq_message::Stored;
use plaitmq_store::Record;

use crate::fact::stored_message;
use crate::{Engine, ExchangeId, ExchangeSettings, ParkCause, QueueId, QueueSettings};

/// Why a message was dropped without being consumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DropReason {
    Unroutable,
    Rejected,
    Expired,
    Purged,
    QueueDeleted,
    /// A stream had kept it long enough.
    Retention,
    /// A hard limit took it from a stream before some group had consumed it.
    ForcedSkip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Can be taken now.
    Visible,
    /// Its send is not committed yet.
    Send,
    /// Delivered, and not yet acknowledged.
    Receive,
    Expired,
    RedeliveryCountExceeded,
}

/// A set of [`State`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct States(u16);

impl States {
    fn of(state: State) -> Self {
        Self(1 << state as u16)
    }

    pub fn contains(self, state: State) -> bool {
        self.0 & Self::of(state).0 != 0
    }
}

pub struct QueueInfo<'a> {
    pub name: &'a str,
    pub ready: u64,
    pub held: u64,
    pub parked: u64,
    pub consumers: usize,
    /// Since the broker started.
    pub enqueued: u64,
    pub dequeued: u64,
}

pub struct ExchangeInfo<'a> {
    pub settings: &'a ExchangeSettings,
    pub bindings: usize,
}

/// A message in a listing.
pub struct Listed {
    pub states: States,
    /// Load it before calling [`Listed::stored`].
    pub record: Record,
}

impl Listed {
    pub fn stored(&self) -> Stored<'_> {
        stored_message(&self.record)
    }
}

impl Engine {
    pub fn queue(&self, id: QueueId) -> QueueInfo<'_> {
        let queue = &self.queues[&id];
        QueueInfo {
            name: &queue.name,
            ready: queue.ready.len(),
            held: queue.held.len() as u64,
            parked: self.parked.get(&(queue.host, queue.name.clone())).map_or(0, |parked| parked.len()),
            consumers: queue.consumers.len(),
            enqueued: queue.enqueued,
            dequeued: queue.dequeued,
        }
    }

    #[inline]
    pub fn queue_settings(&self, id: QueueId) -> &QueueSettings {
        &self.queues[&id].settings
    }

    #[inline]
    pub fn exchange(&self, id: ExchangeId) -> ExchangeInfo<'_> {
        let exchange = &self.exchanges[&id];
        ExchangeInfo { settings: &exchange.settings, bindings: exchange.bindings.len() }
    }

    /// A queue's first messages in the order of delivery, then those that are parked.
    pub fn list(&mut self, id: QueueId, limit: usize) -> Vec<Listed> {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let ready = queue
            .ready
            .list(&mut self.store, limit)
            .into_iter()
            .map(|(rank, entry)| (rank, entry, State::Visible));
        let mut ranked: Vec<_> =
            queue.held.iter().map(|(rank, entry)| (*rank, *entry, State::Receive)).chain(ready).collect();
        ranked.sort_by_key(|(rank, ..)| *rank);
        let parked = self.parked.get_mut(&(queue.host, queue.name.clone()));
        let parked = parked.map(|parked| parked.list(&mut self.store, limit)).unwrap_or_default();
        let parked = parked.into_iter().map(|(_, parked)| match parked.cause {
            ParkCause::RedeliveryLimit => (parked.entry, State::RedeliveryCountExceeded),
            ParkCause::Expired => (parked.entry, State::Expired),
        });
        let all = ranked.into_iter().map(|(_, entry, state)| (entry, state)).chain(parked).take(limit);
        all.map(|(entry, state)| {
            let is_committed = entry.location.commit_point() <= self.store.committed();
            let states = States::of(if is_committed { state } else { State::Send });
            Listed { states, record: self.store.record(entry.location) }
        })
        .collect()
    }

    /// Since the broker started.
    pub fn drops(&self, reason: DropReason) -> u64 {
        self.drops.get(&reason).copied().unwrap_or(0)
    }

    pub(crate) fn count_drops(&mut self, reason: DropReason, count: u64) {
        *self.drops.entry(reason).or_default() += count;
    }
}
