//! Listing a site a page at a time.

mod rig;

use std::mem::discriminant;

use plaitmq_engine::{Inlet, Partition, QueueSettings, Site, Spot, StreamSettings};
use plaitmq_message::{Attribute, Message, Schedule};
use rig::{Rig, durable, number, prefetch, with_message};

/// Every limit gives the same messages, each of which is found by its id too.
fn check_pages(rig: &mut Rig, site: &Site, expected: &[i64], kinds: usize) {
    let whole = rig.page(site, Spot::FIRST, usize::MAX);
    assert_eq!(Vec::from_iter(whole.messages().map(|(_, stored)| number(&stored))), expected);
    let spots = Vec::from_iter(whole.listed().iter().map(|listed| listed.spot));
    assert_eq!(spots.chunk_by(|a, b| discriminant(a) == discriminant(b)).count(), kinds);
    assert_eq!(rig.page(site, Spot::FIRST, 0).next, Some(spots[0]));
    for limit in 1..=spots.len() + 1 {
        let mut from = Some(Spot::FIRST);
        for chunk in spots.chunks(limit) {
            let page = rig.page(site, from.unwrap(), limit);
            assert_eq!(Vec::from_iter(page.listed().iter().map(|listed| listed.spot)), chunk, "by {limit}");
            from = page.next;
        }
        assert_eq!(from, None);
    }
    for (index, spot) in spots.iter().enumerate() {
        assert_eq!(rig.engine.find_message(site, spot.id()).unwrap().listed()[0].spot, *spot);
        assert_eq!(rig.page(site, spot.next(), usize::MAX).listed().len(), spots.len() - index - 1);
    }
}

/// A scheduled send, two prepared ones, another scheduled one and two open ones, from a number on.
fn send_unrouted(rig: &mut Rig, inlet: Inlet, first: i64) {
    let (engine, scheduled) = (&mut rig.engine, [Attribute::Schedule(Schedule::after(100))]);
    let client = engine.connect(Default::default());
    for (first, prepares) in [(first, true), (first + 3, false)] {
        with_message(first, &scheduled, |message| engine.publish(inlet, &message).unwrap());
        let transaction = engine.begin(client, None);
        for number in [first + 1, first + 2] {
            with_message(number, &[], |message| {
                engine.publish_in(transaction, inlet, &message, false).unwrap()
            });
        }
        if prepares {
            engine.prepare(transaction, "half ", None).unwrap();
        }
    }
}

#[test]
fn a_queue_pages_through_every_state() {
    let mut rig = Rig::new();
    let dead_letter_exchange = Some("missing".into());
    let queue = rig.queue(QueueSettings { priority_max: Some(9), dead_letter_exchange, ..durable() });
    (20..23).for_each(|number| rig.send(queue, number, &[Attribute::TimeToLiveMs(1)]));
    rig.pass(1);
    for number in 2..10 {
        let attribute = match number % 4 {
            0 => Attribute::NotBeforeMs(100),
            1 => Attribute::UnitOfOrder("unit"),
            _ => Attribute::TimeToLiveMs(100),
        };
        with_message(number, &[attribute], |message| {
            rig.engine
                .publish(Inlet::Queue(queue), &Message { is_durable: number % 3 > 0, ..message })
                .unwrap()
        });
    }
    (0..2).for_each(|number| rig.send_urgent(queue, number, 9 - number as u8, &[]));
    let taker = rig.consume(queue, prefetch(4));
    assert_eq!(rig.receive(taker), [0, 1, 2, 3]);
    send_unrouted(&mut rig, Inlet::Queue(queue), 10);
    let site = rig.site(queue);
    check_pages(&mut rig, &site, &Vec::from_iter((0..16).chain(20..23)), 4);
}

#[test]
fn a_stream_pages_through_what_waits_and_then_each_partition() {
    let mut rig = Rig::new();
    let stream = rig.engine.set_stream(rig.host, "stream", StreamSettings::new(4, false));
    send_unrouted(&mut rig, Inlet::Partition(Partition { stream, index: 0 }), 0);
    for (number, index) in [(9, 3), (6, 0), (7, 0), (10, 3), (8, 2)] {
        let inlet = Inlet::Partition(Partition { stream, index });
        with_message(number, &[], |message| rig.engine.publish(inlet, &message).unwrap());
    }
    let site = rig.engine.stream_site(stream).clone();
    check_pages(&mut rig, &site, &Vec::from_iter(0..11), 3);
}
