//! The loose encoding's fields, and the small structures that commands are made of.
//!
//! Strings stay in Java's modified UTF-8 until we need to read them, so that whatever Java can
//! write passes through unchanged.

use std::borrow::Cow;
use std::fmt;

use bytes::{Buf, BufMut};
use plaitmq_broker::wire::Take;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::exception::{Result, malformed};

pub(crate) type JavaString<'a> = &'a [u8];

pub(crate) mod kind {
    pub const NULL: u8 = 0;
    pub const WIRE_FORMAT_INFO: u8 = 1;
    pub const BROKER_INFO: u8 = 2;
    pub const CONNECTION_INFO: u8 = 3;
    pub const SESSION_INFO: u8 = 4;
    pub const CONSUMER_INFO: u8 = 5;
    pub const PRODUCER_INFO: u8 = 6;
    pub const TRANSACTION_INFO: u8 = 7;
    pub const DESTINATION_INFO: u8 = 8;
    pub const REMOVE_SUBSCRIPTION_INFO: u8 = 9;
    pub const KEEP_ALIVE_INFO: u8 = 10;
    pub const SHUTDOWN_INFO: u8 = 11;
    pub const REMOVE_INFO: u8 = 12;
    pub const FLUSH_COMMAND: u8 = 15;
    pub const CONNECTION_ERROR: u8 = 16;
    pub const CONSUMER_CONTROL: u8 = 17;
    pub const CONNECTION_CONTROL: u8 = 18;
    pub const PRODUCER_ACK: u8 = 19;
    pub const MESSAGE_PULL: u8 = 20;
    pub const MESSAGE_DISPATCH: u8 = 21;
    pub const MESSAGE_ACK: u8 = 22;
    pub const MESSAGE: u8 = 23;
    pub const BYTES_MESSAGE: u8 = 24;
    pub const MAP_MESSAGE: u8 = 25;
    pub const OBJECT_MESSAGE: u8 = 26;
    pub const STREAM_MESSAGE: u8 = 27;
    pub const TEXT_MESSAGE: u8 = 28;
    pub const BLOB_MESSAGE: u8 = 29;
    pub const RESPONSE: u8 = 30;
    pub const EXCEPTION_RESPONSE: u8 = 31;
    pub const DATA_ARRAY_RESPONSE: u8 = 33;
    pub const INTEGER_RESPONSE: u8 = 34;
    pub const QUEUE: u8 = 100;
    pub const TOPIC: u8 = 101;
    pub const TEMPORARY_QUEUE: u8 = 102;
    pub const TEMPORARY_TOPIC: u8 = 103;
    pub const MESSAGE_ID: u8 = 110;
    pub const LOCAL_TRANSACTION_ID: u8 = 111;
    pub const XA_TRANSACTION_ID: u8 = 112;
    pub const CONNECTION_ID: u8 = 120;
    pub const SESSION_ID: u8 = 121;
    pub const CONSUMER_ID: u8 = 122;
    pub const PRODUCER_ID: u8 = 123;
    pub const BROKER_ID: u8 = 124;
}

pub(crate) fn decode(text: JavaString<'_>) -> Result<Cow<'_, str>> {
    simd_cesu8::mutf8::decode(text).map_err(|_| malformed("a name is not valid Unicode"))
}

/// For a text that is shown or converted. Half a surrogate pair becomes a replacement character.
#[inline]
pub(crate) fn decode_lossy(text: JavaString<'_>) -> Cow<'_, str> {
    simd_cesu8::mutf8::decode_lossy(text)
}

#[inline]
pub(crate) fn encode(text: &str) -> Cow<'_, [u8]> {
    simd_cesu8::mutf8::encode(text)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Destination<'a> {
    pub kind: u8,
    pub name: JavaString<'a>,
}

/// A producer's or a consumer's number within its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LocalId {
    pub session: i64,
    pub value: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EndpointId<'a> {
    pub connection: JavaString<'a>,
    pub local: LocalId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MessageId<'a> {
    pub text_view: Option<JavaString<'a>>,
    pub producer: Option<EndpointId<'a>>,
    pub producer_sequence: i64,
    pub broker_sequence: i64,
}

