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
mod definition;
mod dispatch;
mod event;
mod exchange;
mod fact;
mod group;
mod id;
mod inspect;
mod publish;
mod queue;
mod queues;
mod recovery;
mod references;
mod retention;
mod salvage;
mod settle;
mod stream;
mod topic;
mod upkeep;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use audit::{Audit, Holding, Loss};
pub use client::{ConsumerOptions, InExclusiveUse};
pub use definition::{DEFAULT_HOST, ExchangeKind, ExchangeSettings, QueueSettings, TOPIC_EXCHANGE};
pub use event::{Delivery, Entries, Event};
pub use id::{ChannelId, ClientId, ConsumerId, ExchangeId, HostId, IdMap, QueueId, StreamId};
pub use inspect::{DropReason, ExchangeInfo, Listed, QueueInfo, State, States};
pub use plaitmq_store::CommitPoint;
use plaitmq_store::Store;
pub use publish::{Accepted, DiskFull};
pub use queue::ParkCause;
pub use retention::Retention;
pub use settle::Outcome;
pub use stream::{Partition, Read};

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

    hosts: BTreeMap<HostId, definition::Host>,
    queues: IdMap<QueueId, queue::Queue>,
    exchanges: IdMap<ExchangeId, exchange::Exchange>,
    streams: BTreeMap<StreamId, stream::Stream>,
    /// Ordered by destination, so that a queue's bindings are found when it goes.
    bindings: std::collections::BTreeSet<definition::Binding>,
    /// By the name of their queue, which they outlive.
    parked: BTreeMap<(HostId, Arc<str>), queue::Tiers<u64, queue::Parked>>,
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

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}
