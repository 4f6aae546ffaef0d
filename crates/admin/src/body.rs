//! A body as a person would read it.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::bufread::{GzDecoder, ZlibDecoder};
use plaitmq_message::{Body, Message, Name, Readers, Unconvertible, inflate};
use serde_json::{Value, json};

const JAVA_MAGIC: [u8; 4] = [0xAC, 0xED, 0, 5];
const SUMMARY_BYTES_MAX: usize = 200;

pub(crate) enum Readable<'a> {
    Text(Cow<'a, str>),
    Map(Value),
    JavaObject {
        summary: String,
        value: Value,
    },
    Bytes(Cow<'a, [u8]>),
    /// With the reason.
    Unreadable(String),
}

impl<'a> Readable<'a> {
    /// Unlike a consumer of another protocol, a person is shown text wherever the bytes are text.
    pub fn of(message: &Message<'a>, readers: &Readers) -> Self {
        let bytes = match (readers.of(message.format).body)(message) {
            Ok(Body::Text(text)) => return Self::Text(text),
            Ok(Body::Structure(value)) => return Self::Map(value.to_json()),
            Ok(Body::Bytes(bytes) | Body::JavaObject(bytes)) => decompress(bytes, message, readers),
            Err(reason) => Err(reason),
        };
        match bytes {
            Err(reason) => Self::Unreadable(reason.0),
            Ok(bytes) if bytes.starts_with(&JAVA_MAGIC) => match plaitmq_java_object::decode(&bytes) {
                Ok(object) => Self::JavaObject { summary: object.summary(), value: object.to_json() },
                Err(error) => Self::Unreadable(format!("its Java object cannot be read: {error}")),
            },
            Ok(bytes) if bytes.contains(&0) || str::from_utf8(&bytes).is_err() => Self::Bytes(bytes),
            Ok(Cow::Borrowed(bytes)) => Self::Text(String::from_utf8_lossy(bytes)),
            Ok(bytes) => Self::Text(String::from_utf8_lossy(&bytes).into_owned().into()),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::Map(_) => "map",
            Self::JavaObject { .. } => "java-object",
            Self::Bytes(_) => "bytes",
            Self::Unreadable(_) => "unreadable",
        }
    }

    pub fn summary(&self) -> String {
        let cut = |text: &str| {
            let start = &text[..text.floor_char_boundary(SUMMARY_BYTES_MAX)];
            start.split_whitespace().collect::<Vec<_>>().join(" ")
                + if start.len() < text.len() { "…" } else { "" }
        };
        match self {
            Self::Text(text) => cut(text),
            Self::Map(value) => cut(&value.to_string()),
            Self::JavaObject { summary, .. } => summary.clone(),
            Self::Bytes(bytes) => format!("({} bytes)", bytes.len()),
            Self::Unreadable(reason) => format!("({reason})"),
        }
    }

    /// What a search by text looks in.
    pub fn searchable(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Text(text) => text.as_bytes().into(),
            Self::Bytes(bytes) => Cow::Borrowed(bytes),
            Self::Map(value) => value.to_string().into_bytes().into(),
            Self::JavaObject { summary, value } => format!("{summary}\n{value}").into_bytes().into(),
            Self::Unreadable(_) => Cow::Borrowed(&[]),
        }
    }

    /// With whether it had to be cut. What cannot be read is given as it is stored.
    pub fn into_json(self, message: &Message<'_>, bytes_max: usize) -> (Value, bool) {
        let base64 = |bytes: &[u8]| {
            (
                json!({ "base64": BASE64_STANDARD.encode(&bytes[..bytes.len().min(bytes_max)]) }),
                bytes.len() > bytes_max,
            )
        };
        match self {
            Self::Text(text) => (text[..text.floor_char_boundary(bytes_max)].into(), text.len() > bytes_max),
            Self::Map(value) | Self::JavaObject { value, .. } if value.to_string().len() > bytes_max => {
                (Value::Null, true)
            }
            Self::Map(value) | Self::JavaObject { value, .. } => (value, false),
            Self::Bytes(bytes) => base64(&bytes),
            Self::Unreadable(_) => base64(message.body),
        }
    }
}

/// Spring writes the charset after a colon.
fn decompress<'a>(
    bytes: Cow<'a, [u8]>,
    message: &Message<'_>,
    readers: &Readers,
) -> Result<Cow<'a, [u8]>, Unconvertible> {
    let encoding = readers.property(message, &Name::ContentEncoding);
    match encoding.as_ref().and_then(|encoding| encoding.text()?.split([':', ',']).next()) {
        Some("gzip") => inflate(GzDecoder::new(&*bytes)).map(Cow::Owned),
        Some("deflate") => inflate(ZlibDecoder::new(&*bytes)).map(Cow::Owned),
        _ => Ok(bytes),
    }
}
