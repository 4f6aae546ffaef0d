//! The shell around the engine: sockets, threads, the clock, admission and flow control.
//!
//! A protocol plugs in as a [`Session`], which turns bytes into engine calls and events into
//! bytes. All that the protocols have in common is here.

mod access;
mod connection;
mod handle;
mod listener;
mod output;
mod session;
mod shared;
pub mod wire;
mod workers;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use access::{Access, Peer, Refusal};
pub use handle::Handle;
pub use output::Output;
use plaitmq_engine::{Config, Engine};
use plaitmq_store::{Limits, OsDisk};
pub use session::{HANDSHAKE_MS, Interruption, Pulse, Session, Step, Turn};
use shared::{Clock, Shared};
use tokio::net::TcpListener;
use workers::Workers;

/// How long a stop waits for clients to be told.
const GOODBYE_TIME: Duration = Duration::from_secs(3);

pub struct Broker {
    shared: Arc<Shared>,
    access: Arc<Access>,
    workers: Workers,
    listeners: tokio::task::JoinSet<()>,
}

impl Broker {
    /// Recovers the data directory, or starts one.
    pub fn open(data_dir: &Path, config: &Config, access: Access) -> plaitmq_store::Result<Self> {
        let disk = Arc::new(OsDisk::own(data_dir)?);
        let limits = Limits::for_disk(&*disk);
        let clock = Clock::start();
        let (engine, writer) = Engine::open(disk, limits, config, clock.now(), fastrand::u32(..))?;
        let shared = Arc::new(Shared::new(engine, clock));
        let workers = Workers::start(&shared, writer);
        Ok(Self { shared, access: Arc::new(access), workers, listeners: Default::default() })
    }

    /// Serves each connection to `listener` with a session of its own, until the broker stops.
    pub fn serve<S: Session>(
        &mut self,
        listener: TcpListener,
        new_session: impl Fn(Peer) -> S + Send + 'static,
    ) {
        self.listeners.spawn(listener::accept(
            listener,
            self.shared.clone(),
            self.access.clone(),
            new_session,
        ));
    }

    pub fn access(&self) -> Arc<Access> {
        self.access.clone()
    }

    pub fn handle(&self) -> Handle {
        Handle(self.shared.clone())
    }

    /// Says goodbye to every client, and leaves a checkpoint from which nothing needs replaying.
    pub async fn stop(mut self) -> plaitmq_store::Result<()> {
        self.listeners.shutdown().await;
        self.shared.begin_stop();
        let deadline = tokio::time::Instant::now() + GOODBYE_TIME;
        while self.shared.has_connections() && tokio::time::Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        tokio::task::block_in_place(|| self.workers.stop(&self.shared))
    }
}
