//! A connection between two nodes, each of which has proved to the other that it knows the secret.
//!
//! It is `u8 purpose | u8 whether TLS follows`, then frames of `u32 length | postcard value`.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use plaitmq_broker::password::random_key;
use plaitmq_broker::{Socket, Tls, crypto_provider, tune};
use plaitmq_engine::Secret;
use plaitmq_store::FORMAT_VERSION;
use ring::hmac::{self, HMAC_SHA256};
use rustix::net::sockopt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::{NodeId, Settings};

pub(crate) const CONNECT_TIME: Duration = Duration::from_secs(1);
/// Of all that nodes send each other.
const VERSION: (u16, u16) = (1, FORMAT_VERSION);
const GREETING_BYTES_MAX: u32 = 1024;
/// Room for the batch of the largest transactions.
const FRAME_BYTES_MAX: u32 = 2 << 30;
const KEPT_BUFFER_BYTES: usize = 8 << 20;
/// A node that has vanished is noticed after three of these, so that its clients' messages come free.
const KEEPALIVE: Duration = Duration::from_secs(3);
const BINDING_LABEL: &[u8] = b"EXPORTER-plaitmq-cluster";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Consensus = b'R' as isize,
    Client = b'C' as isize,
}

/// The node's own certificate, and whom it trusts to have signed the others'.
#[derive(Clone)]
pub struct LinkTls {
    own: Arc<Tls>,
    connector: TlsConnector,
}

pub(crate) struct Linker {
    node: NodeId,
    secret: hmac::Key,
    tls: Option<LinkTls>,
}

pub(crate) struct Link {
    socket: BufReader<Socket>,
    buffer: Vec<u8>,
    frame_bytes_max: u32,
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    version: (u16, u16),
    node: NodeId,
    /// Stands for the node's cluster, if it has one.
    cluster: Option<Secret>,
    nonce: Secret,
}

impl LinkTls {
    pub fn new(own: Arc<Tls>, authorities: Vec<CertificateDer<'static>>) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        authorities.into_iter().try_for_each(|authority| roots.add(authority))?;
        let config =
            ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions()?;
        Ok(Self {
            own,
            connector: Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into(),
        })
    }
}

impl Linker {
    pub fn new(settings: &Settings) -> Self {
        let secret = hmac::Key::new(HMAC_SHA256, settings.secret.0.as_bytes());
        Self { node: settings.node, secret, tls: settings.tls.clone() }
    }

    pub fn derive(&self, purpose: &str, key: &Secret) -> Secret {
        Secret(hex::encode(hmac::sign(&self.secret, format!("{purpose} {}", key.0).as_bytes())).into())
    }

    /// `key` is that of this node's cluster.
    pub async fn connect(
        &self,
        to: NodeId,
        address: &str,
        purpose: Purpose,
        key: Option<Secret>,
    ) -> Result<Link> {
        let connect = async {
            let mut socket = prepare(TcpStream::connect(address).await?)?;
            socket.write_all(&[purpose as u8, self.tls.is_some().into()]).await?;
            let Some(tls) = &self.tls else {
                return self.greet(Box::new(socket), [0; 32], Some(to), key).await;
            };
            let host = address.rsplit_once(':').map_or(address, |(host, _)| host.trim_matches(['[', ']']));
            let socket = tls
                .connector
                .connect(ServerName::try_from(host.to_owned())?, socket)
                .await
                .context("TLS failed")?;
            let binding = socket.get_ref().1.export_keying_material([0; 32], BINDING_LABEL, None)?;
            self.greet(Box::new(socket), binding, Some(to), key).await
        };
        timeout(CONNECT_TIME, connect).await.map_err(|_| anyhow!("it does not answer"))?
    }

    /// Its purpose has been read.
    pub async fn accept(&self, socket: TcpStream, key: Option<Secret>) -> Result<Link> {
        let mut socket = prepare(socket)?;
        match (socket.read_u8().await? != 0, &self.tls) {
            (false, None) => self.greet(Box::new(socket), [0; 32], None, key).await,
            (true, Some(tls)) => {
                let socket = tls.own.acceptor().accept(socket).await.context("TLS failed")?;
                let binding = socket.get_ref().1.export_keying_material([0; 32], BINDING_LABEL, None)?;
                self.greet(Box::new(socket), binding, None, key).await
            }
            _ => bail!("only one of the two nodes has --cluster-tls-ca"),
        }
    }

