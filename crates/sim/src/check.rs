//! Putting the engine and the model in the same terms.

use std::collections::BTreeMap;

use plaitmq_engine::{DEFAULT_HOST, Engine, Event, Partition, Read, State};
use plaitmq_message::Stored;

use crate::model::{self, GROUPS, Model, PARTITIONS, QUEUES, is_ordered};

pub const STREAM: &str = "stream";

/// Each message is its number and its failures.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Contents {
    queues: BTreeMap<&'static str, Vec<(u64, u32)>>,
    parked: BTreeMap<&'static str, Vec<u64>>,
    delayed: u64,
    /// The first offset that is kept, and the messages from there on.
    partitions: [(u64, Vec<u64>); PARTITIONS],
    offsets: BTreeMap<(&'static str, usize), u64>,
}

pub fn number(stored: &Stored<'_>) -> u64 {
    let number =
        u64::from_be_bytes(*stored.message.body.first_chunk().expect("a body begins with its number"));
    assert_eq!(stored.message.body, model::body(number), "the body of message {number}");
    number
}

pub fn partition(engine: &Engine, index: usize) -> Partition {
    let stream =
        engine.find_stream(engine.find_host(DEFAULT_HOST).expect("built in"), STREAM).expect("defined");
    Partition { stream, index: index as u32 }
}

impl Contents {
    /// Reads every message, and checks the counters against them.
    pub fn of_engine(engine: &mut Engine) -> Self {
        let (host, files) =
            (engine.find_host(DEFAULT_HOST).expect("built in"), engine.store().files().clone());
        let mut contents = Self { delayed: engine.delayed(host), ..Self::default() };
        for name in QUEUES {
            let id = engine.find_queue(host, name).unwrap_or_else(|| panic!("queue {name} is gone"));
            let mut listed = engine.list(id, usize::MAX);
            files.load(listed.iter_mut().map(|message| &mut message.record)).expect("messages are readable");
            let (parked, queued): (Vec<_>, Vec<_>) =
                listed.iter().partition(|message| message.cause.is_some());
            let waiting: Vec<_> =
                queued.iter().filter(|message| !message.states.contains(State::Receive)).collect();
            let body_bytes: usize = waiting.iter().map(|message| message.stored().message.body.len()).sum();
            let info = engine.queue(id);
            assert_eq!(
                [info.waiting, info.held, info.parked, info.waiting_body_bytes],
                [waiting.len(), queued.len() - waiting.len(), parked.len(), body_bytes]
                    .map(|count| count as u64),
                "the counters of {name}"
            );
            contents.queues.insert(
                name,
                queued.iter().map(|message| (number(&message.stored()), message.failures)).collect(),
            );
            contents.parked.insert(name, parked.iter().map(|message| number(&message.stored())).collect());
        }
        for index in 0..PARTITIONS {
            let partition = partition(engine, index);
            contents.partitions[index] = read_partition(engine, partition);
            contents.offsets.extend(
                GROUPS
                    .into_iter()
                    .filter_map(|group| Some(((group, index), engine.committed_offset(group, partition)?))),
            );
        }
        contents.sorted()
    }

    /// Retention may have dropped what every group has consumed, so `actual` says how much.
    pub fn of_model(model: &Model, actual: &Self) -> Self {
        let mut contents =
            Self { delayed: model.delayed.len() as u64, offsets: model.offsets.clone(), ..Self::default() };
        for name in QUEUES {
            let queue = model.queues.get(name).cloned().unwrap_or_default();
            contents.queues.insert(
                name,
                queue.messages.iter().map(|message| (message.sent.number, message.failures)).collect(),
            );
            contents.parked.insert(name, queue.parked.iter().map(|message| message.sent.number).collect());
        }
        for (index, numbers) in model.partitions.iter().enumerate() {
            let consumed = GROUPS.map(|group| model.offsets.get(&(group, index)).copied().unwrap_or(0));
            let first = consumed.into_iter().fold(actual.partitions[index].0, u64::min);
            contents.partitions[index] = (first, numbers[first as usize..].into());
        }
        contents.sorted()
    }

    fn sorted(mut self) -> Self {
        self.queues
            .iter_mut()
            .filter(|(name, _)| !is_ordered(name))
            .for_each(|(_, messages)| messages.sort_unstable());
        self.parked.values_mut().for_each(|numbers| numbers.sort_unstable());
        self
    }
}

fn read_partition(engine: &mut Engine, partition: Partition) -> (u64, Vec<u64>) {
    let (client, offsets, mut events) = (engine.connect(), engine.offsets(partition), Vec::new());
    engine.set_room(client, 1);
    engine.read(
        partition,
        Read {
            client,
            token: 0,
            offset: offsets.start,
            count_max: usize::MAX,
            bytes_max: u64::MAX,
            wait_until_ms: 0,
        },
    );
    engine.take_events(client, &mut events);
    engine.disconnect(client, &[]);
    engine.store().files().load(events[0].records()).expect("messages are readable");
    let Event::Entries(entries) = &events[0] else { panic!("a read is answered with entries") };
    assert!(entries.messages().map(|(offset, _)| offset).eq(offsets.clone()), "offsets have no gaps");
    (offsets.start, entries.messages().map(|(_, stored)| number(&stored)).collect())
}
