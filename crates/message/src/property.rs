//! A message's properties in terms that belong to no protocol.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::Message;

/// Shows each property of a message, whatever its format.
pub type PropertyReader = for<'a> fn(&Message<'a>, &mut dyn FnMut(Name<'a>, Value<'a>));

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Name<'a> {
    /// One that the application chose.
    Header(Cow<'a, str>),
    MessageId,
    CorrelationId,
    Timestamp,
}

/// Numbers are equal by value, whatever their width on the wire.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Value<'a> {
    Void,
    Boolean(bool),
    Integer(i64),
    /// The bits of an `f64`.
    Float(u64),
    /// Usually, but not always, UTF-8.
    Text(Cow<'a, [u8]>),
    /// Any other type, in its protocol's encoding.
    Opaque(Cow<'a, [u8]>),
}

impl Value<'_> {
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Void => Value::Void,
            Self::Boolean(value) => Value::Boolean(value),
            Self::Integer(value) => Value::Integer(value),
            Self::Float(bits) => Value::Float(bits),
            Self::Text(bytes) => Value::Text(bytes.into_owned().into()),
            Self::Opaque(bytes) => Value::Opaque(bytes.into_owned().into()),
        }
    }
}
