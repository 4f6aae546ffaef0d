//! `plaitmq serve`: wires the listeners to the broker, and runs until a signal.

use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::num::NonZero;

use anyhow::{Context, Result, anyhow};
use plaitmq_amqp::AmqpSession;
use plaitmq_broker::Broker;
use plaitmq_openwire::OpenWireSession;
use plaitmq_rocketmq::{RocketMqSession, Role};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};

use crate::settings::Settings;

const LISTENERS: [(&str, u16); 6] = [
    ("AMQP 0-9-1", 5672),
    ("OpenWire", 61616),
    ("RocketMQ name server", 9876),
    ("RocketMQ broker", 10911),
    ("RocketMQ VIP channel", 10909),
    ("HTTP", 8161),
];
const ACCEPT_BACKLOG: u32 = 4096;
/// Connections take turns at one engine, so more threads would only wait for it.
const CONNECTION_THREADS_MAX: usize = 8;
/// Threads that read old messages from disk.
const READER_THREADS_MAX: usize = 16;

pub fn run(settings: Settings) -> Result<()> {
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
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(CONNECTION_THREADS_MAX))
        .max_blocking_threads(READER_THREADS_MAX)
        .thread_name("connections")
        .enable_all()
        .build()?
        .block_on(serve(settings))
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
    let addresses = addresses(&settings)?;
    // The directory comes first: with a second copy of the broker, that is the true complaint.
    let mut broker = Broker::open(&settings.data_dir, &settings.engine, settings.access)?;
    let listeners: Vec<_> = match addresses.iter().map(|(name, address)| listen(name, *address)).collect() {
        Ok(listeners) => listeners,
        Err(error) => return broker.stop().await.map_err(Into::into).and(Err(error)),
    };
    let [amqp, openwire, name_server, rocketmq, vip, http] =
        <[TcpListener; 6]>::try_from(listeners).expect("one for each");

    broker.serve(amqp, AmqpSession::new);
    let directory = plaitmq_openwire::Directory::new();
    broker.serve(openwire, move |peer| OpenWireSession::new(peer, directory.clone()));
    let directory = plaitmq_rocketmq::Directory::new(settings.rocketmq, rocketmq.local_addr()?.port());
    for (listener, role) in [(name_server, Role::NameServer), (rocketmq, Role::Broker), (vip, Role::Broker)] {
        let directory = directory.clone();
        broker.serve(listener, move |peer| RocketMqSession::new(peer, role, directory.clone()));
    }
    let named = addresses.iter().map(|(name, address)| (name.to_string(), *address)).collect();
    let http = tokio::spawn(plaitmq_admin::serve(http, broker.handle(), broker.access(), named));

    // A broker whose output nobody reads still serves.
    let lines: String = addresses.iter().map(|(name, address)| format!("{name:<22}{address}\n")).collect();
    let _ = writeln!(io::stdout(), "{lines}plaitmq ready");

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    http.abort();
    Ok(broker.stop().await?)
}

fn addresses(settings: &Settings) -> Result<Vec<(&'static str, SocketAddr)>> {
    let offset = settings.port_offset;
    let address = |(name, port): (_, u16)| {
        let port = port.checked_add_signed(offset).filter(|port| *port > 0);
        let port = port
            .with_context(|| format!("a port offset of {offset} takes the {name} port outside 1 to 65535"))?;
        Ok((name, SocketAddr::new(settings.access.bind, port)))
    };
    LISTENERS.into_iter().map(address).collect()
}

fn listen(name: &str, address: SocketAddr) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(ACCEPT_BACKLOG)
    };
    bind().map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!("cannot listen for {name} on {address}: the port is taken; stop what uses it, or move all ports with --port-offset"),
        _ => anyhow!("cannot listen for {name} on {address}: {error}; check --bind"),
    })
}
