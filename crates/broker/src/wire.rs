//! Reading a frame's fields. Numbers come from [`bytes::Buf`]; this adds borrowed slices.

use bytes::{Buf, TryGetError};

pub trait Take<'a>: Buf {
    /// The next `length` bytes. Nothing is allocated, so a false length costs nothing.
    fn take_slice(&mut self, length: usize) -> Result<&'a [u8], TryGetError>;

    /// A slice behind a length of one byte.
    #[inline]
    fn take_u8_slice(&mut self) -> Result<&'a [u8], TryGetError> {
        let length = self.try_get_u8()?;
        self.take_slice(length.into())
    }

    #[inline]
    fn take_u16_slice(&mut self) -> Result<&'a [u8], TryGetError> {
        let length = self.try_get_u16()?;
        self.take_slice(length.into())
    }

    #[inline]
    fn take_u32_slice(&mut self) -> Result<&'a [u8], TryGetError> {
        let length = self.try_get_u32()?;
        self.take_slice(length as usize)
    }
}

impl<'a> Take<'a> for &'a [u8] {
    #[inline]
    fn take_slice(&mut self, length: usize) -> Result<&'a [u8], TryGetError> {
        let available = self.len();
        self.split_off(..length).ok_or(TryGetError { requested: length, available })
    }
}

/// Writes what `write` does behind its length, as a big-endian `u32`.
#[inline]
pub fn with_u32_length<T>(buffer: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let start = buffer.len() + 4;
    buffer.extend_from_slice(&[0; 4]);
    let result = write(buffer);
    let length = (buffer.len() - start) as u32;
    buffer[start - 4..start].copy_from_slice(&length.to_be_bytes());
    result
}
