//! Drives one [`Session`]: read a batch, take a turn on the engine, encode its events, write.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use plaitmq_engine::{ClientId, Event, Identity};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::Sleep;

use crate::access::Login;
use crate::flow::{Brake, FLOOD_BYTES, Flow, READ_BYTES_MAX, WINDOW_BYTES};
use crate::shared::{Bell, Phase, Shared, State};
use crate::{HANDSHAKE_TIME, Handle, Interruption, Output, Peer, Session, Socket, Step, Turn};

const READ_BYTES_MIN: usize = 2 << 10;
/// After this long without traffic, a connection gives back its buffers.
const IDLE_MS: u64 = 1_000;
/// How long a closing connection may take to send its last bytes, and then to see the other end go.
const FAREWELL_TIME: Duration = Duration::from_secs(30);
const LINGER_TIME: Duration = Duration::from_secs(1);

enum End<F> {
    Goodbye,
    Lost,
    Silent,
    SlowHandshake,
    NotReading,
    Fault(F),
    Shutdown,
}

struct Connection<S> {
    socket: Socket,
    peer: Peer,
    session: S,
    login: Login,
    shared: Arc<Shared>,
    client: ClientId,
    bell: Arc<Bell>,
    timer: Pin<Box<Sleep>>,

    input: BytesMut,
    /// Grows while reads fill it.
    read_bytes: usize,
    /// Whether `input` may hold a whole frame.
    has_requests: bool,
    flow: Flow,
    output: Output,
    /// The last events taken, and how many of them the session has encoded.
    events: Vec<Event>,
    encoded_events: usize,

    now_ms: u64,
    last_read_ms: u64,
    last_write_ms: u64,
    handshake_end_ms: Option<u64>,
    /// When to give back the buffers, if they have grown.
    idle_ms: Option<u64>,
}

impl Handle {
    /// Serves a connection until it ends, or the broker stops.
    pub async fn serve<S: Session>(self, socket: Socket, peer: Peer, session: S) {
        let shared = self.0;
        shared.connections.fetch_add(1, Ordering::AcqRel);
        let bell = Arc::new(Bell::new(poll_fn(|context| Poll::Ready(context.waker().clone())).await));
        let mut connection = Connection::new(socket, peer, session, shared.clone(), bell);
        let Err(end) = connection.run().await;
        let (remote, protocol) = (peer.remote, S::PROTOCOL);
        let warn = |reason: &str| tracing::warn!("closing connection from {remote} ({protocol}): {reason}");
        match &end {
            // A client's text may be in it, and `Debug` keeps that on one line.
            End::Fault(fault) => warn(&format!("{:?}", fault.to_string())),
            End::Silent => warn("it has been silent for too long"),
            End::SlowHandshake => warn("its handshake has taken too long"),
            End::NotReading => warn("it does not read what other clients send it"),
            End::Goodbye | End::Lost | End::Shutdown => {
                tracing::debug!("connection from {remote} ({protocol}) ended")
            }
        }
        // Boxed, like all that is rare, since an idle connection's task is as large as its largest state.
        Box::pin(connection.close(end)).await;
        shared.connections.fetch_sub(1, Ordering::AcqRel);
    }
}

impl<S: Session> Connection<S> {
    fn new(socket: Socket, peer: Peer, mut session: S, shared: Arc<Shared>, bell: Arc<Bell>) -> Self {
        let client = {
            let mut state = shared.lock();
            let identity = Identity {
                protocol: S::PROTOCOL,
                address: Some(peer.remote),
                relayed_by: peer.relayed_by,
                ..Identity::default()
            };
            let client = state.engine.connect(identity);
            state.bells.insert(client, bell.clone());
            client
        };
        let mut output = Output::default();
        session.greet(&mut output);
        let now_ms = shared.clock.steady_ms();
        Self {
            socket,
            peer,
            session,
            login: Login::Idle,
            shared,
            client,
            bell,
            timer: Box::pin(tokio::time::sleep(Duration::MAX)),
            input: BytesMut::new(),
            read_bytes: READ_BYTES_MIN,
            has_requests: false,
            flow: Flow::default(),
            output,
            events: Vec::new(),
            encoded_events: 0,
            now_ms,
            last_read_ms: now_ms,
            last_write_ms: now_ms,
            handshake_end_ms: None,
            idle_ms: None,
        }
    }

