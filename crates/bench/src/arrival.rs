//! Follows the frames of a delivery, and keeps only what the checks need.

use anyhow::{Context, Result, ensure};

use crate::frames::Frame;
use crate::stamp::Stamp;

/// The delivery whose frames are coming in.
#[derive(Default)]
pub struct Arrival {
    /// Unknown when another run published the messages.
    expected_body_bytes: Option<u64>,
    pub tag: u64,
    /// The consumer tag, which we make a number.
    pub subscription: usize,
    remaining_bytes: u64,
    stamp: Option<Stamp>,
}

impl Arrival {
    pub fn new(expected_body_bytes: Option<u64>) -> Self {
        Self { expected_body_bytes, ..Default::default() }
    }

    /// Returns the message's stamp on its last frame.
    #[inline(always)]
    pub fn advance(&mut self, frame: Frame) -> Result<Option<Stamp>> {
        match frame {
            Frame::Deliver { tag, consumer_tag } => {
                self.tag = tag;
                self.subscription = consumer_tag.iter().fold(0, |number: usize, digit| {
                    number.wrapping_mul(10).wrapping_add(usize::from(digit.wrapping_sub(b'0')))
                });
            }
            Frame::Header { body_bytes, .. } => {
                ensure!(
                    self.expected_body_bytes.is_none_or(|expected| expected == body_bytes),
                    "a body of {body_bytes} bytes was delivered, which is not the size published"
                );
                self.remaining_bytes = body_bytes;
            }
            Frame::Body(bytes) => {
                if self.stamp.is_none() {
                    let stamp = bytes.first_chunk().context("a delivered body has no stamp")?;
                    self.stamp = Some(Stamp::decode(*stamp));
                }
                self.remaining_bytes = (self.remaining_bytes.checked_sub(bytes.len() as u64))
                    .context("a delivered body is longer than its header says")?;
                if self.remaining_bytes == 0 {
                    return Ok(self.stamp.take());
                }
            }
            Frame::Method(_) | Frame::Heartbeat => {}
        }
        Ok(None)
    }
}
