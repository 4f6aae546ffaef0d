//! An operator who tries everything, on any message.

use std::time::Duration;

use plaitmq_engine::{
    BinId, DeadLetters, Flow, Listed, Obstacle, Policy, Reason, Site, SiteKind, Spot, Standing, Transfer,
    TransferKind, UndoError,
};

use super::clients::Issue;
use super::layout::{self, QUEUES, STREAM};
use super::picture::{Item, occurrences};
use super::{Ledger, any_message};
use crate::body::number;
use crate::inspect::site;
use crate::scenario::Turn;

const FLOWS: [Flow; 3] = [Flow::Production, Flow::Insertion, Flow::Consumption];

impl Ledger {
    pub(super) fn operate(&mut self, turn: &mut Turn<'_>) {
        match turn.rng.u32(..100) {
            0..25 => self.transfer(turn),
            25..33 => self.delete_message(turn),
            33..48 => self.release_or_condemn(turn),
            48..54 => self.purge(turn),
            54..59 => self.delete_queue(turn),
            59..61 => self.delete_stream(turn),
            61..75 => {
                turn.rng.choice(self.bins.keys()).copied().into_iter().for_each(|bin| self.undo(turn, bin))
            }
            75..92 => pause(turn),
            _ => change_policy(turn),
        }
        turn.engine.record_action(&turn.rng.u32(..).to_be_bytes());
    }

    fn transfer(&mut self, turn: &mut Turn<'_>) {
        let (pages, kinds) =
            (self.pages.clone(), [TransferKind::Retry, TransferKind::Move, TransferKind::Copy]);
        let kind = turn.rng.choice(kinds).expect("some");
        let is_fit = |listed: &Listed| {
            kind != TransferKind::Retry || listed.grave.is_some() || matches!(listed.spot, Spot::Parked(_))
        };
        let Some((site, listed, stored)) = any_message(&pages, turn, is_fit) else { return };
        let target = (kind != TransferKind::Retry).then(|| any_destination(turn));
        let transfer = Transfer { kind, target: target.as_ref(), who: "operator", is_edited: false };
        let Ok(target) = turn.engine.transfer(site, listed, &stored, &transfer) else { return };
        let is_copy = kind == TransferKind::Copy;
        let is_unrouted =
            matches!(listed.standing, Standing::Parked { reason: Reason::Due | Reason::Committed, .. });
        // Such a message just goes on its way.
        if !(is_unrouted && target == *site && !is_copy) {
            let gone = self.write_off(|item| !is_copy && is_at(item, site, listed));
            assert!(!gone.iter().any(|item| item.is_held), "{gone:?} was taken from its holder");
            self.add(number(&stored), occurrences(&stored.message));
        }
    }

    fn delete_message(&mut self, turn: &mut Turn<'_>) {
        let pages = self.pages.clone();
        let Some((site, listed, _)) = any_message(&pages, turn, |_| true) else { return };
        let bin = turn.engine.open_bin("a message");
        let outcome = turn.engine.delete_message(site, listed.spot, bin);
        assert_eq!(
            outcome.is_err(),
            matches!(listed.standing, Standing::Held { .. } | Standing::Uncommitted(_))
        );
        let gone = self.write_off(|item| outcome.is_ok() && is_at(item, site, listed));
        self.bins.insert(bin, gone.into());
    }

    fn release_or_condemn(&mut self, turn: &mut Turn<'_>) {
        let (pages, kind) = (self.pages.clone(), turn.rng.u32(..3));
        let is_fit = |listed: &Listed| match kind {
            0 => matches!(listed.standing, Standing::Held { .. }),
            1 => matches!(listed.standing, Standing::Delayed { .. } | Standing::Scheduled { .. }),
            _ => true,
        };
        let Some((site, listed, stored)) = any_message(&pages, turn, is_fit) else { return };
        let outcome = if turn.rng.bool() {
            turn.engine.release(site, listed.spot, "operator")
        } else {
            turn.engine.condemn(site, listed.spot, "operator")
        };
        assert_ne!(outcome, Err(Obstacle::Gone));
        if let Standing::Held { transaction, .. } = listed.standing {
            assert_eq!(outcome.is_ok(), transaction.is_none(), "only a transaction keeps {listed:?}");
            if outcome.is_ok() {
                self.disown(turn.engine.site_queue(site).expect("it is held"), Some(Issue::of(&stored)));
            }
        }
    }

