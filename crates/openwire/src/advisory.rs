//! Advisories of temporary destinations. A client sends to another's only once it has had one.

use crate::codec::{Destination, EndpointId, LocalId, MessageId, Writer, encode, kind};
use crate::destination::Target;
use crate::message::JmsMessage;

const TOPICS: [(u8, &str); 2] = [
    (kind::TEMPORARY_QUEUE, "ActiveMQ.Advisory.TempQueue"),
    (kind::TEMPORARY_TOPIC, "ActiveMQ.Advisory.TempTopic"),
];

pub(crate) struct Advisory {
    owner: Vec<u8>,
    pub kind: u8,
    name: Vec<u8>,
    is_removal: bool,
}

/// The kinds of temporary destination that a consumer asks about, if it asks for nothing else.
pub(crate) fn watched_kinds(members: &[Target<'_>]) -> Option<Vec<u8>> {
    let watched = |member: &Target<'_>| {
        TOPICS.iter().find(|(_, topic)| member.kind == kind::TOPIC && member.name == *topic)
    };
    members.iter().map(|member| watched(member).map(|(kind, _)| *kind)).collect()
}

impl Advisory {
    pub fn new(owner: &[u8], kind: u8, name: &str, is_removal: bool) -> Self {
        Self { owner: owner.into(), kind, name: encode(name).into(), is_removal }
    }

    pub fn dispatch(&self, consumer: EndpointId<'_>, sequence: i64, writer: &mut Writer<'_>) {
        let mut info = Vec::new();
        Writer { buffer: &mut info, version: writer.version }
            .byte(kind::DESTINATION_INFO)
            .int(0)
            .bool(false)
            .bool(true)
            .byte(kind::CONNECTION_ID)
            .string(Some(&self.owner))
            .destination(Some(Destination { kind: self.kind, name: &self.name }))
            .byte(self.is_removal.into())
            // No timeout and no broker path.
            .long(0)
            .null();
        let topic = TOPICS.iter().find(|(kind, _)| *kind == self.kind).map_or("", |(_, topic)| topic);
        let producer = Some(EndpointId {
            connection: b"ID:plaitmq-advisories",
            local: LocalId { session: 0, value: sequence },
        });
        let message = JmsMessage {
            kind: kind::MESSAGE,
            producer,
            destination: Some(Destination { kind: kind::TOPIC, name: topic.as_bytes() }),
            id: MessageId { text_view: None, producer, producer_sequence: 1, broker_sequence: sequence },
            jms_type: Some(b"Advisory"),
            structure: Some(&info),
            ..JmsMessage::default()
        };
        writer.dispatch(consumer, message.destination, Some(&message));
    }
}
