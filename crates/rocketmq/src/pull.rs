//! Pulling: a read of a partition that may wait, filtered by tags when it is answered.

use std::collections::BTreeSet;
use std::sync::Arc;

use plaitmq_engine::{Entries, Read};

use crate::failure::{Code, Result};
use crate::frame::ReplyTo;
use crate::record::{Headers, Place, put_record};
use crate::session::{Call, State};

const COMMITS_OFFSET: u32 = 1;
const MAY_WAIT: u32 = 2;
const HAS_FILTER: u32 = 4;

const MESSAGES_MAX: usize = 1024;
const BYTES_MAX: u64 = 256 << 10;
const WAIT_MS_MAX: u64 = 600_000;
/// One for each queue that a client consumes, and far more than that.
const WAITING_PULLS_MAX: usize = 65_536;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Filter {
    All,
    Tags(Arc<BTreeSet<String>>),
    Unsupported,
}

impl Filter {
    /// We read the expression ourselves, since clients disagree on how to hash its tags.
    pub fn parse(kind: Option<&str>, expression: &str) -> Self {
        let tags: BTreeSet<_> =
            expression.split("||").map(str::trim).filter(|tag| !tag.is_empty()).map(String::from).collect();
        match kind {
            Some(kind) if !matches!(kind, "" | "TAG") => Self::Unsupported,
            _ if tags.is_empty() || expression.trim() == "*" => Self::All,
            _ => Self::Tags(Arc::new(tags)),
        }
    }

    pub fn check(&self) -> Result<()> {
        if *self == Self::Unsupported {
            Err(Code::SubscriptionParseFailed.unsupported("filters other than tags"))
        } else {
            Ok(())
        }
    }

    fn accepts(&self, headers: &Headers<'_>) -> bool {
        let Self::Tags(tags) = self else { return true };
        headers.property("TAGS").is_some_and(|tag| tags.contains(tag))
    }
}

pub(crate) struct PendingPull {
    reply_to: ReplyTo,
    topic: String,
    offset: u64,
    filter: Filter,
}

impl Call<'_, '_, '_> {
    pub fn pull(&mut self) -> Result<()> {
        let request = self.request;
        let Some(reply_to) = request.reply_to else { return Ok(()) };
        if self.state.pulls.len() >= WAITING_PULLS_MAX {
            return Err(Code::SystemBusy
                .because(format!("this connection already has {WAITING_PULLS_MAX} pulls waiting")));
        }
        let (group, topic, flags) =
            (self.group()?, request.text("topic")?, request.number::<u32>("sysFlag")?);
        let partition = self.requested_partition()?;
        let filter = if flags & HAS_FILTER != 0 {
            Filter::parse(request.get("expressionType"), request.get("subscription").unwrap_or_default())
        } else {
            // After a restart a client may pull before its heartbeat. It checks tags again itself.
            self.state
                .subscriptions
                .get(group)
                .and_then(|topics| topics.get(topic))
                .cloned()
                .unwrap_or(Filter::All)
        };
        filter.check()?;
        if flags & COMMITS_OFFSET != 0
            && let Ok(offset) = request.number::<i64>("commitOffset")?.try_into()
        {
            self.turn.engine.commit_offset(group, partition, offset);
        }
        let wait_ms = if flags & MAY_WAIT != 0 {
            request.number::<u64>("suspendTimeoutMillis")?.min(WAIT_MS_MAX)
        } else {
            0
        };
        self.state.last_token += 1;
        let read = Read {
            client: self.turn.client,
            token: self.state.last_token,
            offset: request.number("queueOffset")?,
            count_max: request.number::<usize>("maxMsgNums")?.min(MESSAGES_MAX),
            bytes_max: request.number_or("maxMsgBytes", BYTES_MAX)?.min(BYTES_MAX),
            wait_until_ms: self.turn.engine.now().steady_ms + wait_ms,
        };
        self.state
            .pulls
            .insert(read.token, PendingPull { reply_to, topic: topic.into(), offset: read.offset, filter });
        self.turn.engine.read(partition, read);
        Ok(())
    }
}

impl State {
    pub fn answer_pull(&mut self, entries: &Entries, buffer: &mut Vec<u8>) {
        let pull = self.pulls.remove(&entries.token).expect("each read is answered once");
        let (available, mut next_offset) = (&entries.available, pull.offset);
        let mut matches = Vec::new();
        for (offset, stored) in entries.messages() {
            let headers = Headers::of(&stored);
            matches.extend(pull.filter.accepts(&headers).then_some((offset, stored, headers)));
            next_offset = offset + 1;
        }
        let code = match pull.offset {
            _ if !matches.is_empty() => Code::Success,
            _ if next_offset > pull.offset => Code::PullRetryImmediately,
            offset if offset == available.end => Code::PullNotFound,
            offset => {
                next_offset = if offset < available.start { available.start } else { available.end };
                Code::PullOffsetMoved
            }
        };
        let fields: &crate::frame::Fields<'_> = &[
            ("nextBeginOffset", &next_offset),
            ("minOffset", &available.start),
            ("maxOffset", &available.end),
            ("suggestWhichBrokerId", &0),
        ];
        pull.reply_to.put(buffer, code, "", fields, |buffer| {
            for (offset, stored, headers) in &matches {
                let place = Place {
                    broker: self.broker_address,
                    topic: &pull.topic,
                    queue_id: entries.partition.index,
                    offset: *offset,
                };
                put_record(buffer, &place, stored, headers);
            }
        });
    }
}
