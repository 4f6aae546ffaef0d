//! Messages that are stored now and routed later: scheduled ones, those that an exchange delays,
//! and the sends of prepared transactions.
//!
//! One waits in the queue that it was sent to, or in the annex of its stream or its host. When it
//! is due it is parked, and routed from there.

use plaitmq_message::{Attribute, Attributes, Handle, Message, Onward, Stored};
use plaitmq_store::{NEVER, Tier};

use crate::deaths::lot::Reason;
use crate::durability::fact::Target;
use crate::queues::entry::{Rank, at};
use crate::queues::messages::LONG_QUEUE;
use crate::settings::tier;
use crate::{DropReason, Engine, Inlet, Partition, QueueId, Site};

const LEVEL_MS: u64 = 16;

impl Engine {
    /// Where a message for an inlet waits.
    pub(crate) fn waiting_room(&self, inlet: Inlet) -> QueueId {
        match inlet {
            Inlet::Queue(queue) => queue,
            Inlet::Exchange(exchange) => self.hosts[&self.exchanges[&exchange].host].annex,
            Inlet::Partition(partition) => self.streams[&partition.stream].annex,
        }
    }

    pub(crate) fn withhold(
        &mut self,
        inlet: Inlet,
        handle: Option<Handle>,
        message: &Message<'_>,
        due_ms: u64,
    ) -> (QueueId, Rank, Tier) {
        let onward = match inlet {
            Inlet::Queue(_) => Onward::Queue,
            Inlet::Exchange(exchange) => Onward::Exchange(&self.exchanges[&exchange].name),
            Inlet::Partition(partition) => Onward::Partition(partition.index),
        };
        let mut attributes = message.attributes.as_bytes().to_vec();
        Attribute::Withheld(onward).append_to(&mut attributes);
        let id = self.waiting_room(inlet);
        let queue = &self.queues[&id];
        // Their order means nothing, so levels can put those due together on the same pages.
        let level = if queue.messages.withheld.len() > LONG_QUEUE { (due_ms / LEVEL_MS) as u8 } else { 0 };
        let tier = tier(message.is_durable && queue.tier() == Tier::Durable);
        let (position, message) =
            (self.new_position(), Message { attributes: Attributes::new(&attributes), ..*message });
        let target = Target::Withheld { queue: id, level, due_ms: at(due_ms) };
        self.store_message(tier, handle.unwrap_or(Handle(position)), position, &message, &[target]);
        (id, Rank::new(level, position), tier)
    }

    /// When a message that a route holds back is due.
    pub(crate) fn due_ms(&self, message: &Message<'_>) -> u64 {
        let (terms, now_ms) = (message.attributes.terms(), self.now.wall_ms);
        match (terms.schedule, terms.delay_ms) {
            (Some(schedule), _) => schedule.due_ms(now_ms).unwrap_or(NEVER),
            (None, Some(delay_ms)) => now_ms.saturating_add(delay_ms),
            (None, None) => terms.not_before_ms.unwrap_or(now_ms),
        }
    }

    /// Like any publish, it is dropped if nothing is bound for it. But its sender cannot be told of
    /// a full queue any more, so then it stays parked. Says whether it has left.
    pub(crate) fn release_withheld(&mut self, site: &Site, reason: Reason, stored: Stored<'_>) -> bool {
        let terms = stored.message.attributes.terms();
        let inlet = match terms.onward {
            Some(Onward::Exchange(name)) => self.find_exchange(site.host, name).map(Inlet::Exchange),
            Some(Onward::Partition(index)) => self
                .find_stream(site.host, &site.name)
                .map(|stream| Inlet::Partition(Partition { stream, index })),
            Some(Onward::Queue) | None => self.find_queue(site.host, &site.name).map(Inlet::Queue),
        };
        let Some(inlet) = inlet.filter(|inlet| self.has_inlet(*inlet)) else {
            self.count_drops(DropReason::Unroutable, 1);
            return true;
        };
        let is_due = reason == Reason::Due;
        let schedule = terms.schedule.filter(|_| is_due);
        let is_recurring = schedule.is_some_and(|schedule| schedule.is_recurring() || terms.was_delayed);
        let is_kept = |attribute: &Attribute<'_>| match attribute {
            Attribute::Withheld(_) => false,
            Attribute::Schedule(_)
            | Attribute::DelayMs(_)
            | Attribute::NotBeforeMs(_)
            | Attribute::WasDelayed => !is_due,
            _ => true,
        };
        let added = [
            is_due.then_some(Attribute::WasDelayed),
            is_recurring.then(|| Attribute::Reissued(self.new_position())),
        ];
        let attributes = stored.message.attributes.rewrite(is_kept, added.into_iter().flatten());
        let message = Message { attributes: Attributes::new(&attributes), ..stored.message };

        let mut route = self.route(inlet, &message);
        let was_routed = !route.is_empty();
        self.count_drops(DropReason::Unroutable, u64::from(!was_routed));
        // A prepared transaction was promised its room.
        route.queues.retain(|id| !(is_due && self.queues[id].refuses(1, message.body.len() as u64)));
        let is_refused = was_routed && route.is_empty();
        self.count_published(inlet, &message);
        self.place(route, Some(stored.handle), &message);
        let rests = Vec::from_iter(schedule.iter().flat_map(|schedule| schedule.rest(self.now.wall_ms)));
        // What stays parked must have no schedule, or each retry would start the rest again.
        let is_split = is_refused && !rests.is_empty();
        if is_split {
            self.withhold(inlet, Some(stored.handle), &message, self.now.wall_ms);
        }
        for (rest, due_ms) in rests {
            let attributes = stored
                .message
                .attributes
                .rewrite(is_kept, [Attribute::Schedule(rest), Attribute::WasDelayed]);
            self.withhold(
                inlet,
                Some(stored.handle),
                &Message { attributes: Attributes::new(&attributes), ..message },
                due_ms,
            );
        }
        !is_refused || is_split
    }
}
