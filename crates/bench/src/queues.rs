//! Names, declares and deletes the queues of a run.

use std::hash::{BuildHasher, RandomState};

use amq_protocol::protocol::{AMQPClass, queue};
use amq_protocol::types::{AMQPValue, FieldTable};
use anyhow::{Result, bail, ensure};

use crate::args::Args;
use crate::connection::Connection;

pub struct Queues<'a> {
    args: &'a Args,
    names: Vec<String>,
}

impl<'a> Queues<'a> {
    pub fn new(args: &'a Args) -> Self {
        // Random, so that runs can share a broker; short, because every message carries it.
        let random = || format!("bench-{:06x}", RandomState::new().hash_one(()) >> 40);
        let prefix = args.queue_name.clone().unwrap_or_else(random);
        let names = (0..args.queues).map(|index| format!("{prefix}-{index}")).collect();
        Self { args, names }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn declare(&self) -> Result<()> {
        let mut connection = Connection::open(&self.args.url, self.args.timeout)?;
        for name in &self.names {
            let reply = connection.call(AMQPClass::Queue(queue::AMQPMethod::Declare(queue::Declare {
                queue: name.as_str().into(),
                // Also for transient messages: RabbitMQ 4.3 refuses a shared transient queue.
                durable: true,
                arguments: self.arguments(),
                ..Default::default()
            })))?;
            let AMQPClass::Queue(queue::AMQPMethod::DeclareOk(declared)) = reply else {
                bail!("expected queue.declare-ok, got {reply:?}");
            };
            ensure!(
                declared.message_count == 0,
                "queue {name} already holds {} messages: consume them or choose another --queue-name",
                declared.message_count
            );
        }
        connection.close().map(drop)
    }

    /// Uses a new connection, since the others may have failed or be blocked.
    pub fn delete(&self) -> Result<()> {
        let mut connection = Connection::open(&self.args.url, self.args.timeout)?;
        for name in &self.names {
            connection.call(AMQPClass::Queue(queue::AMQPMethod::Delete(queue::Delete {
                queue: name.as_str().into(),
                ..Default::default()
            })))?;
        }
        connection.close().map(drop)
    }

    fn arguments(&self) -> FieldTable {
        let mut arguments = FieldTable::default();
        // RabbitMQ refuses x-max-priority on a quorum queue.
        if self.args.priorities > 1 {
            let highest = i32::from(self.args.priorities - 1);
            arguments.insert("x-max-priority".into(), AMQPValue::LongInt(highest));
        } else if self.args.durable {
            arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        }
        arguments
    }
}
