//! Field tables in message headers, read in place so that they keep their order and their types.

use amq_protocol::types::MAX_FIELD_NESTING;
use bytes::Buf;
use plaitmq_broker::wire::{Take, with_u32_length};
use plaitmq_message::{Unconvertible, Value};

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
            b't' => Value::Boolean(bytes[0] != 0),
            b'b' => Value::Byte(bytes.get_i8()),
            b'B' => Value::Short(bytes.get_u8().into()),
            b's' => Value::Short(bytes.get_i16()),
            b'u' => Value::Int(bytes.get_u16().into()),
            b'I' => Value::Int(bytes.get_i32()),
            b'i' => Value::Long(bytes.get_u32().into()),
            b'l' | b'L' => Value::Long(bytes.get_i64()),
            b'f' => Value::Float(bytes.get_f32()),
            b'd' => Value::Double(bytes.get_f64()),
            b'D' => Value::Decimal { scale: bytes.get_u8(), digits: bytes.get_i32() },
            b'T' => Value::Seconds(bytes.get_i64()),
            b'S' | b'x' => self.text().map_or(Value::Bytes(bytes.into()), |text| Value::Text(text.into())),
            b'A' => Value::List(self.items().into_iter().flatten().map(Self::value).collect()),
            b'F' => Value::Map(
                entries(bytes).map(|(name, field)| (String::from_utf8_lossy(name), field.value())).collect(),
            ),
            _ => Value::Void,
        }
    }

    pub fn boolean(self) -> Option<bool> {
        if let Value::Boolean(value) = self.value() { Some(value) } else { None }
    }

    pub fn integer(self) -> Option<i64> {
        self.value().integer()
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
pub(crate) fn put_nested<T>(buffer: &mut Vec<u8>, tag: u8, content: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    buffer.push(tag);
    with_u32_length(buffer, content)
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

    pub fn value(&mut self, name: &str, value: &Value<'_>) -> std::result::Result<(), Unconvertible> {
        self.name(short_string("the name of a header", name)?);
        put_value(self.0, value)
    }

    fn name(&mut self, name: &[u8]) {
        self.0.push(name.len() as u8);
        self.0.extend_from_slice(name);
    }
}

pub(crate) fn short_string<'a>(what: &str, text: &'a str) -> std::result::Result<&'a [u8], Unconvertible> {
    match text.len() {
        ..=255 => Ok(text.as_bytes()),
        length => Err(Unconvertible(format!("{what} has {length} bytes, and AMQP has room for 255"))),
    }
}

fn put_value(buffer: &mut Vec<u8>, value: &Value<'_>) -> std::result::Result<(), Unconvertible> {
    let mut put = |tag, bytes: &[u8]| Field { tag, bytes }.put(buffer);
    match value {
        Value::Void => put(b'V', &[]),
        Value::Boolean(value) => put(b't', &[(*value).into()]),
        Value::Byte(value) => put(b'b', &value.to_be_bytes()),
        Value::Short(value) => put(b's', &value.to_be_bytes()),
        Value::Int(value) => put(b'I', &value.to_be_bytes()),
        Value::Long(value) => put(b'l', &value.to_be_bytes()),
        Value::Float(value) => put(b'f', &value.to_be_bytes()),
        Value::Double(value) => put(b'd', &value.to_be_bytes()),
        Value::Decimal { scale, digits } => put(b'D', &[&[*scale][..], &digits.to_be_bytes()].concat()),
        Value::Seconds(value) => put(b'T', &value.to_be_bytes()),
        Value::Text(text) => put(b'S', text.as_bytes()),
        Value::Bytes(bytes) => put(b'x', bytes),
        Value::List(items) => {
            put_nested(buffer, b'A', |buffer| items.iter().try_for_each(|item| put_value(buffer, item)))?
        }
        Value::Map(entries) => put_nested(buffer, b'F', |buffer| {
            entries.iter().try_for_each(|(name, value)| TableWriter(buffer).value(name, value))
        })?,
    }
    Ok(())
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
