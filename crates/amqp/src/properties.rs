//! The basic class's properties: a word of flags, then each property that is present.

use bytes::{Buf, BufMut};
use plaitmq_broker::wire::Take;
use plaitmq_message::Message;

use crate::exception::{Code, Result};

/// In the order of their flags, from the highest bit down.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Property {
    ContentType,
    ContentEncoding,
    Headers,
    DeliveryMode,
    Priority,
    CorrelationId,
    ReplyTo,
    Expiration,
    MessageId,
    Timestamp,
    Type,
    UserId,
    AppId,
    ClusterId,
}

impl Property {
    const ALL: [Self; 14] = [
        Self::ContentType,
        Self::ContentEncoding,
        Self::Headers,
        Self::DeliveryMode,
        Self::Priority,
        Self::CorrelationId,
        Self::ReplyTo,
        Self::Expiration,
        Self::MessageId,
        Self::Timestamp,
        Self::Type,
        Self::UserId,
        Self::AppId,
        Self::ClusterId,
    ];
}

/// Each property's bytes, without their length.
#[derive(Clone, Copy, Default)]
pub(crate) struct Properties<'a>([Option<&'a [u8]>; Property::ALL.len()]);

impl<'a> Properties<'a> {
    pub fn parse(input: &'a [u8]) -> Result<Self> {
        let mut properties = Self::default();
        properties.read(input).map(|()| properties)
    }

    /// In place, since returning this much costs more than parsing it.
    #[inline]
    pub fn read(&mut self, mut input: &'a [u8]) -> Result<()> {
        let mut flags = input.try_get_u16()?;
        while flags != 0 {
            let index = flags.leading_zeros() as usize;
            flags ^= 0x8000 >> index;
            let value = match Property::ALL.get(index).ok_or_else(malformed)? {
                Property::Headers => input.take_u32_slice()?,
                Property::DeliveryMode | Property::Priority => input.take_slice(1)?,
                Property::Timestamp => input.take_slice(8)?,
                _ => input.take_u8_slice()?,
            };
            self.0[index] = Some(value);
        }
        if input.is_empty() { Ok(()) } else { Err(malformed()) }
    }

    #[inline]
    pub fn get(&self, property: Property) -> Option<&'a [u8]> {
        self.0[property as usize]
    }

    pub fn of(message: &Message<'a>) -> Self {
        Self::parse(message.headers).expect("stored properties were checked")
    }

    pub fn set(&mut self, property: Property, value: Option<&'a [u8]>) {
        self.0[property as usize] = value;
    }

    pub fn put(&self, buffer: &mut Vec<u8>) {
        let present =
            || Property::ALL.into_iter().zip(self.0).filter_map(|(property, value)| Some((property, value?)));
        buffer.put_u16(present().map(|(property, _)| 0x8000 >> property as u16).sum());
        for (property, value) in present() {
            match property {
                Property::Headers => buffer.put_u32(value.len() as u32),
                Property::DeliveryMode | Property::Priority | Property::Timestamp => {}
                _ => buffer.put_u8(value.len() as u8),
            }
            buffer.extend_from_slice(value);
        }
    }

    #[inline]
    pub fn priority(&self) -> Option<u8> {
        self.get(Property::Priority).map(|bytes| bytes[0])
    }

    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.get(Property::DeliveryMode) == Some(&[2])
    }
}

fn malformed() -> crate::exception::Exception {
    Code::FrameError.because("the message's properties do not match their flags")
}
