//! What the engine tells a client.

use std::any::Any;
use std::cell::OnceCell;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use plaitmq_message::{Stored, Unconvertible};
use plaitmq_store::{CommitPoint, Record};

use crate::durability::fact::stored_message;
use crate::{ChannelId, ConsumerId, Filter, Page, Partition, QueueId, Rank, Site};

#[derive(Debug)]
pub enum Event {
    Delivery(Delivery),
    /// Its queue was deleted.
    ConsumerCancelled(ConsumerId),
    /// See [`crate::Engine::watch_queues`].
    QueueCreated(Arc<str>),
    /// The answer to a [`crate::Read`].
    Entries(Box<Entries>),
    /// See [`crate::Engine::show`].
    Page(u64, Box<Page>),
    /// The group's members have changed, or a lock has come free.
    GroupChanged(Arc<str>),
    OffsetsReset(Arc<Reset>),
    /// See [`crate::Engine::answer_for`].
    InDoubt(Box<Doubt>),
    /// See [`crate::Engine::tell`].
    Notice(Arc<dyn Any + Send + Sync>),
    /// All that the client had open is closed already, and its connection must end.
    Evicted(Arc<str>),
}

#[derive(Debug)]
pub struct Delivery {
    /// `None` answers [`crate::Engine::get`].
    pub consumer: Option<ConsumerId>,
    /// Counts from 1 in each channel.
    pub tag: u64,
    /// Whether some consumer may have seen the message before.
    pub is_redelivery: bool,
    /// Its group has just come to this consumer.
    pub starts_group: bool,
    /// Earlier deliveries that are known to have ended without an acknowledgement.
    pub failures: u32,
    /// It has failed before, and its queue limits or delays redeliveries.
    pub is_policed: bool,
    /// Since the Unix epoch.
    pub delivered_ms: u64,
    pub expires_ms: Option<NonZeroU64>,
    pub(crate) is_auto_ack: bool,
    pub(crate) channel: ChannelId,
    pub(crate) queue: QueueId,
    pub(crate) rank: Rank,
    pub(crate) record: Record,
    pub(crate) commit_point: CommitPoint,
    pub(crate) obstacle: OnceCell<Arc<str>>,
}

#[derive(Debug)]
pub struct Entries {
    /// From the read.
    pub token: u64,
    pub partition: Partition,
    /// The offsets that the partition holds.
    pub available: Range<u64>,
    /// The first offset that was not looked at.
    pub next_offset: u64,
    /// The reader must go here instead: its offset is out of range, or its group has been reset.
    pub moved_to: Option<u64>,
    /// The filters of those in the reader's group who want other messages than it does.
    pub rivals: Vec<Filter>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) records: Vec<Record>,
    pub(crate) commit_point: CommitPoint,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub offset: u64,
    /// See [`crate::Engine::locate`].
    pub position: u64,
}

#[derive(Debug)]
pub struct Reset {
    pub group: Arc<str>,
    pub stream: Arc<str>,
    /// By partition.
    pub offsets: Vec<(u32, u64)>,
}

/// The first send of a prepared transaction whose outcome has not come.
#[derive(Debug)]
pub struct Doubt {
    pub site: Site,
    pub position: u64,
    /// Counts this one.
    pub inquiries: u32,
    pub(crate) record: Record,
    pub(crate) commit_point: CommitPoint,
}

impl Event {
    /// These must be loaded before the event's messages are looked at.
    #[inline]
    pub fn records(&mut self) -> &mut [Record] {
        match self {
            Self::Delivery(delivery) => std::slice::from_mut(&mut delivery.record),
            Self::InDoubt(doubt) => std::slice::from_mut(&mut doubt.record),
            Self::Entries(entries) => &mut entries.records,
            Self::Page(_, page) => &mut page.records,
            _ => &mut [],
        }
    }

    /// The client must not hear of the event before this is committed.
    #[inline]
    pub fn commit_point(&self) -> CommitPoint {
        match self {
            Self::Delivery(delivery) => delivery.commit_point,
            Self::InDoubt(doubt) => doubt.commit_point,
            Self::Entries(entries) => entries.commit_point,
            Self::Page(_, page) => page.commit_point,
            _ => CommitPoint::default(),
        }
    }
}

impl Delivery {
    #[inline]
    pub fn stored(&self) -> Stored<'_> {
        stored_message(&self.record)
    }

    /// Says that it is not sent. [`crate::Engine::events_sent`] then makes it a dead letter.
    pub fn give_up(&self, reason: &Unconvertible) {
        self.obstacle.get_or_init(|| reason.0.as_str().into());
    }
}

impl Doubt {
    pub fn stored(&self) -> Stored<'_> {
        stored_message(&self.record)
    }
}

impl Entries {
    pub(crate) fn empty(token: u64, partition: Partition, next_offset: u64) -> Self {
        let (available, moved_to, rivals, entries, records, commit_point) = Default::default();
        Self { token, partition, available, next_offset, moved_to, rivals, entries, records, commit_point }
    }

    pub fn messages(&self) -> impl Iterator<Item = (Entry, Stored<'_>)> {
        self.entries.iter().copied().zip(self.records.iter().map(stored_message))
    }
}
