//! What the engine reports of its messages, on a disk without faults.

use std::sync::Arc;

use plaitmq_engine::{
    Config, DEFAULT_HOST, DropReason, Engine, HostId, Now, Outcome, Partition, QueueId, QueueSettings,
    Retention, State,
};
use plaitmq_message::{Attribute, Attributes, Format, Message};
use plaitmq_sim::SimDisk;
use plaitmq_store::{JournalWriter, Limits};

const ALL_STATES: [State; 6] = [
    State::Visible,
    State::Send,
    State::Receive,
    State::Ordered,
    State::Expired,
    State::RedeliveryCountExceeded,
];

fn open(retention: Retention) -> (Engine, JournalWriter, HostId) {
    let disk = Arc::new(SimDisk::new(0, |_| false));
    let config = Config { retention, hosts: Vec::new(), read_properties: |_, _| {} };
    let (engine, writer) =
        Engine::open(disk.clone(), Limits::for_disk(&*disk), &config, Now::default(), 1).unwrap();
    let host = engine.find_host(DEFAULT_HOST).unwrap();
    (engine, writer, host)
}

fn send(engine: &mut Engine, queue: QueueId, attribute: Option<Attribute<'_>>) {
    let mut encoded = Vec::new();
    attribute.inspect(|attribute| attribute.append_to(&mut encoded));
    let message = Message {
        is_durable: true,
        attributes: Attributes::new(&encoded),
        ..Message::new(Format::Amqp, &[], b"body")
    };
    engine.send(queue, &message).unwrap();
}

fn pass_a_second(engine: &mut Engine) {
    engine.end_turn().for_each(drop);
    engine.set_time(Now { wall_ms: 1000, steady_ms: 1000 });
    engine.tick();
    engine.sweep();
    engine.end_turn().for_each(drop);
}

fn states(engine: &mut Engine, queue: QueueId) -> Vec<Vec<State>> {
    let listed = engine.list(queue, usize::MAX);
    listed
        .iter()
        .map(|message| ALL_STATES.into_iter().filter(|state| message.states.contains(*state)).collect())
        .collect()
}

#[test]
fn a_message_shows_what_it_waits_for() {
    use State::{Expired, Ordered, Receive, RedeliveryCountExceeded, Send, Visible};
    let (mut engine, mut writer, host) = open(Retention::default());
    let settings = QueueSettings {
        is_durable: true,
        failures_max: Some(0),
        dead_letter_exchange: Some("missing".into()),
        ..Default::default()
    };
    let queue = engine.create_queue(host, "queue", settings);
    let unit = Some(Attribute::UnitOfOrder("unit"));
    for attribute in [None, unit.clone(), unit, Some(Attribute::TimeToLiveMs(10))] {
        send(&mut engine, queue, attribute);
    }
    assert_eq!(states(&mut engine, queue), [vec![Send], vec![Send, Ordered], vec![Ordered], vec![Send]]);

    engine.flush(&mut writer, None).unwrap();
    let client = engine.connect();
    let channel = engine.open_channel(client);
    assert!(engine.get(channel, queue, false));
    assert_eq!(
        states(&mut engine, queue),
        [vec![Receive], vec![Visible, Ordered], vec![Ordered], vec![Visible]]
    );

    engine.settle(channel, .., Outcome::Failed);
    pass_a_second(&mut engine);
    assert_eq!(
        states(&mut engine, queue),
        [vec![Visible, Ordered], vec![Ordered], vec![RedeliveryCountExceeded], vec![Expired]]
    );
    let info = engine.queue(queue);
    assert_eq!((info.waiting, info.held, info.parked, info.enqueued, info.dequeued), (2, 0, 2, 4, 2));
}

#[test]
fn each_drop_is_counted_by_its_reason() {
    let (mut engine, _, host) = open(Retention { age_ms_max: Some(10), ..Retention::default() });
    let queue =
        engine.create_queue(host, "queue", QueueSettings { length_max: Some(3), ..Default::default() });
    for attribute in [None, None, None, Some(Attribute::TimeToLiveMs(10))] {
        send(&mut engine, queue, attribute);
    }
    let message = Message::new(Format::RocketMq, &[], b"body");
    engine.publish(engine.find_exchange(host, "amq.direct").unwrap(), &message).unwrap();
    let partition = Partition { stream: engine.create_stream(host, "stream", 1), index: 0 };
    engine.append(partition, &[message; 7]).unwrap();
    engine.commit_offset("group", partition, 3);
    pass_a_second(&mut engine);
    engine.purge_queue(queue);

    let expected = [
        (DropReason::LengthLimit, 1),
        (DropReason::Expired, 1),
        (DropReason::Purged, 2),
        (DropReason::Unroutable, 1),
        (DropReason::Retention, 3),
        (DropReason::ForcedSkip, 4),
    ];
    assert_eq!(expected.map(|(reason, _)| (reason, engine.drops(reason))), expected);
}
