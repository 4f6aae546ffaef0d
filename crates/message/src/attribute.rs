//! The parts of an envelope that most messages lack, and so do not pay for.

use serde::{Deserialize, Serialize};

use crate::{Death, Happening, Schedule};

/// The encoding is positional: add variants at the end, and change none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Attribute<'a> {
    /// Counted from its arrival in a queue.
    TimeToLiveMs(u64),
    /// Since the Unix epoch.
    ExpiresMs(u64),
    /// It takes its place in a queue at once, but is not delivered before this time.
    NotBeforeMs(u64),
    /// How long an exchange that delays messages should hold it.
    DelayMs(u64),
    /// It is routed only when it is due.
    Schedule(#[serde(borrow)] Schedule<'a>),
    /// It has not been routed yet, and this is where it will enter.
    Withheld(#[serde(borrow)] Onward<'a>),
    /// Its delay or its schedule has run its course.
    WasDelayed,
    /// Messages of one unit go out one at a time, in order.
    UnitOfOrder(&'a str),
    /// Messages of one group go to one consumer, until the group's last.
    Group { key: &'a str, is_last: bool },
    /// It is routed under this key too. Consumers never learn of a blind one.
    FurtherKey { key: &'a str, is_blind: bool },
    /// How often it may come back, in a queue that has no limit of its own.
    FailuresMax(u32),
    /// It is a dead letter now, through the first of its deaths.
    Dead,
    /// One for each queue and cause, the latest first.
    Death(#[serde(borrow)] Death<'a>),
    /// Its history, the earliest first.
    Happening(#[serde(borrow)] Happening<'a>),
    /// A client that suppresses repeats must take it for a new message, known by this number.
    Reissued(u64),
    /// A consumer group has failed on it so many times, since it stood in this stream at this position.
    SentBack { times: u32, stream: &'a str, position: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Onward<'a> {
    /// The queue that holds it back.
    Queue,
    Exchange(&'a str),
    /// Of the stream that holds it back.
    Partition(u32),
}

impl Attribute<'_> {
    /// Adds it to the bytes for [`Attributes::new`].
    pub fn append_to(&self, encoded: &mut Vec<u8>) {
        postcard::to_io(self, encoded).expect("an attribute serializes");
    }
}

/// What the attributes say, of those that a message has at most once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms<'a> {
    pub time_to_live_ms: Option<u64>,
    pub expires_ms: Option<u64>,
    pub not_before_ms: Option<u64>,
    pub delay_ms: Option<u64>,
    pub schedule: Option<Schedule<'a>>,
    pub onward: Option<Onward<'a>>,
    pub was_delayed: bool,
    pub unit: Option<&'a str>,
    pub group: Option<&'a str>,
    pub ends_group: bool,
    pub failures_max: Option<u32>,
    pub is_dead: bool,
    pub reissue: Option<u64>,
    pub sent_back: Option<(u32, &'a str, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes<'a>(#[serde(with = "serde_bytes")] &'a [u8]);

/// A longer history loses its beginning.
pub const HAPPENINGS_MAX: usize = 32;

/// Room for what one failure or death adds.
const USUAL_BYTES: usize = 256;

impl<'a> Attributes<'a> {
    #[inline]
    pub fn new(encoded: &'a [u8]) -> Self {
        Self(encoded)
    }

    /// For bytes that may not be our own encoding.
    pub fn checked(encoded: &'a [u8]) -> Option<Self> {
        let mut rest = encoded;
        while !rest.is_empty() {
            (_, rest) = postcard::take_from_bytes::<Attribute<'_>>(rest).ok()?;
        }
        Some(Self(encoded))
    }

    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Attribute<'a>> {
        std::iter::from_fn(move || (!self.is_empty()).then(|| self.take_first()))
    }

    #[inline]
    pub fn terms(self) -> Terms<'a> {
        if self.is_empty() { Terms::default() } else { self.read_terms() }
    }

    pub fn deaths(self) -> impl Iterator<Item = Death<'a>> {
        self.iter()
            .filter_map(|attribute| if let Attribute::Death(death) = attribute { Some(death) } else { None })
    }

    /// The death that made it the dead letter that it is, if it is one.
    #[inline]
    pub fn current_death(self) -> Option<Death<'a>> {
        self.terms().is_dead.then(|| self.deaths().next())?
    }

    pub fn history(self) -> impl Iterator<Item = Happening<'a>> {
        self.iter().filter_map(|attribute| match attribute {
            Attribute::Happening(happening) => Some(happening),
            _ => None,
        })
    }

    /// Encodes those that are kept, with a new death before them and other new ones after.
    pub fn rewrite(
        self,
        is_kept: impl Fn(&Attribute<'a>) -> bool,
        added: impl IntoIterator<Item = Attribute<'a>>,
    ) -> Vec<u8> {
        let mut all = Vec::with_capacity(8);
        all.extend(self.iter().filter(is_kept));
        let mut deaths = 0;
        for attribute in added {
            if let Attribute::Death(_) = attribute {
                all.insert(deaths, attribute);
                deaths += 1;
            } else {
                all.push(attribute);
            }
        }
        let is_history = |attribute: &&Attribute<'_>| matches!(attribute, Attribute::Happening(_));
        let mut excess = all.iter().filter(is_history).count().saturating_sub(HAPPENINGS_MAX);
        let mut encoded = Vec::with_capacity(self.0.len() + USUAL_BYTES);
        for attribute in &all {
            if excess > 0 && is_history(&attribute) {
                excess -= 1;
            } else {
                attribute.append_to(&mut encoded);
            }
        }
        encoded
    }

    fn read_terms(self) -> Terms<'a> {
        let mut terms = Terms::default();
        for attribute in self.iter() {
            match attribute {
                Attribute::TimeToLiveMs(ms) => terms.time_to_live_ms = Some(ms),
                Attribute::ExpiresMs(ms) => terms.expires_ms = Some(ms),
                Attribute::NotBeforeMs(ms) => terms.not_before_ms = Some(ms),
                Attribute::DelayMs(ms) => terms.delay_ms = Some(ms),
                Attribute::Schedule(schedule) => terms.schedule = Some(schedule),
                Attribute::Withheld(onward) => terms.onward = Some(onward),
                Attribute::WasDelayed => terms.was_delayed = true,
                Attribute::UnitOfOrder(unit) => terms.unit = Some(unit),
                Attribute::Group { key, is_last } => (terms.group, terms.ends_group) = (Some(key), is_last),
                Attribute::FailuresMax(max) => terms.failures_max = Some(max),
                Attribute::Dead => terms.is_dead = true,
                Attribute::Reissued(number) => terms.reissue = Some(number),
                Attribute::SentBack { times, stream, position } => {
                    terms.sent_back = Some((times, stream, position))
                }
                Attribute::FurtherKey { .. } | Attribute::Death(_) | Attribute::Happening(_) => {}
            }
        }
        terms
    }

    fn take_first(&mut self) -> Attribute<'a> {
        let attribute;
        (attribute, self.0) = postcard::take_from_bytes(self.0).expect("attributes are our own encoding");
        attribute
    }
}

impl<'a> Terms<'a> {
    #[inline]
    pub fn ordering_key(&self) -> Option<&'a str> {
        self.unit.or(self.group)
    }

    /// The key behind which it waits in a queue. A dead letter has left its group, so that a
    /// selector can pick it out.
    #[inline]
    pub fn line(&self) -> Option<&'a str> {
        self.unit.or(self.group.filter(|_| !self.is_dead))
    }
}
