//! A connection: framing, logging in, and passing each command to what it concerns.

use std::collections::BTreeMap;
use std::sync::Arc;

use plaitmq_broker::{HANDSHAKE_MS, Output, Peer, Pulse, Session, Step, Turn};
use plaitmq_engine::{ConsumerId, DEFAULT_HOST, Event, HostId, IdMap};

use crate::client_ids::{Claim, ClientIds};
use crate::codec::{Destination, LocalId, Writer};
use crate::command::{Command, ConnectionInfo, ConsumerInfo, RemoveTarget, Request};
use crate::consumer::Consumer;
use crate::destination::{self, TEMPORARY_ADVISORIES, Target};
use crate::exception::{Class, Exception, Result, malformed, unsupported};
use crate::message::JmsMessage;
use crate::negotiation::{self, FRAME_BYTES_MAX, Terms, VERSION};
use crate::producer::Producers;
use crate::reply::KEEP_ALIVE_FRAME;

/// Enough for any `ConnectionInfo`.
const FRAME_BYTES_BEFORE_LOGIN_MAX: usize = 1 << 20;

pub struct OpenWireSession {
    peer: Peer,
    client_ids: Arc<ClientIds>,
    terms: Option<Terms>,
    login: Option<Login>,
    producers: Producers,
    consumers: BTreeMap<LocalId, Consumer>,
    local_ids: IdMap<ConsumerId, LocalId>,
    /// Numbers our dispatches. It starts from the clock, so that what a client remembers of an
    /// earlier link names no message of this one.
    last_sequence: i64,
    /// No pull ends before this.
    next_pull_end_ms: Option<u64>,
}

struct Login {
    host: HostId,
    _client_id: Option<Arc<Claim>>,
}

/// What becomes of a command that did not fail.
enum Handled {
    /// Its answer may go at once.
    InMemory,
    /// Its answer waits for the journal.
    Journalled,
    /// It cannot be told that the disk is full, so it waits.
    Blocked,
}

impl OpenWireSession {
    pub fn new(peer: Peer, client_ids: Arc<ClientIds>) -> Self {
        let (producers, consumers, local_ids) = Default::default();
        Self {
            peer,
            client_ids,
            terms: None,
            login: None,
            producers,
            consumers,
            local_ids,
            last_sequence: 0,
            next_pull_end_ms: None,
        }
    }

    fn version(&self) -> i32 {
        self.terms.as_ref().map_or(VERSION, |terms| terms.version)
    }

