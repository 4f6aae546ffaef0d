//! All that an engine holds at one moment, in terms that a restart should not change.

use std::collections::BTreeSet;
use std::sync::Arc;

use plaitmq_engine::{
    DELAYED_SITE, Engine, GraveId, Listed, Page, RETRY_PREFIX, Reason, Site, SiteKind, Spot, Standing,
    TOPIC_EXCHANGE, TransactionId,
};
use plaitmq_message::{Handle, Message, Onward, Stored, What};

use super::layout::{DEAD, PRODUCERS, STREAM, SUBSCRIBER, TRANSIENT};
use crate::body::number;

#[derive(Default)]
pub struct Picture {
    /// By site and spot.
    pub items: Vec<Item>,
    /// The rest that is durable, in words.
    pub facts: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub site: Arc<str>,
    pub spot: Spot,
    pub number: u64,
    /// More than one if it has yet to be routed or repeated.
    pub copies: i64,
    pub is_durable: bool,
    pub is_held: bool,
    pub transaction: Option<TransactionId>,
    /// `None` if the listing does not tell.
    due_ms: Option<u64>,
    details: Details,
}

#[derive(Clone, Debug, PartialEq)]
struct Details {
    handle: Handle,
    stored_ms: u64,
    attributes: Vec<u8>,
    note: Vec<u8>,
    failures: u32,
    is_suspect: bool,
    expires_ms: Option<u64>,
    grave: Option<GraveId>,
    parked: Option<(Reason, u64)>,
    prepared_as: Option<Arc<str>>,
}

/// How often a message will come.
pub fn occurrences(message: &Message<'_>) -> i64 {
    message.attributes.terms().schedule.map_or(1, |schedule| schedule.repeats as i64 + 1)
}

impl Item {
    fn of(engine: &Engine, site: &Site, listed: &Listed, stored: &Stored<'_>) -> Self {
        let (message, terms) = (&stored.message, stored.message.attributes.terms());
        assert!(belongs(message, site), "{site} has a stray: {listed:?}, {message:?}");
        let is_for_topic = message.exchange == TOPIC_EXCHANGE
            && matches!(terms.onward, Some(Onward::Exchange(_) | Onward::Partition(_)));
        let is_kept = message.is_durable
            || matches!(listed.spot, Spot::Logged { .. })
            || terms.onward.is_none() && terms.ordering_key().is_some();
        let (mut transaction, mut due_ms, mut parked) = (None, Some(0), None);
        match listed.standing {
            Standing::Held { transaction: id, .. } => transaction = id,
            Standing::Uncommitted(id) => transaction = Some(id),
            Standing::Unsynced => due_ms = None,
            Standing::Delayed { until_ms } | Standing::Scheduled { until_ms } => due_ms = Some(until_ms),
            Standing::Parked { reason, since_ms, .. } => parked = Some((reason, since_ms)),
            Standing::Ready | Standing::Behind { .. } | Standing::Retained => {}
        }
        let info = transaction.map(|id| engine.transaction(id).expect("it is listed"));
        Self {
            site: site.name.clone(),
            spot: listed.spot,
            number: number(stored),
            copies: occurrences(message) * if is_for_topic { 2 } else { 1 },
            is_durable: is_kept && *site.name != *TRANSIENT,
            is_held: matches!(listed.standing, Standing::Held { .. } | Standing::Uncommitted(_)),
            transaction,
            due_ms,
            details: Details {
                handle: stored.handle,
                stored_ms: stored.stored_ms,
                attributes: message.attributes.as_bytes().into(),
                note: listed.note().as_bytes().into(),
                failures: listed.failures,
                is_suspect: listed.is_suspect,
                expires_ms: listed.expires_ms,
                grave: listed.grave,
                parked,
                prepared_as: info.filter(|info| info.is_prepared).and_then(|info| info.name),
            },
        }
    }

    /// The end of a delay is not journalled, so all times that have passed are equal.
    fn is_like(&self, other: &Self, now_ms: u64) -> bool {
        (&self.site, self.spot, self.number) == (&other.site, other.spot, other.number)
            && self.details == other.details
            && self.due_ms.zip(other.due_ms).is_none_or(|(a, b)| a.max(now_ms) == b.max(now_ms))
    }
}

/// Whether the last thing that happened to a message could have brought it to a site.
fn belongs(message: &Message<'_>, site: &Site) -> bool {
    let name = &*site.name;
    match message.attributes.history().last() {
        None if name == DELAYED_SITE => message.attributes.terms().onward.is_some(),
        None => name == message.routing_key || (name, message.routing_key) == (SUBSCRIBER, STREAM),
        Some(last) => match last.what {
            What::Died(_) => name == DEAD || name.contains("DLQ"),
            What::Moved | What::Copied | What::Retried => name == last.detail,
            _ => name.starts_with(RETRY_PREFIX),
        },
    }
}

impl Picture {
    pub fn of(engine: &mut Engine, pages: &[(Site, Page)]) -> Self {
        let mut picture = Self::default();
        for (site, page) in pages {
            let stored = page.messages().filter(|(listed, _)| !matches!(listed.spot, Spot::Unsent(_)));
            picture.items.extend(stored.map(|(listed, stored)| Item::of(engine, site, listed, &stored)));
            picture.facts.extend(describe(engine, site));
        }
        let facts = &mut picture.facts;
        facts.extend(engine.prepared_names().map(|name| format!("prepared {name}")));
        facts.extend(engine.bins().map(|bin| format!("bin {} of {}", bin.id.0, bin.description)));
        facts.extend(engine.policies().map(|(policy, _)| format!("{policy:?}")));
        facts.extend(engine.actions(u64::MAX, 2).iter().map(|action| format!("action {action:?}")));
        let mark = |producer| Some(format!("producer {producer} at {}", engine.highest_sequence(producer)?));
        facts.extend((0..PRODUCERS).filter_map(mark));
        picture
    }

    /// What this picture of a new start has or lacks, beside the durable part of an earlier one.
    pub fn differences(&self, before: &Self, now_ms: u64) -> Vec<String> {
        let mut differences: Vec<_> = self.facts.symmetric_difference(&before.facts).cloned().collect();
        let durable: Vec<_> = before.items.iter().filter(|item| item.is_durable).collect();
        let found: Vec<_> = self.items.iter().collect();
        for (verdict, items, others) in [("lost", &durable, &found), ("new", &found, &durable)] {
            let odd = items.iter().filter(|item| !others.iter().any(|other| item.is_like(other, now_ms)));
            differences.extend(odd.map(|item| format!("{verdict}: {item:?}")));
        }
        differences
    }
}

/// `None` for what every start has, and for what none has.
fn describe(engine: &Engine, site: &Site) -> Option<String> {
    let id = engine.site_queue(site).filter(|_| site.kind != SiteKind::Host && *site.name != *TRANSIENT)?;
    let stream = engine.find_stream(site.host, &site.name);
    let partitions = stream.into_iter().flat_map(|stream| engine.partitions(stream));
    let offsets: Vec<_> = partitions.map(|partition| engine.offsets(partition)).collect();
    let (settings, bindings) = (engine.queue_settings(id), engine.bindings_of(id).count());
    let limits = (settings.length_max, settings.failures_max, settings.time_to_live_ms, settings.backoff);
    Some(format!(
        "{site} is {} with {bindings} bindings, {offsets:?}, {limits:?}, {:?}",
        id.0, settings.pauses
    ))
}
