//! OpenWire, as ActiveMQ Classic's clients speak it.
//!
//! We agree only to the loose encoding without a cache, which every client has. It carries no state
//! from frame to frame, and the wire versions differ in it by a few added fields.

mod client_ids;
mod codec;
mod command;
mod consumer;
mod destination;
mod exception;
mod message;
mod negotiation;
mod primitives;
mod producer;
mod reply;
mod session;

pub use client_ids::ClientIds;
pub use session::OpenWireSession;
