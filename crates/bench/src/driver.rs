//! The loop that drives every connection: publish, wait, read, until all is accounted for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail, ensure};
use rustix::time::{ClockId, clock_gettime};

use crate::args::{Args, Mode};
use crate::checker::Checker;
use crate::connection;
use crate::consumer::Consumer;
use crate::meter::Meter;
use crate::pace;
use crate::producer::Producer;
use crate::report::Report;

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
    start: Instant,
}

impl<'a> Driver<'a> {
    pub fn connect(args: &'a Args, queues: &[String]) -> Result<Self> {
        let connect_start = Instant::now();
        let (producers, consumers, window_ns) = match args.mode() {
            Mode::EndToEnd => {
                let window_ns = nanoseconds(args.warmup)..nanoseconds(args.warmup + args.duration);
                (args.producers, args.consumers, window_ns)
            }
            Mode::PublishOnly(_) => (args.producers, 0, 0..u64::MAX),
            Mode::ConsumeOnly(_) => (0, args.consumers, 0..u64::MAX),
        };
        Ok(Self {
            args,
            producers: (0..producers.into())
                .map(|index| Producer::connect(args, queues, index))
                .collect::<Result<_>>()?,
            consumers: (0..consumers.into())
                .map(|index| Consumer::connect(args, queues, index))
                .collect::<Result<_>>()?,
            checker: Checker::new(consumers.into()),
            meter: Meter::new(window_ns),
            published: 0,
            first_producer: 0,
            readable: Vec::new(),
            connect_time: connect_start.elapsed(),
            start: Instant::now(),
        })
    }

    pub fn run(mut self, interrupted: &AtomicBool) -> Result<Report> {
        pace::sharpen_timers();
        let cpu_at_start = cpu_time();
        let (mut progress, mut progress_time) = (0, Duration::ZERO);
        loop {
            ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
            let now = self.start.elapsed();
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
        let cpu_share = (cpu_time() - cpu_at_start).div_duration_f64(self.start.elapsed());
        self.finish(cpu_share)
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
            _ => self.args.backlog.saturating_sub(self.undelivered()),
        }
    }

    fn undelivered(&self) -> u64 {
        match self.args.mode() {
            Mode::EndToEnd => self.published.saturating_sub(self.checker.accounted()),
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
        let mut room = self.room(now);
        let (earlier, later) = self.producers.split_at_mut(self.first_producer);
        for producer in later.iter_mut().chain(earlier) {
            if room > 0 && producer.ready_at_ns().is_some() {
                let now_ns = nanoseconds(self.start.elapsed());
                let count = producer.publish(room, now_ns, &mut self.meter);
                room -= count;
                self.published += count;
            }
            producer.connection.flush()?;
        }
        self.first_producer = (self.first_producer + 1) % self.producers.len().max(1);
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        let now = self.start.elapsed();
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
                let now_ns = nanoseconds(self.start.elapsed());
                consumer.handle_input(now_ns, &mut self.checker, &mut self.meter)?;
            }
        }
        for (producer, &readable) in self.producers.iter_mut().zip(producers_readable) {
            if readable {
                producer.connection.fill()?;
                producer.handle_input(&mut self.checker)?;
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
                let published: Vec<_> = self.producers.iter().flat_map(Producer::published_by_lane).collect();
                self.checker.check_complete(&published)?;
            }
            // Where consumers share a queue, a gap may be a message on its way to another.
            Mode::ConsumeOnly(_) if self.args.consumers <= self.args.queues => {
                self.checker.check_contiguous()?;
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self, cpu_share: f64) -> Result<Report> {
        let (mode, elapsed) = (self.args.mode(), self.start.elapsed());
        let started = SystemTime::UNIX_EPOCH.elapsed()?.saturating_sub(elapsed);
        self.check_for_loss()?;

        let refused = self.producers.iter().map(|producer| producer.refused).sum();
        let mut late = 0;
        for consumer in self.consumers {
            late += consumer.close()?;
        }
        // A blocked connection is not read, so it would never answer a close.
        for producer in self.producers.into_iter().filter(|producer| producer.blocked.is_none()) {
            producer.connection.close()?;
        }

        let (messages, measured, started) = match mode {
            Mode::EndToEnd => {
                ensure!(late <= refused, "duplicate: {late} deliveries came after the last message");
                (self.meter.delivered, self.args.duration, started + self.args.warmup)
            }
            Mode::PublishOnly(count) => {
                ensure!(refused == 0, "the broker refused {refused} of {count} messages");
                (count, elapsed, started)
            }
            Mode::ConsumeOnly(count) => (count, elapsed, started),
        };
        let first_delivery_ms = (self.meter.first_delivery_ns)
            .filter(|_| mode != Mode::EndToEnd)
            .map(|first_ns| (nanoseconds(self.connect_time) + first_ns) as f64 / 1e6);
        Ok(Report {
            messages,
            seconds: measured.as_secs_f64(),
            messages_per_second: messages as f64 / measured.as_secs_f64(),
            start_unix_seconds: started.as_secs_f64(),
            published: self.published,
            delivered: self.checker.delivered(),
            refused,
            // The stamps of a backlog come from another run's clock.
            latency_ms: self.meter.latency.percentiles().filter(|_| mode == Mode::EndToEnd),
            send_lag_ms: self.meter.send_lag.percentiles(),
            first_delivery_ms,
            generator_cpu_percent: 100.0 * cpu_share,
        })
    }
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}
