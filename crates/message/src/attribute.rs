//! The parts of an envelope that most messages lack, and so do not pay for.

use serde::{Deserialize, Serialize};

/// The encoding is positional: add variants at the end, and change none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Attribute<'a> {
    /// Counted from its arrival in a queue.
    TimeToLiveMs(u64),
    /// How long an exchange that delays messages should hold it.
    DelayMs(u64),
    /// Such an exchange has held it, or is holding it.
    DelayedBy(&'a str),
    /// Messages of one unit go out one at a time, in order.
    UnitOfOrder(&'a str),
    /// It is routed under this key too. Consumers never learn of a blind one.
    FurtherKey { key: &'a str, is_blind: bool },
    /// One for each queue and cause, the latest first.
    Death(#[serde(borrow)] Death<'a>),
}

/// Why a message left a queue without being consumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Rejected,
    Expired,
    LengthLimit,
    DeliveryLimit,
}

/// How a message became a dead letter. All but the count is as it was the first time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Death<'a> {
    pub queue: &'a str,
    pub cause: Cause,
    pub count: u64,
    /// Whether the message had never died before.
    pub is_first: bool,
    pub wall_ms: u64,
    pub exchange: &'a str,
    pub routing_keys: Vec<&'a str>,
    pub time_to_live_ms: Option<u64>,
}

impl Attribute<'_> {
    /// Adds it to the bytes for [`Attributes::new`].
    pub fn append_to(&self, encoded: &mut Vec<u8>) {
        postcard::to_io(self, encoded).expect("an attribute serializes");
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes<'a>(#[serde(with = "serde_bytes")] &'a [u8]);

impl<'a> Attributes<'a> {
    #[inline]
    pub fn new(encoded: &'a [u8]) -> Self {
        Self(encoded)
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
    pub fn time_to_live_ms(self) -> Option<u64> {
        self.iter()
            .find_map(|attribute| if let Attribute::TimeToLiveMs(ms) = attribute { Some(ms) } else { None })
    }

    pub fn delay_ms(self) -> Option<u64> {
        self.iter().find_map(|attribute| if let Attribute::DelayMs(ms) = attribute { Some(ms) } else { None })
    }

    pub fn delayed_by(self) -> Option<&'a str> {
        self.iter()
            .find_map(|attribute| if let Attribute::DelayedBy(name) = attribute { Some(name) } else { None })
    }

    #[inline]
    pub fn unit_of_order(self) -> Option<&'a str> {
        self.iter().find_map(
            |attribute| if let Attribute::UnitOfOrder(unit) = attribute { Some(unit) } else { None },
        )
    }

    pub fn deaths(self) -> impl Iterator<Item = Death<'a>> {
        self.iter()
            .filter_map(|attribute| if let Attribute::Death(death) = attribute { Some(death) } else { None })
    }

    fn take_first(&mut self) -> Attribute<'a> {
        let attribute;
        (attribute, self.0) = postcard::take_from_bytes(self.0).expect("attributes are our own encoding");
        attribute
    }
}
