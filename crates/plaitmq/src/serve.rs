//! `plaitmq serve`: wires the listeners to the broker, and runs until a signal.

use std::io::{self, Write};
use std::num::NonZero;
use std::sync::Arc;

use anyhow::Result;
use plaitmq_broker::{Reception, Tls};
use plaitmq_store::OsDisk;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;

use crate::log;
use crate::node::Node;
use crate::ports::{self, Port};
use crate::settings::Settings;

/// Connections take turns at one engine, so more threads would only wait for it.
const CONNECTION_THREADS_MAX: usize = 8;
/// Threads that read old messages from disk.
const READER_THREADS_MAX: usize = 16;
/// Room for fewer is worth a warning.
const FEW_CONNECTIONS: usize = 5_000;

/// What `config check` says of settings that are sound.
pub fn describe(settings: &Settings) -> Result<()> {
    let (ports, data_dir) = (ports::plan(settings)?, settings.data_dir.display());
    Ok(writeln!(
        io::stdout(),
        "{}{:<28}{data_dir}\nok: the settings are sound",
        table(&ports),
        "Data directory"
    )?)
}

pub fn run(settings: Settings) -> Result<()> {
    log::start(settings.log_format);
    #[cfg(target_env = "gnu")]
    limit_allocator_arenas();
    // Whatever the cause, no thread may go on confirming what another has given up on.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        tracing::error!(
            "stopping at once: {} (panicked at {place})",
            panic.payload_as_str().unwrap_or("internal error")
        );
        std::process::exit(1);
    }));
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(CONNECTION_THREADS_MAX))
        .max_blocking_threads(READER_THREADS_MAX)
        .thread_name("connections")
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(serve(settings));
    // A node's other threads go on using it until the process ends.
    std::mem::forget(runtime);
    outcome
}

/// glibc gives each thread an arena, and the engine's memory spreads over all that take a turn.
/// With two, draining a thousand queues peaks at 41 MB instead of 70, and is no slower.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "the allocator has no safe interface")]
fn limit_allocator_arenas() {
    // SAFETY: it takes two integers, and no other thread is running yet.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 2) };
}

async fn serve(settings: Settings) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::spawn(reload_certificate(signal(SignalKind::hangup())?, settings.tls.clone()));
    let (ports, reception) = (ports::plan(&settings)?, reception(&settings));
    // The directory comes first: with a second copy of the broker, that is the true complaint.
    let disk = Arc::new(OsDisk::own(&settings.data_dir)?);
    let (ports, listeners): (Vec<_>, Vec<_>) = ports::open_all(ports)?.into_iter().unzip();
    let (node, receive) = Node::start(settings, disk, &reception, &ports).await?;
    let (lines, mut accepting) = (table(&ports), JoinSet::new());
    for (Port { encryption, door_for, .. }, listener) in ports.into_iter().zip(listeners) {
        let receive = receive.clone();
        accepting
            .spawn(reception.clone().accept(listener, encryption, door_for, move |arrival| receive(arrival)));
    }
    // A broker whose output nobody reads still serves.
    let _ = writeln!(io::stdout(), "{lines}plaitmq ready");

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        error = node.run() => return Err(error),
    }
    tracing::info!("stopping");
    accepting.shutdown().await;
    node.stop().await
}

/// Takes all the open files that the system allows, since the usual 1,024 is too few.
fn reception(settings: &Settings) -> Arc<Reception> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // After a failure the old limit stands, and is what counts below.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let files_max = getrlimit(Resource::Nofile).current.unwrap_or(u32::MAX.into()) as usize;
    // One that is passed on to the leader takes a second.
    let files_each = if settings.cluster.is_some() { 2 } else { 1 };
    let reception = Reception::new(settings.access.clone(), settings.connections_max, files_max, files_each);
    if reception.room() < settings.connections_max.min(FEW_CONNECTIONS) {
        tracing::warn!(
            "the limit of {files_max} open files leaves room for {} clients; raise it for more",
            reception.room()
        );
    }
    Arc::new(reception)
}

async fn reload_certificate(mut hangup: Signal, tls: Option<Arc<Tls>>) {
    while hangup.recv().await.is_some() {
        match tls.as_ref().map(|tls| tls.reload()) {
            None => tracing::info!("there is no TLS certificate to reload"),
            Some(Ok(())) => tracing::info!("reloaded the TLS certificate"),
            Some(Err(error)) => tracing::error!("{error}; the old certificate stays"),
        }
    }
}

fn table<'a>(ports: impl IntoIterator<Item = &'a Port>) -> String {
    ports.into_iter().map(|port| format!("{:<28}{}\n", port.name, port.address)).collect()
}
