//! The queues, exchange and bindings of a run, and the ways in and out of them.
//!
//! A message ends in one of the queues `PREFIX-0`, `PREFIX-1` and so on. Where it gets there as a
//! dead letter, it starts in `PREFIX-N-source`. The exchange, if any, is named `PREFIX`.

use std::hash::{BuildHasher, RandomState};

use amq_protocol::protocol::{AMQPClass, exchange, queue};
use amq_protocol::types::{AMQPValue, FieldTable};
use anyhow::{Result, bail, ensure};

use crate::args::Args;
use crate::connection::Connection;
use crate::message::Head;
use crate::pattern::Pattern;

pub struct Topology<'a> {
    args: &'a Args,
    prefix: String,
}

impl<'a> Topology<'a> {
    pub fn new(args: &'a Args) -> Self {
        // Random, so that runs can share a broker; short, because every message carries it.
        let random = || format!("bench-{:06x}", RandomState::new().hash_one(()) >> 40);
        Self { args, prefix: args.queue_name.clone().unwrap_or_else(random) }
    }

    pub fn queue(&self, index: usize) -> String {
        format!("{}-{index}", self.prefix)
    }

    fn source(&self, index: usize) -> Option<String> {
        let dead_letters = matches!(self.args.pattern, Pattern::DeadLetter | Pattern::Expiring);
        dead_letters.then(|| format!("{}-source", self.queue(index)))
    }

    /// The queue that the unmatched bindings lead to.
    fn decoy(&self) -> Option<String> {
        (self.args.unmatched_bindings > 0).then(|| format!("{}-unmatched", self.prefix))
    }

    fn exchange_kind(&self) -> Option<&'static str> {
        match self.args.pattern {
            Pattern::Topic => Some("topic"),
            Pattern::Headers => Some("headers"),
            Pattern::Fanout => Some("fanout"),
            Pattern::DeadLetter | Pattern::Expiring => Some("direct"),
            Pattern::Delayed => Some("x-delayed-message"),
            _ => None,
        }
    }

    /// How to address each queue; with a fan-out, all of them at once.
    pub fn routes(&self) -> Vec<Head> {
        let route = |index: usize| match self.args.pattern {
            Pattern::Topic => Head::new(&self.prefix, &format!("orders.europe.{index}.created")),
            Pattern::Headers => {
                let mut head = Head::new(&self.prefix, "");
                head.properties = head.properties.with_headers(order_headers(&index.to_string()));
                head
            }
            Pattern::Fanout | Pattern::Delayed => Head::new(&self.prefix, &self.queue(index)),
            _ => Head::new("", &self.source(index).unwrap_or_else(|| self.queue(index))),
        };
        let routes = if self.args.pattern == Pattern::Fanout { 1 } else { self.args.queues.into() };
        (0..routes).map(route).collect()
    }

    /// One consumer's share of the queues, each with its number among all that are consumed.
    /// A source that is consumed has an even number, and its queue the next.
    pub fn subscriptions(&self, consumer: usize) -> Vec<(usize, String)> {
        let queues = usize::from(self.args.queues);
        let mut subscriptions = Vec::new();
        for index in (consumer % queues..queues).step_by(self.args.consumers.into()) {
            match self.source(index).filter(|_| self.args.pattern == Pattern::DeadLetter) {
                Some(source) => {
                    subscriptions.extend([(2 * index, source), (2 * index + 1, self.queue(index))])
                }
                None => subscriptions.push((index, self.queue(index))),
            }
        }
        subscriptions
    }

    pub fn declare(&self) -> Result<()> {
        let mut connection = Connection::open(&self.args.url, self.args.timeout)?;
        if let Some(kind) = self.exchange_kind() {
            let delayed = self.args.pattern == Pattern::Delayed;
            connection.call(AMQPClass::Exchange(exchange::AMQPMethod::Declare(exchange::Declare {
                exchange: self.prefix.as_str().into(),
                kind: kind.into(),
                durable: true,
                arguments: table(delayed.then_some(("x-delayed-type", "direct"))),
                ..Default::default()
            })))?;
        }
        for index in 0..self.args.queues.into() {
            let name = self.queue(index);
            declare_queue(&mut connection, self.declaration(&name, FieldTable::default()))?;
            if self.exchange_kind().is_some() {
                let (key, arguments) = match self.args.pattern {
                    Pattern::Topic => (format!("orders.*.{index}.#"), FieldTable::default()),
                    Pattern::Headers => (String::new(), order_headers(&index.to_string())),
                    _ => (name.clone(), FieldTable::default()),
                };
                bind(&mut connection, &name, &self.prefix, &key, arguments)?;
            }
            if let Some(source) = self.source(index) {
                let arguments =
                    table([("x-dead-letter-exchange", &*self.prefix), ("x-dead-letter-routing-key", &name)]);
                declare_queue(&mut connection, self.declaration(&source, arguments))?;
            }
        }
        if let Some(decoy) = self.decoy() {
            declare_queue(&mut connection, self.declaration(&decoy, FieldTable::default()))?;
            for number in 0..self.args.unmatched_bindings {
                let (key, arguments) = near_miss(self.args.pattern, number);
                bind(&mut connection, &decoy, &self.prefix, &key, arguments)?;
            }
        }
        connection.close().map(drop)
    }

    /// Uses a new connection, since the others may have failed or be blocked.
    pub fn delete(&self) -> Result<()> {
        let mut connection = Connection::open(&self.args.url, self.args.timeout)?;
        for index in 0..self.args.queues.into() {
            for name in self.source(index).into_iter().chain([self.queue(index)]) {
                delete_queue(&mut connection, &name)?;
            }
        }
        let misrouted = self.decoy().map_or(Ok(0), |decoy| delete_queue(&mut connection, &decoy))?;
        if self.exchange_kind().is_some() {
            connection.call(AMQPClass::Exchange(exchange::AMQPMethod::Delete(exchange::Delete {
                exchange: self.prefix.as_str().into(),
                ..Default::default()
            })))?;
        }
        ensure!(misrouted == 0, "{misrouted} messages took bindings that do not match them");
        connection.close().map(drop)
    }

    pub fn declaration(&self, name: &str, mut arguments: FieldTable) -> queue::Declare {
        // RabbitMQ refuses x-max-priority on a quorum queue.
        if self.args.priorities > 1 {
            let highest = i32::from(self.args.priorities - 1);
            arguments.insert("x-max-priority".into(), AMQPValue::LongInt(highest));
        } else if self.args.durable {
            arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        }
        // Short-lived queues are usually exclusive. The others are durable even for transient
        // messages, because RabbitMQ 4.3 refuses a shared transient queue.
        let exclusive = self.args.pattern == Pattern::QueueChurn && !self.args.durable;
        queue::Declare { queue: name.into(), durable: !exclusive, exclusive, arguments, ..Default::default() }
    }
}