    async fn run(&mut self) -> Result<std::convert::Infallible, End<S::Fault>> {
        loop {
            let has_full_read = self.input.len() >= READ_BYTES_MAX / 2;
            let was_cut = self.take_turn()?;
            if has_full_read && !was_cut {
                // Tokio keeps the last task woken for this thread. This one takes that place, so that
                // the consumer encodes and writes on another core while we read on.
                tokio::spawn(async {});
            }
            if let Login::Wanted(credentials) = &self.login {
                let (broker, (user, password)) = (Handle(self.shared.clone()), &**credentials);
                let verdict = Box::pin(broker.log_in(self.peer.remote.ip(), user, password)).await;
                self.login = Login::Decided(verdict);
            }
            self.encode_events().await?;
            self.check_pulse()?;
            if poll_fn(|context| self.poll_next_turn(context)).await? >= FLOOD_BYTES || was_cut {
                tokio::task::yield_now().await;
            }
        }
    }

    /// Says whether it was cut short.
    fn take_turn(&mut self) -> Result<bool, End<S::Fault>> {
        let shared = self.shared.clone();
        let mut state = shared.begin_turn();
        self.now_ms = state.engine.now().steady_ms;
        state.engine.events_sent(&self.events);
        self.events.clear();
        self.encoded_events = 0;
        self.output.release(state.engine.store().committed());

        let outcome = match state.phase {
            _ if self.now_ms > shared.lease_end_ms.load(Ordering::Relaxed) => Err(End::Shutdown),
            Phase::Serving if state.engine.has_events(self.client) => Ok(false),
            Phase::Serving => self.serve_requests(&mut state),
            _ => Err(End::Shutdown),
        };
        if outcome.is_ok() {
            state.dispatch(Some(self.client));
            if self.output.is_held() {
                state.commit_if_alone();
                self.output.release(state.engine.store().committed());
            }
            state.engine.take_events(self.client, &mut self.events);
            // With events in hand the next turn comes at once, and will see what they wait for.
            if self.output.is_held() || matches!(self.flow.brake, Brake::Congested | Brake::DiskFull) {
                state.awaiting_disk.entry(self.client).or_insert_with(|| self.bell.clone());
            }
        }
        if matches!(outcome, Ok(true)) {
            state.end_fairly()
        } else {
            state.end()
        }
        outcome
    }

    /// Stops early at a request that yields events, since the session must see those first.
    /// Says whether it stopped to let others in.
    fn serve_requests(&mut self, state: &mut State) -> Result<bool, End<S::Fault>> {
        let (State { engine, sharing, .. }, flow) = (state, &mut self.flow);
        let unsent_bytes = self.output.unsent_bytes();
        flow.begin_turn(engine, sharing, unsent_bytes);
        let mut turn = Turn { engine, client: self.client, output: &mut self.output, login: &mut self.login };
        let (mut consumed, mut step, mut left) = (0, Ok(Step::Consumed(0)), flow.requests_max());
        while self.has_requests
            && left > 0
            && flow.brake == Brake::Off
            && !turn.engine.has_new_events(self.client)
        {
            step = self.session.receive(&self.input[consumed..], &mut turn);
            match step {
                Ok(Step::Consumed(bytes)) => (consumed, left) = (consumed + bytes, left - 1),
                Ok(Step::Incomplete) => self.has_requests = false,
                Ok(Step::Blocked) => flow.brake = Brake::DiskFull,
                Ok(Step::Deferred | Step::Finished) | Err(_) => break,
            }
        }
        self.input.advance(consumed);
        // Events that are still to be encoded have already been taken off the room.
        if !turn.engine.has_events(self.client) {
            turn.engine.set_room(self.client, WINDOW_BYTES.saturating_sub(turn.output.unsent_bytes()));
        }
        self.session.finish_turn(&mut turn);
        if step.map_err(End::Fault)? == Step::Finished {
            return Err(End::Goodbye);
        }
        flow.end_turn(engine, sharing, left == 0);
        flow.note_answers(unsent_bytes, self.output.unsent_bytes());
        Ok(left == 0)
    }

