use std::collections::BTreeMap;

use super::{Consumer, Finding, Kind, Place, State, models};

models! {
    /// A queue or a stream, in figures.
    pub struct Destination {
        pub name: String,
        pub kind: Kind,
        pub host: String,
        /// For a subscription: its topic.
        pub topic: Option<String>,
        /// What has not been consumed, parked messages aside. For a stream, by the group that is furthest behind.
        pub pending: u64,
        /// All that a listing shows.
        pub messages: u64,
        /// A message may be in several states. Those with none are left out.
        pub states: BTreeMap<State, u64>,
        pub parked: u64,
        pub dead_letters: u64,
        /// For a stream, the connected members of its groups.
        pub consumers: usize,
        /// These two count since the broker started.
        pub enqueued: u64,
        pub dequeued: u64,
        /// What its messages take on disk. One that went to several places counts in each.
        pub bytes: u64,
        pub paused: Vec<Flow>,
    }

    pub struct DestinationDetail {
        #[serde(flatten)]
        pub summary: Destination,
        /// The settings in force. `null` if only parked messages are left of it.
        pub settings: serde_json::Value,
        /// The policies that cover it, the most specific last.
        pub policies: Vec<String>,
        pub oldest_ms: Option<u64>,
        pub findings: Vec<Finding>,
        pub consumer_list: Vec<Consumer>,
        pub bindings: Vec<Binding>,
        pub groups: Vec<GroupStream>,
        pub partitions: Vec<PartitionRange>,
    }

    pub struct PartitionRange {
        pub partition: u32,
        pub first_offset: u64,
        pub end_offset: u64,
    }

    #[derive(Copy, PartialEq, Eq)]
    #[serde(rename_all = "kebab-case")]
    pub enum Flow {
        Production,
        Insertion,
        Consumption,
    }

    #[serde(deny_unknown_fields)]
    pub struct NewDestination {
        pub name: String,
        pub host: Option<String>,
        /// Makes it a stream.
        pub partitions: Option<u32>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Pausing {
        pub place: Place,
        /// The default is consumption.
        pub flows: Option<Vec<Flow>>,
    }

    /// Messages that have been deleted, and can be brought back.
    pub struct Deletion {
        pub id: u64,
        pub description: String,
        pub messages: u64,
        pub time_ms: u64,
        pub final_ms: u64,
    }

    pub struct Topic {
        pub name: String,
        pub host: String,
        /// In its subscriptions and streams.
        pub pending: u64,
        pub consumers: usize,
        pub enqueued: u64,
        pub dequeued: u64,
        pub subscriptions: Vec<Place>,
        pub streams: Vec<Place>,
    }

    pub struct Exchange {
        pub name: String,
        pub host: String,
        pub kind: String,
        pub durable: bool,
        pub bindings: usize,
    }

    pub struct Binding {
        pub exchange: String,
        pub destination: String,
        /// `queue` or `exchange`.
        pub destination_kind: String,
        pub key: String,
        /// Headers that must match, and selectors.
        pub conditions: Vec<String>,
    }

    /// A consumer group.
    pub struct Group {
        pub name: String,
        pub host: String,
        pub lag: u64,
        pub disabled: bool,
        pub members: Vec<GroupMember>,
        pub streams: Vec<GroupStream>,
        pub findings: Vec<Finding>,
    }

    pub struct GroupMember {
        pub name: String,
        pub connection: u64,
        pub broadcasting: bool,
        /// Its filter for each stream.
        pub subscriptions: BTreeMap<String, String>,
    }

    /// One group in one stream.
    pub struct GroupStream {
        pub group: String,
        pub stream: String,
        /// Leaves out what its tag filter passes over.
        pub lag: u64,
        pub partitions: Vec<GroupPartition>,
    }

    pub struct GroupPartition {
        pub partition: u32,
        /// The first that it has not finished with.
        pub offset: Option<u64>,
        pub pulled_offset: u64,
        pub end_offset: u64,
        pub lag: u64,
        /// When the offset last moved, or was first waited for.
        pub moved_ms: Option<u64>,
        pub lock_holder: Option<String>,
        /// Set while the holder is not connected.
        pub lock_lapses_ms: Option<u64>,
        /// Messages that one member's filter passed over, though another wanted them.
        pub skipped: u64,
    }

    /// Give one of `time_ms`, `offset` and `to`.
    #[serde(deny_unknown_fields)]
    pub struct Reset {
        pub group: String,
        pub stream: String,
        pub host: Option<String>,
        /// The default is all.
        pub partition: Option<u32>,
        pub time_ms: Option<u64>,
        pub offset: Option<u64>,
        pub to: Option<End>,
    }

    #[derive(Copy)]
    #[serde(rename_all = "kebab-case")]
    pub enum End {
        Start,
        End,
    }
}
