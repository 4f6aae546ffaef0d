//! Messages that have failed, and where they wait.

pub(crate) mod dead_letter;
pub(crate) mod graves;
pub(crate) mod lot;
