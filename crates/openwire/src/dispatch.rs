//! A stored message as a JMS consumer gets it. What has happened to it is written in here, from
//! the envelope, so that the stored headers stay as they were sent.

use plaitmq_engine::DEAD_LETTER_QUEUE;
use plaitmq_message::{
    Cause, DEAD_LETTER_PROPERTIES, Format, Happening, Message, Readers, Source, Stored, Unconvertible, Value,
    What,
};

use crate::codec::{Destination, EndpointId, LocalId, MessageId, Writer, kind};
use crate::convert::Converted;
use crate::destination::nameable;
use crate::message::JmsMessage;
use crate::primitives::MapWriter;
use crate::subscription::LIVE_PREFIX;

/// The circumstances of one dispatch.
pub(crate) struct Dispatch<'a> {
    pub consumer: EndpointId<'a>,
    /// `None` for a subscriber, who sees the topic to which a message was sent.
    pub queue: Option<Destination<'a>>,
    pub sequence: i64,
    pub redeliveries: u32,
    pub is_policed: bool,
    pub starts_group: bool,
    pub expires_ms: Option<u64>,
    pub now_ms: u64,
}

/// What a consumer must remember of it.
#[derive(Clone, Copy)]
pub(crate) struct Written {
    pub identity: u64,
    pub priority: u8,
}

impl Dispatch<'_> {
    #[inline]
    pub fn write(
        &self,
        stored: &Stored<'_>,
        readers: &Readers,
        writer: &mut Writer<'_>,
    ) -> Result<Written, Unconvertible> {
        let message = &stored.message;
        if message.format != Format::OpenWire {
            let view = readers.view(message)?;
            return Ok(self.write_annotated(
                Converted::new(&view, message)?.message(message, stored.stored_ms),
                stored,
                writer,
            ));
        }
        let jms = JmsMessage::from_stored(message);
        Ok(if message.attributes.is_empty() && !self.is_policed {
            self.write_message(jms, stored, writer)
        } else {
            self.write_annotated(jms, stored, writer)
        })
    }

    fn write_annotated(&self, jms: JmsMessage<'_>, stored: &Stored<'_>, writer: &mut Writer<'_>) -> Written {
        // It borrows from this function from now on.
        let mut jms: JmsMessage<'_> = jms;
        let (message, terms) = (&stored.message, stored.message.attributes.terms());
        let mut added = dead_letter_properties(message, &jms);
        let death = message.attributes.current_death();
        let origin = death.as_ref().map(|death| match death.topic() {
            Some(topic) => (kind::TOPIC, nameable(topic)),
            None => (kind::QUEUE, nameable(death.queue)),
        });
        if let Some((kind, name)) = &origin {
            // A temporary destination is known by its kind.
            let sent_to = jms.destination.filter(|destination| destination.name == &**name);
            jms.original_destination = sent_to.or(Some(Destination { kind: *kind, name }));
            (jms.original_transaction, jms.transaction, jms.is_persistent) =
                (jms.transaction, None, message.is_durable);
        }
        if terms.was_delayed && message.format == Format::OpenWire {
            added.push(("scheduledJobId", Value::Text(format!("ID:plaitmq-job:{}", stored.handle.0).into())));
            if terms.time_to_live_ms.is_some() && death.is_none() {
                jms.timestamp_ms = stored.stored_ms as i64;
            }
        }
        // Without this a client refuses unseen what has had more deliveries than its own limit.
        if self.is_policed || self.redeliveries > 0 && terms.failures_max.is_some() {
            added.push(("redeliveryDelay", Value::Long(0)));
        }
        // Clients that suppress repeats go by producer and number, so each of these has its own producer.
        let connection = (jms.id.producer.is_none() || terms.reissue.is_some())
            .then(|| format!("ID:plaitmq-{}", stored.stored_ms));
        if let Some(connection) = &connection {
            let was_resent = terms.reissue.is_some() && message.attributes.history().next().is_some();
            if was_resent && jms.id != MessageId::default() {
                added.push(("originalMessageID", Value::Text(jms.id.to_string().into())));
            }
            let value = terms.reissue.unwrap_or(stored.handle.0) as i64;
            jms.producer =
                Some(EndpointId { connection: connection.as_bytes(), local: LocalId { session: 0, value } });
            let text_view = jms.id.text_view.filter(|_| terms.reissue.is_none());
            jms.id =
                MessageId { text_view, producer: jms.producer, producer_sequence: 1, broker_sequence: 0 };
        }
        let properties = (!added.is_empty()).then(|| {
            let mut map = MapWriter::with(jms.properties, |name| {
                added.iter().all(|(added, _)| added.as_bytes() != name)
            });
            added.iter().for_each(|(name, value)| map.put(name, value));
            map.finish()
        });
        self.write_message(
            JmsMessage { properties: properties.as_deref().or(jms.properties), ..jms },
            stored,
            writer,
        )
    }

    #[inline]
    fn write_message(&self, jms: JmsMessage<'_>, stored: &Stored<'_>, writer: &mut Writer<'_>) -> Written {
        let mut jms: JmsMessage<'_> = jms;
        if self.queue.is_some() && self.queue != jms.destination {
            (jms.original_destination, jms.destination) =
                (jms.original_destination.or(jms.destination), self.queue);
        }
        // A message of another protocol that an operator put into a subscription has none.
        let key = jms.destination.is_none().then(|| nameable(stored.message.routing_key));
        jms.destination =
            jms.destination.or(key.as_deref().map(|name| Destination { kind: kind::TOPIC, name }));
        jms.id.broker_sequence = self.sequence;
        jms.redelivery_counter = self.redeliveries.try_into().unwrap_or(i32::MAX);
        jms.expiration_ms = self.expires_ms.map_or(0, |ms| ms.min(i64::MAX as u64) as i64);
        (jms.broker_in_ms, jms.broker_out_ms, jms.starts_group) =
            (stored.stored_ms as i64, self.now_ms as i64, self.starts_group);
        writer.dispatch(self.consumer, jms.destination, Some(&jms));
        Written { identity: jms.id.identity(), priority: jms.priority }
    }
}

