//! Counts and conditions, for those who watch the broker. Asking changes nothing.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use plaitmq_message::{Cause, Selector};

use crate::routing::exchange::Binding;
use crate::streams::stream::partition_mut;
use crate::{
    ClientId, Destination, Engine, ExchangeId, ExchangeSettings, Filter, Grave, HostId, IdMap, Identity,
    Partition, Pattern, QueueId, QueueSettings, Site, SiteKind, TransactionId,
};

/// Lag is counted exactly over this many messages, and beyond them in proportion.
const LAG_SAMPLE: usize = 20_000;

/// Why a message was dropped without being consumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DropReason {
    Unroutable,
    Rejected,
    Expired,
    LengthLimit,
    /// It was a dead letter, and a policy discards those.
    Discarded,
    /// Or deleted, alone or with its queue.
    Purged,
    /// A stream had kept it long enough.
    Retention,
    /// A hard limit took it from a stream before some group had consumed it.
    ForcedSkip,
    /// One member of a group filtered it out, though another wanted it. Its stream still has it.
    Skipped,
}

impl DropReason {
    pub const ALL: [Self; 9] = [
        Self::Unroutable,
        Self::Rejected,
        Self::Expired,
        Self::LengthLimit,
        Self::Discarded,
        Self::Purged,
        Self::Retention,
        Self::ForcedSkip,
        Self::Skipped,
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub ready: u64,
    /// Behind another of their unit or group.
    pub blocked: u64,
    /// All members of units and groups, wherever they stand.
    pub ordered: u64,
    /// Scheduled ones too.
    pub delayed: u64,
    /// By consumers or by transactions.
    pub held: u64,
    pub parked: u64,
    /// In a stream.
    pub retained: u64,
    pub consumers: usize,
    /// Of the messages' records. One that is in several sites counts in each.
    pub bytes: u64,
    pub waiting_body_bytes: u64,
    /// Since the broker started.
    pub enqueued: u64,
    pub dequeued: u64,
}

impl Counts {
    /// Those that only wait for a consumer.
    pub fn waiting(&self) -> u64 {
        self.ready + self.blocked
    }

    /// All that a listing shows, but for sends that are only in memory.
    pub fn listed(&self) -> u64 {
        self.waiting() + self.delayed + self.held + self.parked + self.retained
    }
}

/// How many messages of a queue or an annex wait for transactions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uncommitted {
    /// These are in no other count.
    pub sent: u64,
    /// These two are among the held.
    pub prepared: u64,
    pub received: u64,
}

pub struct ConsumerInfo {
    pub name: String,
    pub client: ClientId,
    pub identity: Identity,
    pub site: Site,
    pub prefetch: Option<u32>,
    pub held: u32,
    pub priority: i32,
    pub selector: Option<Arc<Selector>>,
    pub condition: Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Ready,
    AtPrefetch,
    /// Its connection does not take what it is sent.
    NotReading,
    /// Another gets all of the queue's messages.
    StandingBy,
    Isolating,
    Benched,
}

pub struct ClientInfo {
    pub id: ClientId,
    pub identity: Identity,
    pub since_ms: u64,
    pub consumers: usize,
    pub held: usize,
    pub groups: Vec<Arc<str>>,
}

pub struct TransactionInfo {
    pub id: TransactionId,
    pub name: Option<Arc<str>>,
    pub owner: Option<(ClientId, Identity)>,
    pub since_ms: u64,
    pub is_prepared: bool,
    /// Who is asked for its outcome, whether any of them is connected, and how often they were.
    pub inquiry: Option<(Arc<str>, bool, u32)>,
    pub sent: usize,
    pub received: usize,
}

pub struct ExchangeInfo<'a> {
    pub host: HostId,
    pub name: &'a Arc<str>,
    pub settings: &'a ExchangeSettings,
    pub bindings: usize,
}

