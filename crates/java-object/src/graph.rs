//! A stream's objects as written. Names and text are still modified UTF-8.

use std::rc::Rc;

pub(crate) struct Graph<'a> {
    pub(crate) nodes: Vec<Node<'a>>,
    pub(crate) roots: Vec<Value<'a>>,
    pub(crate) truncated: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Primitive(Primitive, &'a [u8]),
    /// Bytes from `writeObject` or `writeExternal`.
    Block(&'a [u8]),
    Node(usize),
    Truncated,
}

pub(crate) enum Node<'a> {
    /// Has a handle, but has not been read to its end.
    Unfinished,
    Text(&'a [u8]),
    Class(Rc<Class<'a>>),
    Enum(Value<'a>),
    Primitives(Primitive, &'a [u8]),
    Array(Vec<Value<'a>>),
    Instance(Instance<'a>),
}

pub(crate) struct Class<'a> {
    /// For a proxy, the name of its first interface.
    pub(crate) name: &'a [u8],
    pub(crate) flags: u8,
    /// A field that is not primitive holds an object.
    pub(crate) fields: Vec<(&'a [u8], Option<Primitive>)>,
    pub(crate) superclass: Option<usize>,
}

/// The parts of all the classes of an object, superclass first.
#[derive(Default)]
pub(crate) struct Instance<'a> {
    pub(crate) class: &'a [u8],
    pub(crate) fields: Vec<(&'a [u8], Value<'a>)>,
    /// What the classes wrote themselves.
    pub(crate) data: Vec<Value<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Primitive {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
}

impl Primitive {
    pub(crate) fn from_code(code: u8) -> Option<Self> {
        Some(match code {
            b'Z' => Self::Boolean,
            b'B' => Self::Byte,
            b'C' => Self::Char,
            b'S' => Self::Short,
            b'I' => Self::Int,
            b'J' => Self::Long,
            b'F' => Self::Float,
            b'D' => Self::Double,
            _ => return None,
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Byte => "byte",
            Self::Char => "char",
            Self::Short => "short",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
        }
    }

    pub(crate) fn width(self) -> usize {
        match self {
            Self::Boolean | Self::Byte => 1,
            Self::Char | Self::Short => 2,
            Self::Int | Self::Float => 4,
            Self::Long | Self::Double => 8,
        }
    }
}

impl<'a> Graph<'a> {
    pub(crate) fn node(&self, value: Value<'_>) -> Option<&Node<'a>> {
        if let Value::Node(index) = value { self.nodes.get(index) } else { None }
    }
}

impl<'a> Instance<'a> {
    /// Only for the JDK's classes. They have few fields, so the search is cut short.
    pub(crate) fn field(&self, name: &str) -> Option<Value<'a>> {
        self.fields.iter().take(16).find(|(own, _)| *own == name.as_bytes()).map(|(_, value)| *value)
    }

    pub(crate) fn integer(&self, name: &str) -> Option<i64> {
        if let Value::Primitive(_, bytes) = self.field(name)? { Some(signed(bytes)) } else { None }
    }
}

/// A big-endian two's-complement number of at most eight bytes.
pub(crate) fn signed(bytes: &[u8]) -> i64 {
    let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
    bytes.iter().fold(sign, |value, byte| value << 8 | i64::from(*byte))
}
