//! The format of messages that an operator writes or edits: a [`View`] as it is.

use serde::{Deserialize, Serialize};

use crate::{Body, Name, Reader, Unconvertible, Value, View};

#[derive(Serialize, Deserialize)]
enum Kind {
    Text,
    Bytes,
    Structure,
    JavaObject,
}

type Headers<'a> = (Kind, Vec<(Name<'a>, Value<'a>)>);

pub(crate) static READER: Reader = Reader {
    properties: |message, visit| {
        let (_, properties) = headers(message.headers);
        properties.into_iter().for_each(|(name, value)| visit(name, &|| value.clone()));
    },
    body: |message| {
        Ok(match headers(message.headers).0 {
            Kind::Text => Body::Text(String::from_utf8_lossy(message.body)),
            Kind::Bytes => Body::Bytes(message.body.into()),
            Kind::JavaObject => Body::JavaObject(message.body.into()),
            Kind::Structure => Body::Structure(
                serde_json::from_slice(message.body).map_err(|error| Unconvertible(error.to_string()))?,
            ),
        })
    },
    accepts: |headers| serde_json::from_slice::<Headers<'_>>(headers).is_ok(),
};

fn headers(encoded: &[u8]) -> Headers<'static> {
    serde_json::from_slice(encoded).expect("stored headers were checked")
}

impl View<'_> {
    /// The headers and the body of a message in [`crate::Format::Neutral`]. They are JSON, whose
    /// parser bounds the nesting of what is imported.
    pub fn encode(&self) -> Result<(Vec<u8>, Vec<u8>), Unconvertible> {
        let (kind, body) = match &self.body {
            Body::Text(text) => (Kind::Text, text.as_bytes().into()),
            Body::Bytes(bytes) => (Kind::Bytes, bytes.to_vec()),
            Body::JavaObject(bytes) => (Kind::JavaObject, bytes.to_vec()),
            Body::Structure(value) => {
                (Kind::Structure, serde_json::to_vec(value).expect("a value serializes"))
            }
        };
        let headers = serde_json::to_vec(&(kind, &self.properties)).expect("properties serialize");
        if !(READER.accepts)(&headers) {
            return Err(Unconvertible("a property is nested too deeply, or is not a finite number".into()));
        }
        Ok((headers, body))
    }
}