    fn writer<'a>(&self, buffer: &'a mut Vec<u8>) -> Writer<'a> {
        Writer { buffer, version: self.version() }
    }

    /// Returns a step only if the frame was not simply consumed.
    fn receive_request(&mut self, request: &Request<'_>, turn: &mut Turn<'_>) -> Result<Option<Step>> {
        let outcome = match (&request.command, &self.login) {
            (Command::Shutdown, _) => return Ok(Some(Step::Finished)),
            (Command::KeepAlive, _) => {
                turn.output.buffer().extend_from_slice(if request.awaited_id.is_some() {
                    KEEP_ALIVE_FRAME
                } else {
                    &[]
                });
                return Ok(None);
            }
            (Command::Connection(info), _) => self.log_in(info, turn),
            (Command::Message(message), Some(login)) => {
                self.send(message, request.awaited_id.is_some(), login.host, turn)
            }
            (command, Some(login)) => self.execute(command, login.host, turn).map(|()| Handled::Journalled),
            // A client closes a connection whose login we refused.
            (Command::Remove { .. }, None) => Ok(Handled::InMemory),
            (_, None) => Err(Class::Security.because("a connection must send ConnectionInfo first")),
        };
        match (outcome, request.awaited_id) {
            (Ok(Handled::Blocked), _) => return Ok(Some(Step::Blocked)),
            (Ok(Handled::InMemory), Some(id)) => self.writer(turn.output.buffer()).response(id),
            (Ok(Handled::Journalled), Some(id)) => self.writer(turn.after_commit()).response(id),
            (Ok(_), None) => {}
            (Err(mut exception), command_id) => {
                exception.command_id = command_id;
                if exception.closes_the_connection() {
                    return Err(exception);
                }
                self.writer(turn.output.buffer()).exception(&exception);
            }
        }
        Ok(None)
    }

    fn log_in(&mut self, info: &ConnectionInfo<'_>, turn: &mut Turn<'_>) -> Result<Handled> {
        if self.login.is_some() {
            return Err(Class::IllegalState.because("this link already carries a connection"));
        }
        self.peer
            .admit(info.user, info.password)
            .map_err(|refusal| Class::Security.because(refusal.to_string()))?;
        let claim = |client_id| {
            let in_use = || format!("client id {} is already connected", String::from_utf8_lossy(client_id));
            self.client_ids.claim(client_id, info.id).ok_or_else(|| Class::InvalidClientId.because(in_use()))
        };
        let host = turn.engine.find_host(DEFAULT_HOST).expect("the default host exists");
        self.login = Some(Login { host, _client_id: info.client_id.map(claim).transpose()? });
        self.last_sequence = (turn.engine.now().wall_ms << 20) as i64;
        Ok(Handled::InMemory)
    }

    fn send(
        &mut self,
        message: &JmsMessage<'_>,
        is_awaited: bool,
        host: HostId,
        turn: &mut Turn<'_>,
    ) -> Result<Handled> {
        let outcome = match self.producers.send(turn, host, message) {
            Ok(Ok(accepted)) if accepted.is_refused => {
                Err(Class::ResourceAllocation.because("the queue is full"))
            }
            Ok(Ok(accepted)) => {
                Ok(if accepted.is_journalled { Handled::Journalled } else { Handled::InMemory })
            }
            Ok(Err(disk_full)) if is_awaited => Err(Class::ResourceAllocation.because(disk_full.to_string())),
            Ok(Err(_)) => return Ok(Handled::Blocked),
            Err(exception) => Err(exception),
        };
        // A refused message frees its share of the window too.
        if let Some((producer, bytes)) =
            message.producer.zip(self.producers.window_bytes(message)).filter(|_| !is_awaited)
        {
            self.writer(turn.output.buffer()).producer_ack(producer, bytes);
        }
        outcome
    }

    fn execute(&mut self, command: &Command<'_>, host: HostId, turn: &mut Turn<'_>) -> Result<()> {
        let version = self.version();
        match *command {
            Command::Ack(ref ack) if ack.is_transacted => return Err(unsupported("transactions")),
            Command::Ack(ref ack) => {
                if let Some(consumer) = self.consumers.get_mut(&ack.consumer) {
                    consumer.acknowledge(turn.engine, ack, version);
                }
            }
            Command::Pull { consumer, timeout_ms } => {
                if let Some(consumer) = self.consumers.get_mut(&consumer) {
                    consumer.pull(turn.engine, timeout_ms);
                    self.next_pull_end_ms =
                        self.next_pull_end_ms.into_iter().chain(consumer.pull_until_ms).min();
                }
            }
            Command::SetPrefetch { consumer, prefetch } => {
                if let Some(consumer) = self.consumers.get_mut(&consumer) {
                    consumer.set_prefetch(turn.engine, prefetch);
                }
            }
            Command::Consumer(ref info) => self.add_consumer(info, host, turn)?,
            Command::Producer { id, destination, window_bytes } => {
                destination.map(|destination| create(destination, host, turn)).transpose()?;
                self.producers.windowed.extend((window_bytes > 0).then_some(id));
            }
            Command::Destination { destination, is_removal: false } => create(destination, host, turn)?,
            Command::Destination { is_removal: true, .. } => {
                return Err(unsupported("removing destinations over OpenWire"));
            }
            Command::Remove { target, last_delivered } => self.remove(target, last_delivered, turn),
            Command::Transaction => return Err(unsupported("transactions")),
            Command::RemoveSubscription => return Err(unsupported("durable subscriptions")),
            Command::Other => {}
            Command::Connection(_) | Command::Message(_) | Command::KeepAlive | Command::Shutdown => {
                unreachable!("handled before")
            }
        }
        Ok(())
    }

    fn add_consumer(&mut self, info: &ConsumerInfo<'_>, host: HostId, turn: &mut Turn<'_>) -> Result<()> {
        // There are no temporary destinations to be told of. And `failover:` may repeat itself.
        if info.destination.name != TEMPORARY_ADVISORIES && !self.consumers.contains_key(&info.id.local) {
            let consumer = Consumer::open(turn, host, info)?;
            self.local_ids.insert(consumer.id, info.id.local);
            self.consumers.insert(info.id.local, consumer);
        }
        Ok(())
    }

    fn remove(&mut self, target: RemoveTarget, last_delivered: i64, turn: &mut Turn<'_>) {
        let session = |session| LocalId { session, value: i64::MIN }..=LocalId { session, value: i64::MAX };
        let (producers, consumers) = match target {
            RemoveTarget::Producer(id) => (Some(id..=id), None),
            RemoveTarget::Consumer(id) => (None, Some(id..=id)),
            RemoveTarget::Session(id) => (Some(session(id)), Some(session(id))),
            RemoveTarget::Connection => {
                self.login = None;
                let all = *session(i64::MIN).start()..=*session(i64::MAX).end();
                (Some(all.clone()), Some(all))
            }
        };
        if let Some(ids) = producers {
            self.producers.windowed.extract_if(ids, |_| true).for_each(drop);
        }
        // Up to client 5.11 a zero says that nothing was seen; later, that the client cannot tell.
        let last_delivered =
            if last_delivered == 0 && self.version() > 10 { i64::MAX } else { last_delivered };
        if let Some(ids) = consumers {
            for (_, consumer) in self.consumers.extract_if(ids, |_, _| true) {
                self.local_ids.remove(&consumer.id);
                consumer.close(turn.engine, last_delivered);
            }
        }
    }
}

