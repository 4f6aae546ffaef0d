//! The neutral view. Each protocol has one reader into it and one writer from it, so a message
//! crosses between any two, and selectors and operators see every message alike.

use std::borrow::Cow;
use std::io::Read;

use crate::{BODY_BYTES_MAX, Format, Message, Name, Value};

pub const JAVA_OBJECT_TYPE: &str = "application/x-java-serialized-object";
pub const JSON_TYPE: &str = "application/json";

/// Is shown each property, and makes only the values that it wants.
pub type Visitor<'v, 'a> = &'v mut dyn FnMut(Name<'a>, &dyn Fn() -> Value<'a>);

/// How to read the messages of one [`Format`].
#[derive(Clone, Copy)]
pub struct Reader {
    pub properties: for<'v, 'a> fn(&Message<'a>, Visitor<'v, 'a>),
    pub body: for<'a> fn(&Message<'a>) -> Result<Body<'a>, Unconvertible>,
    /// Whether headers from outside are fit for the other two, and for delivery.
    pub accepts: fn(&[u8]) -> bool,
}

#[derive(Clone, Copy)]
pub struct Readers {
    pub amqp: Reader,
    pub openwire: Reader,
    pub rocketmq: Reader,
    /// The properties that a JMS consumer finds on a dead letter of another protocol.
    pub jms_dead_letter: for<'v, 'a> fn(&Message<'a>, Visitor<'v, 'a>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body<'a> {
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// A JMS map, or the values of a JMS stream.
    Structure(Value<'a>),
    JavaObject(Cow<'a, [u8]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct View<'a> {
    pub properties: Vec<(Name<'a>, Value<'a>)>,
    pub body: Body<'a>,
}

/// Why a message cannot be read, or cannot be written in some protocol.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unconvertible(pub String);

impl Readers {
    /// Reads only what [`View::encode`] wrote, and takes any other message for plain bytes.
    pub const NONE: Self = {
        let reader = Reader {
            properties: |_, _| {},
            body: |message| Ok(Body::Bytes(message.body.into())),
            accepts: |_| false,
        };
        Self { amqp: reader, openwire: reader, rocketmq: reader, jms_dead_letter: |_, _| {} }
    };

    #[inline]
    pub fn of(&self, format: Format) -> &Reader {
        match format {
            Format::Amqp => &self.amqp,
            Format::OpenWire => &self.openwire,
            Format::RocketMq => &self.rocketmq,
            Format::Neutral => &crate::neutral::READER,
        }
    }

    #[inline]
    pub fn visit<'a>(&self, message: &Message<'a>, visitor: Visitor<'_, 'a>) {
        (self.of(message.format).properties)(message, visitor);
    }

    pub fn properties<'a>(&self, message: &Message<'a>) -> Vec<(Name<'a>, Value<'a>)> {
        let mut properties = Vec::with_capacity(8);
        self.visit(message, &mut |name, value| properties.push((name, value())));
        properties
    }

    pub fn property<'a>(&self, message: &Message<'a>, wanted: &Name<'_>) -> Option<Value<'a>> {
        let mut found = None;
        self.visit(message, &mut |name, value| {
            if name == *wanted {
                found = Some(value());
            }
        });
        found
    }

    pub fn view<'a>(&self, message: &Message<'a>) -> Result<View<'a>, Unconvertible> {
        Ok(View { properties: self.properties(message), body: (self.of(message.format).body)(message)? })
    }
}

impl<'a> View<'a> {
    pub fn get(&self, name: &Name<'_>) -> Option<&Value<'a>> {
        self.properties.iter().find(|(found, _)| found == name).map(|(_, value)| value)
    }

    pub fn text(&self, name: &Name<'_>) -> Option<&str> {
        self.get(name)?.text()
    }

    pub fn headers(&self) -> impl Iterator<Item = (&str, &Value<'a>)> {
        self.properties.iter().filter_map(|(name, value)| match name {
            Name::Header(name) => Some((&**name, value)),
            _ => None,
        })
    }

    /// For a protocol whose bodies are all bytes: those, and the content type that explains them.
    pub fn bytes(&self) -> (Cow<'_, [u8]>, Option<&str>) {
        let (bytes, implied_type) = match &self.body {
            Body::Text(text) => (text.as_bytes().into(), Some("text/plain")),
            Body::Bytes(bytes) => (Cow::Borrowed(&**bytes), None),
            Body::Structure(value) => (value.to_string().into_bytes().into(), Some(JSON_TYPE)),
            Body::JavaObject(bytes) => (Cow::Borrowed(&**bytes), Some(JAVA_OBJECT_TYPE)),
        };
        (bytes, self.text(&Name::ContentType).or(implied_type))
    }
}

impl<'a> Body<'a> {
    /// The other way round from [`View::bytes`]. Only what says that it is UTF-8 text, and is, is text.
    pub fn from_bytes(bytes: Cow<'a, [u8]>, content_type: Option<&str>, encoding: Option<&str>) -> Self {
        let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
        let (essence, parameters) = content_type.split_once(';').unwrap_or((&content_type, ""));
        let charset = parameters.split_once("charset=").and_then(|(_, rest)| rest.split(';').next());
        let is_plain = [encoding, charset].into_iter().flatten().all(|name| {
            let name = name.trim_matches([' ', '"']);
            ["utf-8", "utf8", "us-ascii", "identity", ""].iter().any(|plain| name.eq_ignore_ascii_case(plain))
        });
        let essence = essence.trim();
        let is_text =
            essence.starts_with("text/") || ["json", "xml"].iter().any(|end| essence.ends_with(end));
        match bytes {
            bytes if is_plain && essence == JAVA_OBJECT_TYPE => Self::JavaObject(bytes),
            bytes if !(is_plain && is_text) => Self::Bytes(bytes),
            Cow::Borrowed(bytes) => {
                str::from_utf8(bytes).map_or(Self::Bytes(bytes.into()), |text| Self::Text(text.into()))
            }
            Cow::Owned(bytes) => match String::from_utf8(bytes) {
                Ok(text) => Self::Text(text.into()),
                Err(error) => Self::Bytes(error.into_bytes().into()),
            },
        }
    }
}

/// Reads a decompressor to its end, unless that is beyond the largest body.
pub fn inflate(decompressor: impl Read) -> Result<Vec<u8>, Unconvertible> {
    let mut bytes = Vec::new();
    match decompressor.take(BODY_BYTES_MAX as u64 + 1).read_to_end(&mut bytes) {
        Ok(length) if length <= BODY_BYTES_MAX => Ok(bytes),
        Ok(_) => Err(Unconvertible(format!("its body decompresses to more than {BODY_BYTES_MAX} bytes"))),
        Err(error) => Err(Unconvertible(format!("its body does not decompress: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_declared_and_valid_utf8_is_text() {
        let is_text = |bytes: &[u8], content_type, encoding| {
            matches!(Body::from_bytes(bytes.into(), content_type, encoding), Body::Text(_))
        };
        assert!(is_text("é".as_bytes(), Some("Text/Plain; charset=\"UTF-8\""), None));
        assert!(is_text(b"{}", Some("application/problem+json"), Some("UTF-8")));
        assert!(!is_text(b"a", None, None));
        assert!(!is_text(b"a", Some("text/plain"), Some("gzip")));
        assert!(!is_text(b"a\0", Some("text/plain;charset=utf-16le"), None));
        assert!(!is_text(b"\xff", Some("text/plain"), None));
    }
}
