//! Looking at the engine, which changes nothing.

use plaitmq_message::{Cause, Stored};
use plaitmq_store::Record;

use crate::fact::stored_message;
use crate::{Engine, ExchangeId, ExchangeSettings, HostId, QueueId, QueueSettings};

/// Why a message was dropped without being consumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DropReason {
    Unroutable,
    Rejected,
    Expired,
    LengthLimit,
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
    /// A member of a unit of order.
    Ordered,
    Expired,
    RedeliveryCountExceeded,
}

/// A set of [`State`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct States(u16);

impl States {
    fn with(self, state: Option<State>) -> Self {
        Self(self.0 | state.map_or(0, |state| 1 << state as u16))
    }

    pub fn contains(self, state: State) -> bool {
        self.with(Some(state)) == self
    }
}

pub struct QueueInfo<'a> {
    pub name: &'a str,
    /// Those that no consumer holds.
    pub waiting: u64,
    pub waiting_body_bytes: u64,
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
    pub failures: u32,
    /// Why it is parked, if it is.
    pub cause: Option<Cause>,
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
            waiting: queue.messages.waiting(),
            waiting_body_bytes: queue.messages.waiting_body_bytes(),
            held: queue.messages.held.len() as u64,
            parked: self.lots.get(&self.lot_name(id)).map_or(0, |lot| lot.messages.len()),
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
        ExchangeInfo { settings: &exchange.settings, bindings: exchange.bindings().len() }
    }

    /// A queue's first messages by priority and age, then those that are parked.
    pub fn list(&mut self, id: QueueId, limit: usize) -> Vec<Listed> {
        let name = self.lot_name(id);
        let (messages, store) =
            (&mut self.queues.get_mut(&id).expect("the queue exists").messages, &mut self.store);
        let mut ranked: Vec<_> =
            messages.held.iter().map(|(rank, entry)| (*rank, *entry, Some(State::Receive))).collect();
        ranked.extend(
            messages
                .ready
                .list(store, None, limit)
                .into_iter()
                .map(|(rank, entry)| (rank, entry, Some(State::Visible))),
        );
        ranked.extend(
            messages
                .units
                .blocked
                .list(store, None, limit)
                .into_iter()
                .map(|(rank, entry)| (rank, entry, None)),
        );
        ranked.sort_by_key(|(rank, ..)| *rank);
        let parked =
            self.lots.get_mut(&name).map(|lot| lot.messages.list(store, None, limit)).unwrap_or_default();
        let parked = parked.into_iter().map(|(_, parked)| {
            let state = match parked.cause {
                Cause::DeliveryLimit => Some(State::RedeliveryCountExceeded),
                Cause::Expired => Some(State::Expired),
                Cause::Rejected | Cause::LengthLimit => None,
            };
            (parked.entry, state, Some(parked.cause))
        });
        let all = ranked.into_iter().map(|(_, entry, state)| (entry, state, None)).chain(parked).take(limit);
        all.map(|(entry, state, cause)| {
            let is_unsent =
                state == Some(State::Visible) && entry.location.commit_point() > store.committed();
            let states = States(0)
                .with(if is_unsent { Some(State::Send) } else { state })
                .with(entry.unit.map(|_| State::Ordered));
            Listed { states, failures: entry.failures.into(), cause, record: store.record(entry.location) }
        })
        .collect()
    }

    /// How many messages of a host wait for their delay to pass.
    pub fn delayed(&self, host: HostId) -> u64 {
        self.hosts[&host].delay_queue.map(|id| self.queue(id)).map_or(0, |info| info.waiting + info.parked)
    }

    /// Since the broker started.
    pub fn drops(&self, reason: DropReason) -> u64 {
        self.drops.get(&reason).copied().unwrap_or(0)
    }

    pub(crate) fn count_drops(&mut self, reason: DropReason, count: u64) {
        *self.drops.entry(reason).or_default() += count;
    }
}
