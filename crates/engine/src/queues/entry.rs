//! A queue's reference to a message, and its place in the queue.

use std::num::NonZeroU64;

use plaitmq_store::{Location, NEVER, Tier, Value};
use serde::{Deserialize, Serialize};

use crate::GraveId;
use crate::queues::units::Unit;

/// Highest priority level first, then oldest first. A message keeps its rank while a consumer
/// holds it, and so returns to where it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Rank(pub(crate) u64);

impl Rank {
    const POSITION_BITS: u32 = 56;
    pub(crate) const FIRST: Self = Self(0);

    #[inline]
    pub(crate) fn new(level: u8, position: u64) -> Self {
        Self(u64::from(!level) << Self::POSITION_BITS | position & ((1 << Self::POSITION_BITS) - 1))
    }

    pub(crate) fn level(self) -> u8 {
        !((self.0 >> Self::POSITION_BITS) as u8)
    }

    #[inline]
    pub fn position(self) -> u64 {
        self.0 & ((1 << Self::POSITION_BITS) - 1)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub(crate) struct Flags: u8 {
        /// Other entries refer to the same record.
        const SHARED = 1;
        /// Its sender asked for it to survive a restart, whether or not this queue does.
        const PERSISTENT = 1 << 1;
        /// It has yet to be routed, which happens when it is due.
        const WITHHELD = 1 << 2;
        /// Its unit is a group, which sticks to one consumer.
        const GROUPED = 1 << 3;
        const ENDS_GROUP = 1 << 4;
        const DEAD_LETTER = 1 << 5;
        const HAS_NOTE = 1 << 6;
    }
}

/// Times are since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub location: Location,
    pub body_bytes: u32,
    pub expires_ms: Option<NonZeroU64>,
    pub not_before_ms: Option<NonZeroU64>,
    pub unit: Option<Unit>,
    /// Its group in the dead-letter inbox.
    pub grave: Option<GraveId>,
    /// Deliveries that ended without an acknowledgement.
    pub failures: u16,
    /// Those of them that prove nothing against it, since others were lost with it.
    pub excused: u8,
    pub flags: Flags,
}

impl Entry {
    #[inline]
    pub fn tier(&self) -> Tier {
        self.location.tier()
    }

    #[inline]
    pub fn is(&self, flag: Flags) -> bool {
        self.flags.contains(flag)
    }

    /// Consumers keep failing while they hold it among others.
    #[inline]
    pub fn is_suspect(&self) -> bool {
        self.excused >= 2
    }
}

impl Value for Entry {
    #[inline]
    fn due_ms(&self) -> u64 {
        let ms = |time: Option<NonZeroU64>| time.map_or(NEVER, NonZeroU64::get);
        ms(self.expires_ms).min(ms(self.not_before_ms))
    }

    fn reference(&self) -> Option<(Location, bool)> {
        Some((self.location, self.is(Flags::SHARED)))
    }
}

/// A time for an entry.
#[inline]
pub(crate) fn at(wall_ms: u64) -> Option<NonZeroU64> {
    NonZeroU64::new(wall_ms.max(1))
}
