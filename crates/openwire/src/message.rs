//! A JMS message on the wire and in the store.
//!
//! The stored headers are the message's own encoding in the newest wire version, less its content.

use plaitmq_message::Message;

use crate::codec::{Destination, EndpointId, JavaString, MessageId, Reader, Writer, kind};
use crate::exception::{Result, malformed};
use crate::negotiation::VERSION;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct JmsMessage<'a> {
    /// Plain, bytes, map, object, stream, text or blob.
    pub kind: u8,
    pub producer: Option<EndpointId<'a>>,
    pub destination: Option<Destination<'a>>,
    pub transaction: Option<&'a [u8]>,
    pub original_destination: Option<Destination<'a>>,
    pub id: MessageId<'a>,
    pub original_transaction: Option<&'a [u8]>,
    pub group: Option<JavaString<'a>>,
    pub group_sequence: i32,
    pub correlation_id: Option<JavaString<'a>>,
    pub is_persistent: bool,
    pub expiration_ms: i64,
    pub priority: u8,
    pub reply_to: Option<Destination<'a>>,
    pub timestamp_ms: i64,
    pub jms_type: Option<JavaString<'a>>,
    pub content: Option<&'a [u8]>,
    pub properties: Option<&'a [u8]>,
    /// What an advisory is about, as it is encoded.
    pub structure: Option<&'a [u8]>,
    pub is_compressed: bool,
    pub redelivery_counter: i32,
    pub user_id: Option<JavaString<'a>>,
    pub broker_in_ms: i64,
    pub broker_out_ms: i64,
    pub starts_group: bool,
    /// A blob message's own fields, as they are encoded.
    pub blob: &'a [u8],
}

impl<'a> JmsMessage<'a> {
    /// Reads from after the command's id and flag to the end of the frame.
    pub fn read(kind: u8, reader: &mut Reader<'a>) -> Result<Self> {
        let (producer, destination, transaction) =
            (reader.producer_id()?, reader.destination()?, reader.transaction_id()?);
        let original_destination = reader.destination()?;
        let id = reader.message_id()?.ok_or_else(|| malformed("a message has no id"))?;
        let (original_transaction, group, group_sequence) =
            (reader.transaction_id()?, reader.string()?, reader.int()?);
        let (correlation_id, is_persistent, expiration_ms) =
            (reader.string()?, reader.bool()?, reader.long()?);
        let (priority, reply_to, timestamp_ms) = (reader.byte()?, reader.destination()?, reader.long()?);
        let (jms_type, content, properties) = (reader.string()?, reader.bytes()?, reader.bytes()?);
        if reader.bool()? {
            return Err(malformed("only a broker's advisories may carry a data structure"));
        }
        let (_target_consumer, is_compressed, redelivery_counter) =
            (reader.consumer_id()?, reader.bool()?, reader.int()?);
        reader.skip_broker_ids()?;
        let (_arrival, user_id, _is_bridged, _is_droppable) =
            (reader.long()?, reader.string()?, reader.bool()?, reader.bool()?);
        reader.skip_broker_ids()?;
        let (broker_in_ms, broker_out_ms) = (reader.long()?, reader.long()?);
        let starts_group = reader.version >= 10 && reader.bool()?;
        let rest = reader.input;
        if kind == kind::BLOB_MESSAGE {
            let (_url, _mime_type, _is_deleted_by_broker) =
                (reader.string()?, reader.string()?, reader.bool()?);
        }
        Ok(Self {
            kind,
            producer,
            destination,
            transaction,
            original_destination,
            id,
            original_transaction,
            group,
            group_sequence,
            correlation_id,
            is_persistent,
            expiration_ms,
            priority,
            reply_to,
            timestamp_ms,
            jms_type,
            content,
            properties,
            structure: None,
            is_compressed,
            redelivery_counter,
            user_id,
            broker_in_ms,
            broker_out_ms,
            starts_group,
            blob: &rest[..rest.len() - reader.input.len()],
        })
    }

