//! The dead-letter inbox's index: how many dead letters of each origin and cause something holds.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use plaitmq_message::{Cause, Death, Source};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A hash of an origin and a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GraveId(pub NonZeroU32);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grave {
    pub source: Source,
    /// Empty for subscriptions that last only as long as their consumers, which so count as one.
    pub queue: Arc<str>,
    pub topic: Option<Arc<str>>,
    pub cause: Cause,
    pub count: u64,
    /// Since the group was last empty.
    pub first_ms: u64,
    pub last_ms: u64,
}

impl Grave {
    /// For one message.
    pub(crate) fn new(source: Source, queue: &str, topic: Option<&str>, cause: Cause, wall_ms: u64) -> Self {
        let queue = if source == Source::Subscription { "" } else { queue }.into();
        Self {
            source,
            queue,
            topic: topic.map(Into::into),
            cause,
            count: 1,
            first_ms: wall_ms,
            last_ms: wall_ms,
        }
    }

    pub(crate) fn of(death: &Death<'_>, wall_ms: u64) -> Self {
        Self::new(death.source, death.queue, death.topic(), death.cause, wall_ms)
    }

    pub fn id(&self) -> GraveId {
        let names = [&*self.queue, self.topic.as_deref().unwrap_or_default()];
        let hash =
            names.iter().fold(self.cause as u64, |seed, name| xxh3_64_with_seed(name.as_bytes(), seed));
        GraveId(NonZeroU32::new(hash as u32).unwrap_or(NonZeroU32::MIN))
    }

    pub fn absorb(&mut self, other: &Self) {
        self.count += other.count;
        (self.first_ms, self.last_ms) = (self.first_ms.min(other.first_ms), self.last_ms.max(other.last_ms));
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Graves(pub BTreeMap<GraveId, Grave>);

impl Graves {
    pub fn add(&mut self, grave: Grave) -> GraveId {
        let id = grave.id();
        self.0.entry(id).and_modify(|found| found.absorb(&grave)).or_insert(grave);
        id
    }

    /// What one message adds to its group.
    pub fn share(&self, id: Option<GraveId>) -> Option<Grave> {
        self.0.get(&id?).map(|grave| Grave { count: 1, ..grave.clone() })
    }

    pub fn remove(&mut self, id: GraveId) -> Option<Grave> {
        let (share, grave) = (self.share(Some(id)), self.0.get_mut(&id)?);
        grave.count -= 1;
        if grave.count == 0 {
            self.0.remove(&id);
        }
        share
    }
}
