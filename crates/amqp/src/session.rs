//! A connection: its life on channel 0, and passing other frames to their channels.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Poll;

use amq_protocol::protocol::{AMQPClass, basic, channel, connection};
use plaitmq_broker::{Output, Peer, Pulse, Session, Step, Turn};
use plaitmq_engine::{ConsumerId, Event, IdMap, Rights};
use plaitmq_message::Readers;

use crate::channel::{Call, Channel};
use crate::consume::{Consumer, PendingGet};
use crate::exception::{Code, Exception, Result};
use crate::frame::{self, FRAMING_BYTES, Frame, HEARTBEAT_FRAME, PROTOCOL_HEADER, method, put_method};
use crate::handshake::{self, Terms};

pub struct AmqpSession {
    peer: Peer,
    stage: Stage,
    connection: Connection,
    /// `None` for a channel that we have closed, until the client agrees.
    channels: BTreeMap<u16, Option<Channel>>,
    received: Received,
}

/// The middle ones have the user, unless it is a guest.
enum Stage {
    AwaitingHeader,
    AwaitingStartOk,
    AwaitingTuneOk(Option<Arc<str>>),
    AwaitingOpen(Option<Arc<str>>),
    Open(Rights),
}

/// What follows a frame. Unlike a [`Step`], it fits in a register beside an error.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(usize)]
pub(crate) enum Flow {
    Next,
    Deferred,
    Blocked,
    Finished,
}

/// What a connection's channels have in common.
#[derive(Default)]
pub(crate) struct Connection {
    pub terms: Terms,
    pub consumers: IdMap<ConsumerId, Consumer>,
    pub pending_get: Option<PendingGet>,
    /// The channels that have published in this turn, and are owed a confirm.
    pub unconfirmed: Vec<u16>,
    pub is_blocked: bool,
    /// The announced sizes of the bodies that are arriving.
    pub unfinished_bytes: usize,
    /// The buffer of the last body that took several frames.
    pub spare_body: Vec<u8>,
}

impl AmqpSession {
    pub fn new(peer: Peer) -> Self {
        Self {
            peer,
            stage: Stage::AwaitingHeader,
            connection: Connection::default(),
            channels: BTreeMap::new(),
            received: Received::Nothing,
        }
    }

    fn receive_header(&mut self, input: &[u8], output: &mut Output) -> Result<Step> {
        let seen = input.len().min(PROTOCOL_HEADER.len());
        if input[..seen] != PROTOCOL_HEADER[..seen] {
            let start = input[..seen].escape_ascii();
            return Err(Code::FrameError
                .because(format!("the protocol header is not that of AMQP 0-9-1, but {start}")));
        }
        if seen < PROTOCOL_HEADER.len() {
            return Ok(Step::Incomplete);
        }
        put_method(output.buffer(), 0, &handshake::start());
        self.stage = Stage::AwaitingStartOk;
        Ok(Step::Consumed(seen))
    }

    /// Goes on through the content frames of a message, and leaves `frame` at the last that it tried.
    #[inline]
    fn receive_frame(&mut self, frame: &mut Frame<'_>, turn: &mut Turn<'_>) -> Result<Flow> {
        let rights = match (frame.kind, frame.channel, &self.stage) {
            (frame::HEARTBEAT, 0, _) => return Ok(Flow::Next),
            (frame::METHOD, 0, _) => return self.connection_method(frame.method()?, turn),
            (frame::HEARTBEAT, ..) | (_, 0, _) => {
                return Err(Code::UnexpectedFrame
                    .because(format!("a frame of type {} on channel {}", frame.kind, frame.channel)));
            }
            (.., Stage::Open(rights)) => rights,
            _ => return Err(Code::CommandInvalid.because("a channel is used before the connection is open")),
        };
        let Some(Some(channel)) = self.channels.get_mut(&frame.channel) else {
            return self.frame_without_channel(*frame, turn).map(|()| Flow::Next);
        };
        let mut call = Call { turn, connection: &mut self.connection, rights, channel };
        let outcome = loop {
            let outcome = call.receive(*frame);
            if matches!(outcome, Ok(Flow::Next))
                && call.channel.incoming.is_under_way()
                && let Some(next) = frame.next_content(call.connection.terms.frame_bytes_max)
            {
                *frame = next;
            } else {
                break outcome;
            }
        };
        match outcome {
            Ok(_) if call.channel.is_closed => drop(self.channels.remove(&frame.channel)),
            Err(exception) if exception.closes_only_the_channel() => {
                call.close();
                exception.blaming(culprit(*frame)).put_close(turn.after_commit(), frame.channel);
                self.channels.insert(frame.channel, None);
            }
            outcome => return outcome,
        }
        Ok(Flow::Next)
    }

