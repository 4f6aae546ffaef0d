//! A JMS client id belongs to one connection at a time.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::codec::JavaString;

/// What all the connections of one broker share.
pub struct ClientIds {
    /// XA compares it to tell whether two connections lead to the same broker.
    pub(crate) broker_id: String,
    claims: Mutex<HashMap<Vec<u8>, Holder>>,
}

/// A connection's id, and its claim.
type Holder = (Vec<u8>, Weak<Claim>);

/// Holds a client id until it is dropped.
pub(crate) struct Claim {
    ids: Arc<ClientIds>,
    client_id: Vec<u8>,
}

impl ClientIds {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            broker_id: format!("ID:plaitmq-{:016x}", fastrand::u64(..)),
            claims: Mutex::default(),
        })
    }

    /// A connection that returns over a new link, as `failover:` makes it, shares its old claim.
    pub(crate) fn claim(
        self: &Arc<Self>,
        client_id: JavaString<'_>,
        connection_id: JavaString<'_>,
    ) -> Option<Arc<Claim>> {
        let mut claims = self.claims.lock();
        if let Some((holder, claim)) = claims.get(client_id).filter(|(_, claim)| claim.strong_count() > 0) {
            if holder != connection_id {
                return None;
            }
            if let Some(claim) = claim.upgrade() {
                return Some(claim);
            }
        }
        let claim = Arc::new(Claim { ids: self.clone(), client_id: client_id.into() });
        claims.insert(client_id.into(), (connection_id.into(), Arc::downgrade(&claim)));
        Some(claim)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut claims = self.ids.claims.lock();
        if claims.get(&self.client_id).is_some_and(|(_, claim)| claim.strong_count() == 0) {
            claims.remove(&self.client_id);
        }
    }
}