impl EndpointId<'_> {
    /// The same in every run, as it is stored.
    #[inline]
    pub fn hash(&self) -> u64 {
        let seed = (self.local.session as u64).rotate_left(32) ^ self.local.value as u64;
        xxh3_64_with_seed(self.connection, seed)
    }
}

impl fmt::Display for EndpointId<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", decode_lossy(self.connection), self.local.session, self.local.value)
    }
}

impl MessageId<'_> {
    /// Stands for it in every dispatch.
    #[inline]
    pub fn identity(&self) -> u64 {
        self.producer.map_or(0, |producer| producer.hash()).wrapping_add(self.producer_sequence as u64)
    }
}

/// As `getJMSMessageID` gives it.
impl fmt::Display for MessageId<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.text_view.map(decode_lossy), self.producer) {
            (Some(text), _) if text.starts_with("ID:") => formatter.write_str(&text),
            (Some(text), _) => write!(formatter, "ID:{text}"),
            (None, Some(producer)) => write!(formatter, "{producer}:{}", self.producer_sequence),
            (None, None) => Ok(()),
        }
    }
}

pub(crate) struct Reader<'a> {
    pub input: &'a [u8],
    pub version: i32,
}

impl<'a> Reader<'a> {
    pub fn bool(&mut self) -> Result<bool> {
        Ok(self.input.try_get_u8()? != 0)
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.input.try_get_u8()?)
    }

    pub fn int(&mut self) -> Result<i32> {
        Ok(self.input.try_get_i32()?)
    }

    pub fn long(&mut self) -> Result<i64> {
        Ok(self.input.try_get_i64()?)
    }

    pub fn string(&mut self) -> Result<Option<JavaString<'a>>> {
        self.optional(|reader| Ok(reader.input.take_u16_slice()?))
    }

    pub fn bytes(&mut self) -> Result<Option<&'a [u8]>> {
        self.optional(|reader| Ok(reader.input.take_u32_slice()?))
    }

    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.bool()? { read(self).map(Some) } else { Ok(None) }
    }

    /// A structure, which must be of one of the kinds that its field allows. So nothing nests
    /// deeper than the protocol's own layout.
    pub fn nested<T>(
        &mut self,
        kinds: std::ops::RangeInclusive<u8>,
        read: impl FnOnce(&mut Self, u8) -> Result<T>,
    ) -> Result<Option<T>> {
        self.optional(|reader| match reader.byte()? {
            kind if kinds.contains(&kind) => read(reader, kind),
            kind => {
                Err(malformed(format!("a structure of type {kind} where type {} belongs", kinds.start())))
            }
        })
    }

    pub fn destination(&mut self) -> Result<Option<Destination<'a>>> {
        self.nested(kind::QUEUE..=kind::TEMPORARY_TOPIC, |reader, kind| {
            Ok(Destination { kind, name: reader.string()?.unwrap_or_default() })
        })
    }

    pub fn connection_id(&mut self) -> Result<Option<JavaString<'a>>> {
        Ok(self.nested(kind::CONNECTION_ID..=kind::CONNECTION_ID, |reader, _| reader.string())?.flatten())
    }

    pub fn consumer_id(&mut self) -> Result<Option<EndpointId<'a>>> {
        self.nested(kind::CONSUMER_ID..=kind::CONSUMER_ID, Self::endpoint_id)
    }

    pub fn producer_id(&mut self) -> Result<Option<EndpointId<'a>>> {
        self.nested(kind::PRODUCER_ID..=kind::PRODUCER_ID, Self::endpoint_id)
    }

    /// The two kinds have their numbers in opposite order.
    pub fn endpoint_id(&mut self, kind: u8) -> Result<EndpointId<'a>> {
        let (connection, first, second) = (self.string()?.unwrap_or_default(), self.long()?, self.long()?);
        let (session, value) = if kind == kind::CONSUMER_ID { (first, second) } else { (second, first) };
        Ok(EndpointId { connection, local: LocalId { session, value } })
    }

    pub fn message_id(&mut self) -> Result<Option<MessageId<'a>>> {
        self.nested(kind::MESSAGE_ID..=kind::MESSAGE_ID, |reader, _| {
            let text_view = if reader.version >= 10 { reader.string()? } else { None };
            Ok(MessageId {
                text_view,
                producer: reader.producer_id()?,
                producer_sequence: reader.long()?,
                broker_sequence: reader.long()?,
            })
        })
    }

    /// The id as it is encoded, from its kind on.
    pub fn transaction_id(&mut self) -> Result<Option<&'a [u8]>> {
        let start = self.input;
        let id = self.nested(kind::LOCAL_TRANSACTION_ID..=kind::XA_TRANSACTION_ID, |reader, kind| {
            if kind == kind::LOCAL_TRANSACTION_ID {
                let (_value, _connection) = (reader.long()?, reader.connection_id()?);
            } else {
                let (_format, _global, _branch) = (reader.int()?, reader.bytes()?, reader.bytes()?);
            }
            Ok(())
        })?;
        Ok(id.map(|()| &start[1..start.len() - self.input.len()]))
    }

    /// As `class: message`. We never ask for stack traces.
    pub fn throwable(&mut self) -> Result<Option<String>> {
        self.optional(|reader| {
            let class = decode_lossy(reader.string()?.unwrap_or_default());
            Ok(reader
                .string()?
                .map_or_else(|| class.to_string(), |message| format!("{class}: {}", decode_lossy(message))))
        })
    }

    /// Only networks of ActiveMQ brokers fill these lists.
    pub fn skip_broker_ids(&mut self) -> Result<()> {
        let count = self.optional(|reader| Ok(reader.input.try_get_u16()?))?.unwrap_or(0);
        (0..count).try_for_each(|_| {
            self.nested(kind::BROKER_ID..=kind::BROKER_ID, |reader, _| reader.string()).map(drop)
        })
    }
}

