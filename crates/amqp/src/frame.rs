//! Frames: `u8 type | u16 channel | u32 size | payload | 0xCE`.

use amq_protocol::frame::WriteContext;
use amq_protocol::protocol::{AMQPClass, gen_class, parse_class};
use bytes::{Buf, BufMut};
use plaitmq_broker::wire::with_u32_length;
use plaitmq_message::Message;

use crate::exception::{Code, Result};

pub(crate) const PROTOCOL_HEADER: &[u8; 8] = b"AMQP\0\0\x09\x01";
pub(crate) const HEARTBEAT_FRAME: &[u8] = &[HEARTBEAT, 0, 0, 0, 0, 0, 0, END];
/// What a frame adds to its payload.
pub(crate) const FRAMING_BYTES: usize = 8;

pub(crate) const METHOD: u8 = 1;
pub(crate) const HEADER: u8 = 2;
pub(crate) const BODY: u8 = 3;
pub(crate) const HEARTBEAT: u8 = 8;
const END: u8 = 0xCE;

pub(crate) const CONNECTION_CLOSE: (u16, u16) = (10, 50);
pub(crate) const CHANNEL_CLOSE: (u16, u16) = (20, 40);
pub(crate) const QUEUE_DECLARE_OK: (u16, u16) = (50, 11);
pub(crate) const BASIC: u16 = 60;
pub(crate) const BASIC_QOS: (u16, u16) = (BASIC, 10);
pub(crate) const BASIC_CONSUME_OK: (u16, u16) = (BASIC, 21);
pub(crate) const BASIC_CANCEL: (u16, u16) = (BASIC, 30);
pub(crate) const BASIC_CANCEL_OK: (u16, u16) = (BASIC, 31);
pub(crate) const BASIC_PUBLISH: (u16, u16) = (BASIC, 40);
pub(crate) const BASIC_RETURN: (u16, u16) = (BASIC, 50);
pub(crate) const BASIC_DELIVER: (u16, u16) = (BASIC, 60);
pub(crate) const BASIC_GET_OK: (u16, u16) = (BASIC, 71);
pub(crate) const BASIC_ACK: (u16, u16) = (BASIC, 80);
pub(crate) const BASIC_REJECT: (u16, u16) = (BASIC, 90);
pub(crate) const BASIC_NACK: (u16, u16) = (BASIC, 120);
pub(crate) const TX_COMMIT: (u16, u16) = (90, 20);

#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub kind: u8,
    pub channel: u16,
    pub payload: &'a [u8],
    /// The input after it.
    pub rest: &'a [u8],
}

impl<'a> Frame<'a> {
    /// `None` until the whole frame is there.
    #[inline(always)]
    pub fn parse(mut input: &'a [u8], frame_bytes_max: usize) -> Result<Option<Self>> {
        if input.len() < FRAMING_BYTES - 1 {
            return Ok(None);
        }
        let (kind, channel, size) = (input.get_u8(), input.get_u16(), input.get_u32() as usize);
        if !matches!(kind, METHOD | HEADER | BODY | HEARTBEAT) {
            return Err(Code::FrameError.because(format!("unknown frame type {kind}")));
        }
        // RabbitMQ lets the payload alone reach the limit, and some clients count that way.
        if size > frame_bytes_max {
            return Err(Code::FrameError
                .because(format!("frame too large: {size} bytes, and frame_max is {frame_bytes_max}")));
        }
        match input.get(size) {
            None => Ok(None),
            Some(&END) => Ok(Some(Self { kind, channel, payload: &input[..size], rest: &input[size + 1..] })),
            Some(other) => Err(Code::FrameError.because(format!("invalid frame end marker {other:#04x}"))),
        }
    }

    /// The frame after it, if that is sound and has content for the same channel.
    #[inline(always)]
    pub fn next_content(&self, frame_bytes_max: usize) -> Option<Self> {
        let next = Self::parse(self.rest, frame_bytes_max).ok()?;
        next.filter(|next| next.channel == self.channel && matches!(next.kind, HEADER | BODY))
    }

    /// The class and method ids, and the arguments after them.
    #[inline(always)]
    pub fn method_ids(&self) -> Result<((u16, u16), &'a [u8])> {
        let mut payload = self.payload;
        Ok(((payload.try_get_u16()?, payload.try_get_u16()?), payload))
    }

    /// Whether it is a method of the queue class, `basic.consume` or `basic.get`.
    #[inline]
    pub fn looks_at_a_queue(&self) -> bool {
        self.kind == METHOD && matches!(self.payload, [0, 50, ..] | [0, 60, 0, 20 | 70, ..])
    }

    #[inline]
    pub fn is_consume(&self) -> bool {
        self.kind == METHOD && matches!(self.payload, [0, 60, 0, 20, ..])
    }

    pub fn method(&self) -> Result<AMQPClass> {
        let ((class, method), _) = self.method_ids()?;
        match parse_class(self.payload) {
            Ok((_, method)) => Ok(method),
            Err(_) => {
                Err(Code::FrameError.because(format!("cannot decode method {method} of class {class}")))
            }
        }
    }
}

/// Other protocols allow longer names, which are cut.
#[inline]
pub(crate) fn put_short_string(buffer: &mut Vec<u8>, text: &str) {
    let text = &text[..text.floor_char_boundary(u8::MAX.into())];
    buffer.push(text.len() as u8);
    buffer.extend_from_slice(text.as_bytes());
}

#[inline]
fn put_frame(buffer: &mut Vec<u8>, kind: u8, channel: u16, payload: impl FnOnce(&mut Vec<u8>)) {
    let [high, low] = channel.to_be_bytes();
    buffer.extend_from_slice(&[kind, high, low]);
    with_u32_length(buffer, payload);
    buffer.push(END);
}

#[inline]
pub(crate) fn put_raw_method(
    buffer: &mut Vec<u8>,
    channel: u16,
    (class, method): (u16, u16),
    arguments: impl FnOnce(&mut Vec<u8>),
) {
    put_frame(buffer, METHOD, channel, |buffer| {
        buffer.put_u32(u32::from(class) << 16 | u32::from(method));
        arguments(buffer);
    });
}

/// Not for a method with a client's text in it: `amq-protocol` reads a zero byte there, but will not
/// write one.
pub(crate) fn put_method(buffer: &mut Vec<u8>, channel: u16, method: &AMQPClass) {
    let payload = gen_class(method)(WriteContext::from(Vec::new())).expect("our own methods are valid").write;
    put_frame(buffer, METHOD, channel, |buffer| buffer.extend_from_slice(&payload));
}

/// The header frame, and the body cut to the receiver's frame size.
#[inline]
pub(crate) fn put_content(buffer: &mut Vec<u8>, channel: u16, message: &Message<'_>, frame_bytes_max: usize) {
    put_frame(buffer, HEADER, channel, |buffer| {
        buffer.put_u32(u32::from(BASIC) << 16);
        buffer.put_u64(message.body.len() as u64);
        buffer.extend_from_slice(message.headers);
    });
    for piece in message.body.chunks(frame_bytes_max - FRAMING_BYTES) {
        put_frame(buffer, BODY, channel, |buffer| buffer.extend_from_slice(piece));
    }
}

/// Builds an [`AMQPClass`] from a class's name and one of its methods.
macro_rules! method {
    ($class:ident, $module:ident :: $name:ident $fields:tt) => {
        amq_protocol::protocol::AMQPClass::$class($module::AMQPMethod::$name($module::$name $fields))
    };
}
pub(crate) use method;
