//! What becomes of a message that leaves its queue without being consumed.

use std::borrow::Cow;

use plaitmq_message::{Attribute, Attributes, Cause, Death, Happening, Message, Source, Stored, What};

use crate::deaths::lot::{Parked, Reason};
use crate::durability::fact::Fact;
use crate::queues::entry::{Entry, Flags, Rank};
use crate::queues::queue::Queue;
use crate::{DropReason, Engine, Expiry, Inlet, QueueId, QueueSettings, Site};

impl Engine {
    /// Takes a message out of its queue. It is dropped only if that is what the settings ask for.
    pub(crate) fn kill(&mut self, id: QueueId, rank: Rank, entry: &Entry, cause: Cause, note: &[u8]) {
        let queue = &self.queues[&id];
        let Some(reason) = reason_to_drop(&queue.settings, entry, cause) else {
            return self.park(id, rank, entry.tier(), Reason::Dead(cause), note);
        };
        if cause == Cause::Expired && queue.settings.expiry == Some(Expiry::Log) {
            tracing::info!(queue = ?queue.site.name, id = rank.position(), "a message expired");
        }
        self.enact(entry.tier(), Fact::Settled(Cow::Borrowed(&[(id, rank)])));
        self.count_drops(reason, 1);
    }

    /// Says whether some queue took it.
    pub(crate) fn forward_dead_letter(
        &mut self,
        site: &Site,
        cause: Cause,
        parked: &Parked,
        stored: Stored<'_>,
    ) -> bool {
        let settings = self.site_queue(site).map(|id| &self.queues[&id].settings);
        let Some(settings) = settings.or(self.lots[site].last_settings.as_ref()).cloned() else {
            return false;
        };
        let sent = stored.message;
        let (inlet, exchange, routing_key) =
            match (&settings.dead_letter_exchange, &settings.dead_letter_queue) {
                (Some(name), _) => {
                    let Some(exchange) = self.find_exchange(site.host, name) else { return false };
                    (
                        Inlet::Exchange(exchange),
                        &**name,
                        settings.dead_letter_key.as_deref().unwrap_or(sent.routing_key),
                    )
                }
                // One that dies in a dead-letter queue would go round for ever.
                (None, Some(name)) if *name != site.name && !parked.entry.is(Flags::DEAD_LETTER) => {
                    (Inlet::Queue(self.ensure_queue(site.host, name)), "", &**name)
                }
                (None, _) => return false,
            };
        // Celery and Spring delay messages by letting them expire in a queue that nobody reads.
        let is_unread = |queue: &Queue| queue.last_delivery_ms.is_none() && queue.consumers.is_empty();
        let is_timer = cause == Cause::Expired
            && settings.dead_letter_exchange.is_some()
            && self.site_queue(site).is_some_and(|id| is_unread(&self.queues[&id]));
        let dying = Dying {
            is_timer,
            source: settings.source(),
            queue: &site.name,
            cause,
            wall_ms: parked.wall_ms,
            note: Attributes::new(&parked.note),
            keeps_keys: settings.dead_letter_exchange.is_some() && settings.dead_letter_key.is_none(),
            retention_ms: settings.dead_letter_retention_ms,
        };
        let attributes = dying.attributes_after(&sent);
        let is_durable = sent.is_durable || matches!(inlet, Inlet::Queue(_));
        let message =
            Message { is_durable, exchange, routing_key, attributes: Attributes::new(&attributes), ..sent };

        let mut route = self.route(inlet, &message);
        // With no rejection in it, a cycle would go round for ever by itself.
        let deaths = message.attributes.deaths().take_while(|death| death.cause != Cause::Rejected);
        let cycle: Vec<_> = deaths.map(|death| death.queue).collect();
        route.queues.retain(|id| {
            let queue = &self.queues[id];
            !cycle.contains(&&*queue.site.name) && !queue.refuses(1, message.body.len() as u64)
        });
        let is_routed = !route.is_empty();
        self.place(route, Some(stored.handle), &message);
        is_routed
    }
}

fn reason_to_drop(settings: &QueueSettings, entry: &Entry, cause: Cause) -> Option<DropReason> {
    let has_exchange = settings.dead_letter_exchange.is_some();
    let has_target = has_exchange || settings.dead_letter_queue.is_some();
    let (is_kept, reason) = match (cause, settings.expiry) {
        (Cause::Operator, _) => return None,
        // A dead letter expires only because it has been retained for long enough.
        (Cause::Expired, _) if entry.is(Flags::DEAD_LETTER) && !has_exchange => (false, DropReason::Expired),
        (Cause::Expired, Some(expiry)) => (expiry == Expiry::Redirect, DropReason::Expired),
        (Cause::Expired, None) => {
            (has_exchange || has_target && entry.is(Flags::PERSISTENT), DropReason::Expired)
        }
        (Cause::Rejected, _) => (has_target, DropReason::Rejected),
        (Cause::LengthLimit, _) => (has_target, DropReason::LengthLimit),
        (Cause::DeliveryLimit | Cause::Unconvertible, _) => (true, DropReason::Discarded),
    };
    (!is_kept || settings.discards_dead_letters).then_some(reason)
}

/// One death.
pub(crate) struct Dying<'a> {
    pub source: Source,
    pub queue: &'a str,
    pub cause: Cause,
    pub wall_ms: u64,
    /// Has the attempts that led to it.
    pub note: Attributes<'a>,
    /// Whether it is routed on under its own keys.
    pub keeps_keys: bool,
    pub retention_ms: Option<u64>,
    /// It goes on as a live message, with the death in its past.
    pub is_timer: bool,
}

impl<'a> Dying<'a> {
    /// The death comes first, and the message's own times end with it.
    pub fn attributes_after(&self, message: &Message<'a>) -> Vec<u8> {
        let &Self { source, queue, cause, wall_ms, .. } = self;
        let is_repeat = |death: &Death<'_>| (death.queue, death.cause) == (queue, cause);
        let mut death = message.attributes.deaths().find(is_repeat).unwrap_or_else(|| {
            let open_keys = message.attributes.iter().filter_map(|attribute| match attribute {
                Attribute::FurtherKey { key, is_blind: false } => Some(key),
                _ => None,
            });
            Death {
                source,
                queue,
                cause,
                count: 0,
                is_first: message.attributes.deaths().next().is_none(),
                wall_ms,
                exchange: message.exchange,
                routing_keys: [message.routing_key].into_iter().chain(open_keys).collect(),
                time_to_live_ms: message.attributes.terms().time_to_live_ms,
            }
        });
        death.count += 1;
        let is_kept = |attribute: &Attribute<'_>| match attribute {
            Attribute::TimeToLiveMs(_) | Attribute::ExpiresMs(_) | Attribute::NotBeforeMs(_) => false,
            Attribute::Schedule(_) | Attribute::Withheld(_) | Attribute::Dead => false,
            Attribute::FurtherKey { .. } => self.keeps_keys,
            Attribute::Death(death) => !is_repeat(death),
            _ => true,
        };
        let died = Happening { wall_ms, what: What::Died(cause), place: queue, who: "".into(), detail: "" };
        let added = [Attribute::Death(death)]
            .into_iter()
            .chain((!self.is_timer).then_some(Attribute::Dead))
            .chain(self.retention_ms.filter(|_| !self.is_timer).map(Attribute::TimeToLiveMs))
            .chain(self.note.history().chain([died]).map(Attribute::Happening));
        message.attributes.rewrite(is_kept, added)
    }
}
