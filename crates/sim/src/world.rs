//! The broker's lives: what its threads would do, in a random order, from crash to crash.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use fastrand::Rng;
use plaitmq_engine::{Audit, CommitPoint, Config, Engine, Errand, Now, Retention};
use plaitmq_store::{Batch, Chore, Error, JournalWriter, Limits};

use crate::check::Contents;
use crate::clients::{self, Actors, Client, Memory};
use crate::disk::FAULT;
use crate::model::Model;
use crate::{CRASHES_PER_SEED, SimDisk, panic_text};

const AMPLE_BYTES: u64 = 1 << 30;

pub struct World {
    rng: Rng,
    disk: SimDisk,
    limits: Limits,
    now: Now,
    memory: Memory,
    /// The model after each turn that a crash may go back to, with the journal's end then.
    history: Vec<(CommitPoint, Model)>,
}

/// What a crash destroys.
struct Life {
    engine: Engine,
    writer: JournalWriter,
    model: Model,
    client: Client,
    /// Work that other threads have taken, and whether they have done it.
    batch: Option<(Batch, bool)>,
    chore: Option<(Chore, bool)>,
    errand: Option<Errand>,
}

/// A fatal error ends the life, as it ends the broker. Says whether the work succeeded.
fn survive(outcome: Result<(), Error>) -> bool {
    if let Err(error) = &outcome {
        assert!(error.to_string().contains(FAULT) && !error.is_fatal(), "{error}");
    }
    outcome.is_ok()
}

/// `None` if a made-up fault ended it. Any other panic is a finding.
fn until_crash<T>(work: impl FnOnce() -> T) -> Option<T> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(value) => Some(value),
        Err(panic) if panic_text(&*panic).contains(FAULT) => None,
        Err(panic) => panic::resume_unwind(panic),
    }
}

impl World {
    /// The limits are tiny, so that a few hundred messages page, spill, roll and compact.
    pub fn new(seed: u64, skips_sync: fn(&str) -> bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let limits = Limits {
            segment_bytes: rng.u64(2_000..16_000),
            buffer_bytes: rng.u64(200..2_000),
            memory_bytes: rng.u64(500..4_000),
            page_entries: rng.usize(2..10),
            resident_entries: rng.i64(1..60),
            tail_changes: rng.u64(50..1_000),
            dead_runs: rng.usize(2..16),
            checkpoint_interval_ms: rng.u64(50..2_000),
        };
        let (disk, now) = (SimDisk::new(rng.u64(..), skips_sync), Now { wall_ms: 1_000_000, steady_ms: 0 });
        Self { rng, disk, limits, now, memory: Memory::default(), history: vec![Default::default()] }
    }

    pub fn run(mut self) {
        for _ in 0..CRASHES_PER_SEED {
            let mut life = self.recover();
            let failures_per_thousand = self.rng.choice([0, 0, 3, 20]).expect("some");
            self.disk.set_faults(self.rng.u64(1..1500), failures_per_thousand);
            until_crash(|| self.live(&mut life));
            self.crash();
        }
        let mut life = self.recover();
        self.check_disk_use(&mut life);
        let audit = Audit::run(Arc::new(self.disk.clone()), self.limits).expect("the store opens");
        assert!(audit.is_clean(), "a check finds {:?}", audit.damage);
    }

    /// A kill leaves the system's cache, which a later power loss may still take.
    fn crash(&mut self) {
        if self.rng.bool() {
            self.disk.lose_power();
        }
        self.disk.set_free_bytes(AMPLE_BYTES);
        self.advance_clock();
    }

    fn advance_clock(&mut self) {
        let ms = 2 * self.rng.u64(..100);
        self.now = Now { wall_ms: self.now.wall_ms + ms, steady_ms: self.now.steady_ms + ms };
    }

    fn open(&mut self) -> (Engine, JournalWriter) {
        let config =
            Config { retention: Retention { keep_ms: 500, ..Default::default() }, ..Config::default() };
        let disk = Arc::new(self.disk.clone());
        Engine::open(disk, self.limits, &config, self.now, self.rng.u32(..))
            .unwrap_or_else(|error| panic!("{error}"))
    }

    fn recover(&mut self) -> Life {
        while self.rng.u32(..3) == 0 {
            self.disk.set_faults(self.rng.u64(1..60), 10);
            until_crash(|| self.open());
            self.crash();
        }
        self.disk.set_faults(u64::MAX, 0);
        let (mut engine, writer) = self.open();
        clients::define(&mut engine);
        finish_sweeps(&mut engine);
        let actual = Contents::of_engine(&mut engine);

        self.history.iter_mut().for_each(|(_, model)| model.restart());
        let caught_up = |model: &Model| {
            let mut model = model.clone();
            model.catch_up(self.now.wall_ms);
            model
        };
        let oldest = Contents::of_model(&caught_up(&self.history[0].1), &actual);
        self.history.retain(|(_, model)| Contents::of_model(&caught_up(model), &actual) == actual);
        let (_, model) =
            self.history.last().unwrap_or_else(|| panic!("recovered {actual:?}\nbut confirmed {oldest:?}"));
        let model = caught_up(model);
        // What recovery itself has done is not durable yet.
        let end = engine.store().appended();
        self.history.iter_mut().for_each(|(point, _)| *point = CommitPoint::default());
        self.history.push((end, model.clone()));
        self.memory.pending.clear();
        let client = Client::connect(&mut engine);
        Life { engine, writer, model, client, batch: None, chore: None, errand: None }
    }

