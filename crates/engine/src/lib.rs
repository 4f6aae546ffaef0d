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
mod bin;
mod client;
mod consumer;
mod cursor;
mod dead_letter;
mod definition;
mod dispatch;
mod entry;
mod errand;
mod event;
mod exchange;
mod exposure;
mod fact;
mod graves;
mod group;
mod id;
mod intervene;
mod listing;
mod lot;
mod matcher;
mod messages;
mod place;
mod policy;
mod prepared;
mod publish;
mod queue;
mod read;
mod recovery;
mod references;
mod report;
mod resends;
mod retention;
mod route;
mod salvage;
mod selection;
mod send_back;
mod settings;
mod settle;
mod site;
mod stream;
mod tiers;
mod timers;
mod topic;
mod topic_tree;
mod transaction;
mod units;
mod upkeep;
mod withhold;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

pub use audit::{Audit, Holding, Loss};
pub use bin::{BinInfo, UNDO_MS, UndoError};
pub use client::Identity;
pub use consumer::{ConsumerOptions, InExclusiveUse, Sharing};
pub use definition::{DEFAULT_HOST, TOPIC_EXCHANGE};
pub use entry::Rank;
pub use errand::Errand;
pub use event::{Delivery, Doubt, Entries, Event, Reset};
pub use exchange::Destination;
pub use graves::{Grave, GraveId};
pub use group::Member;
pub use id::{
    BinId, ChannelId, ClientId, ConsumerId, ExchangeId, HostId, IdMap, QueueId, StreamId, TransactionId,
};
pub use intervene::{Obstacle, Transfer, TransferKind};
pub use listing::{Listed, Page, Standing};
pub use lot::Reason;
use plaitmq_message::Readers;
pub use plaitmq_store::CommitPoint;
use plaitmq_store::{PagedMap, Store};
pub use policy::{BadPolicy, DeadLetters, Policy, fits};
pub use prepared::Inquiry;
pub use publish::{Accepted, Inlet, Refused};
pub use read::{Filter, Read};
pub use recovery::Config;
pub use report::*;
pub use resends::Sequence;
pub use retention::Retention;
pub use send_back::{DEAD_PREFIX, Fate, RETRY_PREFIX, SendBack};
pub use settings::*;
pub use settle::Outcome;
pub use site::{DELAYED_SITE, MessageId, Site, SiteKind, Spot};
pub use stream::Partition;
pub use transaction::{Send, Stage, StagingError};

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
    readers: Readers,
    configured_policies: Vec<Policy>,

    hosts: BTreeMap<HostId, definition::Host>,
    policies: BTreeMap<String, Arc<Policy>>,
    queues: IdMap<QueueId, Box<queue::Queue>>,
    /// Those that a pause keeps from taking messages.
    unproductive_queues: BTreeSet<QueueId>,
    exchanges: IdMap<ExchangeId, exchange::Exchange>,
    /// Ordered by destination, so that a queue's bindings are found when it goes.
    bindings: BTreeSet<exchange::Binding>,
    streams: BTreeMap<StreamId, stream::Stream>,
    /// Every message of every stream, by its position.
    places: PagedMap<(u64, StreamId), stream::Place>,
    lots: BTreeMap<Site, lot::Lot>,
    /// Those with messages that wait for an errand.
    untried_lots: BTreeSet<Site>,
    bins: BTreeMap<BinId, bin::Bin>,
    closed_bins: BTreeSet<BinId>,
    /// The operators' log.
    actions: PagedMap<u64, bytes::Bytes>,
    resends: resends::Resends,
    timers: timers::Timers,
    references: references::References,

    clients: IdMap<ClientId, client::Client>,
    channels: IdMap<ChannelId, client::Channel>,
    consumers: IdMap<ConsumerId, consumer::Consumer>,
    transactions: IdMap<TransactionId, transaction::Transaction>,
    transaction_names: BTreeMap<Arc<str>, TransactionId>,
    coordinators: id::NameMap<VecDeque<ClientId>>,
    queue_watchers: BTreeSet<ClientId>,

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

    pub fn readers(&self) -> &Readers {
        &self.readers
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
