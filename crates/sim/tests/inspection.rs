//! What the engine reports of its messages.

mod rig;

use plaitmq_engine::{
    Config, DropReason, Inlet, Outcome, Partition, QueueSettings, Reason, Retention, Standing, StreamSettings,
};
use plaitmq_message::{Attribute, Cause};
use rig::{Rig, durable, with_message};

#[test]
fn a_message_shows_what_it_waits_for() {
    use Standing::{Behind, Held, Parked, Ready, Unsynced};
    let mut rig = Rig::new();
    let dead_letter_exchange = Some("missing".into());
    let queue = rig.queue(QueueSettings { failures_max: Some(0), dead_letter_exchange, ..durable() });
    rig.send(queue, 0, &[]);
    rig.send(queue, 1, &[Attribute::UnitOfOrder("unit")]);
    rig.send(queue, 2, &[Attribute::UnitOfOrder("unit")]);
    rig.send(queue, 3, &[Attribute::TimeToLiveMs(10)]);
    assert_eq!(rig.standings(queue), [Unsynced, Unsynced, Unsynced, Unsynced]);

    rig.sync();
    let client = rig.engine.connect(Default::default());
    let channel = rig.engine.open_channel(client);
    assert!(rig.engine.get(channel, queue, false));
    let behind = Behind { head: Some(rig.list(queue)[1].1.spot.id()), holder: None };
    let standings = rig.standings(queue);
    assert!(matches!(standings[0], Held { client: holder, transaction: None, .. } if holder == Some(client)));
    assert_eq!(standings[1..], [Ready, behind.clone(), Ready]);

    rig.engine.settle(channel, .., &Outcome::Returned);
    rig.pass(1000);
    let dead = |cause, since_ms| Parked { reason: Reason::Dead(cause), since_ms, is_on_its_way: false };
    assert_eq!(
        rig.standings(queue),
        [Ready, behind, dead(Cause::DeliveryLimit, 0), dead(Cause::Expired, 1000)]
    );
    let counts = rig.engine.counts(&rig.site(queue));
    assert_eq!(
        (counts.waiting(), counts.held, counts.parked, counts.enqueued, counts.dequeued),
        (2, 0, 2, 4, 2)
    );
}

#[test]
fn each_drop_is_counted_by_its_reason() {
    let retention = Retention { age_ms_max: Some(10), ..Retention::default() };
    let mut rig = Rig::with(Config { retention, ..Config::default() });
    let queue = rig.queue(QueueSettings { length_max: Some(3), ..Default::default() });
    (0..3).for_each(|number| rig.send(queue, number, &[]));
    rig.send(queue, 3, &[Attribute::TimeToLiveMs(10)]);
    let Rig { engine, host, .. } = &mut rig;
    let exchange = engine.find_exchange(*host, "amq.direct").unwrap();
    let stream = engine.set_stream(*host, "stream", StreamSettings::new(1, false));
    let partition = Partition { stream, index: 0 };
    with_message(4, &[], |message| {
        engine.publish(Inlet::Exchange(exchange), &message).unwrap();
        engine.publish_all(&[(Inlet::Partition(partition), message); 7]).unwrap();
    });
    let client = engine.connect(Default::default());
    engine.commit_offset(client, "group", partition, 3);
    rig.pass(1000);
    rig.engine.purge_queue(queue);

    let expected = [
        (DropReason::LengthLimit, 1),
        (DropReason::Expired, 1),
        (DropReason::Purged, 2),
        (DropReason::Unroutable, 1),
        (DropReason::Retention, 3),
        (DropReason::ForcedSkip, 4),
    ];
    assert_eq!(expected.map(|(reason, _)| (reason, rig.engine.drops(reason))), expected);
}
