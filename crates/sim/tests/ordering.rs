//! Units of order and groups.

mod rig;

use plaitmq_engine::{Backoff, Outcome, QueueSettings, Standing};
use plaitmq_message::Attribute;
use rig::{NOTHING, Rig, durable, number, prefetch};

const UNIT: Attribute = Attribute::UnitOfOrder("unit");
const GROUP: Attribute = Attribute::Group { key: "group", is_last: false };

#[test]
fn a_delayed_head_blocks_its_unit_alone() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    rig.send(queue, 0, &[UNIT, Attribute::NotBeforeMs(100)]);
    rig.send(queue, 1, &[UNIT]);
    rig.send(queue, 2, &[]);
    let mut rig = rig.restart();
    let taker = rig.consume(queue, prefetch(10));
    assert_eq!(rig.drain(taker), [2]);
    let head = Some(rig.list(queue)[0].1.spot.id());
    assert_eq!(
        rig.standings(queue),
        [Standing::Delayed { until_ms: 100 }, Standing::Behind { head, holder: None }]
    );
    rig.pass(99);
    assert_eq!(rig.receive(taker), NOTHING);
    rig.pass(1);
    assert_eq!(rig.receive(taker), [0, 1]);
}

#[test]
fn a_delayed_member_stops_the_holder_of_its_unit() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    rig.send(queue, 0, &[UNIT]);
    rig.send(queue, 1, &[UNIT, Attribute::NotBeforeMs(100)]);
    rig.send(queue, 2, &[UNIT]);
    let taker = rig.consume(queue, prefetch(10));
    assert_eq!(rig.receive(taker), [0]);
    rig.pass(100);
    assert_eq!(rig.receive(taker), [1, 2]);
}

#[test]
fn a_back_off_grows_blocks_the_unit_and_survives_a_restart() {
    let mut rig = Rig::new();
    let backoff = Some(Backoff { first_ms: 100, factor: 3.0, longest_ms: 500 });
    let queue = rig.queue(QueueSettings { backoff, ..durable() });
    (0..2).for_each(|number| rig.send(queue, number, &[UNIT]));
    let mut taker = rig.consume(queue, prefetch(1));
    for delay_ms in [100, 300, 500, 500] {
        assert_eq!(rig.receive(taker), [0]);
        rig.settle(taker, Outcome::Returned);
        rig = rig.restart();
        taker = rig.consume(queue, prefetch(1));
        rig.pass(delay_ms - 1);
        assert_eq!(rig.receive(taker), NOTHING);
        rig.pass(1);
    }
    assert_eq!(rig.drain(taker), [0, 1]);
}

#[test]
fn a_group_stays_with_its_consumer_until_its_last_message() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    let [first, second] = [(); 2].map(|()| rig.consume(queue, prefetch(10)));
    let mut starts = Vec::new();
    for (sent, is_last) in [(0, false), (1, false), (2, true)] {
        rig.send(queue, sent, &[Attribute::Group { key: "group", is_last }]);
        starts.extend(
            rig.deliveries(first).iter().map(|delivery| (number(&delivery.stored()), delivery.starts_group)),
        );
        rig.settle(first, Outcome::Acknowledged);
    }
    assert_eq!(starts, [(0, true), (1, false), (2, false)]);
    rig.engine.set_prefetch(first.consumer, Some(0));
    rig.send(queue, 3, &[GROUP]);
    assert_eq!(rig.receive(second), [3]);
}

#[test]
fn a_group_moves_when_its_consumer_goes() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    let [first, second] = [(); 2].map(|()| rig.consume(queue, prefetch(2)));
    (0..4).for_each(|number| rig.send(queue, number, &[GROUP]));
    assert_eq!((rig.receive(first), rig.receive(second)), (vec![0, 1], NOTHING));
    rig.leave(first);
    assert_eq!(rig.drain(second), [0, 1, 2, 3]);
}

#[test]
fn the_first_delivery_of_a_group_is_flagged_though_an_earlier_one_expired() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    rig.send(queue, 0, &[GROUP, Attribute::TimeToLiveMs(10)]);
    rig.send(queue, 1, &[GROUP]);
    rig.rest();
    rig.engine.set_time(plaitmq_engine::Now { wall_ms: 20, steady_ms: 20 });
    let taker = rig.consume(queue, prefetch(10));
    assert!(matches!(&rig.deliveries(taker)[..], [delivery] if delivery.starts_group));
}

#[test]
fn an_undone_deletion_is_the_head_of_its_unit_again() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    (0..2).for_each(|number| rig.send(queue, number, &[UNIT]));
    let (site, spot, bin) = (rig.site(queue), rig.list(queue)[0].1.spot, rig.engine.open_bin("the head"));
    rig.engine.delete_message(&site, spot, bin).unwrap();
    assert_eq!(rig.engine.undo(bin, 10).unwrap(), 1);
    let [first, second] = [(); 2].map(|()| rig.consume(queue, prefetch(1)));
    assert_eq!((rig.receive(first), rig.receive(second)), (vec![0], NOTHING));
}

#[test]
fn a_unit_that_was_held_through_a_purge_keeps_its_order_after_a_restart() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    (0..20).for_each(|number| rig.send(queue, number, &[UNIT]));
    let taker = rig.consume(queue, prefetch(19));
    assert_eq!(rig.receive(taker).len(), 19);
    assert_eq!(rig.engine.purge_queue(queue), 1);
    let mut rig = rig.restart();
    let [first, second] = [(); 2].map(|()| rig.consume(queue, prefetch(1)));
    assert_eq!((rig.receive(first), rig.receive(second)), (vec![0], NOTHING));
}
