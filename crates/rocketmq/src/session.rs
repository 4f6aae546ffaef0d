//! A connection, and which handler each request goes to.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;

use plaitmq_broker::{Output, Peer, Pulse, Session, Step, Turn};
use plaitmq_engine::{DEFAULT_HOST, Event, HostId, IdMap};

use crate::admission;
use crate::failure::{Code, Failure, Result};
use crate::frame::{Encoding, Fields, ReplyTo, Request, put_notice};
use crate::pull::{Filter, PendingPull};
use crate::route::TEMPLATE_TOPIC;
use crate::send::{LONG_NAMES, SHORT_NAMES};

/// Clients send a heartbeat every 30 s.
const SILENCE_MS_MAX: u64 = 120_000;
const ROUTE: i32 = 105;
const GROUP_CHANGED: i16 = 40;

/// Which port a connection came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    NameServer,
    Broker,
}

pub struct RocketMqSession {
    role: Role,
    /// The one that the client used last.
    encoding: Encoding,
    has_logged_refusal: bool,
    state: State,
}

pub(crate) struct State {
    pub peer: Peer,
    /// Where this client can reach the broker: at the address on which it reached us.
    pub broker_address: SocketAddr,
    /// Each group's filter for each topic, from this client's heartbeats.
    pub subscriptions: HashMap<String, BTreeMap<String, Filter>>,
    pub pulls: IdMap<u64, PendingPull>,
    pub last_token: u64,
    /// Takes the queues in turn, for sends that name none.
    pub any_queue: u32,
}

/// One request being handled, with all that its handler may need.
pub(crate) struct Call<'a, 'frame, 'turn> {
    pub request: &'a Request<'frame>,
    pub turn: &'a mut Turn<'turn>,
    pub state: &'a mut State,
    pub host: HostId,
}

impl Call<'_, '_, '_> {
    /// Answers with success, once everything that the answer may reveal is on disk.
    pub fn reply(&mut self, fields: &Fields<'_>, body: &[u8]) -> Result<()> {
        if let Some(reply_to) = self.request.reply_to {
            reply_to.put(self.turn.after_commit(), Code::Success, "", fields, |buffer| {
                buffer.extend_from_slice(body)
            });
        }
        Ok(())
    }

    fn handle(&mut self, role: Role) -> Result<()> {
        match (role, self.request.code) {
            (Role::NameServer, ROUTE) => self.route(),
            (Role::NameServer, 106) => self.cluster(),
            (Role::Broker, 10) => self.send(&LONG_NAMES),
            (Role::Broker, 310 | 320) => self.send(&SHORT_NAMES),
            (Role::Broker, 11 | 361) => self.pull(),
            (Role::Broker, 14) => self.committed_offset(),
            (Role::Broker, 15) => self.commit_offset(),
            (Role::Broker, 17) => self.create_topic(),
            (Role::Broker, 29) => self.offset_at_time(),
            (Role::Broker, 30) => self.offset_bound(true),
            (Role::Broker, 31) => self.offset_bound(false),
            (Role::Broker, 32) => self.earliest_store_time(),
            (Role::Broker, 34) => self.heartbeat(),
            (Role::Broker, 35) => self.unregister(),
            (Role::Broker, 38) => self.members(),
            (Role::Broker, 41) => self.lock(),
            (Role::Broker, 42) => self.unlock(),
            (Role::Broker, 46) => self.check_filter(),
            (_, code) => Err(Code::NotSupported.unsupported(&format!("request code {code} on this port"))),
        }
    }
}

impl RocketMqSession {
    pub fn new(peer: Peer, role: Role, broker_port: u16) -> Self {
        let broker_address = SocketAddr::new(peer.local.ip(), broker_port);
        let state = State {
            peer,
            broker_address,
            subscriptions: HashMap::new(),
            pulls: IdMap::default(),
            last_token: 0,
            any_queue: 0,
        };
        Self { role, encoding: Encoding::default(), has_logged_refusal: false, state }
    }

    fn admit(&mut self, request: &Request<'_>) -> Result<()> {
        // Clients report a refused route as "no route". This one tells nothing, and leads them to
        // the broker, whose refusal they do show.
        if request.code == ROUTE && request.get("topic") == Some(TEMPLATE_TOPIC) {
            return Ok(());
        }
        admission::admit(&self.state.peer, request).map_err(|refusal| {
            if !std::mem::replace(&mut self.has_logged_refusal, true) {
                tracing::warn!(
                    "refusing requests from {} ({}): {refusal}",
                    self.state.peer.remote,
                    Self::PROTOCOL
                );
            }
            Code::NoPermission.because(refusal.to_string())
        })
    }
}

impl Session for RocketMqSession {
    const PROTOCOL: &'static str = "RocketMQ";
    type Fault = Failure;

    fn receive(&mut self, input: &[u8], turn: &mut Turn<'_>) -> Result<Step> {
        let Some((request, frame_bytes)) = Request::parse(input)? else { return Ok(Step::Incomplete) };
        self.encoding = request.encoding;
        if request.is_response {
            return Ok(Step::Consumed(frame_bytes));
        }
        let host = turn.engine.find_host(DEFAULT_HOST).expect("the default host exists");
        let outcome = self
            .admit(&request)
            .and_then(|()| Call { request: &request, turn, state: &mut self.state, host }.handle(self.role));
        match (outcome, request.reply_to) {
            (Ok(()), _) => {}
            (Err(failure), Some(reply_to)) => {
                reply_to.put(turn.output.buffer(), failure.code, &failure.remark, &[], |_| {})
            }
            // A one-way send cannot be told, so it waits rather than being lost.
            (Err(failure), None) if failure.code == Code::ServiceNotAvailable => return Ok(Step::Blocked),
            (Err(failure), None) if failure.code == Code::NoPermission => {}
            (Err(failure), None) => {
                tracing::warn!(
                    "a one-way request {} from {} failed: {:?}",
                    request.code,
                    self.state.peer.remote,
                    failure.remark
                );
            }
        }
        Ok(Step::Consumed(frame_bytes))
    }

    fn notify(&mut self, event: &Event, output: &mut Output) -> Result<()> {
        match event {
            Event::Entries(entries) => self.state.answer_pull(entries, output.buffer()),
            Event::GroupChanged(group) => {
                put_notice(output.buffer(), self.encoding, GROUP_CHANGED, &[("consumerGroup", group)])
            }
            Event::Delivery(_) | Event::ConsumerCancelled(_) => unreachable!("RocketMQ consumes no queues"),
        }
        Ok(())
    }

    /// No request has a negative number, so none takes this for its own answer.
    fn report(&mut self, failure: &Failure, output: &mut Output) {
        ReplyTo { opaque: -1, encoding: self.encoding }.put(
            output.buffer(),
            failure.code,
            &failure.remark,
            &[],
            |_| {},
        );
    }

    fn pulse(&self) -> Pulse {
        Pulse { heartbeat: None, silence_ms_max: Some(SILENCE_MS_MAX) }
    }
}
