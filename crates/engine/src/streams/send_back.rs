//! A message on which a consumer group has failed. A stream cannot give it out again, so a copy
//! goes to the group's own retry stream after a delay, and in the end to its dead-letter stream.

use plaitmq_message::{
    Attribute, Attributes, Cause, DETAIL_BYTES_MAX, Happening, Message, Schedule, Source, Stored, What,
};

use crate::deaths::dead_letter::Dying;
use crate::{Engine, HostId, Inlet, Partition, Refused, StreamSettings};

pub const RETRY_PREFIX: &str = "%RETRY%";
pub const DEAD_PREFIX: &str = "%DLQ%";

pub struct SendBack<'a> {
    pub host: HostId,
    pub group: &'a str,
    /// The stream and the position at which the message first stood.
    pub origin: (&'a str, u64),
    /// How often the group has failed on it by now.
    pub times: u32,
    pub what: What,
    pub who: &'a str,
    pub detail: &'a str,
    pub fate: Fate,
}

#[derive(Clone, Copy)]
pub enum Fate {
    RetryAfterMs(u64),
    Dead(Cause),
}

impl Engine {
    /// Returns the position of the copy.
    pub fn send_back(
        &mut self,
        message: &Message<'_>,
        stored: Option<&Stored<'_>>,
        back: &SendBack<'_>,
    ) -> Result<u64, Refused> {
        let (retry_stream, wall_ms) = (format!("{RETRY_PREFIX}{}", back.group), self.now.wall_ms);
        let (stream, position) = back.origin;
        let detail = &back.detail[..back.detail.floor_char_boundary(DETAIL_BYTES_MAX)];
        let attempt =
            Happening { wall_ms, what: back.what, place: &retry_stream, who: back.who.into(), detail };
        let is_kept = |attribute: &Attribute<'_>| {
            !matches!(
                attribute,
                Attribute::SentBack { .. }
                    | Attribute::Schedule(_)
                    | Attribute::NotBeforeMs(_)
                    | Attribute::Dead
            )
        };
        let schedule = if let Fate::RetryAfterMs(ms) = back.fate {
            Some(Attribute::Schedule(Schedule::after(ms)))
        } else {
            None
        };
        let added =
            [Attribute::SentBack { times: back.times, stream, position }, Attribute::Happening(attempt)];
        let mut attributes = message.attributes.rewrite(is_kept, added.into_iter().chain(schedule));
        let mut target = retry_stream.clone();
        if let Fate::Dead(cause) = back.fate {
            let note = Attributes::default();
            let dying = Dying {
                source: Source::Group,
                queue: &retry_stream,
                cause,
                wall_ms,
                note,
                keeps_keys: false,
                is_timer: false,
                retention_ms: None,
            };
            let failed = Message {
                exchange: "",
                routing_key: stream,
                attributes: Attributes::new(&attributes),
                ..*message
            };
            attributes = dying.attributes_after(&failed);
            target = format!("{DEAD_PREFIX}{}", back.group);
        }
        let inlet = Inlet::Partition(self.ensure_group_stream(back.host, &target));
        let attributes = Attributes::new(&attributes);
        let copy = Message { is_durable: true, exchange: "", routing_key: stream, attributes, ..*message };
        self.check_room([(inlet, copy)].into_iter(), false)?;
        let (position, route) = (self.last_position + 1, self.route(inlet, &copy));
        self.place(route, stored.map(|stored| stored.handle), &copy);
        Ok(position)
    }

    /// The one partition of a group's retry or dead-letter stream.
    pub fn ensure_group_stream(&mut self, host: HostId, name: &str) -> Partition {
        let stream = self
            .find_stream(host, name)
            .unwrap_or_else(|| self.set_stream(host, name, StreamSettings::new(1, false)));
        Partition { stream, index: 0 }
    }
}
