//! An engine on a disk without faults, with a clock that the test moves.
#![allow(dead_code, reason = "each test file uses a part")]

use std::sync::Arc;

use plaitmq_engine::{
    ChannelId, ClientId, Config, ConsumerId, ConsumerOptions, DEFAULT_HOST, Delivery, Engine, Event, HostId,
    Inlet, Listed, Now, Outcome, Page, QueueId, QueueSettings, Site, Spot, Standing,
};
use plaitmq_message::{Attribute, Attributes, Format, Message, Name, Reader, Readers, Stored, Value};
use plaitmq_sim::SimDisk;
use plaitmq_store::{JournalWriter, Limits};

pub const NOTHING: Vec<i64> = Vec::new();

pub struct Rig {
    pub engine: Engine,
    pub host: HostId,
    pub disk: Arc<SimDisk>,
    /// How many have been run.
    pub errands: usize,
    writer: JournalWriter,
    config: Config,
}

/// A connection with one channel and one consumer.
#[derive(Clone, Copy)]
pub struct Taker {
    pub client: ClientId,
    pub channel: ChannelId,
    pub consumer: ConsumerId,
}

/// A message's body is its number, which is also its property `n`.
pub fn number(stored: &Stored<'_>) -> i64 {
    number_of(&stored.message)
}

fn number_of(message: &Message<'_>) -> i64 {
    i64::from_be_bytes(message.body.try_into().unwrap())
}

pub fn durable() -> QueueSettings {
    QueueSettings { is_durable: true, ..Default::default() }
}

pub fn prefetch(count: u32) -> ConsumerOptions {
    ConsumerOptions { prefetch: Some(count), ..Default::default() }
}

/// Gives a durable message to `send`.
pub fn with_message<T>(number: i64, attributes: &[Attribute<'_>], send: impl FnOnce(Message<'_>) -> T) -> T {
    let (body, mut encoded) = (number.to_be_bytes(), Vec::new());
    attributes.iter().for_each(|attribute| attribute.append_to(&mut encoded));
    send(Message {
        is_durable: true,
        attributes: Attributes::new(&encoded),
        ..Message::new(Format::Amqp, &[], &body)
    })
}

impl Rig {
    pub fn new() -> Self {
        Self::with(Config::default())
    }

    pub fn with(config: Config) -> Self {
        let amqp = Reader {
            properties: |message, visit| visit(Name::Header("n".into()), &|| Value::Long(number_of(message))),
            ..Readers::NONE.amqp
        };
        let config = Config { readers: Readers { amqp, ..Readers::NONE }, ..config };
        Self::open(Arc::new(SimDisk::new(0, |_| false)), config, Now::default())
    }

    fn open(disk: Arc<SimDisk>, config: Config, now: Now) -> Self {
        let (engine, writer) = Engine::open(disk.clone(), Limits::for_disk(&*disk), &config, now, 1).unwrap();
        let host = engine.find_host(DEFAULT_HOST).unwrap();
        Self { engine, host, disk, errands: 0, writer, config }
    }

    /// Like a kill once all is synced. No message is in memory afterwards.
    pub fn restart(self) -> Self {
        let (disk, config, now) = self.stop();
        Self::open(disk, config, now)
    }

    /// Goes on with a repaired copy of the store.
    pub fn salvage(self) -> Self {
        let (disk, config, now) = self.stop();
        let (copy, limits) = (Arc::new(SimDisk::new(0, |_| false)), Limits::for_disk(&*disk));
        plaitmq_engine::Audit::run(disk, limits).unwrap().salvage(copy.clone(), limits, 2).unwrap();
        Self::open(copy, config, now)
    }

    fn stop(mut self) -> (Arc<SimDisk>, Config, Now) {
        self.sync();
        (self.disk, self.config, self.engine.now())
    }

    pub fn sync(&mut self) {
        self.engine.flush(&mut self.writer, None).unwrap();
    }

