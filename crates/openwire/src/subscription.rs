//! A subscription to topics is a queue that is bound to them, and its selector is on the bindings.

use std::sync::Arc;

use plaitmq_broker::Turn;
use plaitmq_engine::{Declaration, Destination, Engine, HostId, Inlet, QueueId, QueueSettings};
use plaitmq_message::{Dialect, Selector};

use crate::codec::{decode, decode_lossy};
use crate::command::ConsumerInfo;
use crate::convert::CONNECTION;
use crate::destination::{Target, invalid, topic_pattern};
use crate::exception::{Class, Result};

/// Before the id of its consumer.
pub(crate) const LIVE_PREFIX: &str = "amq.subscriber.";
const DURABLE_PREFIX: &str = "amq.durable.";

pub(crate) struct Subscription<'a> {
    pub host: HostId,
    pub info: &'a ConsumerInfo<'a>,
    pub topics: &'a [Target<'a>],
    pub selector: Option<Arc<Selector>>,
}

impl Subscription<'_> {
    /// It lasts as long as its consumer.
    pub fn open(&self, turn: &mut Turn<'_>) -> Result<QueueId> {
        let (inlets, name) = (self.inlets(turn.engine)?, format!("{LIVE_PREFIX}{}", self.info.id));
        if turn.engine.find_queue(self.host, &name).is_some() {
            return Err(Class::Jms.because(format!("consumer id {} is in use", self.info.id)));
        }
        let settings = QueueSettings { is_auto_delete: true, owner: Some(turn.client), ..self.settings() };
        let queue = turn.engine.create_queue(self.host, &name, settings);
        self.bind(turn.engine, queue, inlets);
        Ok(queue)
    }

    /// One that is asked for in other terms than before loses its backlog.
    pub fn open_durable(&self, engine: &mut Engine, name: &str) -> Result<QueueId> {
        let topics: Vec<_> = self.topics.iter().map(|topic| &*topic.name).collect();
        let terms = [
            ("topics", topics.join(",")),
            ("selector", self.selector.as_ref().map_or("", |selector| selector.text()).into()),
            ("no_local", self.info.is_no_local.to_string()),
        ];
        let declaration: Declaration = terms.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let inlets = self.inlets(engine)?;
        let mut known = engine.find_queue(self.host, name);
        known.into_iter().try_for_each(|queue| check_inactive(engine, queue))?;
        if let Some(old) =
            known.take_if(|queue| engine.queue_settings(*queue).declaration.as_ref() != Some(&declaration))
        {
            engine.delete_queue(old);
        }
        let settings = QueueSettings { declaration: Some(declaration), ..self.settings() };
        let queue = known.unwrap_or_else(|| engine.create_queue(self.host, name, settings));
        if self.info.is_no_local {
            engine.unbind_queue(queue);
        }
        self.bind(engine, queue, inlets);
        Ok(queue)
    }

    fn settings(&self) -> QueueSettings {
        QueueSettings { topic: Some((*self.topics[0].name).into()), ..QueueSettings::implicit() }
    }

    fn inlets(&self, engine: &mut Engine) -> Result<Vec<Inlet>> {
        self.topics.iter().map(|topic| topic.inlet(engine, self.host)).collect()
    }

    fn bind(&self, engine: &mut Engine, queue: QueueId, inlets: Vec<Inlet>) {
        let not_local = self.info.is_no_local.then(|| {
            let connection = decode_lossy(self.info.id.connection).replace('\'', "''");
            let text = format!("{CONNECTION} IS NULL OR {CONNECTION} <> '{connection}'");
            Selector::parse(&text, Dialect::Jms)
                .map(Arc::new)
                .expect("a connection's id is short, and quoted")
        });
        for (topic, inlet) in self.topics.iter().zip(inlets) {
            let Inlet::Exchange(exchange) = inlet else { unreachable!("a topic is on an exchange") };
            let mut pattern = topic_pattern(&topic.name);
            pattern.selectors.extend(self.selector.iter().chain(&not_local).cloned());
            engine.bind(Destination::Queue(queue), exchange, pattern);
        }
    }
}

/// The queue of a durable subscription.
pub(crate) fn durable_name(client_id: Option<&[u8]>, name: &[u8]) -> Result<String> {
    let client_id =
        decode(client_id.ok_or_else(|| Class::Jms.because("a durable subscription needs a client id"))?)?;
    Ok(format!("{DURABLE_PREFIX}{}:{}", client_id.replace('%', "%25").replace(':', "%3A"), decode(name)?))
}

pub(crate) fn unsubscribe(engine: &mut Engine, host: HostId, name: &str) -> Result<()> {
    let unknown = || invalid(format!("there is no durable subscription {}", &name[DURABLE_PREFIX.len()..]));
    let queue = engine.find_queue(host, name).ok_or_else(unknown)?;
    check_inactive(engine, queue)?;
    engine.delete_queue(queue);
    Ok(())
}

fn check_inactive(engine: &Engine, queue: QueueId) -> Result<()> {
    match engine.queue_counts(queue).consumers {
        0 => Ok(()),
        _ => Err(Class::Jms.because("the durable subscription is in use")),
    }
}
