//! Streams: partitioned logs, and the consumer groups that read them.

pub(crate) mod cursor;
pub(crate) mod group;
pub(crate) mod read;
pub(crate) mod retention;
pub(crate) mod send_back;
pub(crate) mod stream;
