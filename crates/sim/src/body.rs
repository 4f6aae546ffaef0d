//! Each message has a number, from which its body follows.

use plaitmq_message::Stored;

pub fn body(number: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(number);
    let length = if rng.u8(..) == 0 { rng.usize(..6000) } else { rng.usize(..150) };
    number.to_be_bytes().into_iter().chain(std::iter::repeat_with(|| rng.u8(..)).take(length)).collect()
}

/// Checks the whole body.
pub fn number(stored: &Stored<'_>) -> u64 {
    let number =
        u64::from_be_bytes(*stored.message.body.first_chunk().expect("a body begins with its number"));
    assert_eq!(stored.message.body, body(number), "the body of message {number}");
    number
}
