//! Which consumer gets a queue's messages, and what its failures prove against them.

mod rig;

use plaitmq_engine::{Condition, ConsumerOptions, DEAD_LETTER_QUEUE, Outcome, QueueSettings, Sharing};
use plaitmq_message::Attribute;
use rig::{NOTHING, Rig, durable, prefetch};

fn exclusive(priority: i32) -> ConsumerOptions {
    ConsumerOptions { sharing: Sharing::TakesAll, priority, ..prefetch(2) }
}

#[test]
fn an_exclusive_consumer_hands_over_to_the_next_and_then_to_all() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    let [plain, other] = [(); 2].map(|()| rig.consume(queue, prefetch(2)));
    let [first, second] = [(); 2].map(|()| rig.consume(queue, exclusive(0)));
    (0..4).for_each(|number| rig.send(queue, number, &[]));
    assert_eq!([plain, other, first, second].map(|taker| rig.receive(taker)), [&[][..], &[], &[0, 1], &[]]);
    rig.leave(first);
    assert_eq!([plain, other, second].map(|taker| rig.receive(taker)), [&[][..], &[], &[0, 1]]);
    rig.leave(second);
    assert_eq!([plain, other].map(|taker| rig.receive(taker)), [[0, 2], [1, 3]]);
}

#[test]
fn a_higher_exclusive_consumer_takes_over_groups_too_and_gives_them_back() {
    let mut rig = Rig::new();
    let (queue, group) = (rig.queue(durable()), [Attribute::Group { key: "group", is_last: false }]);
    let low = rig.consume(queue, exclusive(0));
    (0..5).for_each(|number| rig.send(queue, number, &group));
    assert_eq!(rig.receive(low), [0, 1]);
    let high = rig.consume(queue, exclusive(1));
    assert_eq!(rig.receive(high), NOTHING);
    rig.settle(low, Outcome::Acknowledged);
    assert_eq!((rig.receive(low), rig.receive(high)), (NOTHING, vec![2, 3]));
    rig.leave(high);
    assert_eq!(rig.drain(low), [2, 3, 4]);
}

#[test]
fn a_poison_message_is_condemned_alone() {
    let mut rig = Rig::new();
    let queue = rig.queue(QueueSettings { failures_max: Some(1), ..QueueSettings::implicit() });
    (0..5).for_each(|number| rig.send(queue, number, &[]));
    // The consumer crashes on any batch that has message 2, and so does the broker.
    let (mut batches, mut taker) = (Vec::new(), rig.consume(queue, prefetch(10)));
    while let batch = rig.receive(taker)
        && !batch.is_empty()
    {
        if batch.contains(&2) {
            rig.leave(taker);
            rig.rest();
            rig = rig.restart();
            taker = rig.consume(queue, prefetch(10));
        } else {
            rig.settle(taker, Outcome::Acknowledged);
        }
        batches.push(batch);
    }
    let all = [0, 1, 2, 3, 4];
    assert_eq!(batches, [&all[..], &all, &[0], &[1], &[2], &[2], &[3], &[4]]);
    let dead = rig.engine.find_queue(rig.host, DEAD_LETTER_QUEUE).unwrap();
    assert_eq!((rig.numbers(queue), rig.numbers(dead)), (NOTHING, vec![2]));
}

#[test]
fn a_suspect_waits_until_its_consumer_holds_nothing_else() {
    let mut rig = Rig::new();
    let queue = rig.queue(QueueSettings { failures_max: Some(5), priority_max: Some(9), ..durable() });
    (0..2).for_each(|number| rig.send(queue, number, &[]));
    for _ in 0..2 {
        let taker = rig.consume(queue, prefetch(10));
        assert_eq!(rig.receive(taker), [0, 1]);
        rig.leave(taker);
    }
    rig.send_urgent(queue, 2, 9, &[]);
    (3..5).for_each(|number| rig.send(queue, number, &[]));
    let taker = rig.consume(queue, prefetch(10));
    for expected in [&[2][..], &[0], &[1]] {
        assert_eq!(rig.receive(taker), expected);
        assert_eq!(rig.engine.consumers_of(queue)[0].condition, Condition::Isolating);
        rig.settle(taker, Outcome::Acknowledged);
    }
    assert_eq!(rig.receive(taker), [3, 4]);
}

#[test]
fn a_released_message_goes_to_another_and_a_late_acknowledgement_does_nothing() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    rig.send(queue, 0, &[]);
    let stuck = rig.consume(queue, prefetch(10));
    assert_eq!(rig.receive(stuck), [0]);
    let (site, spot) = (rig.site(queue), rig.list(queue)[0].1.spot);
    rig.engine.release(&site, spot, "operator").unwrap();
    assert_eq!(rig.receive(stuck), NOTHING);
    let other = rig.consume(queue, prefetch(1));
    assert_eq!(rig.receive(other), [0]);
    rig.settle(stuck, Outcome::Acknowledged);
    assert_eq!(rig.numbers(queue), [0]);
    rig.send(queue, 1, &[]);
    assert_eq!(rig.receive(stuck), [1]);
}
