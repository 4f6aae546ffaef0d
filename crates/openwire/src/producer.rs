//! Sending.

use std::collections::BTreeSet;

use plaitmq_broker::Turn;
use plaitmq_engine::{Accepted, DiskFull, HostId, TOPIC_EXCHANGE};
use plaitmq_message::{Format, Message};

use crate::codec::LocalId;
use crate::destination::{self, Target};
use crate::exception::{Class, Result, unsupported};
use crate::message::JmsMessage;
use crate::primitives;

/// What a client charges its window for a message, beside its properties and content.
const WINDOW_OVERHEAD_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct Producers {
    /// Those that send only as far ahead as we acknowledge.
    pub windowed: BTreeSet<LocalId>,
    headers: Vec<u8>,
}

impl Producers {
    pub fn send(
        &mut self,
        turn: &mut Turn<'_>,
        host: HostId,
        jms: &JmsMessage<'_>,
    ) -> Result<std::result::Result<Accepted, DiskFull>> {
        check_supported(jms)?;
        let destination = jms
            .destination
            .ok_or_else(|| Class::InvalidDestination.because("the message has no destination"))?;
        self.headers.clear();
        jms.put_stored_headers(&mut self.headers);
        let message = Message {
            is_durable: jms.is_persistent,
            priority: Some(jms.priority),
            ..Message::new(Format::OpenWire, &self.headers, jms.content.unwrap_or_default())
        };
        Ok(match Target::of(destination)? {
            Target::Queue(name) => {
                let queue = destination::queue(turn, host, &name)?;
                turn.engine.send(queue, &Message { routing_key: &name, ..message })
            }
            Target::Topic(name) => {
                let exchange = destination::topic_exchange(turn, host);
                turn.engine
                    .publish(exchange, &Message { exchange: TOPIC_EXCHANGE, routing_key: &name, ..message })
            }
        })
    }

    /// How much of its producer's window a message took, if that has one.
    pub fn window_bytes(&self, jms: &JmsMessage<'_>) -> Option<usize> {
        let bytes = |part: Option<&[u8]>| part.map_or(0, <[u8]>::len);
        self.windowed
            .contains(&jms.producer?.local)
            .then(|| WINDOW_OVERHEAD_BYTES + bytes(jms.properties) + bytes(jms.content))
    }
}

fn check_supported(jms: &JmsMessage<'_>) -> Result<()> {
    let mut is_scheduled = false;
    if let Some(properties) = jms.properties {
        primitives::visit_map(properties, |name, _| is_scheduled |= name.starts_with(b"AMQ_SCHEDULED_"))?;
    }
    match () {
        () if jms.transaction.is_some() => Err(unsupported("transactions")),
        () if jms.group.is_some() => Err(unsupported("message groups")),
        () if is_scheduled => Err(unsupported("scheduled messages")),
        () => Ok(()),
    }
}