pub struct BindingInfo<'a> {
    pub exchange: &'a Arc<str>,
    pub destination: &'a Arc<str>,
    pub is_to_queue: bool,
    pub pattern: &'a Pattern,
}

pub struct TopicInfo {
    pub host: HostId,
    pub name: Arc<str>,
    pub subscriptions: Vec<Site>,
    pub streams: Vec<Site>,
    pub enqueued: u64,
    /// By subscriptions that have ended.
    pub dequeued_earlier: u64,
}

/// One group's place in one partition. Times are since the Unix epoch.
#[derive(Clone)]
pub struct CursorInfo {
    pub available: Range<u64>,
    pub offset: Option<u64>,
    pub pulled_below: u64,
    pub moved_ms: Option<u64>,
    pub read_ms: Option<u64>,
    pub lock: Option<LockInfo>,
    /// The filter with which it has read from each of these offsets on.
    pub filters: Vec<(u64, Filter)>,
    pub skipped: u64,
}

#[derive(Clone)]
pub struct LockInfo {
    pub owner: Arc<str>,
    pub is_connected: bool,
    pub lapses_ms: u64,
}

impl Engine {
    pub fn queue_site(&self, id: QueueId) -> &Site {
        &self.queues[&id].site
    }

    /// Those in force.
    #[inline]
    pub fn queue_settings(&self, id: QueueId) -> &QueueSettings {
        &self.queues[&id].settings
    }

    /// Leaves out what is parked, and a stream's own messages.
    pub fn queue_counts(&self, id: QueueId) -> Counts {
        let queue = &self.queues[&id];
        let messages = &queue.messages;
        Counts {
            ready: messages.ready.len(),
            blocked: messages.units.blocked.len(),
            ordered: messages.units.chains.len(),
            delayed: messages.delayed.len() + messages.withheld.len(),
            held: messages.held.len() as u64,
            consumers: queue.consumers.len(),
            bytes: messages.record_bytes(),
            waiting_body_bytes: messages.waiting_body_bytes(),
            enqueued: queue.enqueued,
            dequeued: queue.dequeued,
            ..Counts::default()
        }
    }

    pub fn counts(&self, site: &Site) -> Counts {
        let mut counts = self.site_queue(site).map(|id| self.queue_counts(id)).unwrap_or_default();
        if let Some(lot) = self.lots.get(site) {
            (counts.parked, counts.bytes) =
                (lot.messages.len(), counts.bytes + lot.record_bytes.iter().sum::<u64>());
        }
        if let Some(stream) = self.stream_of(site) {
            counts.retained = stream.partitions.iter().map(|partition| partition.entries.len()).sum();
            (counts.enqueued, counts.dequeued) = (stream.enqueued, stream.dequeued);
            counts.bytes += stream.bytes();
        }
        counts
    }

    /// The sites that hold messages or have had some.
    pub fn used_sites(&self) -> impl Iterator<Item = (&Site, Counts)> {
        let queues = self.queues.values();
        let used = queues.filter(|queue| {
            queue.site.kind == SiteKind::Stream || queue.enqueued > 0 || queue.messages.record_bytes() > 0
        });
        used.map(|queue| (&queue.site, self.counts(&queue.site)))
    }

    /// How many messages have come to queues and streams since the broker started, and how many
    /// have left queues or been committed by groups.
    pub fn throughput(&self) -> (u64, u64) {
        let queues = self.queues.values().map(|queue| (queue.enqueued, queue.dequeued));
        let streams = self.streams.values().map(|stream| (stream.enqueued, stream.dequeued));
        queues.chain(streams).fold(self.upkeep.past_throughput, |(came, left), (enqueued, dequeued)| {
            (came + enqueued, left + dequeued)
        })
    }

    /// How many of a site's parked messages, and of a stream's dead letters, died of a cause.
    pub fn dead_of(&self, site: &Site, cause: Cause) -> u64 {
        let parked = self.lots.get(site).into_iter().flat_map(|lot| &lot.graves);
        let graves = parked
            .chain(self.stream_of(site).map(|stream| &stream.graves))
            .flat_map(|graves| graves.0.values());
        graves.filter(|grave| grave.cause == cause).map(|grave| grave.count).sum()
    }

