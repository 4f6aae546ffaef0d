use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{Place, models};

models! {
    #[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "kebab-case")]
    pub enum State {
        Visible,
        Send,
        Receive,
        Transaction,
        Ordered,
        Delayed,
        Expired,
        RedeliveryCountExceeded,
        Paused,
        /// For a cause that has no state of its own.
        Parked,
        /// These two only in a stream.
        Consumed,
        Filtered,
    }

    pub struct Message {
        /// Within its place. It changes when the message moves.
        pub id: String,
        pub place: Place,
        pub state: Vec<State>,
        /// What it waits for, and what would free it.
        pub why: String,
        /// What an operator can do to free it: a job's action, `resume` or `transaction`.
        pub remedy: Option<String>,
        /// A string if it is text. Otherwise its decoded value, or `{"base64": …}`.
        pub body: Value,
        /// `text`, `map`, `java-object`, `bytes` or `unreadable`.
        pub body_type: String,
        pub body_bytes: usize,
        pub body_truncated: bool,
        /// The body in one line.
        pub summary: String,
        /// The application's own.
        pub properties: Map<String, Value>,
        /// Such as `message_id` and `correlation_id`.
        pub headers: Map<String, Value>,
        /// The one in which it was sent.
        pub protocol: String,
        /// Stays the same for life.
        pub handle: u64,
        pub exchange: String,
        pub routing_key: String,
        pub persistent: bool,
        pub priority: Option<u8>,
        pub unit_of_order: Option<String>,
        pub group: Option<String>,
        pub stored_ms: u64,
        pub expires_ms: Option<u64>,
        /// Deliveries here that came to nothing.
        pub failures: u32,
        /// The connection that holds it.
        pub connection: Option<u64>,
        pub transaction: Option<u64>,
        pub dead_letter: Option<DeadLetter>,
        pub history: Vec<Event>,
        /// In a stream: where each consumer group stands with it.
        pub groups: BTreeMap<String, GroupStanding>,
    }

    pub struct GroupStanding {
        pub state: Vec<State>,
        pub why: String,
    }

    pub struct DeadLetter {
        /// The queue, the subscription or the group in which it failed.
        pub origin: String,
        pub topic: Option<String>,
        pub cause: String,
        pub reason: String,
        /// As the client sent it.
        pub error: Option<String>,
        /// Since it was last sent or retried, a client's own redeliveries included.
        pub attempts: u32,
        pub died_ms: u64,
    }

    pub struct Event {
        pub time_ms: u64,
        /// `returned`, `abandoned`, `rejected`, `given-up`, `not-converted`, `died`, `released`,
        /// `edited`, `retried`, `moved` or `copied`.
        pub what: String,
        pub place: String,
        pub who: Option<String>,
        pub detail: Option<String>,
        pub text: String,
    }

    /// Which messages. Each field that is given narrows them.
    #[derive(Default, utoipa::IntoParams)]
    #[into_params(parameter_in = Query)]
    #[serde(default, deny_unknown_fields)]
    pub struct Choice {
        /// A queue or a stream. It may be left out for dead letters.
        pub name: Option<String>,
        pub kind: Option<super::Kind>,
        pub host: Option<String>,
        /// Only what the dead-letter inbox shows.
        pub dead_letters: bool,
        /// Only one of its groups.
        pub dead_letter_group: Option<String>,
        /// Separated by commas.
        pub ids: Option<String>,
        pub state: Option<State>,
        /// A JMS selector, which may also use `JMS_BEA_State`.
        pub selector: Option<String>,
        /// In the decoded body or in a property, in any ASCII letter case.
        pub text: Option<String>,

        /// For a listing: where to go on.
        pub cursor: Option<String>,
        /// For a listing: how many at the most. The default is 50, and the highest 1,000.
        pub limit: Option<usize>,
        /// For a listing: where to cut each body, in bytes. The default is 16,384.
        pub body_limit: Option<usize>,
    }

    /// A search gives what it has found after a tenth of a second, so a page may be short or empty
    /// and still have a `next`.
    pub struct MessagePage {
        pub messages: Vec<Message>,
        pub next: Option<String>,
        /// How many this request looked at, and how many there are to look at in all.
        pub scanned: u64,
        pub total: u64,
        /// Those that are damaged on disk.
        pub unreadable: Vec<super::Skipped>,
    }

    pub struct DeadLetterGroup {
        pub id: String,
        pub host: String,
        pub origin: String,
        /// `queue`, `subscription` or `group`.
        pub origin_kind: String,
        pub topic: Option<String>,
        pub cause: String,
        pub reason: String,
        pub count: u64,
        pub parked: u64,
        pub first_ms: u64,
        pub last_ms: u64,
        pub held_in: Vec<Place>,
        /// The summary of its first message, and that one's error.
        pub example: Option<String>,
        pub error: Option<String>,
    }

    /// A message that an operator writes.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct Draft {
        /// A string is text, and anything else is sent as JSON.
        pub body: Option<Value>,
        pub body_base64: Option<String>,
        pub properties: Map<String, Value>,
        /// Such as `message_id`, `correlation_id`, `reply_to`, `type` and `content_type`.
        pub headers: Map<String, Value>,
        /// The default is true.
        pub persistent: Option<bool>,
        pub priority: Option<u8>,
        pub time_to_live_ms: Option<u64>,
        pub delay_ms: Option<u64>,
        pub unit_of_order: Option<String>,
        pub group: Option<String>,
    }

    /// Give one of `to`, `topic` and `exchange`.
    #[serde(deny_unknown_fields)]
    pub struct Publication {
        pub to: Option<Place>,
        pub topic: Option<String>,
        pub exchange: Option<String>,
        pub routing_key: Option<String>,
        /// Of the topic or the exchange.
        pub host: Option<String>,
        pub message: Draft,
    }

    pub struct Stored {
        pub messages: u64,
    }

    #[serde(deny_unknown_fields)]
    pub struct Edit {
        pub place: Place,
        pub id: String,
        /// Replaces a body that is text.
        pub body: Option<String>,
        /// Each replaces the property of its name, and `null` removes it.
        #[serde(default)]
        pub properties: Map<String, Value>,
        /// The default is where it failed.
        pub to: Option<Place>,
    }
}

impl State {
    pub const ALL: [Self; 12] = [
        Self::Visible,
        Self::Send,
        Self::Receive,
        Self::Transaction,
        Self::Ordered,
        Self::Delayed,
        Self::Expired,
        Self::RedeliveryCountExceeded,
        Self::Paused,
        Self::Parked,
        Self::Consumed,
        Self::Filtered,
    ];
}

impl From<&Place> for Choice {
    fn from(place: &Place) -> Self {
        Self { name: Some(place.name.clone()), kind: place.kind, host: place.host.clone(), ..Self::default() }
    }
}

/// The name by which the API knows a variant of one of its enums.
pub fn word(variant: &impl serde::Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(Into::into)).unwrap_or_default()
}
