// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! What a congested switch does to a frame.

use etherparse::{EtherType, Ipv4Header};

/// Marks a frame as having met congestion, if it is IP and its sender can take that.
pub fn mark_congestion(frame: &mut [u8]) {
    let ether_type = |offset: usize| {
        frame
            .get(offset..)?
            .first_chunk()
            .map(|&bytes| EtherType(u16::from_be_bytes(bytes)))
    };
    let offset = if ether_type(12) == Some(EtherType::VLAN_TAGGED_FRAME) {
        16
    } else {
        12
    };
    let Some(ether_type) = ether_type(offset) else {
        return;
    };
    match (ether_type, &mut frame[offset + 2..]) {
        (EtherType::IPV6, [_, class, ..]) if *class & 0x30 != 0 => *class |= 0x30,
        (EtherType::IPV4, packet @ &mut [_, class, ..]) if class & 3 != 0 => {
            packet[1] |= 3;
            if let Ok((header, _)) = Ipv4Header::from_slice(packet) {
                packet[10..12].copy_from_slice(&header.calc_header_checksum().to_be_bytes());
            }
        }
        _ => {}
    }
}
