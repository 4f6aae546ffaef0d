//! `WireFormatInfo`: each side states what it can do, and both take what they have in common.

use plaitmq_broker::wire::{Take, with_u32_length};
use plaitmq_message::Value;

use crate::codec::{Reader, Writer, kind};
use crate::exception::{Class, Result, malformed};
use crate::primitives::{self, MapWriter};

pub(crate) const VERSION: i32 = 12;
const VERSION_MIN: i32 = 6;
const MAGIC: &[u8] = b"ActiveMQ";
pub(crate) const FRAME_BYTES_MAX: usize = 100 << 20;
const INACTIVITY_MS: i64 = 30_000;
const INITIAL_DELAY_MS: i64 = 10_000;

const INACTIVITY: &str = "MaxInactivityDuration";
/// Misspelt so in every client.
const INITIAL_DELAY: &str = "MaxInactivityDurationInitalDelay";

pub(crate) struct Terms {
    pub version: i32,
    /// Each side writes something in every third of this.
    pub inactivity_ms: Option<u64>,
    /// A client begins to keep the link alive only after this.
    pub initial_delay_ms: u64,
}

pub(crate) fn put_offer(buffer: &mut Vec<u8>) {
    let mut options = MapWriter::default();
    for (name, value) in [
        // Without this the client turns Nagle's algorithm on.
        ("TcpNoDelayEnabled", Value::Boolean(true)),
        ("TightEncodingEnabled", Value::Boolean(false)),
        ("CacheEnabled", Value::Boolean(false)),
        ("StackTraceEnabled", Value::Boolean(false)),
        ("SizePrefixDisabled", Value::Boolean(false)),
        ("MaxFrameSize", Value::Long(FRAME_BYTES_MAX as i64)),
        (INACTIVITY, Value::Long(INACTIVITY_MS)),
        (INITIAL_DELAY, Value::Long(INITIAL_DELAY_MS)),
    ] {
        options.put(name, &value);
    }
    with_u32_length(buffer, |buffer| {
        Writer { buffer, version: VERSION }
            .byte(kind::WIRE_FORMAT_INFO)
            .raw(MAGIC)
            .int(VERSION)
            .bytes(Some(&options.finish()));
    });
}

impl Terms {
    /// Reads the client's first frame.
    pub fn agree(frame: &[u8]) -> Result<Self> {
        let mut reader = Reader { input: frame, version: VERSION };
        if reader.byte()? != kind::WIRE_FORMAT_INFO || reader.input.take_slice(MAGIC.len())? != MAGIC {
            return Err(malformed("an OpenWire connection begins with WireFormatInfo"));
        }
        let version = reader.int()?.min(VERSION);
        if version < VERSION_MIN {
            return Err(Class::Io.because(format!(
                "OpenWire version {version} is too old; use version {VERSION_MIN} or later"
            )));
        }
        let (mut inactivity_ms, mut initial_delay_ms) = (0, 0);
        if let Some(options) = reader.bytes()? {
            primitives::visit_map(options, |key, value| {
                match (str::from_utf8(key), value.value().integer()) {
                    (Ok(INACTIVITY), Some(ms)) => inactivity_ms = ms.clamp(0, INACTIVITY_MS) as u64,
                    (Ok(INITIAL_DELAY), Some(ms)) => initial_delay_ms = ms.clamp(0, INITIAL_DELAY_MS) as u64,
                    _ => {}
                }
            })?;
        }
        Ok(Self { version, inactivity_ms: (inactivity_ms > 0).then_some(inactivity_ms), initial_delay_ms })
    }
}
