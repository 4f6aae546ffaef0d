//! The engine: queues, exchanges and streams, as one deterministic state machine.
//!
//! It knows no socket, thread, clock or wire format. Its caller works in *turns*: set the time,
//! call any number of methods, then [`Engine::end_turn`], which hands messages to consumers as
//! [`Event`]s.
//!
//! Every lasting change is a fact, which is journalled and applied at once, before it is synced.
//! What keeps that safe is one rule for callers: nothing leaves the process until the commit point
//! that it depends on is committed. Events carry theirs; for a reply, ask
//! [`Engine::commit_point`].

mod audit;
mod client;
mod dead_letter;
mod definition;
mod dispatch;
mod event;
mod exchange;
mod exposure;
mod fact;
mod group;
mod id;
mod inspect;
mod matcher;
mod messages;
mod publish;
mod queue;
mod recovery;
mod references;
mod retention;
mod route;
mod salvage;
mod settings;
mod settle;
mod stream;
mod tiers;
mod timers;
mod topic_tree;
mod transaction;
mod units;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};

pub use audit::{Audit, Holding, Loss};
pub use client::{ConsumerOptions, InExclusiveUse};
pub use dead_letter::Errand;
pub use definition::{DEFAULT_HOST, TOPIC_EXCHANGE};
pub use event::{Delivery, Entries, Event};
pub use exchange::Destination;
pub use id::{ChannelId, ClientId, ConsumerId, ExchangeId, HostId, IdMap, QueueId, StreamId};
pub use inspect::{DropReason, ExchangeInfo, Listed, QueueInfo, State, States};
use plaitmq_message::PropertyReader;
pub use plaitmq_store::CommitPoint;
use plaitmq_store::Store;
pub use publish::{Accepted, DiskFull};
pub use recovery::Config;
pub use retention::Retention;
pub use settings::{Declaration, ExchangeKind, ExchangeSettings, Overflow, Pattern, QueueSettings};
pub use settle::Outcome;
pub use stream::{Partition, Read};
pub use transaction::{CommitError, Send, TransactionTooLarge};

/// The time of a turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// Since the Unix epoch, for what is stored or shown.
    pub wall_ms: u64,
    /// Never jumps, for leases and intervals.
    pub steady_ms: u64,
}

pub struct Engine {
    store: Store,
    now: Now,
    retention: Retention,
    read_properties: PropertyReader,

    hosts: BTreeMap<HostId, definition::Host>,
    queues: IdMap<QueueId, Box<queue::Queue>>,
    exchanges: IdMap<ExchangeId, exchange::Exchange>,
    streams: BTreeMap<StreamId, stream::Stream>,
    /// Ordered by destination, so that a queue's bindings are found when it goes.
    bindings: BTreeSet<exchange::Binding>,
    lots: BTreeMap<dead_letter::LotName, dead_letter::Lot>,
    /// Those with messages that wait for an errand.
    untried_lots: BTreeSet<dead_letter::LotName>,
    timers: timers::Timers,
    references: references::References,

    clients: IdMap<ClientId, client::Client>,
    channels: IdMap<ChannelId, client::Channel>,
    consumers: IdMap<ConsumerId, client::Consumer>,

    /// The last number given to any kind of id.
    last_id: u64,
    /// The last number given to a handle or a place in a queue.
    last_position: u64,
    drops: BTreeMap<DropReason, u64>,
    /// Only for a check or a repair.
    damage: Option<audit::Damage>,
    upkeep: upkeep::Upkeep,
    turn: dispatch::Turn,
}

impl Engine {
    pub fn set_time(&mut self, now: Now) {
        self.now = now;
    }

    pub fn now(&self) -> Now {
        self.now
    }

    /// The point at which everything done so far is durable.
    pub fn commit_point(&mut self) -> CommitPoint {
        self.store.commit_point()
    }

    /// For whoever writes the journal and runs the chores.
    pub fn store(&mut self) -> &mut Store {
        &mut self.store
    }

    #[inline]
    fn new_position(&mut self) -> u64 {
        self.last_position += 1;
        self.last_position
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}
