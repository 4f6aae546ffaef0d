//! Field tables in message headers, read in place so that they keep their order and their types.

use amq_protocol::types::MAX_FIELD_NESTING;
use bytes::Buf;
use plaitmq_broker::wire::{Take, with_u32_length};
use plaitmq_message::Value;

use crate::exception::{Code, Result};

/// A value's tag, and its bytes without their length.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub tag: u8,
    pub bytes: &'a [u8],
}

impl<'a> Field<'a> {
    pub fn take(input: &mut &'a [u8]) -> Result<Self> {
        let tag = input.try_get_u8()?;
        let bytes = match tag {
            b'V' => &[],
            b't' | b'b' | b'B' => input.take_slice(1)?,
            b's' | b'u' => input.take_slice(2)?,
            b'I' | b'i' | b'f' => input.take_slice(4)?,
            b'D' => input.take_slice(5)?,
            b'l' | b'L' | b'd' | b'T' => input.take_slice(8)?,
            b'S' | b'x' | b'A' | b'F' => input.take_u32_slice()?,
            _ => return Err(Code::InternalError.because(format!("unknown field type {:?}", char::from(tag)))),
        };
        Ok(Self { tag, bytes })
    }

    pub fn from_text(text: &'a str) -> Self {
        Self { tag: b'S', bytes: text.as_bytes() }
    }

    pub fn value(self) -> Value<'a> {
        let mut bytes = self.bytes;
        match self.tag {
            b'V' => Value::Void,
            b't' => Value::Boolean(bytes[0] != 0),
            b'b' | b's' | b'I' | b'l' | b'L' => Value::Integer(bytes.get_int(bytes.len())),
            b'B' | b'u' | b'i' => Value::Integer(bytes.get_uint(bytes.len()) as i64),
            b'f' => Value::Float(f64::from(bytes.get_f32()).to_bits()),
            b'd' => Value::Float(bytes.get_u64()),
            b'S' | b'x' => Value::Text(bytes.into()),
            _ => Value::Opaque(bytes.into()),
        }
    }

    pub fn boolean(self) -> Option<bool> {
        if let Value::Boolean(value) = self.value() { Some(value) } else { None }
    }

    pub fn integer(self) -> Option<i64> {
        if let Value::Integer(value) = self.value() { Some(value) } else { None }
    }

    pub fn text(self) -> Option<&'a str> {
        str::from_utf8(self.bytes).ok().filter(|_| self.tag == b'S')
    }

    /// An array's items.
    pub fn items(mut self) -> Option<impl Iterator<Item = Self>> {
        (self.tag == b'A').then(|| {
            std::iter::from_fn(move || (!self.bytes.is_empty()).then(|| Self::take(&mut self.bytes).ok())?)
        })
    }

    /// As RabbitMQ's errors name it.
    pub fn type_name(self) -> &'static str {
        match self.tag {
            b't' => "bool",
            b'b' => "byte",
            b'B' => "unsignedbyte",
            b's' => "short",
            b'u' => "unsignedshort",
            b'I' => "signedint",
            b'i' => "unsignedint",
            b'l' | b'L' => "long",
            b'f' => "float",
            b'd' => "double",
            b'D' => "decimal",
            b'S' => "longstr",
            b'x' => "binary",
            b'A' => "array",
            b'T' => "timestamp",
            b'F' => "table",
            _ => "void",
        }
    }

    pub fn put(self, buffer: &mut Vec<u8>) {
        if matches!(self.tag, b'S' | b'x' | b'A' | b'F') {
            put_nested(buffer, self.tag, |buffer| buffer.extend_from_slice(self.bytes));
        } else {
            buffer.push(self.tag);
            buffer.extend_from_slice(self.bytes);
        }
    }
}

/// A value of one of the types that have a length.
pub(crate) fn put_nested(buffer: &mut Vec<u8>, tag: u8, content: impl FnOnce(&mut Vec<u8>)) {
    buffer.push(tag);
    with_u32_length(buffer, content);
}

/// The entries of a table that is known to be good.
pub(crate) fn entries(mut table: &[u8]) -> impl Iterator<Item = (&[u8], Field<'_>)> {
    std::iter::from_fn(move || Some((table.take_u8_slice().ok()?, Field::take(&mut table).ok()?)))
}

pub(crate) fn find<'a>(table: &'a [u8], name: &[u8]) -> Option<Field<'a>> {
    entries(table).find(|(found, _)| *found == name).map(|(_, field)| field)
}

pub(crate) fn without(table: &[u8], is_dropped: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut kept = Vec::with_capacity(table.len());
    entries(table)
        .filter(|(name, _)| !is_dropped(name))
        .for_each(|(name, field)| TableWriter(&mut kept).field(name, field));
    kept
}

/// Appends entries, in only those types that the oldest Java client reads.
pub(crate) struct TableWriter<'a>(pub &'a mut Vec<u8>);

impl TableWriter<'_> {
    pub fn field(&mut self, name: &[u8], field: Field<'_>) {
        self.name(name);
        field.put(self.0);
    }

    pub fn long(&mut self, name: &str, value: i64) {
        self.field(name.as_bytes(), Field { tag: b'l', bytes: &value.to_be_bytes() });
    }

    pub fn text(&mut self, name: &str, text: &str) {
        self.field(name.as_bytes(), Field::from_text(text));
    }

    pub fn array(&mut self, name: &[u8], items: impl FnOnce(&mut Vec<u8>)) {
        self.name(name);
        put_nested(self.0, b'A', items);
    }

    fn name(&mut self, name: &[u8]) {
        self.0.push(name.len() as u8);
        self.0.extend_from_slice(name);
    }
}

/// Checks a table's entries, so that no consumer is sent what it cannot read. It also rewrites `L`
/// as `l`: py-amqp writes the first, and the Java, Go and Node clients read only the second.
pub(crate) fn normalize(table: &mut [u8]) -> Result<()> {
    normalize_fields(table, true, 1)
}

fn normalize_fields(bytes: &mut [u8], has_names: bool, depth: usize) -> Result<()> {
    if depth > MAX_FIELD_NESTING {
        return Err(
            Code::SyntaxError.because(format!("headers are nested more than {MAX_FIELD_NESTING} deep"))
        );
    }
    let mut next = 0;
    while next < bytes.len() {
        let mut rest = &bytes[next..];
        if has_names {
            rest.take_u8_slice()?;
        }
        let tag_offset = bytes.len() - rest.len();
        let field = Field::take(&mut rest)?;
        next = bytes.len() - rest.len();
        let (tag, value) = (field.tag, next - field.bytes.len()..next);
        match tag {
            b'L' => bytes[tag_offset] = b'l',
            b'A' | b'F' => normalize_fields(&mut bytes[value], tag == b'F', depth + 1)?,
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_integers_are_rewritten_at_any_depth() {
        let mut table = *b"\x01LA\0\0\0\x09LLLLLLLLL";
        normalize(&mut table).unwrap();
        assert_eq!(&table, b"\x01LA\0\0\0\x09lLLLLLLLL");
    }

    #[test]
    fn a_value_may_not_run_past_its_table() {
        assert!(normalize(&mut b"\x01aS\0\0\0\x02x".to_owned()).is_err());
    }
}
