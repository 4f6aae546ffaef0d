//! Publishing: a method, a header and body frames make a message; confirms and returns answer it.

use amq_protocol::protocol::{basic, confirm, connection};
use bytes::{Buf, BufMut};
use plaitmq_broker::{Step, Turn};
use plaitmq_engine::DiskFull;
use plaitmq_message::{BODY_BYTES_MAX, Format, Message};

use crate::channel::{Call, Channel};
use crate::exception::{Code, Result, not_implemented};
use crate::frame::{self, method, put_content, put_method, put_raw_method, take_short_string};
use crate::properties::{Properties, Property, normalize_headers};

const MANDATORY: u8 = 1;
const IMMEDIATE: u8 = 2;

/// The message that a channel is receiving. Its buffers serve one message after another.
#[derive(Default)]
pub(crate) struct Incoming {
    awaits: Awaits,
    exchange: String,
    routing_key: String,
    is_mandatory: bool,
    properties: Vec<u8>,
    is_persistent: bool,
    priority: Option<u8>,
    body_bytes: usize,
    /// Unused while a body fits one frame.
    body: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Awaits {
    #[default]
    Method,
    Header,
    Body,
}

impl Incoming {
    /// Comparing a name that has no allocation makes `memcmp` take a slow path on some processors,
    /// and the default exchange's name is empty.
    pub fn new() -> Self {
        Self { exchange: String::with_capacity(1), routing_key: String::with_capacity(1), ..Self::default() }
    }

    #[inline]
    pub fn is_under_way(&self) -> bool {
        self.awaits != Awaits::Method
    }
}

/// Publishes are confirmed in order, all of a turn's in one frame.
#[derive(Default)]
pub(crate) struct Confirms {
    published: u64,
    confirmed: u64,
    needs_commit: bool,
}

impl Channel {
    pub fn send_confirms(&mut self, turn: &mut Turn<'_>) {
        let Some(confirms) =
            self.confirms.as_mut().filter(|confirms| confirms.published > confirms.confirmed)
        else {
            return;
        };
        let buffer = if confirms.needs_commit { turn.after_commit() } else { turn.output.buffer() };
        put_raw_method(buffer, self.number, frame::BASIC_ACK, |buffer| {
            buffer.put_u64(confirms.published);
            buffer.put_u8((confirms.published > confirms.confirmed + 1).into());
        });
        (confirms.confirmed, confirms.needs_commit) = (confirms.published, false);
    }
}

impl Call<'_, '_> {
    pub fn select_confirms(&mut self, nowait: bool) {
        self.channel.confirms.get_or_insert_default();
        self.reply(nowait, &method!(Confirm, confirm::SelectOk {}));
    }

    #[inline]
    pub fn publish(&mut self, mut arguments: &[u8]) -> Result<()> {
        let incoming = &mut self.channel.incoming;
        let _ticket = arguments.try_get_u16()?;
        take_short_string(&mut arguments)?.clone_into(&mut incoming.exchange);
        take_short_string(&mut arguments)?.clone_into(&mut incoming.routing_key);
        let flags = arguments.try_get_u8()?;
        if flags & IMMEDIATE != 0 {
            return Err(Code::NotImplemented.because("immediate=true"));
        }
        (incoming.is_mandatory, incoming.awaits) = (flags & MANDATORY != 0, Awaits::Header);
        Ok(())
    }