    async fn encode_events(&mut self) -> Result<(), End<S::Fault>> {
        if self.events.iter_mut().flat_map(Event::records).any(|record| !record.is_resident()) {
            self.load_events().await?;
        }
        let unsent_bytes = self.output.unsent_bytes();
        for event in &self.events {
            if let Event::Evicted(reason) = event {
                return Err(End::Fault(Interruption::Evicted(reason.clone()).into()));
            }
            self.output.hold_until(event.commit_point());
            let before = self.output.unsent_bytes();
            self.session.notify(event, &self.shared.readers, &mut self.output).map_err(End::Fault)?;
            self.encoded_events += 1;
            if let Event::Notice(_) = event
                && !self.flow.note_notice(before, self.output.unsent_bytes())
            {
                return Err(End::NotReading);
            }
        }
        self.flow.note_answers(unsent_bytes, self.output.unsent_bytes());
        Ok(())
    }

    /// Reads old messages on another thread, so that only this connection waits for the disk.
    async fn load_events(&mut self) -> Result<(), End<S::Fault>> {
        let (files, mut events) = (self.shared.files.clone(), std::mem::take(&mut self.events));
        let load = move || (files.load(events.iter_mut().flat_map(Event::records)), events);
        let outcome;
        (outcome, self.events) = tokio::task::spawn_blocking(load).await.map_err(|_| End::Shutdown)?;
        outcome.map_err(|error| {
            tracing::error!("{error}");
            End::Fault(Interruption::Unreadable.into())
        })
    }

    /// Does what is due by the clock, and sets the timer for the next such thing.
    fn check_pulse(&mut self) -> Result<(), End<S::Fault>> {
        let pulse = self.session.pulse();
        // While we do not read, silence says nothing about the client.
        if !matches!(self.flow.brake, Brake::Off | Brake::UnreadAnswers) {
            self.last_read_ms = self.now_ms;
        }
        let silent_ms = pulse.silence_ms_max.map(|max| self.last_read_ms + max);
        if silent_ms.is_some_and(|ms| self.now_ms >= ms) {
            return Err(End::Silent);
        }
        let is_shaking_hands = pulse.is_shaking_hands || self.peer.is_surplus;
        let handshake_end_ms =
            self.handshake_end_ms.unwrap_or(self.now_ms + HANDSHAKE_TIME.as_millis() as u64);
        self.handshake_end_ms = is_shaking_hands.then_some(handshake_end_ms);
        if self.now_ms >= handshake_end_ms && is_shaking_hands {
            return Err(End::SlowHandshake);
        }
        if let Some((_, frame)) =
            pulse.heartbeat.filter(|(every_ms, _)| self.now_ms >= self.last_write_ms + every_ms)
        {
            self.output.send_first(frame);
            self.last_write_ms = self.now_ms;
        }
        if self.idle_ms.take_if(|ms| self.now_ms >= *ms).is_some() {
            (self.input, self.read_bytes) = (BytesMut::from(&self.input[..]), READ_BYTES_MIN);
            self.events.shrink_to_fit();
            self.output.shrink();
            self.session.rest();
        }
        let heartbeat_ms = pulse.heartbeat.map(|(every_ms, _)| self.last_write_ms + every_ms);
        let resume_ms = if let Brake::PausedUntil(ms) = self.flow.brake { Some(ms) } else { None };
        let next_ms = [
            silent_ms,
            self.handshake_end_ms,
            heartbeat_ms,
            resume_ms,
            self.idle_ms,
            self.session.deadline_ms(),
        ]
        .into_iter()
        .flatten()
        .min();
        // A timer that fires early costs one idle turn, which is cheaper than moving it each time.
        match next_ms.map(|ms| self.shared.clock.instant(ms).into()) {
            Some(next) if self.timer.is_elapsed() || next < self.timer.deadline() => {
                self.timer.as_mut().reset(next)
            }
            None if self.timer.is_elapsed() => self.timer.set(tokio::time::sleep(Duration::MAX)),
            _ => {}
        }
        Ok(())
    }

