//! What has gone wrong with a message. One that simply gets consumed has none of this.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// Why a message left a queue without being consumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Rejected,
    Expired,
    LengthLimit,
    DeliveryLimit,
    /// It cannot be put into its consumer's protocol.
    Unconvertible,
    Operator,
}

/// What a message died in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Queue,
    DurableSubscription,
    /// One that lasts as long as its consumer.
    Subscription,
    /// The name is that of the stream through which a consumer group retries.
    Group,
}

/// How a message became a dead letter. All but the count is as it was the first time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Death<'a> {
    pub source: Source,
    pub queue: &'a str,
    pub cause: Cause,
    pub count: u64,
    /// Whether the message had never died before.
    pub is_first: bool,
    pub wall_ms: u64,
    pub exchange: &'a str,
    pub routing_keys: Vec<&'a str>,
    pub time_to_live_ms: Option<u64>,
}

impl<'a> Death<'a> {
    pub fn routing_key(&self) -> &'a str {
        self.routing_keys.first().copied().unwrap_or_default()
    }

    /// The topic through which it had come, unless it was sent to its queue.
    pub fn topic(&self) -> Option<&'a str> {
        (self.source != Source::Queue).then(|| self.routing_key())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Happening<'a> {
    pub wall_ms: u64,
    pub what: What,
    /// The queue, or the group's stream.
    pub place: &'a str,
    /// The consumer or the operator.
    #[serde(borrow)]
    pub who: Cow<'a, str>,
    /// The client's error, or an operator's target.
    pub detail: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum What {
    /// The consumer asked for it to come again.
    Returned,
    /// The consumer's channel or connection ended while it held the message.
    Abandoned,
    Rejected,
    /// A client that redelivers by itself has given up, after so many tries if it says.
    GivenUp {
        deliveries: Option<u32>,
    },
    NotConverted,
    Died(Cause),
    /// An operator took it from its consumer.
    Released,
    Edited,
    Retried,
    Moved,
    Copied,
}

/// What a JMS message shows only while it is a dead letter.
pub const DEAD_LETTER_PROPERTIES: [&str; 4] = [
    "originalExpiration",
    "dlqDeliveryFailureCause",
    "originalDeliveryMode",
    "JMS_BEA_DeliveryFailureReason",
];

/// An error's text is cut here.
pub const DETAIL_BYTES_MAX: usize = 4096;
