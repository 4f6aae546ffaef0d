use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

use crate::shared::Shared;
use crate::{Access, Peer, Session, connection};

/// Out of file descriptors, say: connections that end will free some.
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(250);

pub(crate) async fn accept<S: Session>(
    listener: TcpListener,
    shared: Arc<Shared>,
    access: Arc<Access>,
    new_session: impl Fn(Peer) -> S,
) {
    loop {
        match listener.accept().await {
            // A client that is gone already needs no service.
            Ok((socket, _)) => {
                if let Ok(peer) = prepare(&socket, &access) {
                    tokio::spawn(connection::serve(socket, peer.remote, shared.clone(), new_session(peer)));
                }
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection for {}: {error}", S::PROTOCOL);
                tokio::time::sleep(ACCEPT_RETRY_PAUSE).await;
            }
        }
    }
}

fn prepare(socket: &TcpStream, access: &Arc<Access>) -> io::Result<Peer> {
    socket.set_nodelay(true)?;
    Ok(Peer::new(socket.peer_addr()?, socket.local_addr()?, access.clone()))
}
