//! What a protocol provides.

use std::fmt::Display;
use std::sync::Arc;
use std::task::Poll;

use plaitmq_engine::{ClientId, Engine, Event};
use plaitmq_message::Readers;

use crate::access::Login;
use crate::{Output, Peer, Refusal, is_guest};

/// On one connection.
pub const CONSUMERS_MAX: usize = 65_536;

/// One connection's protocol state. It touches no socket and no clock.
///
/// A session is given a [`Turn`] only when it has seen every event for its client. So after it
/// cancels a consumer, say, no delivery for that consumer is still on its way.
pub trait Session: Send + 'static {
    /// For the log.
    const PROTOCOL: &'static str;

    /// A reason to close the connection.
    type Fault: Display + From<Interruption> + Send;

    /// Speaks first, if the protocol does.
    fn greet(&mut self, _output: &mut Output) {}

    /// Handles the frame that `input` begins with, or several that make one request.
    fn receive(&mut self, input: &[u8], turn: &mut Turn<'_>) -> Result<Step, Self::Fault>;

    /// Ends a turn, which came for some frames or for [`Session::deadline_ms`].
    fn finish_turn(&mut self, _turn: &mut Turn<'_>) {}

    /// The event's messages are loaded, and what this writes will wait for their commit.
    fn notify(&mut self, event: &Event, readers: &Readers, output: &mut Output) -> Result<(), Self::Fault>;

    /// The connection has ended, and the engine has closed all that its client had open.
    fn leave(&mut self, _engine: &mut Engine, _client: ClientId) {}

    /// Tells the client why the connection ends.
    fn report(&mut self, fault: &Self::Fault, output: &mut Output);

    fn pulse(&self) -> Pulse;

    /// The connection has gone quiet, so buffers that it keeps for speed should go.
    fn rest(&mut self) {}

    /// The steady time at which the session wants a turn without any input.
    fn deadline_ms(&self) -> Option<u64> {
        None
    }
}

pub struct Turn<'a> {
    pub engine: &'a mut Engine,
    pub client: ClientId,
    pub output: &'a mut Output,
    pub(crate) login: &'a mut Login,
}

impl<'a> Turn<'a> {
    /// Gives the user's name, or none for a guest. A password is checked between turns: while this
    /// is pending, answer [`Step::Deferred`].
    pub fn log_in(
        &mut self,
        peer: &Peer,
        user: &[u8],
        password: &[u8],
    ) -> Poll<Result<Option<Arc<str>>, Refusal>> {
        peer.check_room()?;
        if is_guest(user, password) {
            return Poll::Ready(peer.admit_guest().map(|()| None));
        } else if let Login::Decided(verdict) = std::mem::take(self.login) {
            return Poll::Ready(verdict.map(|user| Some(user.name.clone())));
        }
        *self.login = Login::Wanted(Box::new((user.into(), password.into())));
        Poll::Pending
    }

    /// Where to write an answer that the client may take as "on disk".
    pub fn after_commit(&mut self) -> &mut Vec<u8> {
        self.output.hold_until(self.engine.commit_point());
        self.output.buffer()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// This many bytes were handled.
    Consumed(usize),
    /// The frame is not all there.
    Incomplete,
    /// End the turn, and offer the same frame again in the next.
    Deferred,
    /// The disk is full. Offer the same frame again later, and read no more meanwhile.
    Blocked,
    /// The client has said goodbye.
    Finished,
}

/// How the two sides know that the other is alive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pulse {
    /// This may last for [`crate::HANDSHAKE_TIME`], however much arrives.
    pub is_shaking_hands: bool,
    /// What to send after this long with nothing sent.
    pub heartbeat: Option<(u64, &'static [u8])>,
    /// Drop the connection after this long with nothing received.
    pub silence_ms_max: Option<u64>,
}

/// A reason to close that is the broker's own.
#[derive(Debug, thiserror::Error)]
pub enum Interruption {
    #[error("the broker is stopping")]
    Shutdown,
    /// The log names the file, which is none of a client's business.
    #[error("the broker cannot read a stored message; its log says why")]
    Unreadable,
    #[error("{0}")]
    Evicted(Arc<str>),
}
