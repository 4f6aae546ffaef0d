//! What the engine tells a client.

use std::ops::Range;
use std::sync::Arc;

use plaitmq_message::Stored;
use plaitmq_store::{CommitPoint, Record};

use crate::fact::stored_message;
use crate::messages::Rank;
use crate::{ConsumerId, Partition, QueueId};

#[derive(Debug)]
pub enum Event {
    Delivery(Delivery),
    /// Its queue was deleted.
    ConsumerCancelled(ConsumerId),
    /// The answer to a [`crate::Read`].
    Entries(Box<Entries>),
    /// The group's members have changed, or a lock has come free.
    GroupChanged(Arc<str>),
}

#[derive(Debug)]
pub struct Delivery {
    /// `None` answers [`crate::Engine::get`].
    pub consumer: Option<ConsumerId>,
    /// Counts from 1 in each channel.
    pub tag: u64,
    /// Whether some consumer may have seen the message before.
    pub is_redelivery: bool,
    /// Earlier deliveries that are known to have ended without an acknowledgement.
    pub failures: u32,
    /// Since the Unix epoch.
    pub delivered_ms: u64,
    pub(crate) is_auto_ack: bool,
    pub(crate) queue: QueueId,
    pub(crate) rank: Rank,
    pub(crate) record: Record,
    pub(crate) commit_point: CommitPoint,
}

#[derive(Debug)]
pub struct Entries {
    /// From the read.
    pub token: u64,
    pub partition: Partition,
    /// The offsets that the partition holds.
    pub available: Range<u64>,
    pub(crate) offsets: Vec<u64>,
    pub(crate) records: Vec<Record>,
    pub(crate) commit_point: CommitPoint,
}

impl Event {
    /// These must be loaded before the event's messages are looked at.
    #[inline]
    pub fn records(&mut self) -> &mut [Record] {
        match self {
            Self::Delivery(delivery) => std::slice::from_mut(&mut delivery.record),
            Self::Entries(entries) => &mut entries.records,
            Self::ConsumerCancelled(_) | Self::GroupChanged(_) => &mut [],
        }
    }

    /// The client must not hear of the event before this is committed.
    #[inline]
    pub fn commit_point(&self) -> CommitPoint {
        match self {
            Self::Delivery(delivery) => delivery.commit_point,
            Self::Entries(entries) => entries.commit_point,
            Self::ConsumerCancelled(_) | Self::GroupChanged(_) => CommitPoint::default(),
        }
    }
}

impl Delivery {
    #[inline]
    pub fn stored(&self) -> Stored<'_> {
        stored_message(&self.record)
    }
}

impl Entries {
    /// Each message with its offset.
    pub fn messages(&self) -> impl Iterator<Item = (u64, Stored<'_>)> {
        self.offsets.iter().copied().zip(self.records.iter().map(stored_message))
    }
}
