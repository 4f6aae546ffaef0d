//! Queues, streams, topics and consumer groups.

use std::time::UNIX_EPOCH;

use anyhow::Result;
use clap::{Args, Subcommand};
use plaitmq_admin::model::{self, *};

use crate::Context;
use crate::choice::{Destination, variant};
use crate::terminal::{Column, bytes, counts, messages, or_blank, words};

#[derive(Subcommand)]
pub enum Command {
    /// List queues, subscriptions and streams, with their messages by state
    Queues(Listing),
    /// List topics
    Topics(Listing),
    /// List AMQP exchanges
    Exchanges(Listing),
    /// Say why a queue, a stream or a consumer group is not moving
    Why(Destination),
    /// Stop a queue's consumption, or its production or insertion, until it is resumed
    Pause(Flows),
    /// End a pause
    Resume(Flows),
    /// Create a queue or a stream
    Create {
        name: String,
        /// Make it a stream with so many partitions
        #[arg(long)]
        partitions: Option<u32>,
    },
    /// Delete a queue or a stream, with its messages
    Remove(Destination),
    /// Delete all of a queue's messages that nobody holds
    Purge(Destination),
    /// List consumer groups with their lag, or change one
    Groups {
        #[command(subcommand)]
        change: Option<GroupChange>,
    },
}

#[derive(Args)]
pub struct Listing {
    /// Only those whose names hold this
    search: Option<String>,
    /// A figure to sort by, the highest first, such as `pending`
    #[arg(long)]
    sort: Option<String>,
}

#[derive(Args)]
pub struct Flows {
    #[command(flatten)]
    destination: Destination,
    /// New sends are refused
    #[arg(long)]
    production: bool,
    /// Nothing new becomes visible, from commits and delays either
    #[arg(long)]
    insertion: bool,
    /// Nothing is delivered; the default
    #[arg(long)]
    consumption: bool,
}

#[derive(Subcommand)]
pub enum GroupChange {
    /// Move a group in a stream
    Reset {
        group: String,
        stream: String,
        #[command(flatten)]
        position: Position,
        /// Only in this partition
        #[arg(long)]
        partition: Option<u32>,
    },
    /// Forget a group that has no members
    Delete { group: String },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Position {
    /// `start` or `end`
    #[arg(long, value_parser = variant::<End>)]
    to: Option<End>,
    /// The first message from this time in UTC, such as 2027-01-31T08:00:00Z
    #[arg(long)]
    time: Option<humantime::Timestamp>,
    /// The offset of the next message to read
    #[arg(long)]
    offset: Option<u64>,
}

const QUEUES: &[Column<model::Destination>] = &[
    ("NAME", |queue| queue.name.clone()),
    ("KIND", |queue| word(&queue.kind)),
    ("VHOST", |queue| queue.host.clone()),
    ("PENDING", |queue| queue.pending.to_string()),
    ("CONSUMERS", |queue| queue.consumers.to_string()),
    ("IN", |queue| queue.enqueued.to_string()),
    ("OUT", |queue| queue.dequeued.to_string()),
    ("SIZE", |queue| bytes(queue.bytes)),
    ("STATES", |queue| counts(&queue.states)),
    ("PAUSED", |queue| words(&queue.paused)),
];

const TOPICS: &[Column<Topic>] = &[
    ("NAME", |topic| topic.name.clone()),
    ("VHOST", |topic| topic.host.clone()),
    ("SUBSCRIPTIONS", |topic| topic.subscriptions.len().to_string()),
    ("STREAMS", |topic| topic.streams.len().to_string()),
    ("PENDING", |topic| topic.pending.to_string()),
    ("CONSUMERS", |topic| topic.consumers.to_string()),
    ("IN", |topic| topic.enqueued.to_string()),
    ("OUT", |topic| topic.dequeued.to_string()),
];

const EXCHANGES: &[Column<Exchange>] = &[
    ("NAME", |exchange| exchange.name.clone()),
    ("VHOST", |exchange| exchange.host.clone()),
    ("TYPE", |exchange| exchange.kind.clone()),
    ("DURABLE", |exchange| exchange.durable.to_string()),
    ("BINDINGS", |exchange| exchange.bindings.to_string()),
];

const GROUPS: &[Column<Group>] = &[
    ("NAME", |group| group.name.clone()),
    ("MEMBERS", |group| group.members.len().to_string()),
    ("LAG", |group| group.lag.to_string()),
    ("BY STREAM", |group| counts(group.streams.iter().map(|reading| (&reading.stream, &reading.lag)))),
    ("WHY", |group| or_blank(&group.findings.first().map(|finding| &finding.text))),
];

pub(crate) const FINDINGS: &[Column<Finding>] = &[
    ("LEVEL", |finding| word(&finding.severity)),
    ("ABOUT", |finding| {
        or_blank(&finding.group.as_ref().or(finding.place.as_ref().map(|place| &place.name)))
    }),
    ("WHY", |finding| finding.text.clone()),
];

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        let Context { api, terminal, host } = context;
        match self {
            Self::Queues(listing) => listing.show(context, "queues", QUEUES, |queue| &queue.host),
            Self::Topics(listing) => listing.show(context, "topics", TOPICS, |topic| &topic.host),
            Self::Exchanges(listing) => {
                listing.show(context, "exchanges", EXCHANGES, |exchange| &exchange.host)
            }
            Self::Why(destination) => {
                terminal.table(&api.get::<Vec<_>>("why", destination.place(context))?, FINDINGS)
            }
            Self::Pause(flows) => flows.send(context, "queue/pause"),
            Self::Resume(flows) => flows.send(context, "queue/resume"),
            Self::Create { name, partitions } => {
                let created: DestinationDetail =
                    api.post("queues", NewDestination { name, host: host.clone(), partitions })?;
                terminal.report(
                    &created,
                    &format!("Created the {} {}.", word(&created.summary.kind), created.summary.name),
                )
            }
            Self::Remove(destination) => {
                let place = destination.place(context);
                let doomed = api.get::<DestinationDetail>("queue", &place)?.summary;
                let finality = if doomed.kind == Kind::Stream { ", for good" } else { "" };
                terminal.confirm(&format!(
                    "Delete {} and its {}{finality}?",
                    doomed.name,
                    messages(doomed.messages)
                ))?;
                let deletion: Option<Deletion> = api.delete("queue", &place)?;
                let undoing = deletion.as_ref().map(|deletion| how_to_undo(deletion.id));
                terminal.report(&deletion, &format!("Deleted {}.{}", doomed.name, or_blank(&undoing)))
            }
            Self::Purge(destination) => {
                let place = destination.place(context);
                let queue = api.get::<DestinationDetail>("queue", &place)?.summary;
                terminal.confirm(&format!(
                    "Purge {}, which has {}?",
                    queue.name,
                    messages(queue.messages)
                ))?;
                let deletion: Deletion = api.post("queue/purge", place)?;
                terminal.report(
                    &deletion,
                    &format!("Deleted {}.{}", messages(deletion.messages), how_to_undo(deletion.id)),
                )
            }
            Self::Groups { change: None } => {
                Listing { search: None, sort: None }.show(context, "groups", GROUPS, |group| &group.host)
            }
            Self::Groups { change: Some(change) } => change.run(context),
        }
    }
}

