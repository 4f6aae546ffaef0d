//! Reading all that a site holds, and checking what the engine says about it.

use std::collections::BTreeMap;

use plaitmq_engine::{Counts, DEFAULT_HOST, Engine, HostId, Page, Site, SiteKind, Spot, Standing};

pub fn host(engine: &Engine) -> HostId {
    engine.find_host(DEFAULT_HOST).expect("built in")
}

pub fn site(engine: &Engine, kind: SiteKind, name: &str) -> Site {
    Site { host: host(engine), kind, name: name.into() }
}

/// All of a site's messages, loaded. Its counters must agree with them.
pub fn checked_page(engine: &mut Engine, site: &Site) -> Page {
    let mut page = engine.list(site, Spot::FIRST, usize::MAX);
    assert_eq!(page.next, None, "{site} fits one page");
    assert!(page.listed().is_sorted_by(|a, b| a.spot < b.spot), "{site} is listed in order");
    engine.store().files().load(&mut page.records).unwrap_or_else(|error| panic!("{error}"));
    check_counts(engine.counts(site), &page, site);
    check_graves(engine, &page, site);
    check_units(&page, site);
    page
}

/// One that is not synced yet does not show what else it is, so then only the total is known.
fn check_counts(counts: Counts, page: &Page, site: &Site) {
    let Counts { consumers, bytes, enqueued, dequeued, .. } = counts;
    let (mut seen, mut unsynced) = (Counts { consumers, bytes, enqueued, dequeued, ..Counts::default() }, 0);
    for (listed, stored) in page.messages() {
        *match (listed.spot, &listed.standing) {
            (Spot::Unsent(_), _) => continue,
            (Spot::Logged { .. }, _) | (_, Standing::Retained) => &mut seen.retained,
            (_, Standing::Unsynced) => &mut unsynced,
            (_, Standing::Ready) => &mut seen.ready,
            (_, Standing::Behind { .. }) => &mut seen.blocked,
            (_, Standing::Delayed { .. } | Standing::Scheduled { .. }) => &mut seen.delayed,
            (_, Standing::Held { .. } | Standing::Uncommitted(_)) => &mut seen.held,
            (_, Standing::Parked { .. }) => &mut seen.parked,
        } += 1;
        let has_key = stored.message.attributes.terms().line().is_some();
        seen.ordered += u64::from(has_key && matches!(listed.spot, Spot::Queued(_)));
        if matches!(listed.standing, Standing::Ready | Standing::Behind { .. }) {
            seen.waiting_body_bytes += stored.message.body.len() as u64;
        }
    }
    if unsynced == 0 {
        assert_eq!(counts, seen, "the counters of {site}");
    }
    assert_eq!(
        [counts.waiting() + counts.delayed, counts.held, counts.parked, counts.retained],
        [seen.waiting() + seen.delayed + unsynced, seen.held, seen.parked, seen.retained],
        "the counters of {site}"
    );
    assert!(!page.listed().is_empty() || bytes == 0, "{site} is empty, yet has {bytes} bytes");
}

fn check_graves(engine: &Engine, page: &Page, site: &Site) {
    let (mut listed, mut counted) = (BTreeMap::new(), BTreeMap::new());
    for message in page.listed() {
        let key = message.grave.map(|grave| (grave, matches!(message.spot, Spot::Parked(_))));
        key.into_iter().for_each(|key| *listed.entry(key).or_insert(0) += 1);
    }
    for (grave, is_parked) in engine.graves(site) {
        *counted.entry((grave.id(), is_parked)).or_insert(0) += grave.count;
    }
    // The inbox leaves out what applications use as timers.
    let settings = engine.site_queue(site).map(|id| engine.queue_settings(id));
    let is_timer = settings.is_some_and(|settings| settings.time_to_live_ms.is_some());
    if is_timer || engine.counts(site).consumers > 0 {
        listed.retain(|key @ (_, is_parked), _| *is_parked || counted.contains_key(key));
    }
    assert_eq!(counted, listed, "the dead letters of {site}");
}

/// Only the oldest message of a unit may be ready for anyone, and only one client may hold any.
fn check_units(page: &Page, site: &Site) {
    let mut members: Vec<_> = page
        .messages()
        .filter(|(listed, _)| matches!(listed.spot, Spot::Queued(_)))
        .filter_map(|(listed, stored)| Some((stored.message.attributes.terms().line()?, listed)))
        .collect();
    members.sort_by_key(|(unit, listed)| (*unit, listed.position));
    for unit in members.chunk_by(|(a, _), (b, _)| a == b) {
        let early = unit[1..].iter().find(|(_, listed)| listed.standing == Standing::Ready);
        assert!(early.is_none(), "in {site}, {early:?} is ready before {:?}", unit[0]);
        let mut holders = unit.iter().filter_map(|(_, listed)| match listed.standing {
            Standing::Held { client, .. } => client,
            _ => None,
        });
        let first = holders.next();
        assert!(holders.all(|client| Some(client) == first), "in {site}, two clients hold {unit:?}");
    }
}
