//! Sending one message or a batch.

use bytes::Buf;
use plaitmq_broker::wire::Take;
use plaitmq_message::{Format, Message};

use crate::failure::{Code, Result};
use crate::record::{Headers, OffsetIds, PROPERTIES_BYTES_MAX};
use crate::route::TEMPLATE_QUEUES;
use crate::session::Call;

const BODY_BYTES_MAX: usize = 4 << 20;
const TRANSACTION_FLAGS: i32 = 0xC;

/// The Java client names the fields by letters.
pub(crate) struct FieldNames {
    topic: &'static str,
    default_queues: &'static str,
    queue_id: &'static str,
    system_flag: &'static str,
    born_ms: &'static str,
    flag: &'static str,
    properties: &'static str,
    reconsume_times: &'static str,
    is_batch: &'static str,
}

pub(crate) const LONG_NAMES: FieldNames = FieldNames {
    topic: "topic",
    default_queues: "defaultTopicQueueNums",
    queue_id: "queueId",
    system_flag: "sysFlag",
    born_ms: "bornTimestamp",
    flag: "flag",
    properties: "properties",
    reconsume_times: "reconsumeTimes",
    is_batch: "batch",
};

pub(crate) const SHORT_NAMES: FieldNames = FieldNames {
    topic: "b",
    default_queues: "d",
    queue_id: "e",
    system_flag: "f",
    born_ms: "g",
    flag: "h",
    properties: "i",
    reconsume_times: "j",
    is_batch: "m",
};

impl Call<'_, '_, '_> {
    pub fn send(&mut self, names: &FieldNames) -> Result<()> {
        let request = self.request;
        if request.body.len() > BODY_BYTES_MAX {
            return Err(
                Code::MessageIllegal.because(format!("the body is over the limit of {BODY_BYTES_MAX} bytes"))
            );
        }
        let headers = Headers {
            flag: request.number(names.flag)?,
            system_flag: request.number(names.system_flag)?,
            born_ms: request.number(names.born_ms)?,
            born_host: self.state.peer.remote,
            reconsume_times: request.number_or(names.reconsume_times, 0)?,
            properties: request.get(names.properties).unwrap_or_default(),
        };
        let parts = if request.get(names.is_batch) == Some("true") {
            split_batch(headers, request.body)?
        } else {
            vec![(headers, request.body)]
        };
        parts.iter().try_for_each(|(headers, _)| check(headers))?;

        let topic = request.text(names.topic)?;
        // The producer has already spread its keys over this many queues.
        let stream = self.ensure_stream(
            topic,
            request.number_or(names.default_queues, TEMPLATE_QUEUES)?.min(TEMPLATE_QUEUES),
        )?;
        let index = request.number::<i32>(names.queue_id)?.try_into().unwrap_or_else(|_| {
            self.state.any_queue = self.state.any_queue.wrapping_add(1);
            self.state.any_queue % self.turn.engine.partition_count(stream)
        });
        let partition = self.partition(topic, index)?;

        let encoded: Vec<_> = parts.iter().map(|(headers, _)| headers.encode()).collect();
        let envelope =
            Message { is_durable: true, routing_key: topic, ..Message::new(Format::RocketMq, &[], &[]) };
        let messages: Vec<_> = encoded
            .iter()
            .zip(&parts)
            .map(|(headers, &(_, body))| Message { headers, body, ..envelope })
            .collect();
        let appended = self.turn.engine.append(partition, &messages);
        let (offset, handles) =
            appended.map_err(|disk_full| Code::ServiceNotAvailable.because(disk_full.to_string()))?;
        let ids = OffsetIds(self.state.broker_address, &handles);
        let unique_key = headers.property("UNIQ_KEY").unwrap_or_default();
        self.reply(
            &[("msgId", &ids), ("queueId", &index), ("queueOffset", &offset), ("transactionId", &unique_key)],
            &[],
        )
    }
}

/// Each is `i32 size | i32 magic | i32 CRC | i32 flag | body | properties`.
fn split_batch<'a>(common: Headers<'a>, mut input: &'a [u8]) -> Result<Vec<(Headers<'a>, &'a [u8])>> {
    let take = |input: &mut &'a [u8]| {
        input.take_slice(12).ok()?;
        let (flag, body) = (input.try_get_i32().ok()?, input.take_u32_slice().ok()?);
        let properties = str::from_utf8(input.take_u16_slice().ok()?).ok()?;
        Some((Headers { flag, properties, ..common }, body))
    };
    let mut parts = Vec::new();
    while parts.is_empty() || !input.is_empty() {
        let number = parts.len() + 1;
        parts.push(take(&mut input).ok_or_else(|| {
            Code::MessageIllegal.because(format!("message {number} of the batch is malformed"))
        })?);
    }
    Ok(parts)
}

fn check(headers: &Headers<'_>) -> Result<()> {
    if headers.properties.len() > PROPERTIES_BYTES_MAX {
        return Err(Code::MessageIllegal
            .because(format!("the properties are over the limit of {PROPERTIES_BYTES_MAX} bytes")));
    }
    if headers.system_flag & TRANSACTION_FLAGS != 0 {
        return Err(Code::MessageIllegal.unsupported("transactional messages"));
    }
    headers.each_property().try_for_each(|property| match property {
        ("DELAY", "0") => Ok(()),
        ("DELAY" | "TIMER_DELAY_SEC" | "TIMER_DELAY_MS" | "TIMER_DELIVER_MS", _) => {
            Err(Code::MessageIllegal.unsupported("delayed messages"))
        }
        ("TRAN_MSG", "true") => Err(Code::MessageIllegal.unsupported("transactional messages")),
        _ => Ok(()),
    })
}
