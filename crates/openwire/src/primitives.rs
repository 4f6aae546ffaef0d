//! Primitive maps, which hold a message's properties and the wire format's options.

use bytes::{Buf, BufMut};
use plaitmq_broker::wire::Take;

use crate::codec::JavaString;
use crate::exception::{Result, malformed};

const NESTING_MAX: usize = 64;

const BOOLEAN: u8 = 1;
const LONG: u8 = 6;
const MAP: u8 = 11;
const LIST: u8 = 12;

/// A value's tag, and its bytes without their length.
#[derive(Clone, Copy)]
pub(crate) struct Primitive<'a> {
    tag: u8,
    bytes: &'a [u8],
}

impl<'a> Primitive<'a> {
    pub fn as_integer(mut self) -> Option<i64> {
        matches!(self.tag, 2 | 4..=LONG).then(|| self.bytes.get_int(self.bytes.len()))
    }

    fn take(input: &mut &'a [u8], depth: usize) -> Result<Self> {
        let tag = input.try_get_u8()?;
        let bytes = match tag {
            0 => &[],
            BOOLEAN | 2 => input.take_slice(1)?,
            3 | 4 => input.take_slice(2)?,
            5 | 8 => input.take_slice(4)?,
            LONG | 7 => input.take_slice(8)?,
            9 => input.take_u16_slice()?,
            10 | 13 => input.take_u32_slice()?,
            MAP | LIST => {
                let start = *input;
                take_entries(input, tag == MAP, depth + 1, &mut |_, _| {})?;
                &start[..start.len() - input.len()]
            }
            _ => return Err(malformed(format!("unknown property type {tag}"))),
        };
        Ok(Self { tag, bytes })
    }
}

/// Checks a whole map while it shows each entry.
pub(crate) fn visit_map<'a>(
    mut map: &'a [u8],
    mut visit: impl FnMut(JavaString<'a>, Primitive<'a>),
) -> Result<()> {
    take_entries(&mut map, true, 0, &mut visit)
}

fn take_entries<'a>(
    input: &mut &'a [u8],
    has_keys: bool,
    depth: usize,
    visit: &mut dyn FnMut(JavaString<'a>, Primitive<'a>),
) -> Result<()> {
    if depth > NESTING_MAX {
        return Err(malformed(format!("properties are nested more than {NESTING_MAX} deep")));
    }
    // A null map has a count of -1.
    for _ in 0..input.try_get_i32()? {
        let key = if has_keys { input.take_u16_slice()? } else { &[] };
        visit(key, Primitive::take(input, depth)?);
    }
    Ok(())
}

pub(crate) fn encode_map(flags: &[(&str, bool)], longs: &[(&str, i64)]) -> Vec<u8> {
    let mut map = Vec::new();
    map.put_u32((flags.len() + longs.len()) as u32);
    let flags = flags.iter().map(|(key, value)| (key, BOOLEAN, vec![u8::from(*value)]));
    let longs = longs.iter().map(|(key, value)| (key, LONG, value.to_be_bytes().to_vec()));
    for (key, tag, value) in flags.chain(longs) {
        map.put_u16(key.len() as u16);
        map.extend(key.bytes().chain([tag]).chain(value));
    }
    map
}
