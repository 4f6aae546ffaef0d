//! Every feature at once, which is too much for an exact model. Two rules take its place.
//!
//! No queue here drops anything by itself, so a *ledger* can say how many copies of each message
//! there must be after each turn, and a message's own history says where. And what a restart
//! brings back must be, to the last detail, the durable part of a *picture* of the running engine.

mod clients;
mod layout;
mod operator;
mod picture;
mod sending;

use std::collections::BTreeMap;
use std::rc::Rc;

use plaitmq_engine::{BinId, Condition, Config, Engine, Listed, Page, Site, Standing};
use plaitmq_message::Stored;

use crate::inspect::checked_page;
use crate::scenario::{Scenario, Turn};
use clients::Client;
use picture::{Item, Picture};

pub struct Ledger {
    /// By number.
    copies: BTreeMap<u64, i64>,
    bins: Bins,
    clients: Vec<Client>,
    /// All that the engine held after the last turn, as it was listed and as it was pictured.
    pages: Pages,
    picture: Rc<Picture>,
}

type Pages = Rc<[(Site, Page)]>;

/// What each deletion that can be undone has taken.
type Bins = BTreeMap<BinId, Rc<[Item]>>;

impl Ledger {
    fn add(&mut self, number: u64, copies: i64) {
        *self.copies.entry(number).or_default() += copies;
    }

    /// Takes messages of the last picture off the ledger.
    fn write_off(&mut self, is_gone: impl Fn(&Item) -> bool) -> Vec<Item> {
        let items: Vec<_> = self.picture.items.iter().filter(|item| is_gone(item)).cloned().collect();
        items.iter().for_each(|item| self.add(item.number, -item.copies));
        items
    }

    fn check_copies(&mut self) {
        let mut balance = self.copies.clone();
        self.picture.items.iter().for_each(|item| *balance.entry(item.number).or_default() -= item.copies);
        if let Some((number, missing)) = balance.into_iter().find(|(_, missing)| *missing != 0) {
            let found: Vec<_> = self.picture.items.iter().filter(|item| item.number == number).collect();
            panic!("message {number} has {} copies more than it should: {found:?}", -missing);
        }
        self.copies.retain(|_, copies| *copies != 0);
    }

    fn check_bins(&mut self, engine: &Engine) {
        let open: BTreeMap<_, _> = engine.bins().map(|bin| (bin.id, bin.messages as usize)).collect();
        self.bins.retain(|id, _| open.contains_key(id));
        assert_eq!(open, self.bins.iter().map(|(id, items)| (*id, items.len())).collect(), "the bins");
    }

    /// No consumer with room sits beside a ready message that it wants.
    fn check_flow(&self, engine: &Engine, heeds_selectors: bool) {
        for (site, page) in self.pages.iter() {
            let is_flowing = |id: &_| engine.queue_settings(*id).pauses.consumption.is_none();
            let consumers = engine.site_queue(site).filter(is_flowing).map(|id| engine.consumers_of(id));
            for consumer in consumers.iter().flatten().filter(|info| info.condition == Condition::Ready) {
                let wanted = page.messages().find(|(listed, stored)| {
                    listed.standing == Standing::Ready
                        && consumer.selector.as_ref().is_none_or(|selector| {
                            heeds_selectors
                                && engine.readers().selects(selector, &stored.message, listed.failures)
                        })
                });
                assert!(wanted.is_none(), "a consumer of {site} waits beside {wanted:?}");
            }
        }
    }
}

fn read_all(engine: &mut Engine) -> (Pages, Picture) {
    let pages: Pages =
        engine.sites().into_iter().map(|site| (site.clone(), checked_page(engine, &site))).collect();
    let picture = Picture::of(engine, &pages);
    (pages, picture)
}

fn any_message<'a>(
    pages: &'a Pages,
    turn: &mut Turn<'_>,
    is_fit: impl Fn(&Listed) -> bool,
) -> Option<(&'a Site, &'a Listed, Stored<'a>)> {
    let all = pages
        .iter()
        .flat_map(|(site, page)| page.messages().map(move |(listed, stored)| (site, listed, stored)));
    turn.rng.choice(all.filter(|(_, listed, _)| is_fit(listed)).collect::<Vec<_>>())
}

