//! There is no login: each request is admitted by itself.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use plaitmq_broker::{Peer, Refusal};

use crate::frame::Request;

pub(crate) fn admit(peer: &Peer, request: &Request<'_>) -> Result<(), Refusal> {
    let Some(access_key) = request.get("AccessKey") else { return peer.admit(b"", b"") };
    // The one account is guest, whose secret is its name.
    if is_signed_with(request, access_key.as_bytes()) {
        peer.admit(access_key.as_bytes(), access_key.as_bytes())
    } else {
        Err(Refusal::Credentials)
    }
}

/// The signature covers the other fields' values in the order of their names, then the body.
fn is_signed_with(request: &Request<'_>, secret: &[u8]) -> bool {
    let mut mac = Hmac::<sha1::Sha1>::new_from_slice(secret).expect("any key length will do");
    for (_, value) in request.fields.iter().filter(|(name, _)| name.0 != "Signature") {
        mac.update(value.0.as_bytes());
    }
    mac.update(request.body);
    let signature = request.get("Signature").and_then(|text| BASE64_STANDARD.decode(text).ok());
    signature.is_some_and(|signature| mac.verify_slice(&signature).is_ok())
}