    fn live(&mut self, life: &mut Life) {
        let thirst = self.rng.u32(10..90);
        for _ in 0..self.rng.u32(..600) {
            match self.rng.u32(..100) {
                0..40 => self.take_turn(life, |actors, client| actors.act(client, thirst)),
                40..45 => self.tick(life),
                45..70 => self.write_journal(life),
                70..95 => run_chore(life),
                95..99 => self.take_turn_with_errand(life),
                _ => self.disk.set_free_bytes(if self.rng.bool() {
                    AMPLE_BYTES
                } else {
                    self.rng.u64(..8 * self.limits.segment_bytes)
                }),
            }
            assert!(!self.disk.is_dead(), "{FAULT}");
        }
        self.disk.set_faults(u64::MAX, 0);
        self.disk.set_free_bytes(AMPLE_BYTES);
        life.engine.store().set_free_bytes(AMPLE_BYTES);
        while life.engine.needs_sweep() || life.errand.is_some() {
            self.take_turn_with_errand(life);
        }
        let actual = Contents::of_engine(&mut life.engine);
        assert_eq!(actual, Contents::of_model(&life.model, &actual), "without any crash");
    }

    /// Ends turns until nothing more happens, since each delivery may free another.
    fn take_turn(&mut self, life: &mut Life, act: impl FnOnce(&mut Actors<'_>, &mut Client)) {
        let mut actors = Actors {
            engine: &mut life.engine,
            model: &mut life.model,
            memory: &mut self.memory,
            rng: &mut self.rng,
        };
        act(&mut actors, &mut life.client);
        loop {
            actors.model.catch_up(self.now.wall_ms);
            let has_events = actors.engine.end_turn().count() > 0;
            actors.receive(&mut life.client, None);
            if !has_events {
                break;
            }
        }
        self.history.push((life.engine.store().appended(), life.model.clone()));
        self.tell_clients(life.engine.store().committed());
    }

    fn tick(&mut self, life: &mut Life) {
        self.advance_clock();
        let now = self.now;
        self.take_turn(life, |actors, _| {
            let free_bytes = actors.engine.store().files().free_bytes().expect("measurable");
            actors.engine.store().set_free_bytes(free_bytes);
            actors.engine.set_time(now);
            actors.engine.tick();
            (0..4).for_each(|_| actors.engine.sweep());
        });
    }

    /// A read that fails leaves a message parked, which the model does not know of.
    fn take_turn_with_errand(&mut self, life: &mut Life) {
        let mut errand = life.errand.take();
        if let Some(errand) = &mut errand {
            assert!(errand.run(life.engine.store().files()), "{FAULT}");
        }
        self.take_turn(life, |actors, _| {
            errand.into_iter().for_each(|errand| actors.engine.finish_errand(errand));
            actors.engine.sweep();
        });
        life.errand = life.engine.next_errand();
    }

    fn write_journal(&mut self, life: &mut Life) {
        life.batch = match life.batch.take() {
            None => life.engine.store().take_batch().map(|batch| (batch, false)),
            Some((batch, false)) => {
                Some(survive(life.writer.write(&batch))).map(|is_written| (batch, is_written))
            }
            Some((batch, true)) => {
                life.engine.store().batch_synced(&batch);
                self.tell_clients(batch.end());
                None
            }
        };
    }

    /// From now on, no crash may go back behind this point.
    fn tell_clients(&mut self, committed: CommitPoint) {
        let is_known =
            |(point, _): &(CommitPoint, Model)| *point <= committed && *point != CommitPoint::default();
        if let Some(known) = self.history.iter().rposition(is_known) {
            self.history.drain(..known);
        }
        let sent = self.memory.pending.extract_if(.., |(point, ..)| *point <= committed);
        self.memory.seen.extend(sent.map(|(_, queue, number)| (queue, number)));
    }

    /// Left alone, the store gives back all that nothing refers to.
    fn check_disk_use(&mut self, life: &mut Life) {
        for _ in 0..3 {
            self.now.steady_ms += self.limits.checkpoint_interval_ms;
            life.engine.set_time(self.now);
            life.engine.flush(&mut life.writer, None).expect("the disk works");
        }
        assert_eq!(life.engine.unreferenced_bytes(), 0, "records have leaked");
        let (used, live) = (self.disk.used_bytes(), life.engine.store().usage().live_bytes);
        assert!(used <= 2 * live + 8 * self.limits.segment_bytes + 30_000, "{used} bytes on disk for {live}");
    }
}

fn run_chore(life: &mut Life) {
    life.chore = match life.chore.take() {
        None => life.engine.next_chore().map(|chore| (chore, false)),
        Some((mut chore, false)) if chore.awaits() <= life.engine.store().committed() => {
            survive(chore.run(life.engine.store().files()));
            Some((chore, true))
        }
        Some((chore, true)) => {
            life.engine.store().finish_chore(chore);
            None
        }
        waiting => waiting,
    };
}

fn finish_sweeps(engine: &mut Engine) {
    loop {
        engine.end_turn().for_each(drop);
        if !engine.needs_sweep() {
            return;
        }
        engine.sweep();
        if let Some(mut errand) = engine.next_errand() {
            assert!(errand.run(engine.store().files()));
            engine.finish_errand(errand);
        }
    }
}