    /// Only a client's purge spares what is parked.
    fn purge(&mut self, turn: &mut Turn<'_>) {
        let site = turn.rng.choice(self.pages.iter()).expect("some").0.clone();
        let is_free = |item: &Item| {
            item.site == site.name && !item.is_held && !matches!(item.spot, Spot::Logged { .. })
        };
        if let Some(id) = turn.engine.find_queue(site.host, &site.name).filter(|_| turn.rng.u32(..4) == 0) {
            turn.engine.purge_queue(id);
            self.write_off(|item| is_free(item) && !is_parked(item));
        } else {
            let (bin, gone) = (turn.engine.open_bin("a purge"), self.write_off(is_free));
            assert_eq!(turn.engine.purge_site(&site, bin), gone.len() as u64);
            self.bins.insert(bin, gone.into());
        }
    }

    fn delete_queue(&mut self, turn: &mut Turn<'_>) {
        let site = site(turn.engine, SiteKind::Queue, turn.rng.choice(QUEUES).expect("some"));
        let id = turn.engine.site_queue(&site).expect("defined");
        self.disown(id, None);
        if turn.rng.u32(..4) == 0 {
            turn.engine.delete_queue(id);
            self.write_off(|item| item.site == site.name && !is_parked(item));
        } else {
            let mut gone = self.write_off(|item| item.site == site.name);
            gone.retain(|item| item.transaction.is_none());
            let (bin, count) = turn.engine.discard_queue(id, "a queue");
            assert_eq!(count, gone.len() as u64);
            self.bins.insert(bin, gone.into());
            if turn.rng.bool() {
                self.undo(turn, bin);
            }
        }
        layout::define(turn.engine);
    }

    fn delete_stream(&mut self, Turn { engine, .. }: &mut Turn<'_>) {
        let site = site(engine, SiteKind::Stream, STREAM);
        engine.delete_stream(engine.find_stream(site.host, STREAM).expect("defined"));
        self.write_off(|item| item.site == site.name && !is_parked(item));
        layout::define(engine);
    }

    fn undo(&mut self, Turn { engine, rng, .. }: &mut Turn<'_>, bin: BinId) {
        let mut restored = 0;
        loop {
            match engine.undo(bin, rng.usize(1..5)) {
                Ok(0) => break,
                Ok(count) => restored += count,
                Err(UndoError::SiteGone(site)) if *site.name == *STREAM && restored == 0 => return,
                Err(error) => panic!("{error}"),
            }
        }
        let items = self.bins.remove(&bin).expect("it was chosen");
        assert_eq!(restored, items.len());
        items.iter().for_each(|item| self.add(item.number, item.copies));
    }
}

fn is_at(item: &Item, site: &Site, listed: &Listed) -> bool {
    (&item.site, item.spot) == (&site.name, listed.spot)
}

fn is_parked(item: &Item) -> bool {
    matches!(item.spot, Spot::Parked(_))
}

fn any_destination(Turn { engine, rng, .. }: &mut Turn<'_>) -> Site {
    match QUEUES.get(rng.usize(..=QUEUES.len())) {
        Some(name) => site(engine, SiteKind::Queue, name),
        None => site(engine, SiteKind::Stream, STREAM),
    }
}

/// Most pauses are soon lifted, or little else would happen.
fn pause(turn: &mut Turn<'_>) {
    if turn.rng.bool() {
        let site = any_destination(turn);
        let (id, flow) =
            (turn.engine.site_queue(&site).expect("defined"), turn.rng.choice(FLOWS).expect("some"));
        turn.engine.set_pause(id, flow, Some("operator"));
    } else {
        let engine = &mut *turn.engine;
        for id in Vec::from_iter(engine.sites().iter().filter_map(|site| engine.site_queue(site))) {
            FLOWS.into_iter().for_each(|flow| _ = engine.set_pause(id, flow, None));
        }
    }
}

fn change_policy(Turn { engine, rng, .. }: &mut Turn<'_>) {
    if engine.delete_policy("policy") && rng.bool() {
        return;
    }
    let mut maybe = |max| (rng.u32(..3) == 0).then(|| rng.u64(..max));
    let policy = Policy {
        name: "policy".into(),
        queues: Some("work.*".into()),
        dead_letters: maybe(2).map(|kind| [DeadLetters::Shared, DeadLetters::Individual][kind as usize]),
        time_to_live: maybe(2000).map(Duration::from_millis),
        delivery_delay: maybe(300).map(Duration::from_millis),
        redelivery_delay: maybe(300).map(Duration::from_millis),
        redelivery_limit: maybe(3).map(|limit| limit as u32),
        pending_limit: maybe(10),
        max_priority: maybe(5).map(|priority| priority as u8),
        pause: maybe(9).and_then(|flow| Some(vec![*FLOWS.get(flow as usize)?])),
        ..Policy::default()
    };
    engine.set_policy(policy).expect("it is valid");
}
