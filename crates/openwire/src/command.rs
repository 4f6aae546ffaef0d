//! The commands that clients send. Each is read only as far as we need it.

use crate::codec::{Destination, EndpointId, JavaString, LocalId, Reader, kind};
use crate::exception::{Result, malformed};
use crate::message::JmsMessage;

pub(crate) struct Request<'a> {
    /// The command's id, if it waits for an answer.
    pub awaited_id: Option<i32>,
    pub command: Command<'a>,
}

#[expect(clippy::large_enum_variant, reason = "a command lives on the stack, for one call")]
pub(crate) enum Command<'a> {
    Connection(ConnectionInfo<'a>),
    Producer {
        id: LocalId,
        destination: Option<Destination<'a>>,
        window_bytes: i32,
    },
    Consumer(ConsumerInfo<'a>),
    Destination {
        destination: Destination<'a>,
        is_removal: bool,
    },
    Remove {
        target: RemoveTarget,
        last_delivered: i64,
    },
    Message(JmsMessage<'a>),
    Ack(Ack),
    Pull {
        consumer: LocalId,
        timeout_ms: i64,
    },
    SetPrefetch {
        consumer: LocalId,
        prefetch: i32,
    },
    Transaction,
    RemoveSubscription,
    KeepAlive,
    Shutdown,
    /// A command for which we keep no state.
    Other,
}

pub(crate) struct ConnectionInfo<'a> {
    pub id: JavaString<'a>,
    pub client_id: Option<JavaString<'a>>,
    pub password: JavaString<'a>,
    pub user: JavaString<'a>,
}

pub(crate) struct ConsumerInfo<'a> {
    pub id: EndpointId<'a>,
    pub is_browser: bool,
    pub destination: Destination<'a>,
    pub prefetch: i32,
    pub selector: Option<JavaString<'a>>,
    pub subscription_name: Option<JavaString<'a>>,
    pub is_no_local: bool,
    pub is_exclusive: bool,
    pub is_retroactive: bool,
    pub priority: i8,
}

#[derive(Clone, Copy)]
pub(crate) enum RemoveTarget {
    Connection,
    Session(i64),
    Consumer(LocalId),
    Producer(LocalId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AckKind {
    Delivered,
    Poison,
    Standard,
    Redelivered,
    Individual,
    Unmatched,
    Expired,
}

/// It names messages by the broker sequence ids under which they were dispatched.
pub(crate) struct Ack {
    pub consumer: LocalId,
    pub is_transacted: bool,
    pub kind: AckKind,
    pub first: Option<i64>,
    pub last: i64,
    pub count: i32,
}

impl<'a> Request<'a> {
    pub fn parse(frame: &'a [u8], version: i32) -> Result<Self> {
        let reader = &mut Reader { input: frame, version };
        let kind = reader.byte()?;
        if kind == kind::NULL {
            return Ok(Self { awaited_id: None, command: Command::KeepAlive });
        }
        let (id, is_awaited) = (reader.int()?, reader.bool()?);
        let command = match kind {
            kind::MESSAGE..=kind::BLOB_MESSAGE => Command::Message(JmsMessage::read(kind, reader)?),
            kind::MESSAGE_ACK => Command::Ack(ack(reader)?),
            kind::CONNECTION_INFO => Command::Connection(connection_info(reader)?),
            kind::PRODUCER_INFO => producer_info(reader)?,
            kind::CONSUMER_INFO => Command::Consumer(consumer_info(reader)?),
            kind::DESTINATION_INFO => {
                let (_connection, destination) = (reader.connection_id()?, required(reader.destination()?)?);
                Command::Destination { destination, is_removal: reader.byte()? != 0 }
            }
            kind::REMOVE_INFO => {
                Command::Remove { target: remove_target(reader)?, last_delivered: reader.long()? }
            }
            kind::MESSAGE_PULL => {
                let (consumer, _destination) =
                    (required(reader.consumer_id()?)?.local, reader.destination()?);
                Command::Pull { consumer, timeout_ms: reader.long()? }
            }
            kind::CONSUMER_CONTROL => {
                let (_destination, _close) = (reader.destination()?, reader.bool()?);
                Command::SetPrefetch {
                    consumer: required(reader.consumer_id()?)?.local,
                    prefetch: reader.int()?,
                }
            }
            kind::TRANSACTION_INFO => Command::Transaction,
            kind::REMOVE_SUBSCRIPTION_INFO => Command::RemoveSubscription,
            kind::KEEP_ALIVE_INFO => Command::KeepAlive,
            kind::SHUTDOWN_INFO => Command::Shutdown,
            kind::SESSION_INFO | kind::FLUSH_COMMAND => Command::Other,
            _ => return Err(malformed(format!("unexpected command type {kind}"))),
        };
        Ok(Self { awaited_id: is_awaited.then_some(id), command })
    }
}

fn required<T>(field: Option<T>) -> Result<T> {
    field.ok_or_else(|| malformed("a command lacks an id or a destination"))
}

fn connection_info<'a>(reader: &mut Reader<'a>) -> Result<ConnectionInfo<'a>> {
    Ok(ConnectionInfo {
        id: required(reader.connection_id()?)?,
        client_id: reader.string()?,
        password: reader.string()?.unwrap_or_default(),
        user: reader.string()?.unwrap_or_default(),
    })
}