/// Those that ActiveMQ adds, in its own words. An error destination adds WebLogic's too.
pub(crate) fn dead_letter_properties(
    message: &Message<'_>,
    sent: &JmsMessage<'_>,
) -> Vec<(&'static str, Value<'static>)> {
    let Some(death) = message.attributes.current_death() else { return Vec::new() };
    let history: Vec<_> = message.attributes.history().collect();
    let last_attempt =
        history.iter().rev().skip_while(|happening| !matches!(happening.what, What::Died(_))).nth(1);
    let cause = match (death.cause, last_attempt) {
        (Cause::DeliveryLimit, Some(Happening { what: What::GivenUp { .. }, detail, .. }))
            if !detail.is_empty() =>
        {
            detail.to_string()
        }
        (cause, attempt) => {
            let words = match (cause, death.queue.strip_prefix(LIVE_PREFIX)) {
                (Cause::Expired, _) => format!("Message Expired. Expiration:{}", sent.expiration_ms),
                (Cause::LengthLimit, Some(consumer)) if death.source == Source::Subscription => {
                    format!("TopicSubDiscard. ID:{consumer}")
                }
                (Cause::LengthLimit, _) => "The queue was over its length limit".into(),
                (Cause::DeliveryLimit, _) => "The redelivery limit was exceeded".into(),
                (Cause::Rejected, _) => "A consumer rejected it".into(),
                (Cause::Operator, _) => "An operator made it a dead letter".into(),
                (Cause::Unconvertible, _) => {
                    format!("It could not be converted: {}", attempt.map_or("", |attempt| attempt.detail))
                }
            };
            format!("java.lang.Throwable: {words}")
        }
    };
    let [expiration, cause_name, mode, reason_name] = DEAD_LETTER_PROPERTIES;
    let mut properties =
        vec![(expiration, Value::Long(sent.expiration_ms)), (cause_name, Value::Text(cause.into()))];
    if !sent.is_persistent && message.is_durable {
        properties.push((mode, Value::Text("NON_PERSISTENT".into())));
    }
    let reason = match death.cause {
        Cause::Expired => Some(0),
        Cause::DeliveryLimit => Some(2),
        _ => None,
    };
    let reason = reason.filter(|_| !message.routing_key.starts_with(DEAD_LETTER_QUEUE));
    properties.extend(reason.map(|reason| (reason_name, Value::Int(reason))));
    properties
}