    fn frame_without_channel(&mut self, frame: Frame<'_>, turn: &mut Turn<'_>) -> Result<()> {
        use channel::AMQPMethod::{Close, CloseOk, Open};
        let number = frame.channel;
        let method = if frame.kind == frame::METHOD { Some(frame.method()?) } else { None };
        match (self.channels.contains_key(&number), method) {
            (true, Some(AMQPClass::Channel(CloseOk(_)))) => drop(self.channels.remove(&number)),
            // Both sides closed at once.
            (true, Some(AMQPClass::Channel(Close(_)))) => {
                put_method(turn.output.buffer(), number, &method!(Channel, channel::CloseOk {}))
            }
            (true, _) | (false, Some(AMQPClass::Channel(CloseOk(_)))) => {}
            (false, Some(AMQPClass::Channel(Open(_)))) => {
                let (open, max) = (self.channels.len(), self.connection.terms.channels_max);
                if open >= max {
                    let detail = format!(
                        "number of channels opened ({open}) has reached the negotiated channel_max ({max})"
                    );
                    return Err(Code::NotAllowed.because(detail));
                }
                self.channels
                    .insert(number, Some(Channel::new(number, turn.engine.open_channel(turn.client))));
                put_method(turn.output.buffer(), number, &method!(Channel, channel::OpenOk {}));
            }
            (false, _) => return Err(Code::ChannelError.because("expected 'channel.open'")),
        }
        Ok(())
    }

    fn connection_method(&mut self, method: AMQPClass, turn: &mut Turn<'_>) -> Result<Flow> {
        use connection::AMQPMethod::{Blocked, Close, Open, StartOk, TuneOk, Unblocked, UpdateSecret};
        let AMQPClass::Connection(method) = method else {
            return Err(Code::ChannelError.because("only connection methods may use channel 0"));
        };
        let terms = &mut self.connection.terms;
        match (&self.stage, method) {
            (Stage::AwaitingStartOk, StartOk(start_ok)) => {
                let (user, password) = handshake::credentials(&start_ok)?;
                let Poll::Ready(user) = turn.log_in(&self.peer, user, password)? else {
                    return Ok(Flow::Deferred);
                };
                put_method(turn.output.buffer(), 0, &terms.offer(&start_ok));
                let name = start_ok
                    .client_properties
                    .inner()
                    .get("connection_name")
                    .and_then(|name| name.as_long_string());
                name.into_iter().for_each(|name| turn.engine.name_client(turn.client, &name.to_string()));
                self.stage = Stage::AwaitingTuneOk(user);
            }
            (Stage::AwaitingTuneOk(user), TuneOk(tune_ok)) => {
                terms.tune(&tune_ok)?;
                self.stage = Stage::AwaitingOpen(user.clone());
            }
            (Stage::AwaitingOpen(user), Open(open)) => {
                let name = open.virtual_host.as_str();
                let host = turn
                    .engine
                    .find_host(name)
                    .ok_or_else(|| Code::NotAllowed.because(format!("vhost {name} not found")))?;
                let rights = turn.engine.admit(turn.client, user.as_deref(), host);
                self.stage =
                    Stage::Open(rights.map_err(|denied| Code::NotAllowed.because(denied.to_string()))?);
                put_method(turn.output.buffer(), 0, &method!(Connection, connection::OpenOk {}));
            }
            (Stage::Open(_), UpdateSecret(_)) => {
                put_method(turn.output.buffer(), 0, &method!(Connection, connection::UpdateSecretOk {}))
            }
            (Stage::Open(_), Blocked(_) | Unblocked(_)) => {}
            (_, Close(_)) => {
                self.finish_turn(turn);
                turn.engine.close_client(turn.client);
                put_method(turn.after_commit(), 0, &method!(Connection, connection::CloseOk {}));
                return Ok(Flow::Finished);
            }
            _ => {
                return Err(Code::CommandInvalid.because("unexpected method for the state of the connection"));
            }
        }
        Ok(Flow::Next)
    }
}

/// The frames of the turn so far.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Received {
    Nothing,
    Consumes,
    Others,
}

