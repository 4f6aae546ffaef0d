//! Listing and searching messages.

use std::time::{Duration, Instant};

use plaitmq_engine::{Listed, Reason, Standing};
use plaitmq_message::{Happening, Name, Readers, Stored, What};
use serde_json::{Map, Value};

use crate::body::Readable;
use crate::error::Result;
use crate::explain::{self, Explanation, Language};
use crate::inbox::origin;
use crate::model::{Choice, DeadLetter, Message, MessagePage, word};
use crate::operator::Operator;
use crate::scan::{Scan, Surroundings};

const LIMIT: usize = 50;
const LIMIT_MAX: usize = 1000;
const BODY_BYTES: usize = 16 << 10;
/// A page ends when its bodies have reached this, however they were compressed.
const PAGE_BYTES_MAX: usize = 16 << 20;
/// Of names that only the broker's own selectors use.
const OWN_PREFIX: &str = "JMS_plaitmq_";
pub(crate) const STEP_MESSAGES: usize = 512;
const SEARCH_TIME: Duration = Duration::from_millis(100);

pub(crate) fn list(operator: &Operator, choice: &Choice) -> Result<MessagePage> {
    let (mut scan, start) = (Scan::new(operator, choice)?, Instant::now());
    let (limit, body_bytes) =
        (choice.limit.unwrap_or(LIMIT).clamp(1, LIMIT_MAX), choice.body_limit.unwrap_or(BODY_BYTES));
    let mut page = MessagePage {
        messages: Vec::new(),
        next: None,
        scanned: 0,
        total: scan.total,
        unreadable: Vec::new(),
    };
    let is_sparse = scan.is_narrowed() || choice.dead_letters;
    let mut room = PAGE_BYTES_MAX;
    while page.messages.len() < limit && room > 0 && (page.scanned == 0 || start.elapsed() < SEARCH_TIME) {
        // A small first step answers quickly where nearly all match.
        let count = if is_sparse && page.scanned > 0 { STEP_MESSAGES } else { limit - page.messages.len() };
        let Some(step) = scan.step(operator, count) else { break };
        page.scanned += step.scanned;
        for (listed, stored) in scan.chosen(&step) {
            if page.messages.len() == limit || room == 0 {
                scan.rewind(&step, listed.spot);
                break;
            }
            let message = describe(listed, &stored, &step.around, body_bytes, operator.language);
            room = room.saturating_sub(
                message.body.as_str().map_or_else(|| message.body.to_string().len(), str::len),
            );
            page.messages.push(message);
        }
        page.unreadable.extend(step.skipped.into_iter().filter(|_| choice.ids.is_none()));
    }
    page.next = scan.cursor();
    Ok(page)
}

pub(crate) fn describe(
    listed: &Listed,
    stored: &Stored<'_>,
    around: &Surroundings,
    body_bytes: usize,
    language: Language,
) -> Message {
    let (message, terms) = (&stored.message, stored.message.attributes.terms());
    let (readable, (properties, headers)) =
        (Readable::of(message, &around.readers), properties(message, &around.readers));
    let (body_type, summary) = (readable.kind().into(), readable.summary());
    let (body, body_truncated) = readable.into_json(message, body_bytes);
    let Explanation { why, remedy } = explain::explain(listed, message, around, language);
    let history = history(listed, stored, around);
    let (connection, transaction) = match listed.standing {
        Standing::Held { client, transaction, .. } => (client, transaction),
        Standing::Uncommitted(transaction) => (None, Some(transaction)),
        _ => (None, None),
    };
    let groups = around.groups.iter().filter(|_| listed.standing == Standing::Retained);
    Message {
        id: listed.spot.id().to_string(),
        place: around.place.clone(),
        state: explain::states(listed, message, around),
        why,
        remedy: remedy.map(Into::into),
        body,
        body_type,
        body_bytes: message.body.len(),
        body_truncated,
        summary,
        properties,
        headers,
        protocol: message.format.to_string(),
        handle: stored.handle.0,
        exchange: message.exchange.into(),
        routing_key: message.routing_key.into(),
        persistent: message.is_durable,
        priority: message.priority,
        unit_of_order: terms.unit.map(Into::into),
        group: terms.group.map(Into::into),
        stored_ms: stored.stored_ms,
        expires_ms: listed.expires_ms,
        failures: listed.failures,
        connection: connection.map(|id| id.0),
        transaction: transaction.map(|id| id.0),
        dead_letter: dead_letter(listed, stored, around, &history, language),
        history: history.iter().map(|happening| explain::event(happening, language)).collect(),
        groups: groups
            .map(|group| {
                (group.name.to_string(), explain::group_standing(listed, message, group, around, language))
            })
            .collect(),
    }
}

/// The application's, and the others.
pub(crate) fn properties(
    message: &plaitmq_message::Message<'_>,
    readers: &Readers,
) -> (Map<String, Value>, Map<String, Value>) {
    let (mut properties, mut headers) = (Map::new(), Map::new());
    readers.visit(message, &mut |name, value| {
        let map = match &name {
            Name::Header(_) => &mut properties,
            Name::Native(name) if name.starts_with(OWN_PREFIX) => return,
            _ => &mut headers,
        };
        map.insert(name.as_str().into(), value().to_json());
    });
    (properties, headers)
}

/// What it came with, and then what has happened here.
pub(crate) fn history<'a>(
    listed: &'a Listed,
    stored: &Stored<'a>,
    around: &'a Surroundings,
) -> Vec<Happening<'a>> {
    let died = match listed.standing {
        Standing::Parked { reason: Reason::Dead(cause), since_ms, .. } => Some(Happening {
            wall_ms: since_ms,
            what: What::Died(cause),
            place: &around.site.name,
            who: "".into(),
            detail: "",
        }),
        _ => None,
    };
    stored.message.attributes.history().chain(listed.note().history()).chain(died).collect()
}

fn dead_letter(
    listed: &Listed,
    stored: &Stored<'_>,
    around: &Surroundings,
    history: &[Happening<'_>],
    language: Language,
) -> Option<DeadLetter> {
    let (source, queue, topic, cause) = match (&listed.standing, stored.message.attributes.current_death()) {
        (Standing::Parked { reason: Reason::Dead(cause), .. }, _) => {
            (around.settings.source(), &*around.site.name, around.settings.topic.as_deref(), *cause)
        }
        (_, Some(death)) => (death.source, death.queue, death.topic(), death.cause),
        _ => return None,
    };
    let mut earlier = history.iter().rev().skip_while(|happening| !matches!(happening.what, What::Died(_)));
    let died_ms = earlier.next().map_or(stored.stored_ms, |died| died.wall_ms);
    let deliveries = |happening: &Happening<'_>| match happening.what {
        What::GivenUp { deliveries } => Some(deliveries.unwrap_or(1)),
        What::Returned | What::Abandoned | What::Rejected | What::NotConverted | What::Released => Some(1),
        What::Died(_) | What::Edited | What::Retried | What::Moved | What::Copied => None,
    };
    let attempts: Vec<_> = earlier.map_while(|happening| Some((happening, deliveries(happening)?))).collect();
    let error =
        attempts.iter().find(|(attempt, _)| attempt.what != What::Released && !attempt.detail.is_empty());
    Some(DeadLetter {
        origin: origin(source, queue, topic),
        topic: topic.map(Into::into),
        cause: word(&cause),
        reason: explain::cause_reason(cause, language),
        error: error.map(|(attempt, _)| attempt.detail.into()),
        attempts: attempts.iter().fold(0, |sum, (_, deliveries)| deliveries.saturating_add(sum)),
        died_ms,
    })
}