    /// Writes and reads until there is reason for another turn. Returns the bytes moved.
    fn poll_next_turn(&mut self, context: &mut Context<'_>) -> Poll<Result<usize, End<S::Fault>>> {
        let was_window_narrow = self.output.unsent_bytes() >= FLOOD_BYTES;
        let written = self.poll_write(context).map_err(|_| End::Lost)?;
        let read =
            if self.flow.brake == Brake::Off && !self.has_requests { self.poll_read(context)? } else { 0 };
        if written + read > 0 {
            self.now_ms = self.shared.clock.steady_ms();
            self.last_write_ms = if written > 0 { self.now_ms } else { self.last_write_ms };
            self.last_read_ms = if read > 0 { self.now_ms } else { self.last_read_ms };
            self.idle_ms = Some(self.now_ms + IDLE_MS);
        }
        let has_work = self.bell.answer()
            | self.timer.as_mut().poll(context).is_ready()
            | (self.has_requests && self.flow.brake == Brake::Off)
            | !self.events.is_empty()
            | (written > 0 && was_window_narrow);
        if has_work { Poll::Ready(Ok(written + read)) } else { Poll::Pending }
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> io::Result<usize> {
        let mut written = 0;
        while !self.output.sendable().is_empty()
            && let Poll::Ready(bytes) =
                Pin::new(&mut self.socket).poll_write(context, self.output.sendable())?
        {
            self.output.mark_sent(bytes);
            written += bytes;
        }
        // TLS may have kept some.
        let _ = Pin::new(&mut self.socket).poll_flush(context)?;
        Ok(written)
    }

    /// The buffer grows with what arrives, never with what a frame claims.
    fn poll_read(&mut self, context: &mut Context<'_>) -> Result<usize, End<S::Fault>> {
        self.input.reserve(self.read_bytes);
        let mut space = (&mut self.input).limit(self.read_bytes);
        match pin!(self.socket.read_buf(&mut space)).poll(context) {
            Poll::Pending => Ok(0),
            Poll::Ready(Ok(0) | Err(_)) => Err(End::Lost),
            Poll::Ready(Ok(bytes)) => {
                if bytes == self.read_bytes {
                    self.read_bytes = (bytes * 4).min(READ_BYTES_MAX);
                }
                self.has_requests = true;
                self.flow.note_input(self.input.len(), self.now_ms);
                Ok(bytes)
            }
        }
    }

    async fn close(mut self, end: End<S::Fault>) {
        {
            let mut state = self.shared.begin_turn();
            let (sent, unsent) = self.events.split_at(self.encoded_events);
            state.engine.events_sent(sent);
            state.engine.disconnect(self.client, unsent);
            self.session.leave(&mut state.engine, self.client);
            state.bells.remove(&self.client);
            state.end();
        }
        match end {
            End::Lost | End::Silent | End::SlowHandshake | End::NotReading => return,
            End::Goodbye => {}
            End::Fault(fault) => self.session.report(&fault, &mut self.output),
            End::Shutdown => self.session.report(&Interruption::Shutdown.into(), &mut self.output),
        }
        let Self { mut socket, shared, client, bell, mut output, session, .. } = self;
        drop(session);
        let farewell = async {
            loop {
                let has_more = {
                    let mut state = shared.lock();
                    output.release(state.engine.store().committed());
                    let has_more = output.is_held() && state.phase < Phase::Abandoned;
                    state.awaiting_disk.extend(has_more.then(|| (client, bell.clone())));
                    has_more
                };
                socket.write_all(output.sendable()).await?;
                socket.flush().await?;
                output.mark_sent(output.sendable().len());
                if !has_more {
                    return socket.shutdown().await;
                }
                poll_fn(|_| if bell.answer() { Poll::Ready(()) } else { Poll::Pending }).await;
            }
        };
        // Closing with input unread would reset the connection, and the client might lose our
        // last words. Whether it reads them is its own affair.
        if let Ok(Ok(())) = tokio::time::timeout(FAREWELL_TIME, farewell).await {
            let _ =
                tokio::time::timeout(LINGER_TIME, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
        }
    }
}