    /// The caller, who knows whom it has `called`, proves itself first. So a stranger who calls learns
    /// nothing from which to guess the secret. `binding` ties the proofs to this very TLS session.
    async fn greet(
        &self,
        socket: Socket,
        binding: [u8; 32],
        called: Option<NodeId>,
        key: Option<Secret>,
    ) -> Result<Link> {
        let mut link =
            Link { socket: BufReader::new(socket), buffer: Vec::new(), frame_bytes_max: GREETING_BYTES_MAX };
        let cluster = key.map(|key| self.derive("cluster", &key));
        let ours = Greeting { version: VERSION, node: self.node, cluster, nonce: random_key() };
        link.send(&ours).await?;
        let theirs: Greeting = link.receive().await?;
        let signed = |prover: &Greeting, verifier: &Greeting, is_caller: bool| {
            postcard::to_stdvec(&(prover, verifier, is_caller, binding)).expect("a greeting serializes")
        };
        let proof = hmac::sign(&self.secret, &signed(&ours, &theirs, called.is_some()));
        if called.is_some() {
            link.send(&proof.as_ref()).await?;
        }
        let their_proof: Vec<u8> = link.receive().await?;
        let is_proved =
            hmac::verify(&self.secret, &signed(&theirs, &ours, called.is_none()), &their_proof).is_ok();
        if called.is_none() {
            link.send(&if is_proved { proof.as_ref() } else { &[] }).await?;
        }
        ensure!(is_proved, "the two nodes have different values of PLAITMQ_CLUSTER_SECRET");
        ensure!(
            theirs.version == VERSION,
            "node {} runs a plaitmq that cannot work with this one",
            theirs.node
        );
        ensure!(called.is_none_or(|called| called == theirs.node), "it is node {}", theirs.node);
        let clusters = ours.cluster.zip(theirs.cluster);
        ensure!(
            clusters.is_none_or(|(ours, theirs)| ours == theirs),
            "node {} belongs to another cluster",
            theirs.node
        );
        Ok(Link { frame_bytes_max: FRAME_BYTES_MAX, ..link })
    }
}

impl Link {
    pub async fn send(&mut self, value: &impl Serialize) -> Result<()> {
        self.buffer.clear();
        self.buffer.extend_from_slice(&[0; 4]);
        postcard::to_io(value, &mut self.buffer)?;
        let length = u32::try_from(self.buffer.len() - 4)?;
        self.buffer[..4].copy_from_slice(&length.to_le_bytes());
        self.socket.write_all(&self.buffer).await?;
        Ok(self.socket.flush().await?)
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.buffer.clear();
        self.buffer.shrink_to(KEPT_BUFFER_BYTES);
        let length = self.socket.read_u32_le().await?;
        ensure!(length <= self.frame_bytes_max, "the other end is no plaitmq node");
        self.buffer.reserve(length as usize);
        let mut frame = (&mut self.socket).take(length.into());
        while self.buffer.len() < length as usize {
            if frame.read_buf(&mut self.buffer).await? == 0 {
                bail!(io::Error::from(io::ErrorKind::UnexpectedEof));
            }
        }
        postcard::from_bytes(&self.buffer).context("the other end is no plaitmq node")
    }

    /// For a client's own bytes.
    pub fn into_socket(self) -> Socket {
        if self.socket.buffer().is_empty() { self.socket.into_inner() } else { Box::new(self.socket) }
    }
}

fn prepare(socket: TcpStream) -> io::Result<TcpStream> {
    tune(&socket)?;
    sockopt::set_socket_keepalive(&socket, true)?;
    sockopt::set_tcp_keepidle(&socket, KEEPALIVE)?;
    sockopt::set_tcp_keepintvl(&socket, KEEPALIVE)?;
    sockopt::set_tcp_keepcnt(&socket, 2)?;
    Ok(socket)
}
