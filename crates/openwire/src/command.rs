//! The commands that clients send. Each is read only as far as we need it.

use crate::codec::{Destination, EndpointId, JavaString, LocalId, MessageId, Reader, kind};
use crate::exception::{Result, malformed};
use crate::message::JmsMessage;

pub(crate) struct Request<'a> {
    /// The command's id, if it waits for an answer.
    pub awaited_id: Option<i32>,
    pub command: Command<'a>,
}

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
    Ack(Ack<'a>),
    Pull {
        consumer: LocalId,
        timeout_ms: i64,
    },
    SetPrefetch {
        consumer: LocalId,
        prefetch: i32,
    },
    Transaction {
        id: Option<&'a [u8]>,
        step: TransactionStep,
    },
    RemoveSubscription {
        name: JavaString<'a>,
    },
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
    /// It has a `failover:` URL, and perhaps has used it.
    pub is_fault_tolerant: bool,
    pub is_reconnect: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TransactionStep {
    Begin,
    Prepare,
    CommitOnePhase,
    CommitTwoPhase,
    RollBack,
    Recover,
    Forget,
    End,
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

pub(crate) struct Ack<'a> {
    pub consumer: LocalId,
    pub transaction: Option<&'a [u8]>,
    pub kind: AckKind,
    pub first: Option<MessageId<'a>>,
    pub last: MessageId<'a>,
    pub count: i32,
    pub poison_cause: Option<String>,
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
            kind::TRANSACTION_INFO => transaction_info(reader)?,
            kind::REMOVE_SUBSCRIPTION_INFO => {
                let _connection = reader.connection_id()?;
                Command::RemoveSubscription { name: reader.string()?.unwrap_or_default() }
            }
            kind::KEEP_ALIVE_INFO => Command::KeepAlive,
            kind::SHUTDOWN_INFO => Command::Shutdown,
            kind::SESSION_INFO | kind::FLUSH_COMMAND | kind::CONNECTION_CONTROL => Command::Other,
            _ => return Err(malformed(format!("unexpected command type {kind}"))),
        };
        Ok(Self { awaited_id: is_awaited.then_some(id), command })
    }
}

fn required<T>(field: Option<T>) -> Result<T> {
    field.ok_or_else(|| malformed("a command lacks an id or a destination"))
}

fn connection_info<'a>(reader: &mut Reader<'a>) -> Result<ConnectionInfo<'a>> {
    let (id, client_id) = (required(reader.connection_id()?)?, reader.string()?);
    let (password, user) = (reader.string()?.unwrap_or_default(), reader.string()?.unwrap_or_default());
    reader.skip_broker_ids()?;
    let (_is_master_connector, _is_manageable, _is_client_master) =
        (reader.bool()?, reader.bool()?, reader.bool()?);
    Ok(ConnectionInfo {
        id,
        client_id,
        password,
        user,
        is_fault_tolerant: reader.bool()?,
        is_reconnect: reader.bool()?,
    })
}

fn transaction_info<'a>(reader: &mut Reader<'a>) -> Result<Command<'a>> {
    use TransactionStep::{Begin, CommitOnePhase, CommitTwoPhase, End, Forget, Prepare, Recover, RollBack};
    let (_connection, id, number) = (reader.connection_id()?, reader.transaction_id()?, reader.byte()?);
    let steps = [Begin, Prepare, CommitOnePhase, CommitTwoPhase, RollBack, Recover, Forget, End];
    let step = *steps
        .get(usize::from(number))
        .ok_or_else(|| malformed(format!("unknown transaction step {number}")))?;
    Ok(Command::Transaction { id, step })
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
    let (subscription_name, is_no_local, is_exclusive) = (reader.string()?, reader.bool()?, reader.bool()?);
    // As in a stock ActiveMQ, nothing is kept for a retroactive consumer.
    let (_is_retroactive, priority) = (reader.bool()?, reader.byte()? as i8);
    Ok(ConsumerInfo {
        id,
        is_browser,
        destination,
        prefetch,
        selector,
        subscription_name,
        is_no_local,
        is_exclusive,
        priority,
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

fn ack<'a>(reader: &mut Reader<'a>) -> Result<Ack<'a>> {
    use AckKind::{Delivered, Expired, Individual, Poison, Redelivered, Standard, Unmatched};
    let (_destination, transaction) = (reader.destination()?, reader.transaction_id()?);
    let (consumer, number) = (required(reader.consumer_id()?)?.local, reader.byte()?);
    let kinds = [Delivered, Poison, Standard, Redelivered, Individual, Unmatched, Expired];
    Ok(Ack {
        consumer,
        transaction,
        kind: *kinds
            .get(usize::from(number))
            .ok_or_else(|| malformed(format!("unknown acknowledgement type {number}")))?,
        first: reader.message_id()?,
        last: required(reader.message_id()?)?,
        count: reader.int()?,
        poison_cause: if reader.version >= 7 { reader.throwable()? } else { None },
    })
}
