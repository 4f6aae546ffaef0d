//! A publishing connection.
//!
//! A producer cycles through its lanes, one for each queue and priority, so a message's number
//! alone gives its lane and its sequence there.

use amq_protocol::frame::{AMQPContentHeader, AMQPFrame, FRAME_HEADER_SIZE};
use amq_protocol::protocol::{AMQPClass, basic, confirm, connection};
use anyhow::{Result, ensure};

use crate::args::Args;
use crate::checker::Checker;
use crate::confirms::Confirms;
use crate::connection::Connection;
use crate::frames::{self, CHANNEL, Frame};
use crate::meter::Meter;
use crate::pace::Pace;
use crate::stamp::{STAMP_BYTES, Stamp};

/// Large enough to make system calls rare, small enough to stay in cache.
const BATCH_BYTES: usize = 128 * 1024;

/// The checker remembers each refusal, so their number needs a bound.
const REFUSED_MAX: u64 = 1_000_000;

pub struct Producer {
    pub connection: Connection,
    first_lane: usize,
    /// For each lane, a message's frames up to the stamp.
    heads: Vec<Vec<u8>>,
    /// What follows the stamp.
    tail: Vec<u8>,
    pace: Option<Pace>,
    confirm_window: Option<u64>,
    confirms: Confirms,
    pub published: u64,
    pub refused: u64,
    /// The broker's reason, while it asks us not to publish.
    pub blocked: Option<String>,
}

impl Producer {
    pub fn connect(args: &Args, queues: &[String], index: usize) -> Result<Self> {
        let mut connection = Connection::open(&args.url, args.timeout)?;
        if args.confirm_window().is_some() {
            let select = confirm::Select { nowait: false };
            connection.call(AMQPClass::Confirm(confirm::AMQPMethod::Select(select)))?;
        }
        let mut body = Vec::new();
        frames::put_blank_body(&mut body, args.size as usize, connection.frame_bytes_max);
        let mut heads = Vec::new();
        for priority in 0..args.priorities {
            for queue in queues {
                let mut head = publish_frames(args, queue, priority as u8);
                head.extend_from_slice(&body[..FRAME_HEADER_SIZE]);
                heads.push(head);
            }
        }
        Ok(Self {
            connection,
            first_lane: index * heads.len(),
            heads,
            tail: body.split_off(FRAME_HEADER_SIZE + STAMP_BYTES),
            pace: args.rate.map(|rate| Pace::new(rate, index, args.producers.into())),
            confirm_window: args.confirm_window(),
            confirms: Confirms::default(),
            published: 0,
            refused: 0,
            blocked: None,
        })
    }

    pub fn unconfirmed(&self) -> u64 {
        self.confirm_window.map_or(0, |_| self.published - self.confirms.settled())
    }

    pub fn published_by_lane(&self) -> impl Iterator<Item = u64> {
        let lanes = self.heads.len() as u64;
        (0..lanes).map(move |lane| self.published.saturating_sub(lane).div_ceil(lanes))
    }

    /// When the next message may go, unless it has to wait for the broker.
    pub fn ready_at_ns(&self) -> Option<u64> {
        (self.room() > 0).then(|| self.pace.map_or(0, |pace| pace.due_ns(self.published)))
    }

    fn room(&self) -> u64 {
        if self.blocked.is_some() || !self.connection.output.is_empty() {
            return 0;
        }
        self.confirm_window.unwrap_or(u64::MAX) - self.unconfirmed()
    }

    /// Encodes one batch of at most `limit` messages, and returns how many it holds.
    pub fn publish(&mut self, limit: u64, now_ns: u64, meter: &mut Meter) -> u64 {
        let limit = limit.min(self.room());
        let (mut lane, mut sequence) = self.locate(self.published);
        let output = &mut self.connection.output;
        let mut count = 0;
        while count < limit && output.len() < BATCH_BYTES {
            let mut sent_ns = now_ns;
            if let Some(pace) = self.pace {
                sent_ns = pace.due_ns(self.published + count);
                if sent_ns > now_ns {
                    break;
                }
                meter.record_send_lag(sent_ns, now_ns);
            }
            let stamp = Stamp { lane: self.first_lane + lane, sequence, sent_ns };
            output.extend_from_slice(&self.heads[lane]);
            output.extend_from_slice(&stamp.encode());
            output.extend_from_slice(&self.tail);
            count += 1;
            lane += 1;
            if lane == self.heads.len() {
                lane = 0;
                sequence += 1;
            }
        }
        self.published += count;
        count
    }

    /// A message's lane among this producer's, and its sequence there.
    fn locate(&self, number: u64) -> (usize, u64) {
        let lanes = self.heads.len() as u64;
        ((number % lanes) as usize, number / lanes)
    }

    /// Acts on the confirms and notices that have been read.
    pub fn handle_input(&mut self, checker: &mut Checker) -> Result<()> {
        loop {
            let mut unread = self.connection.input.unread();
            let method = match frames::take(&mut unread)? {
                Some(Frame::Method(payload)) => Some(frames::decode_method(payload)?),
                Some(_) => None,
                None => return Ok(()),
            };
            self.connection.input.keep_last(unread.len());
            if let Some(method) = method {
                self.handle_method(method, checker)?;
            }
        }
    }

    fn handle_method(&mut self, method: AMQPClass, checker: &mut Checker) -> Result<()> {
        match method {
            AMQPClass::Basic(basic::AMQPMethod::Ack(ack)) => {
                self.confirms.ack(ack.delivery_tag, ack.multiple, self.published)?;
            }
            AMQPClass::Basic(basic::AMQPMethod::Nack(nack)) => {
                for number in self.confirms.nack(nack.delivery_tag, nack.multiple, self.published)? {
                    let (lane, sequence) = self.locate(number);
                    checker.refuse(self.first_lane + lane, sequence);
                    self.refused += 1;
                }
                ensure!(
                    self.refused <= REFUSED_MAX,
                    "the broker refused over {REFUSED_MAX} messages: lower --backlog or --rate"
                );
            }
            AMQPClass::Connection(connection::AMQPMethod::Blocked(blocked)) => {
                self.blocked = Some(blocked.reason.into());
            }
            AMQPClass::Connection(connection::AMQPMethod::Unblocked(_)) => self.blocked = None,
            _ => {}
        }
        Ok(())
    }
}

/// The method and header frames of a message.
fn publish_frames(args: &Args, queue: &str, priority: u8) -> Vec<u8> {
    const PERSISTENT: u8 = 2;
    let mut properties = basic::AMQPProperties::default();
    if args.durable {
        properties = properties.with_delivery_mode(PERSISTENT);
    }
    if args.priorities > 1 {
        properties = properties.with_priority(priority);
    }
    let publish = AMQPClass::Basic(basic::AMQPMethod::Publish(basic::Publish {
        routing_key: queue.into(),
        ..Default::default()
    }));
    let header = AMQPContentHeader { class_id: basic::CLASS_ID, body_size: args.size.into(), properties };
    let mut bytes = Vec::new();
    frames::put(&mut bytes, &AMQPFrame::Method(CHANNEL, publish));
    frames::put(&mut bytes, &AMQPFrame::Header(CHANNEL, header));
    bytes
}
