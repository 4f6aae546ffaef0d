//! Consumer groups: heartbeats, members and queue locks. Clients divide the queues themselves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::failure::{Code, Result};
use crate::pull::Filter;
use crate::session::Call;

const NAME_BYTES_MAX: usize = 255;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Heartbeat {
    #[serde(rename = "clientID")]
    client_id: String,
    consumer_data_set: Option<Vec<ConsumerData>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConsumerData {
    group_name: String,
    message_model: Option<String>,
    subscription_data_set: Option<Vec<Subscription>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subscription {
    topic: String,
    sub_string: Option<String>,
    expression_type: Option<String>,
}

impl Subscription {
    fn filter(&self) -> Filter {
        Filter::parse(self.expression_type.as_deref(), self.sub_string.as_deref().unwrap_or_default())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FilterCheck {
    subscription_data: Subscription,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Locking {
    consumer_group: String,
    client_id: String,
    mq_set: Vec<MessageQueue>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageQueue {
    topic: String,
    broker_name: String,
    queue_id: u32,
}

fn checked(name: &str) -> Result<&str> {
    if (1..=NAME_BYTES_MAX).contains(&name.len()) {
        return Ok(name);
    }
    Err(Code::SystemError.because(format!("the name of a group or a client has 1 to {NAME_BYTES_MAX} bytes")))
}

impl<'a> Call<'a, '_, '_> {
    pub fn group(&self) -> Result<&'a str> {
        checked(self.request.text("consumerGroup")?)
    }

    pub fn heartbeat(&mut self) -> Result<()> {
        let heartbeat: Heartbeat = self.request.json_body()?;
        for consumer in heartbeat.consumer_data_set.unwrap_or_default() {
            let (group, member) = (checked(&consumer.group_name)?, checked(&heartbeat.client_id)?);
            let subscriptions = consumer.subscription_data_set.iter().flatten();
            let topics: BTreeMap<_, _> = subscriptions
                .map(|subscription| (subscription.topic.clone(), subscription.filter()))
                .collect();
            // A broadcasting consumer keeps its offsets to itself, and would pin a stream for ever.
            let commits =
                !consumer.message_model.is_some_and(|model| model.eq_ignore_ascii_case("BROADCASTING"));
            let streams = topics.keys().filter(|_| commits).cloned().collect();
            self.turn.engine.join_group(self.turn.client, self.host, group, member, streams);
            self.state.subscriptions.insert(consumer.group_name, topics);
        }
        self.reply(&[], &[])
    }

    pub fn unregister(&mut self) -> Result<()> {
        if let Some(group) = self.request.get("consumerGroup") {
            self.state.subscriptions.remove(group);
            self.turn.engine.leave_group(self.turn.client, self.host, group, self.request.text("clientID")?);
        }
        self.reply(&[], &[])
    }

    pub fn members(&mut self) -> Result<()> {
        let group = self.group()?;
        let members: Vec<_> = self.turn.engine.group_members(self.host, group).collect();
        if members.is_empty() {
            return Err(Code::SystemError.because(format!("no consumer of group {group} is connected")));
        }
        self.reply(&[], json!({ "consumerIdList": members }).to_string().as_bytes())
    }

    pub fn check_filter(&mut self) -> Result<()> {
        self.request.json_body::<FilterCheck>()?.subscription_data.filter().check()?;
        self.reply(&[], &[])
    }

    pub fn lock(&mut self) -> Result<()> {
        let Locking { consumer_group, client_id, mq_set: mut queues } = self.request.json_body()?;
        let (group, member) = (checked(&consumer_group)?, checked(&client_id)?);
        queues.retain(|queue| {
            let partition = self.partition(&queue.topic, queue.queue_id);
            partition.is_ok_and(|partition| self.turn.engine.lock(self.turn.client, group, partition, member))
        });
        self.reply(&[], json!({ "lockOKMQSet": queues }).to_string().as_bytes())
    }

    pub fn unlock(&mut self) -> Result<()> {
        let locking: Locking = self.request.json_body()?;
        for queue in &locking.mq_set {
            if let Ok(partition) = self.partition(&queue.topic, queue.queue_id) {
                self.turn.engine.unlock(&locking.consumer_group, partition, &locking.client_id);
            }
        }
        self.reply(&[], &[])
    }
}
