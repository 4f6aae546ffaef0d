//! RocketMQ's remoting protocol. The name server and the broker share a format, so one session
//! serves either. A topic is a stream, and a message queue is one of its partitions.

mod admission;
mod failure;
mod frame;
mod group;
mod offsets;
mod pull;
mod record;
mod route;
mod send;
mod session;

pub use session::{RocketMqSession, Role};
