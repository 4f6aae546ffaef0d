//! Field tables in message headers, read in place so that they keep their order and their types.

use amq_protocol::types::MAX_FIELD_NESTING;
use bytes::Buf;
use plaitmq_broker::wire::Take;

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
            _ => return Err(Code::SyntaxError.because(format!("unknown field type {:?}", char::from(tag)))),
        };
        Ok(Self { tag, bytes })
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