pub(crate) struct Writer<'a> {
    pub buffer: &'a mut Vec<u8>,
    pub version: i32,
}

impl Writer<'_> {
    pub fn bool(&mut self, value: bool) -> &mut Self {
        self.byte(value.into())
    }

    pub fn byte(&mut self, value: u8) -> &mut Self {
        self.buffer.push(value);
        self
    }

    pub fn int(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn long(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.buffer.extend_from_slice(bytes);
        self
    }

    pub fn null(&mut self) -> &mut Self {
        self.bool(false)
    }

    pub fn optional<T>(
        &mut self,
        value: Option<T>,
        write: impl FnOnce(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        self.bool(value.is_some());
        match value {
            Some(value) => write(self, value),
            None => self,
        }
    }

    pub fn string(&mut self, text: Option<JavaString<'_>>) -> &mut Self {
        self.optional(text, |writer, text| {
            writer.buffer.put_u16(text.len() as u16);
            writer.raw(text)
        })
    }

    /// Cuts our own text to what a string can hold however it encodes.
    pub fn text(&mut self, text: &str) -> &mut Self {
        let text = &text[..text.floor_char_boundary(usize::from(u16::MAX) / 2)];
        self.string(Some(&encode(text)))
    }

    pub fn bytes(&mut self, bytes: Option<&[u8]>) -> &mut Self {
        self.optional(bytes, |writer, bytes| writer.int(bytes.len() as i32).raw(bytes))
    }

    pub fn destination(&mut self, destination: Option<Destination<'_>>) -> &mut Self {
        self.optional(destination, |writer, destination| {
            writer.byte(destination.kind).string(Some(destination.name))
        })
    }

    pub fn consumer_id(&mut self, id: Option<EndpointId<'_>>) -> &mut Self {
        self.optional(id, |writer, id| {
            writer
                .byte(kind::CONSUMER_ID)
                .string(Some(id.connection))
                .long(id.local.session)
                .long(id.local.value)
        })
    }

    pub fn producer_id(&mut self, id: Option<EndpointId<'_>>) -> &mut Self {
        self.optional(id, |writer, id| {
            writer
                .byte(kind::PRODUCER_ID)
                .string(Some(id.connection))
                .long(id.local.value)
                .long(id.local.session)
        })
    }

    pub fn message_id(&mut self, id: &MessageId<'_>) -> &mut Self {
        self.bool(true).byte(kind::MESSAGE_ID);
        if self.version >= 10 {
            self.string(id.text_view);
        }
        self.producer_id(id.producer).long(id.producer_sequence).long(id.broker_sequence)
    }

    pub fn transaction_id(&mut self, encoded: Option<&[u8]>) -> &mut Self {
        self.optional(encoded, Self::raw)
    }
}
