//! Who may come in.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ipnet::IpNet;

const GUEST: &str = "guest";

#[derive(Debug)]
pub struct Access {
    /// The address that the listeners are bound to.
    pub bind: IpAddr,
    pub anonymous_networks: Vec<IpNet>,
}

/// The two ends of a connection.
#[derive(Clone, Debug)]
pub struct Peer {
    pub remote: SocketAddr,
    pub local: SocketAddr,
    access: Arc<Access>,
}

/// The texts are short, since AMQP has only 255 bytes for them.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "clients without credentials are not let in from {0}, as the broker listens beyond loopback; to trust them, start it with --allow-anonymous {net}",
        net = IpNet::from(*.0)
    )]
    Anonymous(IpAddr),
    #[error(
        "unknown user or wrong password; this broker has no users, so connect as guest/guest or without credentials"
    )]
    Credentials,
}

impl Peer {
    pub fn new(remote: SocketAddr, local: SocketAddr, access: Arc<Access>) -> Self {
        // A listener on `::` sees IPv4 clients under mapped addresses.
        let canonical = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
        Self { remote: canonical(remote), local: canonical(local), access }
    }

    /// Absent credentials are empty.
    pub fn admit(&self, user: &[u8], password: &[u8]) -> Result<(), Refusal> {
        if ![&b""[..], GUEST.as_bytes()].iter().any(|name| (user, password) == (name, name)) {
            return Err(Refusal::Credentials);
        }
        let ip = self.remote.ip();
        if self.access.trusts(ip) { Ok(()) } else { Err(Refusal::Anonymous(ip)) }
    }
}

impl Access {
    /// A loopback address alone proves nothing: a local proxy may be relaying for anyone.
    pub fn trusts(&self, ip: IpAddr) -> bool {
        self.bind.is_loopback() || self.anonymous_networks.iter().any(|net| net.contains(&ip.to_canonical()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peer(remote: &str, bind: &str, networks: &[&str]) -> Peer {
        let anonymous_networks = networks.iter().map(|net| net.parse().unwrap()).collect();
        let remote = SocketAddr::new(remote.parse().unwrap(), 1);
        Peer::new(remote, remote, Arc::new(Access { bind: bind.parse().unwrap(), anonymous_networks }))
    }

    #[test]
    fn loopback_admits_only_guest_and_nobody() {
        let peer = peer("127.0.0.1", "127.0.0.1", &[]);
        assert_eq!(peer.admit(b"", b""), Ok(()));
        assert_eq!(peer.admit(b"guest", b"guest"), Ok(()));
        assert_eq!(peer.admit(b"guest", b""), Err(Refusal::Credentials));
        assert_eq!(peer.admit(b"admin", b"admin"), Err(Refusal::Credentials));
    }

    #[test]
    fn an_open_listener_admits_only_named_networks() {
        assert!(peer("127.0.0.1", "0.0.0.0", &[]).admit(b"", b"").is_err());
        assert!(peer("192.0.2.7", "0.0.0.0", &["198.51.100.0/24"]).admit(b"", b"").is_err());
        assert_eq!(peer("::ffff:192.0.2.7", "::", &["192.0.2.0/24"]).admit(b"", b""), Ok(()));
    }
}
