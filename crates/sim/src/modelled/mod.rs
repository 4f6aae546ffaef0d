//! The everyday features, against a model that says exactly what each queue holds and delivers.

mod check;
mod clients;
mod model;

use plaitmq_engine::{Config, Engine, Retention};

use crate::scenario::{Scenario, Turn};
use check::Contents;
use clients::{Actors, Client};
use model::Model;

pub struct Modelled {
    model: Model,
    client: Client,
}

impl Modelled {
    fn actors<'a>(&'a mut self, Turn { engine, memory, rng }: Turn<'a>) -> (Actors<'a>, &'a mut Client) {
        (Actors { engine, model: &mut self.model, memory, rng }, &mut self.client)
    }
}

impl Scenario for Modelled {
    type State = Model;
    const STEPS_MAX: u32 = 600;

    fn config() -> Config {
        Config { retention: Retention { keep_ms: 500, ..Default::default() }, ..Config::default() }
    }

    fn recover(engine: &mut Engine, models: &mut Vec<Model>) -> Self {
        let (actual, now_ms) = (settled_contents(engine), engine.now().wall_ms);
        models.iter_mut().for_each(Model::restart);
        let caught_up = |model: &Model| {
            let mut model = model.clone();
            model.catch_up(now_ms);
            model
        };
        let oldest = Contents::of_model(&caught_up(&models[0]), &actual);
        models.retain(|model| Contents::of_model(&caught_up(model), &actual) == actual);
        let model = models.last().unwrap_or_else(|| panic!("recovered {actual:?}\nbut confirmed {oldest:?}"));
        Self { model: caught_up(model), client: Client::connect(engine) }
    }

    fn act(&mut self, turn: Turn<'_>, thirst: u32) {
        let (mut actors, client) = self.actors(turn);
        actors.act(client, thirst);
    }

    fn end_turn(&mut self, turn: Turn<'_>) {
        let (mut actors, client) = self.actors(turn);
        loop {
            actors.model.catch_up(actors.engine.now().wall_ms);
            let has_events = actors.engine.end_turn().count() > 0;
            actors.receive(client, None);
            if !has_events {
                return;
            }
        }
    }

    fn state(&mut self, _: &mut Engine) -> Model {
        self.model.clone()
    }

    fn check_at_rest(&mut self, engine: &mut Engine) {
        let actual = Contents::of_engine(engine);
        assert_eq!(actual, Contents::of_model(&self.model, &actual), "without any crash");
    }

    fn check_salvage(original: &mut Engine, copy: &mut Engine) {
        assert_eq!(settled_contents(copy), settled_contents(original), "after a salvage");
    }
}

/// What an engine holds once it has done all that it does unasked.
fn settled_contents(engine: &mut Engine) -> Contents {
    clients::define(engine);
    loop {
        engine.end_turn().for_each(drop);
        if !engine.needs_sweep() {
            return Contents::of_engine(engine);
        }
        engine.sweep();
        if let Some(mut errand) = engine.next_errand() {
            assert!(errand.run(engine.store().files()));
            engine.finish_errand(errand);
        }
    }
}