    /// In order. [`Engine::graves`] may still show nothing of one.
    pub fn sites_with_graves(&self) -> Vec<Site> {
        let queues = self
            .queues
            .values()
            .filter(|queue| queue.messages.graves.iter().any(|graves| !graves.0.is_empty()));
        let streams =
            self.streams.values().filter(|stream| !stream.is_deleted && !stream.graves.0.is_empty());
        let sites =
            queues.map(|queue| &queue.site).chain(streams.map(|stream| &stream.site)).chain(self.lots.keys());
        sites.cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Whether consumers hold messages of more than one priority.
    pub fn holds_mixed_priorities(&self, id: QueueId) -> bool {
        let held =
            self.queues[&id].messages.held.iter().filter(|(_, held)| held.channel != crate::ChannelId::NONE);
        let mut levels = held.map(|(rank, _)| rank.level());
        levels.next().is_some_and(|first| levels.any(|level| level != first))
    }

    pub fn client_count(&self) -> usize {
        self.clients.len()
    }

    pub fn uncommitted(&mut self) -> IdMap<QueueId, Uncommitted> {
        let mut counts = IdMap::<QueueId, Uncommitted>::default();
        self.visit_unsent(|queue, _, _| counts.entry(queue).or_default().sent += 1);
        for (queue, _, is_send) in
            self.transactions.values().flat_map(|transaction| self.held_by(transaction))
        {
            let counts = counts.entry(queue).or_default();
            *(if is_send { &mut counts.prepared } else { &mut counts.received }) += 1;
        }
        counts
    }

    /// The dead letters that a site holds, each group with whether it is parked.
    ///
    /// It leaves out what waits in a timer: a queue that sends its messages on when they expire.
    pub fn graves(&self, site: &Site) -> Vec<(Grave, bool)> {
        let mut graves = Vec::new();
        if let Some(queue) = self.site_queue(site).map(|id| &self.queues[&id]) {
            let is_timer =
                queue.settings.dead_letter_exchange.is_some() && queue.settings.time_to_live_ms.is_some();
            let all = queue.messages.graves.iter().flat_map(|graves| graves.0.values());
            graves.extend(all.filter(|_| !is_timer).map(|grave| (grave.clone(), false)));
        }
        let parked = self.lots.get(site).into_iter().flat_map(|lot| &lot.graves);
        graves.extend(parked.flat_map(|graves| graves.0.values()).map(|grave| (grave.clone(), true)));
        graves.extend(
            self.stream_of(site)
                .into_iter()
                .flat_map(|stream| stream.graves.0.values())
                .map(|grave| (grave.clone(), false)),
        );
        graves
    }

    pub fn consumers_of(&self, id: QueueId) -> Vec<ConsumerInfo> {
        let queue = &self.queues[&id];
        let describe = |id| {
            let consumer = &self.consumers[id];
            let (client, channel, options) =
                (&self.clients[&consumer.client], &self.channels[&consumer.channel], &consumer.options);
            let condition = match () {
                () if !queue.is_active(*id) => Condition::StandingBy,
                () if consumer.is_benched => Condition::Benched,
                () if consumer.is_isolating && consumer.unsettled > 0 => Condition::Isolating,
                () if !consumer.has_credit() || !options.is_auto_ack && !channel.has_credit() => {
                    Condition::AtPrefetch
                }
                () if client.room_bytes <= 0 => Condition::NotReading,
                () => Condition::Ready,
            };
            ConsumerInfo {
                name: options.name.clone(),
                client: consumer.client,
                identity: client.identity.clone(),
                site: queue.site.clone(),
                prefetch: options
                    .prefetch
                    .into_iter()
                    .chain(channel.prefetch)
                    .min()
                    .filter(|_| !options.is_auto_ack),
                held: consumer.unsettled,
                priority: options.priority,
                selector: options.selector.clone(),
                condition,
            }
        };
        queue.consumers.iter().map(describe).collect()
    }

    /// The message of a queue that a consumer has held longest: who holds it, and since when.
    pub fn longest_held(&self, id: QueueId) -> Option<(crate::MessageId, String, u64)> {
        let held =
            self.queues[&id].messages.held.iter().filter(|(_, held)| held.channel != crate::ChannelId::NONE);
        let (rank, held) = held.min_by_key(|(rank, held)| (held.since_ms, **rank))?;
        Some((
            crate::MessageId::Position(rank.position()),
            self.describe_holder(held.channel, id),
            held.since_ms,
        ))
    }

    /// In the order of their coming.
    pub fn clients(&self) -> Vec<ClientInfo> {
        let describe = |(&id, client): (_, &crate::client::Client)| {
            let channels = || client.channels.iter().map(|id| &self.channels[id]);
            ClientInfo {
                id,
                identity: client.identity.clone(),
                since_ms: client.since_ms,
                consumers: channels().map(|channel| channel.consumers.len()).sum(),
                held: channels().map(|channel| channel.unsettled.len()).sum(),
                groups: client.memberships.iter().map(|(_, group, _)| group.clone()).collect(),
            }
        };
        let mut clients: Vec<_> = self.clients.iter().map(describe).collect();
        clients.sort_unstable_by_key(|client| client.id);
        clients
    }

    pub fn identity(&self, client: ClientId) -> Option<&Identity> {
        self.clients.get(&client).map(|client| &client.identity)
    }

    pub fn transaction_ids(&self) -> Vec<TransactionId> {
        let mut ids: Vec<_> = self.transactions.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    pub fn transaction(&self, id: TransactionId) -> Option<TransactionInfo> {
        let transaction = self.transactions.get(&id)?;
        let prepared = transaction.prepared.as_ref();
        let inquiry = prepared.and_then(|prepared| {
            let coordinator = prepared.inquiry.as_ref()?.coordinator.clone();
            Some((coordinator.clone(), self.coordinators.contains_key(&coordinator), prepared.inquiries))
        });
        Some(TransactionInfo {
            id,
            name: transaction.name.clone(),
            owner: transaction.client.map(|client| (client, self.clients[&client].identity.clone())),
            since_ms: transaction.since_ms,
            is_prepared: prepared.is_some(),
            inquiry,
            sent: transaction.sends.len() + prepared.map_or(0, |prepared| prepared.sends.len()),
            received: self.held_by(transaction).filter(|(.., is_send)| !is_send).count(),
        })
    }

    #[inline]
    pub fn exchange(&self, id: ExchangeId) -> ExchangeInfo<'_> {
        let exchange = &self.exchanges[&id];
        ExchangeInfo {
            host: exchange.host,
            name: &exchange.name,
            settings: &exchange.settings,
            bindings: exchange.bindings().len(),
        }
    }

    /// In no order.
    pub fn exchange_ids(&self) -> impl Iterator<Item = ExchangeId> {
        self.exchanges.keys().copied()
    }

    pub fn bindings_from(&self, id: ExchangeId) -> impl Iterator<Item = BindingInfo<'_>> {
        self.exchanges[&id].bindings().iter().map(|binding| self.describe_binding(binding))
    }

