//! A message in the store, and as the record that a pull returns.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use bytes::BufMut;
use plaitmq_message::{Handle, Stored};
use serde::{Deserialize, Serialize};

use crate::route::CLUSTER_NAME;

const MAGIC: u32 = 0xDAA3_20A7;
const BORN_HOST_IS_V6: i32 = 0x10;
const STORE_HOST_IS_V6: i32 = 0x20;
/// Whether the body is compressed and how, and whether it has several tags.
const SENDERS_FLAGS: i32 = 0x703;
const NAME_END: char = '\u{1}';
const VALUE_END: char = '\u{2}';
const CLUSTER: &str = "CLUSTER";
/// Leaves room in a record's 15-bit length for the property that we add.
pub(crate) const PROPERTIES_BYTES_MAX: usize = i16::MAX as usize - (CLUSTER.len() + CLUSTER_NAME.len() + 3);

/// What is stored beside the body.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Headers<'a> {
    pub flag: i32,
    pub system_flag: i32,
    pub born_ms: i64,
    pub born_host: SocketAddr,
    pub reconsume_times: i32,
    pub properties: &'a str,
}

impl<'a> Headers<'a> {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_extend(self, Vec::with_capacity(self.properties.len() + 48)).expect("headers serialize")
    }

    pub fn of(stored: &Stored<'a>) -> Self {
        postcard::from_bytes(stored.message.headers).expect("stored headers are our own encoding")
    }

    pub fn each_property(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.properties.split(VALUE_END).filter_map(|property| property.split_once(NAME_END))
    }

    pub fn property(&self, name: &str) -> Option<&'a str> {
        self.each_property().find(|(found, _)| *found == name).map(|(_, value)| value)
    }
}

/// Where a record is, as a client sees it.
pub(crate) struct Place<'a> {
    pub broker: SocketAddr,
    pub topic: &'a str,
    pub queue_id: u32,
    pub offset: u64,
}

pub(crate) fn put_record(
    buffer: &mut Vec<u8>,
    place: &Place<'_>,
    stored: &Stored<'_>,
    headers: &Headers<'_>,
) {
    let (start, body) = (buffer.len(), stored.message.body);
    let flag_if_v6 = |address: SocketAddr, flag| if address.is_ipv6() { flag } else { 0 };
    buffer.put_u32(0);
    buffer.put_u32(MAGIC);
    buffer.put_u32(crc32fast::hash(body) & 0x7FFF_FFFF);
    buffer.put_u32(place.queue_id);
    buffer.put_i32(headers.flag);
    buffer.put_u64(place.offset);
    buffer.put_u64(stored.handle.0);
    buffer.put_i32(
        headers.system_flag & SENDERS_FLAGS
            | flag_if_v6(headers.born_host, BORN_HOST_IS_V6)
            | flag_if_v6(place.broker, STORE_HOST_IS_V6),
    );
    buffer.put_i64(headers.born_ms);
    put_host(buffer, headers.born_host);
    buffer.put_u64(stored.stored_ms);
    put_host(buffer, place.broker);
    buffer.put_i32(headers.reconsume_times);
    // The offset of a prepared transaction.
    buffer.put_u64(0);
    buffer.put_u32(body.len() as u32);
    buffer.extend_from_slice(body);
    buffer.put_u8(place.topic.len() as u8);
    buffer.extend_from_slice(place.topic.as_bytes());
    let separator =
        if headers.properties.is_empty() || headers.properties.ends_with(VALUE_END) { "" } else { "\u{2}" };
    let properties = [headers.properties, separator, CLUSTER, "\u{1}", CLUSTER_NAME, "\u{2}"];
    buffer.put_u16(properties.iter().map(|part| part.len() as u16).sum());
    properties.iter().for_each(|part| buffer.extend_from_slice(part.as_bytes()));
    let size = (buffer.len() - start) as u32;
    buffer[start..start + 4].copy_from_slice(&size.to_be_bytes());
}

fn put_host(buffer: &mut Vec<u8>, address: SocketAddr) {
    match address.ip() {
        IpAddr::V4(ip) => buffer.extend_from_slice(&ip.octets()),
        IpAddr::V6(ip) => buffer.extend_from_slice(&ip.octets()),
    }
    buffer.put_u32(address.port().into());
}

/// The offset ids of some messages: each is the broker's address and a handle, in hexadecimal.
pub(crate) struct OffsetIds<'a>(pub SocketAddr, pub &'a [Handle]);

impl fmt::Display for OffsetIds<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, handle) in self.1.iter().enumerate() {
            formatter.write_str(if index == 0 { "" } else { "," })?;
            match self.0.ip() {
                IpAddr::V4(ip) => write!(formatter, "{:08X}", ip.to_bits())?,
                IpAddr::V6(ip) => write!(formatter, "{:032X}", ip.to_bits())?,
            }
            write!(formatter, "{:08X}{:016X}", self.0.port(), handle.0)?;
        }
        Ok(())
    }
}
