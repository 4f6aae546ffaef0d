//! Accepting connections: counting them, judging their addresses, and TLS.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::{Access, Peer, Tls};

/// From a connection's first moment to its login.
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// Out of file descriptors, say: connections that end will free some.
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(250);
/// Open files that connections leave to the store, the listeners and the cluster.
const OWN_FILES: usize = 128;
const HTTP_CONNECTIONS_MAX: usize = 1024;
const SURPLUS_CONNECTIONS_MAX: usize = 64;
const WARNING_INTERVAL: Duration = Duration::from_secs(1);
const TLS_FIRST_BYTE: u8 = 0x16;

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for S {}
pub type Socket = Box<dyn Stream>;

/// What a client expects behind the port that it came to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Door {
    Amqp,
    OpenWire,
    NameServer(Advertised),
    RocketMq(Advertised),
    Http,
    Management,
}

impl Door {
    pub fn is_http(&self) -> bool {
        matches!(self, Self::Http | Self::Management)
    }
}

#[derive(Clone)]
pub enum Encryption {
    Off,
    /// The client's first byte decides, as on RocketMQ's ports.
    Offered(Arc<Tls>),
    Required(Arc<Tls>),
}

/// Where a client is told to find the broker, by a protocol that has it ask. RocketMQ's routes can
/// hold a host's name, but its records and ids only an address.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advertised {
    pub text: String,
    pub address: SocketAddr,
}

impl FromStr for Advertised {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let addresses = text
            .to_socket_addrs()
            .map_err(|error| format!("{text:?} is not a HOST:PORT that resolves: {error}"))?;
        let address =
            addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| format!("{text:?} has no address"))?;
        Ok(Self { text: text.into(), address })
    }
}

impl From<SocketAddr> for Advertised {
    fn from(address: SocketAddr) -> Self {
        Self { text: address.to_string(), address }
    }
}

/// A connection that is ready for its protocol.
pub struct Arrival {
    pub door: Door,
    pub peer: Peer,
    pub socket: Socket,
    /// Keep it for as long as the socket.
    pub seat: OwnedSemaphorePermit,
}

/// What all listeners share.
pub struct Reception {
    access: Access,
    clients: Arc<Semaphore>,
    surplus: Arc<Semaphore>,
    /// Apart from the others, so that an operator gets in however many clients there are.
    operators: Arc<Semaphore>,
    last_warning: Mutex<Option<Instant>>,
}

impl Reception {
    /// Lets in so few connections that the store always has a file descriptor. A client takes
    /// `files_each` of those.
    pub fn new(access: Access, clients_max: usize, files_max: usize, files_each: usize) -> Self {
        let seats = files_max.saturating_sub(OWN_FILES).max(files_max / 2) / files_each;
        let (operators, surplus) =
            ((seats / 8).min(HTTP_CONNECTIONS_MAX), (seats / 16).min(SURPLUS_CONNECTIONS_MAX));
        let clients = (seats - operators - surplus).min(clients_max);
        let [clients, surplus, operators] =
            [clients, surplus, operators].map(|count| Semaphore::new(count).into());
        Self { access, clients, surplus, operators, last_warning: Mutex::default() }
    }

    /// How many more clients could connect.
    pub fn room(&self) -> usize {
        self.clients.available_permits()
    }

    /// `None` if there is not even room to say so.
    pub fn seat(&self, door: &Door, peer: &mut Peer) -> Option<OwnedSemaphorePermit> {
        let take = |seats: &Arc<Semaphore>| seats.clone().try_acquire_owned().ok();
        let seat = if door.is_http() {
            take(&self.operators)
        } else {
            take(&self.clients).or_else(|| take(&self.surplus).inspect(|_| peer.is_surplus = true))
        };
        if seat.is_none() {
            self.warn(format_args!("dropping a connection from {}: there are too many", peer.remote));
        }
        seat
    }

    pub async fn accept(
        self: Arc<Self>,
        listener: TcpListener,
        encryption: Encryption,
        door_for: impl Fn(&Peer) -> Door,
        serve: impl Fn(Arrival) + Clone + Send + 'static,
    ) {
        loop {
            let (socket, mut peer) = match self.next(&listener).await {
                Ok(accepted) => accepted,
                Err(error) => {
                    self.warn(format_args!("cannot accept a connection: {error}"));
                    tokio::time::sleep(ACCEPT_RETRY_PAUSE).await;
                    continue;
                }
            };
            let door = door_for(&peer);
            let Some(seat) = self.seat(&door, &mut peer) else { continue };
            if let Encryption::Off = encryption {
                serve(Arrival { door, peer, socket: Box::new(socket), seat });
                continue;
            }
            let (reception, encryption, serve) = (self.clone(), encryption.clone(), serve.clone());
            tokio::spawn(async move {
                match encrypt(socket, &encryption, &mut peer).await {
                    Ok(socket) => serve(Arrival { door, peer, socket, seat }),
                    // A port scan or a health check.
                    Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
                    Err(error) => reception.warn(format_args!("TLS with {} failed: {error}", peer.remote)),
                }
            });
        }
    }

    /// A client that is gone already needs no service.
    async fn next(&self, listener: &TcpListener) -> io::Result<(TcpStream, Peer)> {
        loop {
            let (socket, remote) = listener.accept().await?;
            if let Ok(local) = tune(&socket).and(socket.local_addr()) {
                return Ok((socket, self.access.judge(remote, local)));
            }
        }
    }

    /// These come in floods.
    fn warn(&self, text: std::fmt::Arguments<'_>) {
        let mut last = self.last_warning.lock();
        if last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!("{text}");
        }
    }
}

/// Has a socket send at once.
pub fn tune(socket: &TcpStream) -> io::Result<()> {
    // Loopback cannot be congested, but where BBR is the default it is paced all the same, by a timer.
    #[cfg(target_os = "linux")]
    if socket.peer_addr()?.ip().to_canonical().is_loopback() {
        // It works without, only slower.
        let _ = rustix::net::sockopt::set_tcp_congestion(socket, "reno");
    }
    socket.set_nodelay(true)
}

async fn encrypt(socket: TcpStream, encryption: &Encryption, peer: &mut Peer) -> io::Result<Socket> {
    let (mut first, late) = ([0], |_| io::Error::other("the handshake took too long"));
    let tls = match encryption {
        Encryption::Required(tls) => tls,
        Encryption::Offered(tls) => match timeout(HANDSHAKE_TIME, socket.peek(&mut first)).await {
            Ok(Ok(1)) if first == [TLS_FIRST_BYTE] => tls,
            // One that speaks TLS does so at once.
            _ => return Ok(Box::new(socket)),
        },
        Encryption::Off => return Ok(Box::new(socket)),
    };
    peer.is_encrypted = true;
    Ok(Box::new(timeout(HANDSHAKE_TIME, tls.acceptor().accept(socket)).await.map_err(late)??))
}

#[cfg(all(test, target_os = "linux"))]
#[tokio::test]
async fn loopback_is_not_paced() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let socket = TcpStream::connect(listener.local_addr()?).await?;
    tune(&socket)?;
    assert_eq!(rustix::net::sockopt::tcp_congestion(&socket)?, "reno");
    Ok(())
}
