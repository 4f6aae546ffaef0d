//! A publishing connection.
//!
//! A producer cycles through its lanes, one for each queue and priority, so a message's number
//! alone gives its lane and its sequence there.

use amq_protocol::protocol::{AMQPClass, basic, confirm, connection, tx};
use anyhow::{Result, ensure};

use crate::args::{Args, Receipt};
use crate::arrival::Arrival;
use crate::checker::Checker;
use crate::clock::unix_time;
use crate::confirms::Confirms;
use crate::connection::Connection;
use crate::consumer::consume;
use crate::frames::{self, Frame};
use crate::message::{Body, Head};
use crate::meter::Meter;
use crate::pace::Pace;
use crate::pattern::Pattern;
use crate::schedule::Schedule;
use crate::stamp::Stamp;
use crate::topology::Topology;

const DIRECT_REPLY_TO: &str = "amq.rabbitmq.reply-to";

/// Large enough to make system calls rare, small enough to stay in cache.
const BATCH_BYTES: usize = 128 * 1024;

/// The checker remembers each refusal, so their number needs a bound.
const REFUSED_MAX: u64 = 1_000_000;

pub struct Producer {
    pub connection: Connection,
    first_lane: usize,
    pattern: Pattern,
    deliveries_per_message: usize,
    /// For each lane, the head of its messages and the same encoded.
    heads: Vec<(Head, Vec<u8>)>,
    body: Body,
    pace: Option<Pace>,
    schedule: Option<Schedule>,
    /// What we wait for, and for how many messages at most.
    receipts: Option<(Receipt, u64)>,
    /// Commits and replies count as confirms.
    confirms: Confirms,
    /// How many messages a commit has been sent for.
    committed: u64,
    reply: Arrival,
    pub published: u64,
    pub refused: u64,
    /// The broker's reason, while it asks us not to publish.
    pub blocked: Option<String>,
}

impl Producer {
    pub fn connect(args: &Args, topology: &Topology, index: usize) -> Result<Self> {
        let mut connection = Connection::open(&args.url, args.timeout)?;
        if let Some((receipt, _)) = args.receipts() {
            connection.call(match receipt {
                Receipt::Confirm => {
                    AMQPClass::Confirm(confirm::AMQPMethod::Select(confirm::Select { nowait: false }))
                }
                Receipt::Commit => AMQPClass::Tx(tx::AMQPMethod::Select(tx::Select {})),
                Receipt::Reply => consume(DIRECT_REPLY_TO, 0, true),
            })?;
        }
        let body = Body::new(args.size, connection.frame_bytes_max);
        let mut heads = Vec::new();
        for priority in 0..args.priorities {
            for route in topology.routes() {
                let (head, mut encoded) = (with_properties(route, args, priority as u8), Vec::new());
                head.clone().put(&mut encoded, &body);
                heads.push((head, encoded));
            }
        }
        Ok(Self {
            connection,
            first_lane: index * heads.len(),
            pattern: args.pattern,
            deliveries_per_message: args.deliveries_per_message(),
            heads,
            body,
            pace: args.rate.map(|rate| Pace::new(rate, index, args.producers.into())),
            schedule: args.pattern.is_scheduled().then(|| Schedule::new(args.due_after, args.due_spread)),
            receipts: args.receipts(),
            confirms: Confirms::default(),
            committed: 0,
            reply: Arrival::new(Some(args.size.into())),
            published: 0,
            refused: 0,
            blocked: None,
        })
    }

    pub fn unconfirmed(&self) -> u64 {
        self.receipts.map_or(0, |_| self.published - self.confirms.settled())
    }

    pub fn owed_by_lane(&self) -> impl Iterator<Item = u64> {
        let lanes = self.heads.len() as u64;
        let published = (0..lanes).map(move |lane| self.published.saturating_sub(lane).div_ceil(lanes));
        published.flat_map(|count| std::iter::repeat_n(count, self.deliveries_per_message))
    }

    /// When the next message may go, unless it has to wait for the broker.
    pub fn ready_at_ns(&self) -> Option<u64> {
        (self.room() > 0).then(|| self.pace.map_or(0, |pace| pace.due_ns(self.published)))
    }

