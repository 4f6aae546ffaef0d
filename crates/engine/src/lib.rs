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

mod access;
mod client;
mod deaths;
mod definition;
mod durability;
mod event;
mod fifo_map;
mod host;
mod id;
mod operator;
mod policy;
mod prepared;
mod queues;
mod ranking;
mod registry;
mod routing;
mod settings;
mod site;
mod streams;
mod transaction;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

pub use access::names::{BadPattern, Names};
pub use access::rights::{DEFAULT_EXCHANGE_ALIAS, Denied, Right, Rights};
pub use access::user::{GUEST, KeyPermissions, Permissions, Role, Secret, TopicPermission, User};
pub use client::Identity;
pub use deaths::graves::{Grave, GraveId};
pub use deaths::lot::Reason;
pub use durability::errand::Errand;
pub use durability::recovery::Config;
pub use event::{Delivery, Doubt, Entries, Event, Reset};
pub use host::{DEFAULT_HOST, TOPIC_EXCHANGE};
pub use id::{
    BinId, ChannelId, ClientId, ConsumerId, ExchangeId, HostId, IdMap, QueueId, StreamId, TransactionId,
};
pub use operator::audit::{Audit, Holding, Loss};
pub use operator::bin::{BinInfo, UNDO_MS, UndoError};
pub use operator::intervene::{Obstacle, Transfer, TransferKind};
pub use operator::page::{Listed, Page, Standing};
pub use operator::report::*;
use plaitmq_message::Readers;
pub use plaitmq_store::CommitPoint;
use plaitmq_store::{PagedMap, Store};
pub use policy::{BadPolicy, DeadLetters, Policy, fits};
pub use prepared::Inquiry;
pub use queues::consumer::{ConsumerOptions, InExclusiveUse, Sharing};
pub use queues::entry::Rank;
pub use queues::settle::Outcome;
pub use ranking::{OverflowMode, Ranked, Target, Terms};
use registry::Registry;
pub use routing::exchange::Destination;
pub use routing::publish::{Accepted, Inlet, Refused};
pub use routing::resends::Sequence;
pub use settings::*;
pub use site::{DELAYED_SITE, MessageId, Site, SiteKind, Spot};
pub use streams::group::Member;
pub use streams::read::{Filter, Read};
pub use streams::retention::Retention;
pub use streams::send_back::{DEAD_PREFIX, Fate, RETRY_PREFIX, SendBack};
pub use streams::stream::Partition;
pub use transaction::{Send, Stage, StagingError, TRANSACTION_BYTES_MAX};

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

    users: BTreeMap<Arc<str>, Arc<User>>,
    hosts: BTreeMap<HostId, host::Host>,
    policies: BTreeMap<String, Arc<Policy>>,
    queues: Registry<QueueId, Box<queues::queue::Queue>>,
    /// Those that a pause keeps from taking messages.
    unproductive_queues: BTreeSet<QueueId>,
    exchanges: Registry<ExchangeId, routing::exchange::Exchange>,
    /// Ordered by destination, so that a queue's bindings are found when it goes.
    bindings: BTreeSet<routing::exchange::Binding>,
    streams: BTreeMap<StreamId, streams::stream::Stream>,
    /// Every message of every stream, by its position.
    places: PagedMap<(u64, StreamId), streams::stream::Place>,
    lots: BTreeMap<Site, deaths::lot::Lot>,
    /// Those with messages that wait for an errand.
    untried_lots: BTreeSet<Site>,
    bins: BTreeMap<BinId, operator::bin::Bin>,
    closed_bins: BTreeSet<BinId>,
    /// The operators' log.
    actions: PagedMap<u64, bytes::Bytes>,
    resends: routing::resends::Resends,
    timers: queues::timers::Timers,
    references: durability::references::References,

    clients: Registry<ClientId, client::Client>,
    channels: Registry<ChannelId, client::Channel>,
    consumers: Registry<ConsumerId, queues::consumer::Consumer>,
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
    damage: Option<operator::audit::Damage>,
    upkeep: durability::upkeep::Upkeep,
    turn: queues::dispatch::Turn,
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