    /// Lets the engine do all that it can.
    pub fn rest(&mut self) {
        for _ in 0..10_000 {
            self.engine.end_turn().for_each(drop);
            if !self.engine.needs_sweep() {
                return self.sync();
            }
            self.engine.sweep();
            if let Some(mut errand) = self.engine.next_errand() {
                assert!(errand.run(self.engine.store().files()));
                self.engine.finish_errand(errand);
                self.errands += 1;
            }
        }
        panic!("the engine never comes to rest");
    }

    pub fn pass(&mut self, ms: u64) {
        self.rest();
        let now = self.engine.now();
        self.engine.set_time(Now { wall_ms: now.wall_ms + ms, steady_ms: now.steady_ms + ms });
        self.engine.tick();
        self.rest();
    }

    pub fn queue(&mut self, settings: QueueSettings) -> QueueId {
        self.engine.create_queue(self.host, "queue", settings)
    }

    pub fn site(&self, queue: QueueId) -> Site {
        self.engine.queue_site(queue).clone()
    }

    pub fn send(&mut self, queue: QueueId, number: i64, attributes: &[Attribute<'_>]) {
        self.send_urgent(queue, number, 0, attributes);
    }

    pub fn send_urgent(&mut self, queue: QueueId, number: i64, priority: u8, attributes: &[Attribute<'_>]) {
        with_message(number, attributes, |message| {
            self.engine
                .publish(Inlet::Queue(queue), &Message { priority: Some(priority), ..message })
                .unwrap()
        });
    }

    pub fn consume(&mut self, queue: QueueId, options: ConsumerOptions) -> Taker {
        let client = self.engine.connect(Default::default());
        self.engine.set_room(client, 1 << 30);
        let channel = self.engine.open_channel(client);
        Taker { client, channel, consumer: self.engine.consume(channel, queue, options).unwrap() }
    }

    /// What it has got since it was last asked.
    pub fn deliveries(&mut self, taker: Taker) -> Vec<Delivery> {
        self.rest();
        let mut events = Vec::new();
        self.engine.take_events(taker.client, &mut events);
        self.engine.store().files().load(events.iter_mut().flat_map(Event::records)).unwrap();
        self.engine.events_sent(&events);
        let delivery = |event| if let Event::Delivery(delivery) = event { Some(delivery) } else { None };
        events.into_iter().filter_map(delivery).collect()
    }

    pub fn receive(&mut self, taker: Taker) -> Vec<i64> {
        self.deliveries(taker).iter().map(|delivery| number(&delivery.stored())).collect()
    }

    /// Settles all that it holds.
    pub fn settle(&mut self, taker: Taker, outcome: Outcome) {
        self.engine.settle(taker.channel, .., &outcome);
    }

    /// Acknowledges until no more comes.
    pub fn drain(&mut self, taker: Taker) -> Vec<i64> {
        let mut numbers = Vec::new();
        while let more = self.receive(taker)
            && !more.is_empty()
        {
            numbers.extend(more);
            self.settle(taker, Outcome::Acknowledged);
        }
        numbers
    }

    pub fn leave(&mut self, taker: Taker) {
        self.engine.disconnect(taker.client, &[]);
    }

    pub fn page(&mut self, site: &Site, from: Spot, limit: usize) -> Page {
        let mut page = self.engine.list(site, from, limit);
        self.engine.store().files().load(&mut page.records).unwrap();
        page
    }

    pub fn list(&mut self, queue: QueueId) -> Vec<(i64, Listed)> {
        let page = self.page(&self.site(queue), Spot::FIRST, usize::MAX);
        page.messages().map(|(listed, stored)| (number(&stored), listed.clone())).collect()
    }

    pub fn numbers(&mut self, queue: QueueId) -> Vec<i64> {
        self.list(queue).into_iter().map(|(number, _)| number).collect()
    }

    pub fn standings(&mut self, queue: QueueId) -> Vec<Standing> {
        self.list(queue).into_iter().map(|(_, listed)| listed.standing).collect()
    }
}
