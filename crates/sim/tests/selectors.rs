//! Consumers that want only some of a queue's messages.

mod rig;

use plaitmq_engine::{ConsumerOptions, Outcome, QueueId, QueueSettings};
use plaitmq_message::{Attribute, Dialect, Selector};
use rig::{NOTHING, Rig, Taker, durable, prefetch};

fn select(rig: &mut Rig, queue: QueueId, text: &str, count: u32) -> Taker {
    let selector = Some(Selector::parse(text, Dialect::Jms).unwrap().into());
    rig.consume(queue, ConsumerOptions { selector, ..prefetch(count) })
}

fn filled(count: i64) -> (Rig, QueueId) {
    let mut rig = Rig::new();
    let queue = rig.queue(QueueSettings { priority_max: Some(9), ..durable() });
    (0..count).for_each(|number| rig.send(queue, number, &[]));
    (rig, queue)
}

#[test]
fn matches_come_by_priority_even_from_behind_the_search() {
    let (mut rig, queue) = filled(10);
    rig.send_urgent(queue, 10, 5, &[]);
    let taker = select(&mut rig, queue, "n >= 7", 2);
    assert_eq!(rig.receive(taker), [10, 7]);
    rig.send_urgent(queue, 11, 3, &[]);
    rig.send_urgent(queue, -1, 9, &[]);
    rig.send_urgent(queue, 12, 5, &[]);
    rig.settle(taker, Outcome::Acknowledged);
    assert_eq!(rig.drain(taker), [12, 11, 8, 9]);
    assert_eq!(rig.numbers(queue), [-1, 0, 1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_returned_message_is_judged_again() {
    let (mut rig, queue) = filled(3);
    let repeats = select(&mut rig, queue, "JMSXDeliveryCount > 1", 10);
    let firsts = select(&mut rig, queue, "JMSXDeliveryCount <= 1 AND n > 0", 10);
    assert_eq!((rig.receive(repeats), rig.receive(firsts)), (NOTHING, vec![1, 2]));
    rig.settle(firsts, Outcome::Returned);
    assert_eq!((rig.receive(repeats), rig.receive(firsts)), (vec![1, 2], NOTHING));
}

#[test]
fn a_match_behind_messages_on_disk_is_found_by_one_search() {
    let (rig, queue) = filled(20_000);
    let mut rig = rig.restart();
    let taker = select(&mut rig, queue, "n = 3 OR n >= 19999", 1);
    assert_eq!(rig.drain(taker), [3, 19_999]);
    let errands = rig.errands;
    assert!(errands > 0);
    rig.leave(taker);
    let taker = select(&mut rig, queue, "n = 3 OR n >= 19999", 1);
    rig.send(queue, 20_000, &[]);
    assert_eq!((rig.drain(taker), rig.errands), (vec![20_000], errands));
}

#[test]
fn a_search_that_is_under_way_copes_with_a_purge_and_its_undoing() {
    let (rig, queue) = filled(100);
    let mut rig = rig.restart();
    let taker = select(&mut rig, queue, "n > 97", 10);
    rig.engine.end_turn().for_each(drop);
    let mut errand = rig.engine.next_errand().unwrap();
    let (site, bin) = (rig.site(queue), rig.engine.open_bin("all"));
    rig.engine.purge_site(&site, bin);
    assert!(errand.run(rig.engine.store().files()));
    rig.engine.finish_errand(errand);
    assert_eq!(rig.receive(taker), NOTHING);
    rig.engine.undo(bin, usize::MAX).unwrap();
    assert_eq!(rig.receive(taker), [98, 99]);
}

#[test]
fn more_returned_messages_than_a_selection_remembers_keep_their_order() {
    let (mut rig, queue) = filled(20_000);
    let greedy = rig.consume(queue, prefetch(u32::MAX));
    assert_eq!(rig.receive(greedy).len(), 20_000);
    rig.engine.cancel_consumer(greedy.consumer);
    rig.send(queue, 20_000, &[]);
    let taker = select(&mut rig, queue, "n < 5 OR n > 100", u32::MAX);
    assert_eq!(rig.drain(taker), [20_000]);
    // The later ones come back first.
    rig.engine.settle(greedy.channel, 10_001.., &Outcome::Unseen);
    rig.settle(greedy, Outcome::Unseen);
    assert_eq!(rig.drain(taker), Vec::from_iter((0..5).chain(101..20_000)));
}

#[test]
fn consumers_with_equal_selectors_take_turns_and_outlive_each_other() {
    let (rig, queue) = filled(1000);
    let mut rig = rig.restart();
    let takers = [(); 3].map(|()| select(&mut rig, queue, "n >= 990", 2));
    assert_eq!(takers.map(|taker| rig.receive(taker)), [[990, 993], [991, 994], [992, 995]]);
    rig.leave(takers[0]);
    rig.leave(takers[2]);
    rig.settle(takers[1], Outcome::Acknowledged);
    assert_eq!(rig.drain(takers[1]), [990, 992, 993, 995, 996, 997, 998, 999]);
}

#[test]
fn a_selection_in_use_outlives_many_that_come_and_go() {
    let (mut rig, queue) = filled(30);
    let steady = select(&mut rig, queue, "n = 100", 1);
    for number in 0..30 {
        let taker = select(&mut rig, queue, &format!("n = {number}"), 1);
        assert_eq!(rig.drain(taker), [number]);
        rig.leave(taker);
    }
    rig.send(queue, 100, &[]);
    assert_eq!(rig.drain(steady), [100]);
}

#[test]
fn a_unit_waits_for_a_consumer_that_wants_its_next_message() {
    let (mut rig, queue) = filled(0);
    (0..3).for_each(|number| rig.send(queue, number, &[Attribute::UnitOfOrder("unit")]));
    let others = select(&mut rig, queue, "n <> 1", 10);
    assert_eq!(rig.receive(others), [0]);
    let one = select(&mut rig, queue, "n = 1", 10);
    assert_eq!(rig.receive(one), NOTHING);
    rig.settle(others, Outcome::Acknowledged);
    assert_eq!((rig.receive(others), rig.drain(one), rig.receive(others)), (NOTHING, vec![1], vec![2]));
}

#[test]
fn a_group_goes_on_past_a_message_that_its_consumer_does_not_want() {
    let (mut rig, queue) = filled(0);
    (0..3).for_each(|number| rig.send(queue, number, &[Attribute::Group { key: "group", is_last: false }]));
    let others = select(&mut rig, queue, "n <> 1", 10);
    assert_eq!(rig.drain(others), [0, 2]);
    let one = select(&mut rig, queue, "n = 1", 10);
    assert_eq!(rig.receive(one), NOTHING);
    rig.leave(others);
    assert_eq!(rig.receive(one), [1]);
}

#[test]
fn a_failed_read_does_not_make_the_next_of_a_unit_match() {
    let (mut rig, queue) = filled(0);
    (0..2).for_each(|number| rig.send(queue, number, &[Attribute::UnitOfOrder("unit")]));
    let mut rig = rig.restart();
    let taker = select(&mut rig, queue, "n = 0", 1);
    assert_eq!(rig.receive(taker), [0]);
    rig.disk.set_faults(u64::MAX, 1000);
    rig.engine.set_prefetch(taker.consumer, None);
    rig.engine.end_turn().for_each(drop);
    rig.disk.set_faults(u64::MAX, 0);
    assert_eq!(rig.receive(taker), NOTHING);
}