impl Scenario for Ledger {
    type State = (Rc<Picture>, Bins);
    const STEPS_MAX: u32 = 400;

    fn config() -> Config {
        Config::default()
    }

    fn recover(engine: &mut Engine, states: &mut Vec<Self::State>) -> Self {
        let ((pages, picture), now_ms) = (read_all(engine), engine.now().wall_ms);
        let differences: Vec<_> =
            states.iter().map(|(before, _)| picture.differences(before, now_ms)).collect();
        let nearest = differences.iter().min_by_key(|found| found.len()).expect("there is a state");
        assert!(nearest.is_empty(), "no turn ended in what was recovered; the nearest: {nearest:#?}");
        let mut differences = differences.iter();
        states.retain(|_| differences.next().is_some_and(Vec::is_empty));

        let durable = |items: &[Item]| items.iter().filter(|item| item.is_durable).cloned().collect();
        let bins = states[0].1.iter().map(|(id, items)| (*id, durable(items))).collect();
        let clients = (0..3).map(|_| Client::connect(engine)).collect();
        let picture = Rc::new(picture);
        let mut ledger = Self { copies: BTreeMap::new(), bins, clients, pages, picture: picture.clone() };
        picture.items.iter().for_each(|item| ledger.add(item.number, item.copies));
        layout::define(engine);
        engine.end_turn().for_each(drop);
        ledger
    }

    fn act(&mut self, mut turn: Turn<'_>, thirst: u32) {
        let index = turn.rng.usize(..self.clients.len());
        turn.engine
            .set_room(self.clients[index].id, turn.rng.choice([0, 300, 1 << 20, 1 << 20]).expect("some"));
        if turn.rng.u32(..5) == 0 {
            self.operate(&mut turn);
        } else if turn.rng.u32(..100) < thirst.max(40) {
            self.consume(&mut turn, index);
        } else {
            self.send(&mut turn, index);
        }
    }

    fn end_turn(&mut self, mut turn: Turn<'_>) {
        loop {
            let has_events = turn.engine.end_turn().count() > 0;
            (0..self.clients.len()).for_each(|index| self.receive(&mut turn, index, None));
            if !has_events && !turn.engine.has_unfinished_work() {
                return;
            }
        }
    }

    fn state(&mut self, engine: &mut Engine) -> Self::State {
        let (pages, picture) = read_all(engine);
        (self.pages, self.picture) = (pages, picture.into());
        self.check_copies();
        self.check_bins(engine);
        if !engine.needs_sweep() {
            self.check_flow(engine, false);
        }
        (self.picture.clone(), self.bins.clone())
    }

    fn check_at_rest(&mut self, engine: &mut Engine) {
        self.state(engine);
        self.check_flow(engine, true);
        let now_ms = engine.now().wall_ms;
        for (site, listed) in
            self.pages.iter().flat_map(|(site, page)| page.listed().iter().map(move |listed| (site, listed)))
        {
            let is_shut = engine
                .site_queue(site)
                .is_some_and(|id| engine.queue_settings(id).pauses.insertion.is_some());
            let is_late = match listed.standing {
                Standing::Delayed { until_ms } | Standing::Scheduled { until_ms } => {
                    until_ms <= now_ms && !is_shut
                }
                Standing::Ready | Standing::Behind { .. } => listed.expires_ms.is_some_and(|ms| ms <= now_ms),
                Standing::Parked { is_on_its_way, .. } => is_on_its_way,
                _ => false,
            };
            assert!(!is_late, "{site} has forgotten {listed:?}");
        }
    }

    /// A repair leaves out what operators have deleted.
    fn check_salvage(original: &mut Engine, copy: &mut Engine) {
        let (mut before, after) = (read_all(original).1, read_all(copy).1);
        before.facts.retain(|fact| !fact.starts_with("bin "));
        let differences = after.differences(&before, copy.now().wall_ms);
        assert!(differences.is_empty(), "a salvage has changed {differences:#?}");
    }
}
