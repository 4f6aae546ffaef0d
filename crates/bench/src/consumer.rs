//! A consuming connection.

use amq_protocol::frame::AMQPFrame;
use amq_protocol::protocol::{AMQPClass, basic};
use anyhow::{Context, Result, ensure};

use crate::args::{Args, Mode};
use crate::checker::Checker;
use crate::connection::Connection;
use crate::frames::{self, CHANNEL, Frame};
use crate::meter::Meter;
use crate::stamp::Stamp;

pub struct Consumer {
    pub connection: Connection,
    index: usize,
    /// Unknown when another run published the messages.
    expected_body_bytes: Option<u64>,
    /// Deliveries beyond this many, over all consumers, are left for the broker to requeue.
    delivered_max: u64,
    ack_every: Option<u64>,
    arriving: Arriving,
    last_tag: u64,
    unacknowledged: u64,
}

/// The delivery whose frames are coming in.
#[derive(Default)]
struct Arriving {
    tag: u64,
    remaining_bytes: u64,
    stamp: Option<Stamp>,
}

impl Consumer {
    pub fn connect(args: &Args, queues: &[String], index: usize) -> Result<Self> {
        let mut connection = Connection::open(&args.url, args.timeout)?;
        if !args.auto_ack {
            let qos = basic::Qos { prefetch_count: args.prefetch, global: false };
            connection.call(AMQPClass::Basic(basic::AMQPMethod::Qos(qos)))?;
        }
        // Deliveries may come between the replies, so `handle_input` reads both.
        let share = queues.iter().skip(index % queues.len()).step_by(args.consumers.into());
        for (number, queue) in share.enumerate() {
            connection.send(AMQPClass::Basic(basic::AMQPMethod::Consume(basic::Consume {
                queue: queue.as_str().into(),
                consumer_tag: number.to_string().into(),
                no_ack: args.auto_ack,
                ..Default::default()
            })));
        }
        let (expected_body_bytes, delivered_max) = match args.mode() {
            Mode::ConsumeOnly(count) => (None, count),
            _ => (Some(args.size.into()), u64::MAX),
        };
        Ok(Self {
            connection,
            index,
            expected_body_bytes,
            delivered_max,
            ack_every: (!args.auto_ack).then_some(args.ack_every.into()),
            arriving: Arriving::default(),
            last_tag: 0,
            unacknowledged: 0,
        })
    }

    /// Checks, times and acknowledges the deliveries that were read at `now_ns`.
    pub fn handle_input(&mut self, now_ns: u64, checker: &mut Checker, meter: &mut Meter) -> Result<()> {
        let mut unread = self.connection.input.unread();
        while checker.delivered() < self.delivered_max
            && let Some(frame) = frames::take(&mut unread)?
        {
            let Some(stamp) = self.arriving.advance(frame, self.expected_body_bytes)? else {
                continue;
            };
            checker.deliver(self.index, stamp.lane, stamp.sequence)?;
            meter.record_delivery(stamp.sent_ns, now_ns);
            self.last_tag = self.arriving.tag;
            self.unacknowledged += 1;
            if Some(self.unacknowledged) == self.ack_every {
                put_ack(&mut self.connection.output, self.last_tag);
                self.unacknowledged = 0;
            }
        }
        self.connection.input.keep_last(unread.len());
        Ok(())
    }

    /// Acknowledges the rest and closes. Returns how many more deliveries arrived.
    pub fn close(mut self) -> Result<u64> {
        if self.ack_every.is_some() && self.unacknowledged > 0 {
            put_ack(&mut self.connection.output, self.last_tag);
        }
        self.connection.close()
    }
}

impl Arriving {
    /// Returns the message's stamp on its last frame.
    #[inline(always)]
    fn advance(&mut self, frame: Frame, expected_body_bytes: Option<u64>) -> Result<Option<Stamp>> {
        match frame {
            Frame::Deliver { tag } => self.tag = tag,
            Frame::Header { body_bytes } => {
                ensure!(
                    expected_body_bytes.is_none_or(|expected| expected == body_bytes),
                    "a body of {body_bytes} bytes was delivered, which is not the size published"
                );
                self.remaining_bytes = body_bytes;
            }
            Frame::Body(bytes) => {
                if self.stamp.is_none() {
                    let stamp = bytes.first_chunk().context("a delivered body has no stamp")?;
                    self.stamp = Some(Stamp::decode(*stamp));
                }
                self.remaining_bytes = (self.remaining_bytes.checked_sub(bytes.len() as u64))
                    .context("a delivered body is longer than its header says")?;
                if self.remaining_bytes == 0 {
                    return Ok(self.stamp.take());
                }
            }
            Frame::Method(payload) => drop(frames::decode_method(payload)?),
            Frame::Heartbeat => {}
        }
        Ok(None)
    }
}

fn put_ack(output: &mut Vec<u8>, delivery_tag: u64) {
    let ack = basic::AMQPMethod::Ack(basic::Ack { delivery_tag, multiple: true });
    frames::put(output, &AMQPFrame::Method(CHANNEL, AMQPClass::Basic(ack)));
}
