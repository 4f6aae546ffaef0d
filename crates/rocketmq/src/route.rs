//! Topics: their routes, their names, and how they come to be.

use plaitmq_engine::{Partition, StreamId};

use crate::failure::{Code, Failure, Result};
use crate::session::Call;

pub(crate) const CLUSTER_NAME: &str = "DefaultCluster";
/// Part of every message queue's identity in a client, so it never changes.
pub(crate) const BROKER_NAME: &str = "broker-a";
/// A producer sends to a new topic by this one's route.
pub(crate) const TEMPLATE_TOPIC: &str = "TBW102";
pub(crate) const TEMPLATE_QUEUES: u32 = 8;
const RETRY_PREFIX: &str = "%RETRY%";
const TOPIC_BYTES_MAX: usize = 127;
const QUEUES_MAX: u32 = 1024;

const READ_WRITE: u8 = 6;
const INHERIT: u8 = 1;
/// From release 4.9.4 on, clients read standard JSON.
const STANDARD_JSON_VERSION: i32 = 401;

impl Call<'_, '_, '_> {
    pub fn route(&mut self) -> Result<()> {
        let topic = self.request.text("topic")?;
        let (queues, permissions) = match self.turn.engine.find_stream(self.host, topic) {
            Some(stream) => (self.turn.engine.partition_count(stream), READ_WRITE),
            None if topic == TEMPLATE_TOPIC => (TEMPLATE_QUEUES, READ_WRITE | INHERIT),
            // Known before it exists, so that a new consumer need not wait for its next poll.
            None if topic.starts_with(RETRY_PREFIX) => (1, READ_WRITE),
            None => return Err(no_topic(topic)),
        };
        let is_standard = self.request.version >= STANDARD_JSON_VERSION
            || self.request.get("acceptStandardJsonOnly") == Some("true");
        let broker = self.broker_data(is_standard);
        let queue_data = format!(
            r#"{{"brokerName":"{BROKER_NAME}","perm":{permissions},"readQueueNums":{queues},"topicSysFlag":0,"writeQueueNums":{queues}}}"#
        );
        self.reply(
            &[],
            format!(r#"{{"brokerDatas":[{broker}],"filterServerTable":{{}},"queueDatas":[{queue_data}]}}"#)
                .as_bytes(),
        )
    }

    pub fn cluster(&mut self) -> Result<()> {
        let broker = self.broker_data(false);
        let body = format!(
            r#"{{"brokerAddrTable":{{"{BROKER_NAME}":{broker}}},"clusterAddrTable":{{"{CLUSTER_NAME}":["{BROKER_NAME}"]}}}}"#
        );
        self.reply(&[], body.as_bytes())
    }

    pub fn create_topic(&mut self) -> Result<()> {
        let (topic, queues) = (self.request.text("topic")?, self.request.number::<u32>("writeQueueNums")?);
        if self.request.number::<u32>("readQueueNums")? != queues
            || self.request.number_or("perm", READ_WRITE)? & READ_WRITE != READ_WRITE
        {
            return Err(Code::SystemError.unsupported("topics that are not equally readable and writable"));
        }
        let stream = self.ensure_stream(topic, queues)?;
        if self.turn.engine.partition_count(stream) != queues {
            return Err(Code::SystemError.unsupported("changing a topic's number of queues"));
        }
        self.reply(&[], &[])
    }

    pub fn ensure_stream(&mut self, topic: &str, queues: u32) -> Result<StreamId> {
        if let Some(stream) = self.turn.engine.find_stream(self.host, topic) {
            return Ok(stream);
        }
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"%|_-".contains(&byte);
        if !(1..=TOPIC_BYTES_MAX).contains(&topic.len())
            || !topic.bytes().all(is_legal)
            || topic == TEMPLATE_TOPIC
        {
            let rule =
                format!("1 to {TOPIC_BYTES_MAX} letters, digits, %, |, _ or -, and not {TEMPLATE_TOPIC}");
            return Err(Code::MessageIllegal.because(format!("a topic's name is {rule}")));
        }
        if !(1..=QUEUES_MAX).contains(&queues) {
            return Err(Code::MessageIllegal.because(format!("a topic has 1 to {QUEUES_MAX} queues")));
        }
        let queues = if topic.starts_with(RETRY_PREFIX) { 1 } else { queues };
        Ok(self.turn.engine.create_stream(self.host, topic, queues))
    }

    /// The partition that the request's `topic` and `queueId` name.
    pub fn requested_partition(&mut self) -> Result<Partition> {
        self.partition(self.request.text("topic")?, self.request.number("queueId")?)
    }

    pub fn partition(&mut self, topic: &str, index: u32) -> Result<Partition> {
        let stream = match self.turn.engine.find_stream(self.host, topic) {
            Some(stream) => stream,
            None if topic.starts_with(RETRY_PREFIX) => self.ensure_stream(topic, 1)?,
            None => return Err(no_topic(topic)),
        };
        let count = self.turn.engine.partition_count(stream);
        if index >= count {
            return Err(Code::SystemError
                .because(format!("topic {topic} has {count} queues, and so no queue {index}")));
        }
        Ok(Partition { stream, index })
    }

    /// Older clients expect the bare number as a key, and the Go client no white space.
    fn broker_data(&self, is_standard_json: bool) -> String {
        let (master, address) = (if is_standard_json { "\"0\"" } else { "0" }, self.state.broker_address);
        format!(
            r#"{{"brokerAddrs":{{{master}:"{address}"}},"brokerName":"{BROKER_NAME}","cluster":"{CLUSTER_NAME}"}}"#
        )
    }
}

fn no_topic(topic: &str) -> Failure {
    Code::TopicNotExist.because(format!("topic {topic} does not exist; the first send creates it"))
}
