//! The shell around the engine: sockets, threads, the clock, admission and flow control.
//!
//! A protocol plugs in as a [`Session`], which turns bytes into engine calls and events into
//! bytes. All that the protocols have in common is here.

mod access;
mod connection;
mod flow;
mod handle;
mod journal;
mod listener;
mod offline;
mod output;
mod session;
mod shared;
mod tls;
pub mod wire;
mod workers;

use std::sync::Arc;
use std::time::Duration;

pub use access::{Access, Guests, Peer, Refusal, is_guest, password};
pub use handle::Handle;
use journal::Committer;
pub use listener::{Advertised, Arrival, Door, Encryption, HANDSHAKE_TIME, Reception, Socket, tune};
pub use offline::Offline;
pub use output::Output;
use plaitmq_engine::{Config, Engine};
use plaitmq_store::{Batch, Boundary, JournalWriter, Limits, OsDisk, Result};
pub use session::{CONSUMERS_MAX, Interruption, Pulse, Session, Step, Turn};
use shared::{Clock, Phase, Shared};
pub use tls::{Tls, TlsError, crypto_provider, read_certificates};
use workers::Workers;
pub use workers::persist;

/// How long a stop waits for clients to be told.
const GOODBYE_TIME: Duration = Duration::from_secs(3);

/// An engine with the threads that keep it going.
pub struct Broker {
    shared: Arc<Shared>,
    workers: Workers,
}

impl Broker {
    /// A broker by itself. It recovers the data directory, or starts one.
    pub fn open(disk: Arc<OsDisk>, config: &Config) -> Result<Self> {
        let (limits, clock) = (Limits::for_disk(&*disk), Clock::start());
        let (engine, writer) = Engine::open(disk, limits, config, clock.now(), fastrand::u32(..))?;
        let mut broker = Self::start(engine, clock, config);
        broker.workers.start_journal(&broker.shared, Committer::Disk(writer));
        Ok(broker)
    }

    /// A node's broker, as its checkpoint has it. The journal is the caller's to write, from the end
    /// that is returned.
    pub fn open_follower(disk: Arc<OsDisk>, config: &Config) -> Result<(Self, JournalWriter, Boundary)> {
        let (limits, clock) = (Limits::for_disk(&*disk), Clock::start());
        let (engine, writer, end) = Engine::open_follower(disk, limits, clock.now(), fastrand::u32(..))?;
        Ok((Self::start(engine, clock, config), writer, end))
    }

    /// Makes a follower the leader. `commit` is given each batch in turn, and says whether the cluster
    /// has committed it. After the first that it has not, [`Broker::abandon`] is all that is left.
    pub fn lead(&mut self, config: &Config, commit: impl FnMut(&Batch) -> bool + Send + 'static) {
        self.handle().turn(|engine| engine.lead(config));
        self.workers.start_journal(&self.shared, Committer::Cluster(Box::new(commit)));
    }

    pub fn handle(&self) -> Handle {
        Handle(self.shared.clone())
    }

    /// Tells every client that the broker stops, and gives them a moment to hear it.
    pub async fn say_goodbye(&self) {
        self.shared.begin_stop();
        let deadline = tokio::time::Instant::now() + GOODBYE_TIME;
        while self.shared.has_connections() && tokio::time::Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Leaves a checkpoint from which nothing needs replaying. It blocks.
    pub fn stop(self) -> Result<()> {
        self.shared.begin_stop();
        self.workers.stop(&self.shared, Phase::EndingChores)
    }

    /// Writes nothing more, so that another engine can have the directory. Connections may still read
    /// from it as they close, and so `pin` lasts as long as they do. It blocks.
    pub fn abandon(self, pin: OsDisk) {
        self.shared.pin.get_or_init(|| pin);
        self.shared.begin_stop();
        self.workers.stop(&self.shared, Phase::Abandoned).expect("only a last checkpoint can fail");
    }

    fn start(engine: Engine, clock: Clock, config: &Config) -> Self {
        let shared = Arc::new(Shared::new(engine, clock, config.readers));
        Self { workers: Workers::start(&shared), shared }
    }
}
