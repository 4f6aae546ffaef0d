//! Ids are never used twice in a run, so a stale one finds nothing instead of something else.

use serde::{Deserialize, Serialize};

/// For keys that we choose ourselves. Its order is the same in every run.
pub type IdMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

/// For keys that clients choose. Its order must never reach the journal.
pub(crate) type NameMap<V> = foldhash::HashMap<std::sync::Arc<str>, V>;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);
    )*};
}

ids! {
    /// A virtual host.
    HostId,
    QueueId,
    ExchangeId,
    StreamId,
    /// A connection.
    ClientId,
    /// A scope within a client that numbers deliveries and holds them until they are settled.
    ChannelId,
    ConsumerId,
    TransactionId,
    /// What one deletion has removed.
    BinId,
}

impl QueueId {
    pub(crate) const NONE: Self = Self(0);
}

impl ChannelId {
    pub(crate) const NONE: Self = Self(0);
}