pub fn declare_queue(connection: &mut Connection, declare: queue::Declare) -> Result<()> {
    let reply = connection.call(AMQPClass::Queue(queue::AMQPMethod::Declare(declare)))?;
    let AMQPClass::Queue(queue::AMQPMethod::DeclareOk(declared)) = reply else {
        bail!("expected queue.declare-ok, got {reply:?}");
    };
    ensure!(
        declared.message_count == 0,
        "queue {} already holds {} messages: consume them or choose another --queue-name",
        declared.queue,
        declared.message_count
    );
    Ok(())
}

pub fn bind(
    connection: &mut Connection,
    queue: &str,
    exchange: &str,
    key: &str,
    arguments: FieldTable,
) -> Result<()> {
    let (queue, exchange, routing_key) = (queue.into(), exchange.into(), key.into());
    let bind = queue::Bind { queue, exchange, routing_key, nowait: false, arguments };
    connection.call(AMQPClass::Queue(queue::AMQPMethod::Bind(bind))).map(drop)
}

/// Returns how many messages the queue held.
pub fn delete_queue(connection: &mut Connection, name: &str) -> Result<u32> {
    let delete = queue::Delete { queue: name.into(), ..Default::default() };
    match connection.call(AMQPClass::Queue(queue::AMQPMethod::Delete(delete)))? {
        AMQPClass::Queue(queue::AMQPMethod::DeleteOk(deleted)) => Ok(deleted.message_count),
        reply => bail!("expected queue.delete-ok, got {reply:?}"),
    }
}

/// The key and arguments of a binding that matches our messages in part, so that a broker cannot
/// dismiss it at a glance.
fn near_miss(pattern: Pattern, number: u32) -> (String, FieldTable) {
    let other = format!("other{number}");
    if pattern == Pattern::Headers {
        return (String::new(), order_headers(&other));
    }
    let key = match number % 4 {
        0 => format!("orders.europe.{other}.created"),
        1 => format!("orders.*.{other}.#"),
        2 => format!("*.{other}.#"),
        _ => format!("#.{other}"),
    };
    (key, FieldTable::default())
}

fn order_headers(shop: &str) -> FieldTable {
    table([("kind", "order"), ("shop", shop), ("zone", "europe")])
}

fn table<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in entries {
        table.insert(name.into(), AMQPValue::LongString(value.into()));
    }
    table
}
