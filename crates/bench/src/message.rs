//! Encodes messages in two parts, so that a producer can prepare both and add only the stamp.

use amq_protocol::frame::{AMQPContentHeader, AMQPFrame, FRAME_HEADER_SIZE, FRAME_OVERHEAD};
use amq_protocol::protocol::{AMQPClass, basic};
use amq_protocol::types::{AMQPValue, FieldTable};

use crate::frames::{self, CHANNEL};
use crate::pattern::Pattern;
use crate::stamp::{STAMP_BYTES, Stamp};

/// All of a message but its body.
#[derive(Clone, Default)]
pub struct Head {
    pub publish: basic::Publish,
    pub properties: basic::AMQPProperties,
}

impl Head {
    pub fn new(exchange: &str, routing_key: &str) -> Self {
        let publish = basic::Publish {
            exchange: exchange.into(),
            routing_key: routing_key.into(),
            ..Default::default()
        };
        Self { publish, ..Default::default() }
    }

    /// Asks the broker to hold the message back, in the way of a scheduled pattern.
    pub fn deferred(mut self, pattern: Pattern, delay_ms: u64) -> Self {
        self.properties = if pattern == Pattern::Expiring {
            self.properties.with_expiration(delay_ms.to_string().into())
        } else {
            let mut headers = FieldTable::default();
            headers.insert("x-delay".into(), AMQPValue::LongLongInt(delay_ms as i64));
            self.properties.with_headers(headers)
        };
        self
    }

    /// Appends the method and header frames.
    pub fn put(self, output: &mut Vec<u8>, body: &Body) {
        let Self { publish, properties } = self;
        let header = AMQPContentHeader { class_id: basic::CLASS_ID, body_size: body.bytes, properties };
        frames::put_method(output, AMQPClass::Basic(basic::AMQPMethod::Publish(publish)));
        frames::put(output, &AMQPFrame::Header(CHANNEL, header));
    }
}

/// The frames of a body of zeros, cut around its stamp.
pub struct Body {
    bytes: u64,
    before_stamp: [u8; FRAME_HEADER_SIZE],
    after_stamp: Vec<u8>,
}

impl Body {
    pub fn new(bytes: u32, frame_bytes_max: usize) -> Self {
        let mut encoded = Vec::new();
        for chunk in vec![0; bytes as usize].chunks(frame_bytes_max - FRAME_OVERHEAD) {
            frames::put(&mut encoded, &AMQPFrame::Body(CHANNEL, chunk.to_vec()));
        }
        Self {
            bytes: bytes.into(),
            before_stamp: *encoded.first_chunk().expect("a body has room for a stamp"),
            after_stamp: encoded.split_off(FRAME_HEADER_SIZE + STAMP_BYTES),
        }
    }

    #[inline(always)]
    pub fn put(&self, output: &mut Vec<u8>, stamp: Stamp) {
        output.extend_from_slice(&self.before_stamp);
        output.extend_from_slice(&stamp.encode());
        output.extend_from_slice(&self.after_stamp);
    }
}