    pub fn bindings_of(&self, id: QueueId) -> impl Iterator<Item = BindingInfo<'_>> {
        self.each_binding_to(Destination::Queue(id)).map(|binding| self.describe_binding(binding))
    }

    /// In order.
    pub fn topics(&self) -> Vec<TopicInfo> {
        let mut topics = BTreeMap::new();
        for (&host, state) in &self.hosts {
            for (name, topic) in &state.topics {
                let streams = topic.streams.iter().map(|stream| self.streams[stream].site.clone()).collect();
                let (name, enqueued, dequeued_earlier) = (name.clone(), topic.enqueued, topic.dequeued);
                let info = TopicInfo {
                    host,
                    name: name.clone(),
                    subscriptions: Vec::new(),
                    streams,
                    enqueued,
                    dequeued_earlier,
                };
                topics.insert((host, name), info);
            }
        }
        for queue in self.queues.values() {
            let topic =
                queue.settings.topic.clone().and_then(|name| topics.get_mut(&(queue.site.host, name)));
            topic.into_iter().for_each(|topic| topic.subscriptions.push(queue.site.clone()));
        }
        topics.into_values().collect()
    }

    pub fn cursor_info(&self, group: &str, partition: Partition) -> Option<CursorInfo> {
        let cursor = self.cursor(group, partition)?;
        let lock = cursor.lock.as_ref().map(|lock| LockInfo {
            owner: lock.owner.clone(),
            is_connected: lock.renewed_by.is_some_and(|client| self.clients.contains_key(&client)),
            lapses_ms: self.now.wall_ms + self.lapse_ms(lock).saturating_sub(self.now.steady_ms),
        });
        Some(CursorInfo {
            available: self.offsets(partition),
            offset: cursor.offset,
            pulled_below: cursor.pulled_below,
            moved_ms: cursor.moved_ms,
            read_ms: cursor.read_ms,
            lock,
            filters: cursor.filters.clone(),
            skipped: cursor.skipped,
        })
    }

    /// The messages that a group has yet to finish, less those whose tags it filters out.
    pub fn lag(&mut self, group: &str, partition: Partition) -> u64 {
        let Some(cursor) = self.cursor(group, partition) else { return 0 };
        let Range { start, end } = self.offsets(partition);
        let from = cursor.offset.unwrap_or(0).clamp(start, end);
        let site = &self.streams[&partition.stream].site;
        let members =
            self.members(site.host, group).filter_map(|(_, member)| member.subscriptions.get(&*site.name));
        let mut filters: Vec<_> = members.collect();
        filters.extend(cursor.filters.last().map(|(_, filter)| filter).filter(|_| filters.is_empty()));
        let Some(marks) = Filter::marks(filters.iter().copied()).filter(|_| !filters.is_empty()) else {
            return end - from;
        };
        let (mut seen, mut wanted) = (0, 0);
        let entries = &mut partition_mut(&mut self.streams, partition).expect("it has a cursor").entries;
        let stop = entries.scan(&mut self.store, Some(from), |offset, entry| {
            if seen == LAG_SAMPLE {
                return ControlFlow::Break(offset);
            }
            (seen, wanted) = (seen + 1, wanted + u64::from(marks.contains(&entry.marks.tag)));
            ControlFlow::Continue(())
        });
        wanted + stop.map_or(0, |offset| (end - offset) * wanted / seen as u64)
    }

    /// Since the broker started.
    pub fn drops(&self, reason: DropReason) -> u64 {
        self.drops.get(&reason).copied().unwrap_or(0)
    }

    #[inline]
    pub(crate) fn count_drops(&mut self, reason: DropReason, count: u64) {
        if count > 0 {
            *self.drops.entry(reason).or_default() += count;
        }
    }

    fn stream_of(&self, site: &Site) -> Option<&crate::streams::stream::Stream> {
        self.find_stream(site.host, &site.name)
            .filter(|_| site.kind == SiteKind::Stream)
            .map(|id| &self.streams[&id])
    }

    fn describe_binding<'a>(&'a self, binding: &'a Binding) -> BindingInfo<'a> {
        let (destination, is_to_queue) = match binding.destination {
            Destination::Queue(queue) => (&self.queues[&queue].site.name, true),
            Destination::Exchange(exchange) => (&self.exchanges[&exchange].name, false),
        };
        BindingInfo {
            exchange: &self.exchanges[&binding.exchange].name,
            destination,
            is_to_queue,
            pattern: &binding.pattern,
        }
    }
}
