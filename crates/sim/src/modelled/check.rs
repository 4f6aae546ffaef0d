//! Putting the engine and the model in the same terms.

use std::collections::BTreeMap;

use plaitmq_engine::{DELAYED_SITE, Engine, Event, Filter, Partition, Read, SiteKind, Spot};

use super::model::{GROUPS, Model, PARTITIONS, QUEUES, is_ordered};
use crate::body::number;
use crate::inspect::{checked_page, host, site};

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

pub fn partition(engine: &Engine, index: usize) -> Partition {
    let stream = engine.find_stream(host(engine), STREAM).expect("defined");
    Partition { stream, index: index as u32 }
}

impl Contents {
    /// Reads every message, and checks the counters against them.
    pub fn of_engine(engine: &mut Engine) -> Self {
        let delayed = engine.counts(&site(engine, SiteKind::Host, DELAYED_SITE)).delayed;
        let mut contents = Self { delayed, ..Self::default() };
        for name in QUEUES {
            let site = site(engine, SiteKind::Queue, name);
            assert!(engine.has_site(&site), "queue {name} is gone");
            let page = checked_page(engine, &site);
            let (parked, queued): (Vec<_>, Vec<_>) =
                page.messages().partition(|(listed, _)| matches!(listed.spot, Spot::Parked(_)));
            contents.queues.insert(
                name,
                queued.iter().map(|(listed, stored)| (number(stored), listed.failures)).collect(),
            );
            contents.parked.insert(name, parked.iter().map(|(_, stored)| number(stored)).collect());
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
    let (client, offsets, mut events) =
        (engine.connect(Default::default()), engine.offsets(partition), Vec::new());
    engine.set_room(client, 1);
    engine.read(
        partition,
        Read {
            client,
            token: 0,
            group: "".into(),
            filter: Filter::All,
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
    assert!(entries.messages().map(|(entry, _)| entry.offset).eq(offsets.clone()), "offsets have no gaps");
    (offsets.start, entries.messages().map(|(_, stored)| number(&stored)).collect())
}
