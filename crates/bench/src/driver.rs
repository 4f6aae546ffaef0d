//! The loop that drives every connection: publish, wait, read, until all is accounted for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use crate::args::{Args, Mode};
use crate::checker::Checker;
use crate::clock::{Clock, nanoseconds};
use crate::connection;
use crate::consumer::Consumer;
use crate::meter::Meter;
use crate::pace;
use crate::pattern::Pattern;
use crate::producer::Producer;
use crate::report::Report;
use crate::topology::Topology;

/// The longest sleep, and so how late the end of the run or a stall can be noticed.
const SLEEP_MAX: Duration = Duration::from_millis(10);

pub struct Driver<'a> {
    args: &'a Args,
    producers: Vec<Producer>,
    consumers: Vec<Consumer>,
    checker: Checker,
    meter: Meter,
    published: u64,
    /// The producer that is offered room first. It moves on, so that none takes it all.
    first_producer: usize,
    /// Which connections have input: producers, then consumers.
    readable: Vec<bool>,
    connect_time: Duration,
    clock: Clock,
}

impl<'a> Driver<'a> {
    pub fn connect(args: &'a Args, topology: &Topology) -> Result<Self> {
        let connect_start = Instant::now();
        let (producers, consumers) = match args.mode() {
            Mode::EndToEnd => (args.producers, args.consumers),
            Mode::PublishOnly(_) => (args.producers, 0),
            Mode::ConsumeOnly(_) => (0, args.consumers),
        };
        Ok(Self {
            args,
            producers: (0..producers.into())
                .map(|index| Producer::connect(args, topology, index))
                .collect::<Result<_>>()?,
            consumers: (0..consumers.into())
                .map(|index| Consumer::connect(args, topology, index))
                .collect::<Result<_>>()?,
            checker: Checker::new(consumers.into(), !args.pattern.is_scheduled()),
            meter: Meter::new(args.window_ns()),
            published: 0,
            first_producer: 0,
            readable: Vec::new(),
            connect_time: connect_start.elapsed(),
            clock: Clock::start(),
        })
    }

    pub fn run(mut self, interrupted: &AtomicBool) -> Result<Report> {
        pace::sharpen_timers();
        let (mut progress, mut progress_time) = (0, Duration::ZERO);
        loop {
            ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
            let now = self.clock.elapsed();
            let unconfirmed = self.unconfirmed();
            let outstanding = unconfirmed + self.undelivered();
            if outstanding == 0 && !self.is_publishing(now) {
                break;
            }
            let finished_steps = self.published - unconfirmed + self.checker.accounted();
            if finished_steps != progress || (outstanding == 0 && self.blocked().is_none()) {
                (progress, progress_time) = (finished_steps, now);
            } else if now - progress_time > self.args.timeout {
                return self.explain_stall();
            }
            self.send(now)?;
            self.wait()?;
            self.receive()?;
        }
        self.finish()
    }

    fn is_publishing(&self, now: Duration) -> bool {
        match self.args.mode() {
            Mode::EndToEnd => now < self.args.warmup + self.args.duration,
            Mode::PublishOnly(count) => self.published < count,
            Mode::ConsumeOnly(_) => false,
        }
    }

    /// How many more messages may be published now.
    fn room(&self, now: Duration) -> u64 {
        match self.args.mode() {
            _ if !self.is_publishing(now) => 0,
            Mode::PublishOnly(count) => count - self.published,
            _ => self.args.backlog.saturating_sub(self.undelivered()).div_ceil(self.deliveries_for(1)),
        }
    }

    fn deliveries_for(&self, messages: u64) -> u64 {
        messages * self.args.deliveries_per_message() as u64
    }

    fn undelivered(&self) -> u64 {
        match self.args.mode() {
            Mode::EndToEnd => self.deliveries_for(self.published).saturating_sub(self.checker.accounted()),
            Mode::PublishOnly(_) => 0,
            Mode::ConsumeOnly(count) => count - self.checker.delivered(),
        }
    }

    fn unconfirmed(&self) -> u64 {
        self.producers.iter().map(Producer::unconfirmed).sum()
    }

    fn blocked(&self) -> Option<&str> {
        self.producers.iter().find_map(|producer| producer.blocked.as_deref())
    }

