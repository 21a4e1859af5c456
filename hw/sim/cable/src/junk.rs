// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Damaged copies of RoCE frames. Only untagged IPv4 ones are copied.

use fastrand::Rng;

const IP: usize = 14;
const BTH: usize = IP + 20 + 8;
const ICRC_SIZE: usize = 4;

/// The bytes that the ICRC leaves out: traffic class, TTL, both checksums and the BTH's fifth.
const VARIANT: [usize; 7] = [IP + 1, IP + 8, IP + 10, IP + 11, BTH - 2, BTH - 1, BTH + 4];

/// What is wrong with a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    /// Its end is missing.
    Truncated,
    /// A bit that the ICRC covers has flipped.
    Corrupted,
    /// It is for another MAC address.
    WrongMac,
    /// It is from another IP address.
    WrongSource,
    /// It is for another QP number, which indexes the same table entry.
    WrongQp,
    /// It is for another partition.
    WrongPkey,
}

/// Whether `frame` is one that [`Damage`] and [`seal`] know.
pub fn is_plain_roce(frame: &[u8]) -> bool {
    frame.len() >= BTH + 12 + ICRC_SIZE
        && frame[IP - 2..=IP] == [0x08, 0x00, 0x45]
        && frame[IP + 9] == 17
        && frame[BTH - 6..BTH - 4] == 4791u16.to_be_bytes()
}

/// Where the packet ends, and any padding starts.
fn end_of_packet(frame: &[u8]) -> usize {
    let length = u16::from_be_bytes([frame[IP + 2], frame[IP + 3]]);
    (IP + usize::from(length)).clamp(BTH + 12 + ICRC_SIZE, frame.len())
}

/// Gives such a frame the ICRC of what it now holds.
pub fn seal(frame: &mut [u8]) {
    let end = end_of_packet(frame) - ICRC_SIZE;
    let mut covered = frame[..end].to_vec();
    VARIANT
        .into_iter()
        .chain(IP - 8..IP)
        .for_each(|offset| covered[offset] = 0xff);
    frame[end..end + ICRC_SIZE].copy_from_slice(&crc32fast::hash(&covered[IP - 8..]).to_le_bytes());
}

impl Damage {
    /// Every kind.
    pub const ALL: [Self; 6] = [
        Self::Truncated,
        Self::Corrupted,
        Self::WrongMac,
        Self::WrongSource,
        Self::WrongQp,
        Self::WrongPkey,
    ];

    /// Copies such a frame. A wrong address comes with the right checksums.
    pub fn copy(self, frame: &[u8], random: &mut Rng) -> Vec<u8> {
        let (mut copy, end) = (frame.to_vec(), end_of_packet(frame));
        match self {
            Self::Truncated => copy.truncate(random.usize(1..end)),
            Self::Corrupted => {
                // Half of the time in the headers, which are a small part of most frames.
                let end = if random.bool() {
                    end.min(BTH + 32)
                } else {
                    end
                };
                let mut places = std::iter::repeat_with(|| random.usize(IP..end));
                let place = places.find(|place| !VARIANT.contains(place)).unwrap_or(IP);
                copy[place] ^= 1 << random.u8(..8);
            }
            Self::WrongMac => copy[random.usize(1..6)] ^= random.u8(1..),
            // Swapping its halves keeps the header's checksum.
            Self::WrongSource => copy[IP + 12..IP + 16].rotate_left(2),
            Self::WrongQp => copy[BTH + 5] ^= random.u8(1..),
            Self::WrongPkey => copy[BTH + 3] ^= random.u8(1..),
        }
        if matches!(self, Self::WrongSource | Self::WrongQp | Self::WrongPkey) {
            seal(&mut copy);
        }
        copy
    }
}
