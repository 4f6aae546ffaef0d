//! The 16 bytes that open every body.

pub const STAMP_BYTES: usize = 16;

const LANE_BITS: u32 = 20;
const SEQUENCE_BITS: u32 = 44;
pub const LANES_MAX: usize = 1 << LANE_BITS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    /// One producer's messages to one queue at one priority, which a broker must keep in order.
    pub lane: usize,
    /// The message's place in its lane, from 0.
    pub sequence: u64,
    /// When the message was sent or, at a fixed rate, due; counted from the start of the run.
    /// For a delayed or expiring message, the Unix time at which it should arrive.
    pub time_ns: u64,
}

impl Stamp {
    pub fn encode(self) -> [u8; STAMP_BYTES] {
        let identity = (self.lane as u64) << SEQUENCE_BITS | self.sequence;
        (u128::from(identity) << 64 | u128::from(self.time_ns)).to_le_bytes()
    }

    pub fn decode(bytes: [u8; STAMP_BYTES]) -> Self {
        let packed = u128::from_le_bytes(bytes);
        let identity = (packed >> 64) as u64;
        Self {
            lane: (identity >> SEQUENCE_BITS) as usize,
            sequence: identity & ((1 << SEQUENCE_BITS) - 1),
            time_ns: packed as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_do_not_overlap() {
        let sequence_max = (1 << SEQUENCE_BITS) - 1;
        let extremes = [(LANES_MAX - 1, 0, 0), (0, sequence_max, 0), (0, 0, u64::MAX)];
        for (lane, sequence, time_ns) in extremes {
            let stamp = Stamp { lane, sequence, time_ns };
            assert_eq!(Stamp::decode(stamp.encode()), stamp);
        }
    }
}
