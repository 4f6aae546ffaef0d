//! What a repair keeps of an undamaged store.

mod rig;

use plaitmq_engine::{Outcome, QueueId};
use rig::{Rig, durable, prefetch};

/// Its messages' records name a queue that is gone.
fn undone_queue(rig: &mut Rig, count: i64) -> QueueId {
    let queue = rig.queue(durable());
    (0..count).for_each(|number| rig.send(queue, number, &[]));
    let (bin, _) = rig.engine.discard_queue(queue, "a mistake");
    rig.engine.undo(bin, usize::MAX).unwrap();
    rig.engine.find_queue(rig.host, "queue").unwrap()
}

#[test]
fn a_prepared_transaction_keeps_what_it_received_from_an_undone_queue() {
    let mut rig = Rig::new();
    let queue = undone_queue(&mut rig, 2);
    rig.send(queue, 2, &[]);
    let taker = rig.consume(queue, prefetch(3));
    assert_eq!(rig.receive(taker), [0, 1, 2]);
    let transaction = rig.engine.begin(taker.client, Some("branch".into()));
    rig.engine.settle_in(transaction, taker.channel, 2.., &Outcome::Acknowledged);
    rig.engine.prepare(transaction, "", None).unwrap();

    let mut rig = rig.salvage();
    assert_eq!(rig.numbers(queue), [0, 1, 2]);
    assert!(rig.engine.commit(rig.engine.find_transaction("branch").unwrap()).is_ok());
    assert_eq!(rig.numbers(queue), [0]);
}
