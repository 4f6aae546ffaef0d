//! Creates and destroys connections or queues as fast as the broker allows.
//!
//! Every step waits for its reply, as in an application, so each producer gets a thread.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use amq_protocol::types::FieldTable;
use anyhow::{Result, ensure};

use crate::args::Args;
use crate::clock::Clock;
use crate::connection::Connection;
use crate::meter::Meter;
use crate::pattern::Pattern;
use crate::report::Report;
use crate::topology::{Topology, bind, declare_queue, delete_queue};

struct Churn<'a> {
    args: &'a Args,
    topology: &'a Topology<'a>,
    interrupted: &'a AtomicBool,
    clock: Clock,
    meter: Mutex<Meter>,
}

pub fn run(args: &Args, topology: &Topology, interrupted: &AtomicBool) -> Result<Report> {
    let meter = Mutex::new(Meter::new(args.window_ns()));
    let churn = Churn { args, topology, interrupted, meter, clock: Clock::start() };
    thread::scope(|scope| {
        let churn = &churn;
        let workers: Vec<_> =
            (0..args.producers).map(|index| scope.spawn(move || churn.work(index))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
    })?;
    let meter = churn.meter.into_inner().expect("no worker panics");
    let rate = Report::new(meter.delivered, args.duration, churn.clock.unix_start + args.warmup);
    Ok(Report {
        latency_ms: meter.latency.percentiles(),
        generator_cpu_percent: churn.clock.cpu_percent(),
        ..rate
    })
}

impl Churn<'_> {
    fn work(&self, index: u16) -> Result<()> {
        let open = || Connection::open(&self.args.url, self.args.timeout);
        if self.args.pattern == Pattern::ConnectionChurn {
            return self.repeat(|| {
                let connection = open()?;
                connection.free_port_on_close()?;
                connection.close().map(drop)
            });
        }
        let mut connection = open()?;
        let mut numbers = (index.into()..).step_by(self.args.producers.into());
        self.repeat(|| {
            let name = self.topology.queue(numbers.next().expect("the range has no end"));
            declare_queue(&mut connection, self.topology.declaration(&name, FieldTable::default()))?;
            bind(&mut connection, &name, "amq.direct", &name, FieldTable::default())?;
            delete_queue(&mut connection, &name).map(drop)
        })?;
        connection.close().map(drop)
    }

    fn repeat(&self, mut cycle: impl FnMut() -> Result<()>) -> Result<()> {
        while let start_ns = self.clock.now_ns()
            && start_ns < self.args.window_ns().end
        {
            ensure!(!self.interrupted.load(Ordering::Relaxed), "interrupted");
            cycle()?;
            let end_ns = self.clock.now_ns();
            self.meter.lock().expect("no worker panics").record_delivery(start_ns, end_ns);
        }
        Ok(())
    }
}