    #[inline]
    pub fn content_header(&mut self, mut payload: &[u8]) -> Result<Option<Step>> {
        let incoming = &mut self.channel.incoming;
        let (class, _weight, body_bytes) =
            (payload.try_get_u16()?, payload.try_get_u16()?, payload.try_get_u64()?);
        if incoming.awaits != Awaits::Header || class != frame::BASIC {
            return Err(Code::UnexpectedFrame.because("a content header that no basic.publish announced"));
        }
        if body_bytes > BODY_BYTES_MAX as u64 {
            let detail =
                format!("message size {body_bytes} is larger than configured max size {BODY_BYTES_MAX}");
            return Err(Code::PreconditionFailed.because(detail));
        }
        let properties = Properties::parse(payload)?;
        if let Some(user_id) =
            properties.get(Property::UserId).filter(|user_id| *user_id != self.connection.terms.user)
        {
            let [user_id, user] = [user_id, &self.connection.terms.user].map(String::from_utf8_lossy);
            return Err(Code::PreconditionFailed.because(format!(
                "user_id property set to '{user_id}' but authenticated user was '{user}'"
            )));
        }
        if properties.get(Property::Expiration).is_some() {
            return Err(not_implemented("the expiration property"));
        }
        payload.clone_into(&mut incoming.properties);
        if properties.get(Property::Headers).is_some() {
            normalize_headers(&mut incoming.properties)?;
        }
        (incoming.is_persistent, incoming.priority) = (properties.is_persistent(), properties.priority());
        incoming.body_bytes = body_bytes as usize;
        if body_bytes == 0 {
            return self.complete(&[]);
        }
        incoming.awaits = Awaits::Body;
        Ok(None)
    }

    #[inline]
    pub fn content_body(&mut self, payload: &[u8]) -> Result<Option<Step>> {
        let incoming = &mut self.channel.incoming;
        let earlier_bytes = incoming.body.len();
        if incoming.awaits != Awaits::Body {
            return Err(Code::UnexpectedFrame.because("a body frame that no content header announced"));
        }
        if earlier_bytes + payload.len() > incoming.body_bytes {
            return Err(Code::FrameError
                .because(format!("the body is longer than the {} bytes announced", incoming.body_bytes)));
        }
        if payload.len() == incoming.body_bytes {
            return self.complete(payload);
        }
        incoming.body.extend_from_slice(payload);
        if incoming.body.len() < incoming.body_bytes {
            return Ok(None);
        }
        let mut body = std::mem::take(&mut incoming.body);
        let step = self.complete(&body)?;
        if step == Some(Step::Blocked) {
            // This frame will come again.
            body.truncate(earlier_bytes);
            self.channel.incoming.body = body;
        }
        Ok(step)
    }

    #[inline]
    fn complete(&mut self, body: &[u8]) -> Result<Option<Step>> {
        let incoming = &self.channel.incoming;
        let exchange = self.exchange(&incoming.exchange)?;
        if self.turn.engine.exchange(exchange).settings.is_internal {
            let place = self.describe("exchange", &incoming.exchange);
            return Err(Code::AccessRefused.because(format!("cannot publish to internal {place}")));
        }
        let message = Message {
            is_durable: incoming.is_persistent,
            priority: incoming.priority,
            exchange: &incoming.exchange,
            routing_key: &incoming.routing_key,
            ..Message::new(Format::Amqp, &incoming.properties, body)
        };
        let outcome = self.turn.engine.publish(exchange, &message);
        let (buffer, connection) = (self.turn.output.buffer(), &mut *self.connection);
        if std::mem::replace(&mut connection.is_blocked, outcome.is_err()) != outcome.is_err()
            && connection.terms.wants_blocked_notice
        {
            put_method(
                buffer,
                0,
                &match outcome {
                    Ok(_) => method!(Connection, connection::Unblocked {}),
                    Err(DiskFull) => {
                        method!(Connection, connection::Blocked { reason: "low on disk".into() })
                    }
                },
            );
        }
        let Ok(accepted) = outcome else { return Ok(Some(Step::Blocked)) };

        if accepted.handle.is_none() && incoming.is_mandatory {
            let (exchange, routing_key) = (message.exchange.into(), message.routing_key.into());
            let returned = method!(
                Basic,
                basic::Return { reply_code: 312, reply_text: "NO_ROUTE".into(), exchange, routing_key }
            );
            put_method(buffer, self.channel.number, &returned);
            put_content(buffer, self.channel.number, &message, connection.terms.frame_bytes_max);
        }
        if let Some(confirms) = &mut self.channel.confirms {
            if confirms.published == confirms.confirmed {
                connection.unconfirmed.push(self.channel.number);
            }
            confirms.published += 1;
            confirms.needs_commit |= accepted.is_journalled;
        }
        self.channel.incoming.awaits = Awaits::Method;
        Ok(None)
    }
}