pub(crate) fn how_to_undo(deletion: u64) -> String {
    format!(" For an hour, `plaitmq undo {deletion}` takes this back.")
}

impl Listing {
    fn show<T>(
        self,
        context: &Context,
        path: &str,
        columns: &[Column<T>],
        host_of: fn(&T) -> &String,
    ) -> Result<()>
    where
        T: serde::Serialize + serde::de::DeserializeOwned,
    {
        let slicing = Slicing {
            descending: self.sort.is_some(),
            search: self.search,
            sort: self.sort,
            ..Slicing::default()
        };
        let mut items = context.api.get::<Slice<T>>(path, slicing)?.items;
        items.retain(|item| context.host.as_ref().is_none_or(|host| host == host_of(item)));
        context.terminal.table(&items, columns)
    }
}

impl Flows {
    fn send(self, context: &Context, path: &str) -> Result<()> {
        let flags = [
            (self.production, Flow::Production),
            (self.insertion, Flow::Insertion),
            (self.consumption, Flow::Consumption),
        ];
        let flows: Vec<_> = flags.into_iter().filter_map(|(is_set, flow)| is_set.then_some(flow)).collect();
        let pausing =
            Pausing { place: self.destination.place(context), flows: (!flows.is_empty()).then_some(flows) };
        let queue = context.api.post::<DestinationDetail>(path, pausing)?.summary;
        let paused = if queue.paused.is_empty() { "nothing".into() } else { words(&queue.paused) };
        context.terminal.report(&queue, &format!("Paused on {}: {paused}.", queue.name))
    }
}

impl GroupChange {
    fn run(self, Context { api, terminal, host }: &Context) -> Result<()> {
        match self {
            Self::Reset { group, stream, position: Position { to, time, offset }, partition } => {
                terminal
                    .confirm(&format!("Move {group} in {stream}, so that it skips or repeats messages?"))?;
                let time_ms = time
                    .map(|time| time.duration_since(UNIX_EPOCH))
                    .transpose()?
                    .map(|since| since.as_millis() as u64);
                let moved: GroupStream = api.post(
                    "group/reset",
                    Reset { group, stream, host: host.clone(), partition, time_ms, offset, to },
                )?;
                terminal.report(
                    &moved,
                    &format!("{} has {} to read in {}.", moved.group, messages(moved.lag), moved.stream),
                )
            }
            Self::Delete { group } => {
                terminal.confirm(&format!("Forget the group {group} and its offsets?"))?;
                let group: Group = api.delete("group", Named { name: group, host: host.clone() })?;
                terminal.report(&group, &format!("Deleted the group {}.", group.name))
            }
        }
    }
}