    fn send(&mut self, now: Duration) -> Result<()> {
        for consumer in &mut self.consumers {
            consumer.connection.flush()?;
        }
        let (mut room, publishing) = (self.room(now), self.is_publishing(now));
        let (earlier, later) = self.producers.split_at_mut(self.first_producer);
        for producer in later.iter_mut().chain(earlier) {
            if room > 0 && producer.ready_at_ns().is_some() {
                let now_ns = self.clock.now_ns();
                let count = producer.publish(room, now_ns, &mut self.meter);
                room -= count;
                self.published += count;
            }
            if !publishing {
                producer.commit();
            }
            producer.connection.flush()?;
        }
        self.first_producer = (self.first_producer + 1) % self.producers.len().max(1);
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        let now = self.clock.elapsed();
        let timeout = match self.producers.iter().filter_map(Producer::ready_at_ns).min() {
            Some(ready_ns) if self.room(now) > 0 => {
                Duration::from_nanos(ready_ns).saturating_sub(now).min(SLEEP_MAX)
            }
            _ => SLEEP_MAX,
        };
        let producers = self.producers.iter().map(|producer| &producer.connection);
        let consumers = self.consumers.iter().map(|consumer| &consumer.connection);
        connection::wait(producers.chain(consumers), timeout, &mut self.readable)
    }

    fn receive(&mut self) -> Result<()> {
        let (producers_readable, consumers_readable) = self.readable.split_at(self.producers.len());
        for (consumer, &readable) in self.consumers.iter_mut().zip(consumers_readable) {
            if readable {
                consumer.connection.fill()?;
                let now_ns = self.clock.now_ns();
                consumer.handle_input(now_ns, &mut self.checker, &mut self.meter)?;
            }
        }
        for (producer, &readable) in self.producers.iter_mut().zip(producers_readable) {
            if readable {
                producer.connection.fill()?;
                producer.handle_input(self.clock.now_ns(), &mut self.checker, &mut self.meter)?;
            }
        }
        Ok(())
    }

    fn explain_stall(&self) -> Result<Report> {
        let timeout = self.args.timeout;
        if let Some(reason) = self.blocked() {
            bail!("the broker has blocked publishing for {timeout:?}: {reason}");
        }
        let unconfirmed = self.unconfirmed();
        ensure!(
            unconfirmed == 0 || self.args.pattern != Pattern::Rpc,
            "loss: no reply has come for {timeout:?} (unanswered: {unconfirmed})"
        );
        ensure!(
            unconfirmed == 0,
            "the broker has confirmed nothing for {timeout:?} (unconfirmed: {unconfirmed})"
        );
        let all_sent = self.producers.iter().all(|producer| producer.connection.output.is_empty());
        ensure!(all_sent, "the broker has taken and delivered nothing for {timeout:?}");
        self.check_for_loss()?;
        bail!("the broker has delivered nothing for {timeout:?} (still expected: {})", self.undelivered())
    }

    fn check_for_loss(&self) -> Result<()> {
        match self.args.mode() {
            Mode::EndToEnd => {
                let owed: Vec<_> = self.producers.iter().flat_map(Producer::owed_by_lane).collect();
                self.checker.check_complete(&owed)?;
            }
            // Where consumers share a queue, a gap may be a message on its way to another.
            Mode::ConsumeOnly(_) if self.args.consumers <= self.args.queues => {
                self.checker.check_contiguous()?;
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self) -> Result<Report> {
        let (mode, elapsed, started) = (self.args.mode(), self.clock.elapsed(), self.clock.unix_start);
        let generator_cpu_percent = self.clock.cpu_percent();
        self.check_for_loss()?;

        let refused = self.producers.iter().map(|producer| producer.refused).sum();
        // Only an ordered backlog can be consumed in parts.
        let partial = mode != Mode::EndToEnd && !self.args.pattern.is_scheduled();
        let late_max = if partial { u64::MAX } else { self.deliveries_for(refused) };
        let mut late = 0;
        for consumer in self.consumers {
            late += consumer.close()?;
        }
        // A blocked connection is not read, so it would never answer a close.
        for producer in self.producers.into_iter().filter(|producer| producer.blocked.is_none()) {
            producer.connection.close()?;
        }

        ensure!(late <= late_max, "duplicate: {late} deliveries came after the last message");

        let rate = match mode {
            Mode::EndToEnd => {
                Report::new(self.meter.delivered, self.args.duration, started + self.args.warmup)
            }
            Mode::PublishOnly(count) | Mode::ConsumeOnly(count) => {
                ensure!(refused == 0, "the broker refused {refused} of {count} messages");
                Report::new(count, elapsed, started)
            }
        };
        let first_delivery_ms = (self.meter.first_delivery_ns)
            .filter(|_| mode != Mode::EndToEnd)
            .map(|first_ns| (nanoseconds(self.connect_time) + first_ns) as f64 / 1e6);
        Ok(Report {
            published: self.published,
            delivered: self.checker.delivered(),
            refused,
            // The stamps of a backlog come from another run's clock.
            latency_ms: self.meter.latency.percentiles().filter(|_| mode == Mode::EndToEnd),
            send_lag_ms: self.meter.send_lag.percentiles(),
            lateness_ms: self.meter.lateness.percentiles(),
            first_delivery_ms,
            generator_cpu_percent,
            ..rate
        })
    }
}
