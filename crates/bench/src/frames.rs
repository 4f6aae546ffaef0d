//! AMQP framing. Frames are borrowed from the read buffer, so a delivery allocates nothing.

use amq_protocol::frame::{AMQPFrame, FRAME_HEADER_SIZE, FRAME_OVERHEAD, WriteContext, gen_frame};
use amq_protocol::protocol::constants::{FRAME_BODY, FRAME_END, FRAME_HEADER, FRAME_HEARTBEAT, FRAME_METHOD};
use amq_protocol::protocol::{AMQPClass, basic, channel, connection, parse_class};
use anyhow::{Context, Result, anyhow, ensure};

/// The only channel that a connection opens.
pub const CHANNEL: u16 = 1;
pub const FRAME_BYTES_MAX: usize = 128 * 1024;

#[derive(Clone, Copy)]
pub enum Frame<'a> {
    /// Also `basic.get-ok`, which has no consumer tag.
    Deliver {
        tag: u64,
        consumer_tag: &'a [u8],
    },
    /// Any other method, still encoded.
    Method(&'a [u8]),
    Header {
        body_bytes: u64,
        properties: &'a [u8],
    },
    Body(&'a [u8]),
    Heartbeat,
}

/// Takes the first frame off `input`, unless it is incomplete.
#[inline(always)]
pub fn take<'a>(input: &mut &'a [u8]) -> Result<Option<Frame<'a>>> {
    let Some((&[kind, _, _, size @ ..], rest)) = input.split_first_chunk::<FRAME_HEADER_SIZE>() else {
        return Ok(None);
    };
    let size = u32::from_be_bytes(size) as usize;
    if size > FRAME_BYTES_MAX - FRAME_OVERHEAD {
        return Err(malformed());
    }
    let Some((payload, [end, rest @ ..])) = rest.split_at_checked(size) else {
        return Ok(None);
    };
    *input = rest;
    match classify(kind, payload) {
        Some(frame) if *end == FRAME_END => Ok(Some(frame)),
        _ => Err(malformed()),
    }
}

#[inline(always)]
fn classify(kind: u8, payload: &[u8]) -> Option<Frame<'_>> {
    let number_at = |offset| Some(u64::from_be_bytes(*payload.get(offset..)?.first_chunk()?));
    Some(match (kind, payload) {
        // basic.deliver is class 60, method 60; its delivery tag follows the consumer tag.
        (FRAME_METHOD, [0, 60, 0, 60, consumer_tag_bytes, ..]) => {
            let end = 5 + usize::from(*consumer_tag_bytes);
            Frame::Deliver { tag: number_at(end)?, consumer_tag: &payload[5..end] }
        }
        (FRAME_METHOD, [0, 60, 0, 71, ..]) => Frame::Deliver { tag: number_at(4)?, consumer_tag: &[] },
        (FRAME_METHOD, _) => Frame::Method(payload),
        (FRAME_HEADER, _) => Frame::Header { body_bytes: number_at(4)?, properties: &payload[12..] },
        (FRAME_BODY, _) => Frame::Body(payload),
        (FRAME_HEARTBEAT, _) => Frame::Heartbeat,
        _ => return None,
    })
}

#[cold]
fn malformed() -> anyhow::Error {
    anyhow!("the broker sent something that is not an AMQP 0-9-1 frame")
}

/// Decodes a method. One by which the broker ends our work becomes an error with its reason.
pub fn decode_method(payload: &[u8]) -> Result<AMQPClass> {
    let (_, method) = parse_class(payload).map_err(|_| malformed())?;
    let (scope, code, text) = match &method {
        AMQPClass::Connection(connection::AMQPMethod::Close(close)) => {
            ("connection", close.reply_code, &close.reply_text)
        }
        AMQPClass::Channel(channel::AMQPMethod::Close(close)) => {
            ("channel", close.reply_code, &close.reply_text)
        }
        _ => {
            let cancelled = matches!(method, AMQPClass::Basic(basic::AMQPMethod::Cancel(_)));
            ensure!(!cancelled, "the broker cancelled a consumer: was its queue deleted?");
            return Ok(method);
        }
    };
    Err(anyhow!("the broker closed the {scope}: {code} {text}"))
}

pub fn reply_to(properties: &[u8]) -> Result<String> {
    let (_, properties) = basic::parse_properties(properties).map_err(|_| malformed())?;
    Ok(properties.reply_to().as_ref().context("a request was delivered without its reply-to")?.to_string())
}

pub fn put(output: &mut Vec<u8>, frame: &AMQPFrame) {
    let written = gen_frame(frame)(WriteContext::from(std::mem::take(output)));
    *output = written.expect("our own frames are valid").into_inner().0;
}

pub fn put_method(output: &mut Vec<u8>, method: AMQPClass) {
    let channel = if matches!(method, AMQPClass::Connection(_)) { 0 } else { CHANNEL };
    put(output, &AMQPFrame::Method(channel, method));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(method: AMQPClass) -> Vec<u8> {
        let mut bytes = Vec::new();
        put_method(&mut bytes, method);
        bytes
    }

    #[test]
    fn a_frame_is_taken_only_when_whole() {
        let bytes = encode(AMQPClass::Basic(basic::AMQPMethod::Deliver(basic::Deliver {
            consumer_tag: "consumer".into(),
            delivery_tag: 77,
            ..Default::default()
        })));
        for length in 0..bytes.len() {
            let mut input = &bytes[..length];
            assert!(take(&mut input).unwrap().is_none());
            assert_eq!(input.len(), length);
        }
        let mut input = &bytes[..];
        assert!(matches!(take(&mut input), Ok(Some(Frame::Deliver { tag: 77, consumer_tag: b"consumer" }))));
        assert!(input.is_empty());
    }

    #[test]
    fn another_protocol_is_an_error() {
        assert!(take(&mut &b"HTTP/1.1 400 Bad Request"[..]).is_err());
    }

    #[test]
    fn a_close_shows_the_reply_text() {
        let bytes = encode(AMQPClass::Channel(channel::AMQPMethod::Close(channel::Close {
            reply_code: 404,
            reply_text: "NOT_FOUND".into(),
            ..Default::default()
        })));
        let error = decode_method(&bytes[FRAME_HEADER_SIZE..]).unwrap_err();
        assert_eq!(error.to_string(), "the broker closed the channel: 404 NOT_FOUND");
    }
}