fn producer_info<'a>(reader: &mut Reader<'a>) -> Result<Command<'a>> {
    let (id, destination) = (required(reader.producer_id()?)?.local, reader.destination()?);
    reader.skip_broker_ids()?;
    let _dispatches_async = reader.bool()?;
    Ok(Command::Producer { id, destination, window_bytes: reader.int()? })
}

fn consumer_info<'a>(reader: &mut Reader<'a>) -> Result<ConsumerInfo<'a>> {
    let (id, is_browser, destination) =
        (required(reader.consumer_id()?)?, reader.bool()?, required(reader.destination()?)?);
    let (prefetch, _pending_limit, _dispatches_async) = (reader.int()?, reader.int()?, reader.bool()?);
    let selector = reader.string()?.filter(|selector| !selector.trim_ascii().is_empty());
    let _client_id = if reader.version >= 10 { reader.string()? } else { None };
    Ok(ConsumerInfo {
        id,
        is_browser,
        destination,
        prefetch,
        selector,
        subscription_name: reader.string()?,
        is_no_local: reader.bool()?,
        is_exclusive: reader.bool()?,
        is_retroactive: reader.bool()?,
        priority: reader.byte()? as i8,
    })
}

fn remove_target(reader: &mut Reader<'_>) -> Result<RemoveTarget> {
    required(reader.nested(kind::CONNECTION_ID..=kind::PRODUCER_ID, |reader, kind| match kind {
        kind::CONNECTION_ID => reader.string().map(|_| RemoveTarget::Connection),
        kind::SESSION_ID => reader.string().and_then(|_| reader.long()).map(RemoveTarget::Session),
        kind::CONSUMER_ID => Ok(RemoveTarget::Consumer(reader.endpoint_id(kind)?.local)),
        _ => Ok(RemoveTarget::Producer(reader.endpoint_id(kind)?.local)),
    })?)
}

fn ack(reader: &mut Reader<'_>) -> Result<Ack> {
    use AckKind::{Delivered, Expired, Individual, Poison, Redelivered, Standard, Unmatched};
    let (_destination, is_transacted) = (reader.destination()?, reader.transaction_id()?.is_some());
    let (consumer, number) = (required(reader.consumer_id()?)?.local, reader.byte()?);
    let kinds = [Delivered, Poison, Standard, Redelivered, Individual, Unmatched, Expired];
    Ok(Ack {
        consumer,
        is_transacted,
        kind: *kinds
            .get(usize::from(number))
            .ok_or_else(|| malformed(format!("unknown acknowledgement type {number}")))?,
        first: reader.message_id()?.map(|id| id.broker_sequence),
        last: required(reader.message_id()?)?.broker_sequence,
        count: reader.int()?,
    })
}
