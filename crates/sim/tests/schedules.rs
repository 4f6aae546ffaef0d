//! Messages that are routed later, once or repeatedly.

mod rig;

use plaitmq_engine::{Overflow, QueueSettings, Spot, Transfer, TransferKind};
use plaitmq_message::{Attribute, Schedule};
use rig::{NOTHING, Rig, durable, prefetch};

const THRICE: Attribute =
    Attribute::Schedule(Schedule { delay_ms: 50, repeats: 2, period_ms: 100, cron: None });

#[test]
fn a_schedule_repeats_across_restarts() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    rig.send(queue, 0, &[THRICE]);
    for (ms, expected) in [(49, 0), (1, 1), (99, 0), (1, 1), (100, 1), (1000, 0)] {
        rig = rig.restart();
        let taker = rig.consume(queue, prefetch(10));
        rig.pass(ms);
        assert_eq!(rig.drain(taker).len(), expected);
    }
    assert_eq!(rig.numbers(queue), NOTHING);
}

#[test]
fn a_delay_that_an_operator_has_ended_stays_ended() {
    let mut rig = Rig::new();
    let queue = rig.queue(durable());
    rig.send(queue, 0, &[Attribute::NotBeforeMs(1000)]);
    rig.send(queue, 1, &[Attribute::Schedule(Schedule::after(1000))]);
    let site = rig.site(queue);
    for (_, listed) in rig.list(queue) {
        rig.engine.release(&site, listed.spot, "operator").unwrap();
    }
    let mut rig = rig.restart();
    let taker = rig.consume(queue, prefetch(10));
    assert_eq!(rig.receive(taker), [0, 1]);
}

#[test]
fn retrying_what_a_full_queue_refused_does_not_multiply_its_repeats() {
    let mut rig = Rig::new();
    let queue = rig.queue(QueueSettings { length_max: Some(1), overflow: Overflow::Refuse, ..durable() });
    rig.send(queue, 0, &[]);
    rig.send(queue, 1, &[THRICE]);
    rig.pass(50);
    let site = rig.site(queue);
    let parked = rig.page(&site, Spot::Parked(0), 10);
    let (listed, stored) = parked.messages().next().unwrap();
    let retry = Transfer { kind: TransferKind::Retry, target: None, who: "operator", is_edited: false };
    assert!(rig.engine.transfer(&site, listed, &stored, &retry).is_err());

    let taker = rig.consume(queue, prefetch(10));
    assert_eq!(rig.drain(taker), [0]);
    rig.engine.transfer(&site, listed, &stored, &retry).unwrap();
    let mut received = Vec::new();
    for _ in 0..5 {
        received.extend(rig.drain(taker));
        rig.pass(100);
    }
    assert_eq!((received, rig.numbers(queue)), (vec![1, 1, 1], NOTHING));
}