    /// Writes what [`JmsMessage::read`] reads.
    pub fn write(&self, writer: &mut Writer<'_>) {
        writer.producer_id(self.producer).destination(self.destination).transaction_id(self.transaction);
        writer
            .destination(self.original_destination)
            .message_id(&self.id)
            .transaction_id(self.original_transaction);
        writer.string(self.group).int(self.group_sequence).string(self.correlation_id);
        writer
            .bool(self.is_persistent)
            .long(self.expiration_ms)
            .byte(self.priority)
            .destination(self.reply_to);
        writer.long(self.timestamp_ms).string(self.jms_type).bytes(self.content).bytes(self.properties);
        // No target consumer.
        writer
            .optional(self.structure, Writer::raw)
            .null()
            .bool(self.is_compressed)
            .int(self.redelivery_counter);
        // No broker path or arrival time; not bridged, not droppable, and no cluster.
        writer.null().long(0).string(self.user_id).bool(false).bool(false).null();
        writer.long(self.broker_in_ms).long(self.broker_out_ms);
        if writer.version >= 10 {
            writer.bool(self.starts_group);
        }
        writer.raw(self.blob);
    }

    /// Empty content stands in for the real one, since absent content means something else.
    pub fn put_stored_headers(&self, buffer: &mut Vec<u8>) {
        let mut writer = Writer { buffer, version: VERSION };
        Self { content: self.content.map(|_| &[][..]), ..*self }.write(writer.byte(self.kind));
    }

    #[inline]
    pub fn from_stored(message: &Message<'a>) -> Self {
        let headers = Self::read_stored(message.headers).expect("stored headers were checked");
        Self { content: headers.content.map(|_| message.body), ..headers }
    }

    #[inline]
    pub fn read_stored(headers: &'a [u8]) -> Result<Self> {
        let mut reader = Reader { input: headers, version: VERSION };
        match reader.byte()? {
            kind @ kind::MESSAGE..=kind::BLOB_MESSAGE => Self::read(kind, &mut reader),
            kind => Err(malformed(format!("type {kind} is no message"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use plaitmq_message::Format;

    use super::*;
    use crate::codec::LocalId;

    fn message(content: Option<&[u8]>) -> JmsMessage<'_> {
        let producer = Some(EndpointId { connection: b"ID:1", local: LocalId { session: 2, value: 3 } });
        JmsMessage {
            kind: kind::MESSAGE,
            producer,
            destination: Some(Destination { kind: kind::QUEUE, name: b"orders" }),
            transaction: None,
            original_destination: None,
            id: MessageId { text_view: None, producer, producer_sequence: 4, broker_sequence: 5 },
            original_transaction: None,
            group: None,
            group_sequence: 6,
            // Half a surrogate pair, which Java allows.
            correlation_id: Some(b"\xed\xa0\x80"),
            is_persistent: true,
            expiration_ms: 7,
            priority: 8,
            reply_to: Some(Destination { kind: kind::TOPIC, name: b"replies" }),
            timestamp_ms: 9,
            jms_type: Some(b""),
            content,
            properties: Some(&[0; 4]),
            is_compressed: true,
            redelivery_counter: 10,
            user_id: None,
            broker_in_ms: 11,
            broker_out_ms: 12,
            ..JmsMessage::default()
        }
    }

    #[test]
    fn every_wire_version_reads_what_it_wrote_and_nothing_shorter() {
        for version in 6..=VERSION {
            let (message, mut buffer) = (message(Some(b"body")), Vec::new());
            message.write(&mut Writer { buffer: &mut buffer, version });
            let read = |input| JmsMessage::read(message.kind, &mut Reader { input, version });
            assert_eq!(read(&buffer).unwrap(), message);
            assert!((0..buffer.len()).all(|length| read(&buffer[..length]).is_err()));
        }
    }

    #[test]
    fn absent_and_empty_content_stay_apart_in_the_store() {
        for content in [None, Some(&b""[..]), Some(b"body")] {
            let mut headers = Vec::new();
            message(content).put_stored_headers(&mut headers);
            let stored = Message::new(Format::OpenWire, &headers, content.unwrap_or_default());
            assert_eq!(JmsMessage::from_stored(&stored), message(content));
        }
    }
}
