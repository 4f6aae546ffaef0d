//! What the journal and checkpoints hold, and the one place where it changes the engine.
//!
//! The encoding is positional: add variants at the end, and change none.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::Arc;

use plaitmq_message::{Cause, Stored};
use plaitmq_store::{Location, Record, SavedMap, Tier};
use serde::{Deserialize, Serialize};

use crate::dead_letter::LotName;
use crate::definition::Definition;
use crate::exchange::Binding;
use crate::messages::Rank;
use crate::recovery::SavedQueue;
use crate::{Engine, ExchangeId, Partition, QueueId, StreamId};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Fact<'a> {
    /// The one fact whose record stays live: it is the message.
    Enqueued(#[serde(borrow)] Enqueued<'a>),
    /// Gone for good.
    Settled(Cow<'a, [(QueueId, Rank)]>),
    /// Back in their queues after an attempt that failed.
    Failed(Cow<'a, [(QueueId, Rank)]>),
    Parked {
        queue: QueueId,
        rank: Rank,
        key: u64,
        cause: Cause,
    },
    /// The same batch has stored it wherever it went.
    Unparked {
        lot: LotName,
        key: u64,
    },
    /// No message from this position on has been delivered.
    Exposed {
        queue: QueueId,
        below: u64,
    },
    /// All are gone but those that consumers held.
    Purged {
        queue: QueueId,
        held: Vec<Rank>,
    },
    Defined(#[serde(with = "json")] Definition),
    Unbound(#[serde(with = "json")] Binding),
    QueueDeleted(QueueId),
    ExchangeDeleted(ExchangeId),
    Followed {
        group: Arc<str>,
        stream: StreamId,
    },
    OffsetCommitted {
        group: Arc<str>,
        partition: Partition,
        offset: u64,
    },
    Locked {
        group: Arc<str>,
        partition: Partition,
        owner: Option<Arc<str>>,
    },
    Trimmed {
        partition: Partition,
        below: u64,
    },

    // Only checkpoints hold the rest.
    Counters {
        last_id: u64,
        last_position: u64,
    },
    QueueContents(QueueId, Box<SavedQueue>),
    LotContents {
        lot: LotName,
        messages: SavedMap,
        untried_from: u64,
    },
    PartitionContents {
        partition: Partition,
        entries: SavedMap,
        offsets: std::ops::Range<u64>,
        bytes: u64,
    },
    References {
        shared: SavedMap,
        discarded_entries: Vec<SavedMap>,
        discarded_chains: Vec<SavedMap>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Enqueued<'a> {
    /// First, so that a delivery need not read the targets.
    #[serde(borrow)]
    pub stored: Stored<'a>,
    pub position: u64,
    pub targets: Cow<'a, [Target]>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Target {
    Queue { queue: QueueId, level: u8, expires_ms: Option<NonZeroU64> },
    Delay { queue: QueueId, level: u8, due_ms: Option<NonZeroU64> },
    Partition { partition: Partition, offset: u64 },
}

/// The message in the record of a [`Fact::Enqueued`].
#[inline]
pub(crate) fn stored_message(record: &Record) -> Stored<'_> {
    let (_variant, stored): (u8, Stored<'_>) = record.decode();
    stored
}

impl Engine {
    /// Makes a change other than an enqueue, and journals it if it is to last.
    pub(crate) fn enact(&mut self, tier: Tier, fact: Fact<'_>) {
        if tier == Tier::Durable {
            let location = self.store.append(tier, &fact);
            self.store.release(location);
        }
        self.apply(fact);
    }

    /// Applies a fact that stands in a log.
    pub(crate) fn apply_record(&mut self, fact: Fact<'_>, location: Location) {
        if let Fact::Enqueued(enqueued) = &fact {
            self.apply_enqueued(enqueued, location);
        } else {
            self.store.release(location);
            self.apply(fact);
        }
    }

    /// A fact about something unknown changes nothing: a repair replays a journal with holes.
    pub(crate) fn apply(&mut self, fact: Fact<'_>) {
        match fact {
            Fact::Enqueued(_) => unreachable!("a message comes with its record"),
            Fact::Settled(messages) => {
                messages.iter().for_each(|&(queue, rank)| self.apply_settled(queue, rank))
            }
            Fact::Failed(messages) => {
                messages.iter().for_each(|&(queue, rank)| self.requeue(queue, rank, true))
            }
            Fact::Parked { queue, rank, key, cause } => self.apply_parked(queue, rank, key, cause),
            Fact::Unparked { lot, key } => self.apply_unparked(&lot, key),
            Fact::Exposed { queue, below } => {
                if let Some(queue) = self.queues.get_mut(&queue) {
                    queue.exposure.journalled_below = below;
                }
            }
            Fact::Purged { queue, held } => self.apply_purged(queue, &held),
            Fact::Defined(definition) => self.apply_defined(definition),
            Fact::Unbound(binding) => self.apply_unbound(&binding),
            Fact::QueueDeleted(queue) => self.apply_queue_deleted(queue),
            Fact::ExchangeDeleted(exchange) => self.apply_exchange_deleted(exchange),
            Fact::Followed { group, stream } => _ = self.cursor_mut(group, Partition { stream, index: 0 }),
            Fact::OffsetCommitted { group, partition, offset } => self.apply_offset(group, partition, offset),
            Fact::Locked { group, partition, owner } => self.apply_locked(group, partition, owner),
            Fact::Trimmed { partition, below } => self.apply_trimmed(partition, below),
            contents => self.restore(contents),
        }
    }
}

/// Definitions name their fields, so that they can gain settings without a new format.
mod json {
    use serde::de::{DeserializeOwned, Error as _};
    use serde::ser::Error as _;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(value).map_err(S::Error::custom)?)
    }

    pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<T, D::Error> {
        serde_json::from_str(<&str>::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