    fn room(&self) -> u64 {
        if self.blocked.is_some() || !self.connection.output.is_empty() {
            return 0;
        }
        self.receipts.map_or(u64::MAX, |(_, window)| window - self.unconfirmed())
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
            let mut stamp = Stamp { lane: self.first_lane + lane, sequence, time_ns: sent_ns };
            let (head, encoded) = &self.heads[lane];
            if let Some(schedule) = self.schedule {
                let due = schedule.due(self.published + count, unix_time());
                stamp.time_ns = due.unix_ns;
                head.clone().deferred(self.pattern, due.delay_ms).put(output, &self.body);
            } else {
                output.extend_from_slice(encoded);
            }
            self.body.put(output, stamp);
            count += 1;
            lane += 1;
            if lane == self.heads.len() {
                lane = 0;
                sequence += 1;
            }
        }
        self.published += count;
        if self.receipts == Some((Receipt::Commit, self.published - self.committed)) {
            self.commit();
        }
        count
    }

    /// Commits the open transaction, if there is one.
    pub fn commit(&mut self) {
        if matches!(self.receipts, Some((Receipt::Commit, _))) && self.committed < self.published {
            self.connection.send(AMQPClass::Tx(tx::AMQPMethod::Commit(tx::Commit {})));
            self.committed = self.published;
        }
    }

    /// A message's lane among this producer's, and its sequence there.
    fn locate(&self, number: u64) -> (usize, u64) {
        let lanes = self.heads.len() as u64;
        ((number % lanes) as usize, number / lanes)
    }

    /// Acts on the receipts and notices that were read at `now_ns`.
    pub fn handle_input(&mut self, now_ns: u64, checker: &mut Checker, meter: &mut Meter) -> Result<()> {
        loop {
            let mut unread = self.connection.input.unread();
            let (method, reply) = match frames::take(&mut unread)? {
                Some(Frame::Method(payload)) => (Some(frames::decode_method(payload)?), None),
                Some(frame) => (None, self.reply.advance(frame)?),
                None => return Ok(()),
            };
            self.connection.input.keep_last(unread.len());
            if let Some(method) = method {
                self.handle_method(method, checker)?;
            }
            if let Some(stamp) = reply {
                self.handle_reply(stamp)?;
                meter.record_delivery(stamp.time_ns, now_ns);
            }
        }
    }

    fn handle_reply(&mut self, Stamp { lane, sequence, .. }: Stamp) -> Result<()> {
        let lanes = self.heads.len();
        let own_lane = lane.wrapping_sub(self.first_lane);
        ensure!(own_lane < lanes, "the reply to message {sequence} of lane {lane} went to another producer");
        let tag = sequence * lanes as u64 + own_lane as u64 + 1;
        let expected = self.confirms.ack(tag, false, self.published).is_ok();
        ensure!(expected, "duplicate: message {sequence} of lane {lane} was answered twice");
        Ok(())
    }

    fn handle_method(&mut self, method: AMQPClass, checker: &mut Checker) -> Result<()> {
        match method {
            AMQPClass::Basic(basic::AMQPMethod::Ack(ack)) => {
                self.confirms.ack(ack.delivery_tag, ack.multiple, self.published)?;
            }
            AMQPClass::Basic(basic::AMQPMethod::Nack(nack)) => {
                for number in self.confirms.nack(nack.delivery_tag, nack.multiple, self.published)? {
                    let (lane, sequence) = self.locate(number);
                    let first = (self.first_lane + lane) * self.deliveries_per_message;
                    for lane in first..first + self.deliveries_per_message {
                        checker.refuse(lane, sequence);
                    }
                    self.refused += 1;
                }
                ensure!(
                    self.refused <= REFUSED_MAX,
                    "the broker refused over {REFUSED_MAX} messages: lower --backlog or --rate"
                );
            }
            AMQPClass::Tx(tx::AMQPMethod::CommitOk(_)) => {
                self.confirms.ack(self.committed, true, self.published)?;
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

fn with_properties(mut head: Head, args: &Args, priority: u8) -> Head {
    const PERSISTENT: u8 = 2;
    if args.durable {
        head.properties = head.properties.with_delivery_mode(PERSISTENT);
    }
    if args.priorities > 1 {
        head.properties = head.properties.with_priority(priority);
    }
    if args.pattern == Pattern::Rpc {
        head.properties = head.properties.with_reply_to(DIRECT_REPLY_TO.into());
    }
    head
}
