//! What can be said about a queue, an exchange or a binding.
//!
//! These are stored by field name, so a new field needs only a default.

use std::collections::BTreeMap;
use std::sync::Arc;

use plaitmq_message::{Name, Value};
use plaitmq_store::Tier;
use serde::{Deserialize, Serialize};

use crate::ClientId;

/// What a client said when it declared something, in its protocol's own words. A later declaration
/// is compared with this alone.
pub type Declaration = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueSettings {
    /// `None` if the queue came to be by being used.
    pub declaration: Option<Declaration>,
    pub is_durable: bool,
    /// Keeps even transient messages over a restart.
    pub persists_all: bool,
    /// Belongs to this client alone, and goes when it does.
    #[serde(skip)]
    pub owner: Option<ClientId>,
    /// Goes when its last consumer does.
    pub is_auto_delete: bool,
    /// Goes when it has had no consumer and no other use for this long.
    pub unused_ms_max: Option<u64>,

    /// Higher priorities rank as this one. Without it, priority changes nothing.
    pub priority_max: Option<u8>,
    /// The rank of a message that has no priority.
    pub default_priority: u8,
    /// Only the earliest consumer gets messages.
    pub has_single_active_consumer: bool,

    pub time_to_live_ms: Option<u64>,
    /// These two count the messages that no consumer holds.
    pub length_max: Option<u64>,
    pub body_bytes_max: Option<u64>,
    pub overflow: Overflow,
    /// How many times a message may come back before it is a dead letter.
    pub failures_max: Option<u32>,
    pub dead_letter_exchange: Option<Arc<str>>,
    /// In place of a dead letter's own keys.
    pub dead_letter_key: Option<Arc<str>>,
}

/// What a full queue does with one more message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Overflow {
    /// Takes it, and gives up the oldest of the lowest priority.
    #[default]
    DropLeastUrgent,
    Refuse,
    RefuseAndDeadLetter,
}

impl QueueSettings {
    #[inline]
    pub(crate) fn tier(&self) -> Tier {
        tier(self.is_durable && self.owner.is_none())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExchangeKind {
    /// The key is the name of a queue.
    QueueName,
    #[default]
    Direct,
    Fanout,
    Topic,
    Headers,
    /// Picks one destination by a hash of this property, or else of the routing key. A binding's
    /// key is its weight.
    ConsistentHash(Option<Name<'static>>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExchangeSettings {
    pub kind: ExchangeKind,
    pub is_durable: bool,
    /// Goes when its last binding does.
    pub is_auto_delete: bool,
    /// Clients may not publish to it.
    pub is_internal: bool,
    /// Holds a message for its delay before routing it.
    pub is_delaying: bool,
    /// Gets what no binding matches.
    pub alternate: Option<Arc<str>>,
}

/// What a binding asks of a message.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Pattern {
    pub key: Box<str>,
    /// For a headers exchange. A void value asks only that the header be there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, Value<'static>)>,
    /// One of the headers is enough.
    pub needs_any: bool,
    /// Whatever else the client said. It only tells one binding from another.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<(String, Value<'static>)>,
}

impl From<&str> for Pattern {
    fn from(key: &str) -> Self {
        Self { key: key.into(), ..Self::default() }
    }
}

#[inline]
pub(crate) fn tier(is_durable: bool) -> Tier {
    if is_durable { Tier::Durable } else { Tier::Transient }
}
