//! What the simulation's clients do, and how their outcome is judged.

use std::collections::BTreeSet;

use fastrand::Rng;
use plaitmq_engine::{CommitPoint, Config, Engine};

/// What clients have been told, and will remember through a crash.
#[derive(Default)]
pub struct Memory {
    pub last_number: u64,
    /// Each delivery of a durable message, and what had to be committed before it left.
    pub pending: Vec<(CommitPoint, &'static str, u64)>,
    pub seen: BTreeSet<(&'static str, u64)>,
}

pub struct Turn<'a> {
    pub engine: &'a mut Engine,
    pub memory: &'a mut Memory,
    pub rng: &'a mut Rng,
}

/// One lasts from a start to a crash.
pub trait Scenario {
    /// What the engine should hold after some turn.
    type State: Default;
    const STEPS_MAX: u32;

    fn config() -> Config;

    /// Keeps the states that an engine which has just started may have come back to, and panics
    /// if there is none.
    fn recover(engine: &mut Engine, states: &mut Vec<Self::State>) -> Self;

    /// The higher `thirst`, from 0 to 100, the more is consumed.
    fn act(&mut self, turn: Turn<'_>, thirst: u32);

    /// Ends turns until nothing more happens, since each delivery may free another.
    fn end_turn(&mut self, turn: Turn<'_>);

    /// Called after each turn, while the disk does not fail.
    fn state(&mut self, engine: &mut Engine) -> Self::State;

    /// Called when the engine has nothing left to do.
    fn check_at_rest(&mut self, engine: &mut Engine);

    fn check_salvage(original: &mut Engine, copy: &mut Engine);
}