fn create(destination: Destination<'_>, host: HostId, turn: &mut Turn<'_>) -> Result<()> {
    match Target::of(destination)? {
        Target::Queue(name) => destination::queue(turn, host, &name).map(drop),
        Target::Topic(_) => Ok(()),
    }
}

impl Session for OpenWireSession {
    const PROTOCOL: &'static str = "OpenWire";
    type Fault = Exception;

    fn greet(&mut self, output: &mut Output) {
        negotiation::put_offer(output.buffer());
    }

    fn receive(&mut self, input: &[u8], turn: &mut Turn<'_>) -> Result<Step> {
        let Some((length, rest)) = input.split_first_chunk() else { return Ok(Step::Incomplete) };
        let length = u32::from_be_bytes(*length) as usize;
        let length_max = if self.login.is_some() { FRAME_BYTES_MAX } else { FRAME_BYTES_BEFORE_LOGIN_MAX };
        if length > length_max {
            return Err(malformed(format!("its length of {length} bytes is over the limit of {length_max}")));
        }
        let Some(frame) = rest.get(..length) else { return Ok(Step::Incomplete) };
        let step = match &self.terms {
            Some(terms) => self.receive_request(&Request::parse(frame, terms.version)?, turn)?,
            None => {
                self.terms = Some(Terms::agree(frame)?);
                self.writer(turn.output.buffer()).broker_info(&self.client_ids.broker_id, self.peer.local);
                None
            }
        };
        Ok(step.unwrap_or(Step::Consumed(4 + length)))
    }

    fn finish_turn(&mut self, turn: &mut Turn<'_>) {
        let now_ms = turn.engine.now().steady_ms;
        if self.next_pull_end_ms.is_some_and(|end_ms| end_ms <= now_ms) {
            let mut writer = self.writer(turn.output.buffer());
            let has_ended =
                |consumer: &&mut Consumer| consumer.pull_until_ms.is_some_and(|end_ms| end_ms <= now_ms);
            self.consumers
                .values_mut()
                .filter(has_ended)
                .for_each(|consumer| consumer.end_pull(turn.engine, &mut writer));
            self.next_pull_end_ms =
                self.consumers.values().filter_map(|consumer| consumer.pull_until_ms).min();
        }
    }

    fn notify(&mut self, event: &Event, output: &mut Output) -> Result<()> {
        let mut writer = self.writer(output.buffer());
        match event {
            Event::Delivery(delivery) => {
                let local_id = delivery.consumer.map(|id| self.local_ids[&id]).expect("JMS has no get");
                self.last_sequence += 1;
                let consumer = self.consumers.get_mut(&local_id).expect("a delivery's consumer is open");
                consumer.dispatch(delivery, self.last_sequence, &mut writer)
            }
            Event::ConsumerCancelled(_) => {
                writer.exception(
                    &Class::InvalidDestination.because("a queue that this connection consumes was deleted"),
                );
                Ok(())
            }
            Event::Entries(_) | Event::GroupChanged(_) => unreachable!("JMS reads no streams"),
        }
    }

    /// At a shutdown the link only closes, which is what makes `failover:` reconnect unnoticed.
    fn report(&mut self, exception: &Exception, output: &mut Output) {
        if exception.class != Class::Shutdown {
            self.writer(output.buffer()).exception(exception);
        }
    }

    fn pulse(&self) -> Pulse {
        let Some(terms) = &self.terms else {
            return Pulse { heartbeat: None, silence_ms_max: Some(HANDSHAKE_MS) };
        };
        Pulse {
            heartbeat: terms.inactivity_ms.map(|ms| (ms.div_ceil(3), KEEP_ALIVE_FRAME)),
            silence_ms_max: terms.inactivity_ms.map(|ms| ms + terms.initial_delay_ms),
        }
    }

    fn deadline_ms(&self) -> Option<u64> {
        self.next_pull_end_ms
    }
}
