//! How long dead letters are kept.

mod rig;

use std::time::Duration;

use plaitmq_engine::{DEAD_LETTER_QUEUE, Expiry, Policy, QueueSettings};
use plaitmq_message::Attribute;
use rig::{NOTHING, Rig};

#[test]
fn retention_ends_a_dead_letter_even_where_expired_messages_are_redirected() {
    let mut rig = Rig::new();
    let policy = Policy {
        queues: Some(">".into()),
        expiry: Some(Expiry::Redirect),
        dead_letter_retention: Some(Duration::from_millis(100)),
        ..Policy::default()
    };
    rig.engine.set_policy(policy).unwrap();
    let queue = rig.queue(QueueSettings::implicit());
    rig.send(queue, 0, &[Attribute::TimeToLiveMs(10)]);
    rig.pass(10);
    let dead = rig.engine.find_queue(rig.host, DEAD_LETTER_QUEUE).unwrap();
    assert_eq!(rig.numbers(dead), [0]);
    rig.pass(100);
    assert_eq!(rig.numbers(dead), NOTHING);
}
