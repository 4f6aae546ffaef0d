//! What the engine needs to know of a published message, taken from its properties.

use plaitmq_message::{Attribute, Value};

use crate::exception::{Code, Result};
use crate::properties::{Properties, Property};
use crate::table::{self, Field};

/// A reply address that stands for the publishing channel's own consumer of that name.
pub(crate) const DIRECT_REPLY: &str = "amq.rabbitmq.reply-to";

pub(crate) const UNIT_OF_ORDER: &[u8] = b"x-unit-of-order";
pub(crate) const GROUP: &[u8] = b"JMSXGroupID";

/// A message's properties as they are stored, and its envelope. One serves message after message.
#[derive(Default)]
pub struct Envelope {
    pub properties: Vec<u8>,
    pub attributes: Vec<u8>,
    pub is_persistent: bool,
    pub priority: Option<u8>,
}

impl Envelope {
    /// `reply_queue` is where the channel's direct replies go.
    #[inline]
    pub(crate) fn read(&mut self, encoded: &[u8], user: &[u8], reply_queue: Option<&str>) -> Result<()> {
        let mut properties = Properties::default();
        properties.read(encoded)?;
        (self.is_persistent, self.priority) = (properties.is_persistent(), properties.priority());
        self.attributes.clear();
        if let Some(user_id) = properties.get(Property::UserId).filter(|user_id| *user_id != user) {
            let [user_id, user] = [user_id, user].map(String::from_utf8_lossy);
            return Err(Code::PreconditionFailed.because(format!(
                "user_id property set to '{user_id}' but authenticated user was '{user}'"
            )));
        }
        if let Some(expiration) = properties.get(Property::Expiration).map(String::from_utf8_lossy) {
            let invalid = |_| {
                Code::PreconditionFailed
                    .because(format!("invalid expiration '{expiration}': it must be an integer of 0 or more"))
            };
            Attribute::TimeToLiveMs(expiration.parse().map_err(invalid)?).append_to(&mut self.attributes);
        }
        let wants_direct_reply = properties.get(Property::ReplyTo) == Some(DIRECT_REPLY.as_bytes());
        if wants_direct_reply {
            let queue = reply_queue
                .ok_or_else(|| Code::PreconditionFailed.because("fast reply consumer does not exist"))?;
            properties.set(Property::ReplyTo, Some(queue.as_bytes()));
        }
        let headers =
            properties.get(Property::Headers).map(|headers| self.read_headers(headers)).transpose()?;
        self.properties.clear();
        if headers.is_some() || wants_direct_reply {
            properties.set(Property::Headers, headers.as_deref());
            properties.put(&mut self.properties);
        } else {
            self.properties.extend_from_slice(encoded);
        }
        Ok(())
    }

    /// Returns the headers as consumers are to see them.
    fn read_headers(&mut self, headers: &[u8]) -> Result<Vec<u8>> {
        let mut normal = headers.to_vec();
        table::normalize(&mut normal)?;
        let mut has_blind_keys = false;
        for (name, field) in table::entries(&normal) {
            let unacceptable = || {
                let name = String::from_utf8_lossy(name);
                Code::PreconditionFailed.because(format!(
                    "invalid message: {{unacceptable_type_in_header,\"{name}\",{}}}",
                    field.type_name()
                ))
            };
            match name {
                b"CC" | b"BCC" => {
                    let (keys, is_blind) = (field.items().ok_or_else(unacceptable)?, name == b"BCC");
                    keys.filter_map(Field::text).for_each(|key| {
                        Attribute::FurtherKey { key, is_blind }.append_to(&mut self.attributes)
                    });
                    has_blind_keys |= is_blind;
                }
                b"x-delay" => {
                    if let Some(ms) = field.value().to_integer().filter(|ms| *ms > 0) {
                        Attribute::DelayMs(ms as u64).append_to(&mut self.attributes);
                    }
                }
                UNIT_OF_ORDER => Attribute::UnitOfOrder(field.text().ok_or_else(unacceptable)?)
                    .append_to(&mut self.attributes),
                GROUP => field
                    .text()
                    .into_iter()
                    .for_each(|key| Attribute::Group { key, is_last: false }.append_to(&mut self.attributes)),
                b"x-delivery-time" => {
                    let wall_ms = if let Value::Seconds(seconds) = field.value() {
                        Some(seconds.saturating_mul(1000))
                    } else {
                        field.value().to_integer()
                    };
                    Attribute::NotBeforeMs(wall_ms.ok_or_else(unacceptable)?.max(0) as u64)
                        .append_to(&mut self.attributes)
                }
                b"x-redelivery-limit" => {
                    let limit = field.value().to_integer().ok_or_else(unacceptable)?;
                    limit
                        .try_into()
                        .into_iter()
                        .for_each(|max| Attribute::FailuresMax(max).append_to(&mut self.attributes))
                }
                _ => {}
            }
        }
        Ok(if has_blind_keys { table::without(&normal, |name| name == b"BCC") } else { normal })
    }
}