/// The method to blame for a fault in a frame.
fn culprit(frame: Frame<'_>) -> (u16, u16) {
    match frame.kind {
        frame::METHOD => frame.method_ids().map_or((0, 0), |(ids, _)| ids),
        _ => frame::BASIC_PUBLISH,
    }
}

impl Session for AmqpSession {
    const PROTOCOL: &'static str = "AMQP";
    type Fault = Exception;

    #[inline]
    fn receive(&mut self, input: &[u8], turn: &mut Turn<'_>) -> Result<Step> {
        if let Stage::AwaitingHeader = self.stage {
            return self.receive_header(input, turn.output);
        }
        if self.connection.pending_get.is_some() {
            return Ok(Step::Deferred);
        }
        let Some(mut frame) = Frame::parse(input, self.connection.terms.frame_bytes_max)? else {
            return Ok(Step::Incomplete);
        };
        // Whoever looks at a queue must see the full effect of the frames before, however they
        // happened to share a read. But consumers start together: with a turn each, a thousand would all
        // get their whole prefetch before the acknowledgements behind them were read.
        let kind = if frame.is_consume() { Received::Consumes } else { Received::Others };
        let before = self.received;
        self.received = before.max(kind);
        if frame.looks_at_a_queue()
            && !matches!((before, kind), (Received::Nothing, _) | (Received::Consumes, Received::Consumes))
            && turn.engine.has_unfinished_work()
        {
            return Ok(Step::Deferred);
        }
        let (outcome, end) = (self.receive_frame(&mut frame, turn), input.len() - frame.rest.len());
        let start = end - frame.payload.len() - FRAMING_BYTES;
        match outcome {
            Ok(Flow::Next) => Ok(Step::Consumed(end)),
            Ok(Flow::Blocked) if start > 0 => Ok(Step::Consumed(start)),
            Ok(Flow::Deferred) => Ok(Step::Deferred),
            Ok(Flow::Blocked) => Ok(Step::Blocked),
            Ok(Flow::Finished) => Ok(Step::Finished),
            Err(exception) => Err(exception.blaming(culprit(frame))),
        }
    }

    fn finish_turn(&mut self, turn: &mut Turn<'_>) {
        self.received = Received::Nothing;
        if let Some(get) = self.connection.pending_get.take_if(|get| get.has_failed)
            && let (Stage::Open(rights), Some(Some(channel))) =
                (&self.stage, self.channels.get_mut(&get.channel))
            && (Call { turn, connection: &mut self.connection, rights, channel }).get(&get.request).is_err()
        {
            put_method(turn.output.buffer(), get.channel, &method!(Basic, basic::GetEmpty {}));
        }
        for number in self.connection.unconfirmed.drain(..) {
            if let Some(Some(channel)) = self.channels.get_mut(&number) {
                channel.send_confirms(turn);
            }
        }
    }

    #[inline]
    fn notify(&mut self, event: &Event, readers: &Readers, output: &mut Output) -> Result<()> {
        match event {
            Event::Delivery(delivery) => self.connection.deliver(delivery, readers, output.buffer()),
            Event::ConsumerCancelled(id) => {
                let consumer = self.connection.consumer_cancelled(*id, output.buffer());
                if let Some(Some(channel)) = self.channels.get_mut(&consumer.channel) {
                    channel.consumers.remove(&consumer.tag);
                    channel.reply_consumer.take_if(|(consumer, _)| consumer == id);
                }
            }
            _ => unreachable!("AMQP asks for no other events"),
        }
        Ok(())
    }

    fn report(&mut self, exception: &Exception, output: &mut Output) {
        if let Stage::AwaitingHeader = self.stage {
            output.buffer().extend_from_slice(PROTOCOL_HEADER);
        } else {
            exception.put_close(output.buffer(), 0);
        }
    }

    fn rest(&mut self) {
        self.connection.spare_body = Vec::new();
    }

    fn pulse(&self) -> Pulse {
        let Stage::Open(_) = self.stage else {
            return Pulse { is_shaking_hands: true, ..Pulse::default() };
        };
        let interval_ms = self.connection.terms.heartbeat_ms;
        Pulse {
            is_shaking_hands: false,
            heartbeat: interval_ms.map(|ms| (ms / 2, HEARTBEAT_FRAME)),
            silence_ms_max: interval_ms.map(|ms| ms * 3),
        }
    }
}
