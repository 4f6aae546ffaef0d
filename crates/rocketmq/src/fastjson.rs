//! The one form of fastjson that is not JSON and that serde cannot write: maps whose keys are objects.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::route::BROKER_NAME;

/// The Go client cuts these apart by hand, in this order.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MessageQueue {
    pub broker_name: String,
    pub queue_id: u32,
    pub topic: String,
}

impl MessageQueue {
    pub fn new(topic: &str, queue_id: u32) -> Self {
        Self { broker_name: BROKER_NAME.into(), queue_id, topic: topic.into() }
    }
}

/// From a topic, a queue and a JSON value each.
pub(crate) fn by_queue<'a>(entries: impl Iterator<Item = (&'a str, u32, impl Display)>) -> String {
    let entry =
        |(topic, index, value)| format!("{}:{value}", serde_json::json!(MessageQueue::new(topic, index)));
    format!("{{{}}}", entries.map(entry).collect::<Vec<_>>().join(","))
}
