// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Steering rules, which give frames that are not RoCE to Ethernet QPs other than the port's.

use crate::register::Register;

/// The most rules that the registers have room for.
pub const MAX_RULES: u32 = 32;

flags! {
    /// The headers that a frame has in full.
    struct Layers: u8 {
        /// A VLAN tag.
        TAGGED = 0,
        /// An IPv4 or IPv6 header.
        IP = 1,
        /// TCP or UDP ports, straight after an IP header with no options, of an unfragmented packet.
        PORTS = 2,
    }

    /// The options of a rule.
    struct RuleFlags: u32 {
        /// It also takes frames that unprivileged Ethernet QPs of this NIC send.
        LOOPBACK = 0,
    }
}

layouts! {
    /// What rules see of a frame, in wire order. The fields of a header that it lacks are zero.
    struct FrameKey[56] {
        /// The destination MAC address.
        destination_mac: [u8; 6],
        /// The source MAC address.
        source_mac: [u8; 6],
        /// The VLAN tag's priority and id.
        vlan: [u8; 2],
        /// The EtherType after any tag.
        ether_type: [u8; 2],
        /// The source IP address. IPv4 is mapped.
        source_ip: [u8; 16],
        /// The destination IP address.
        destination_ip: [u8; 16],
        /// The source port.
        source_port: [u8; 2],
        /// The destination port.
        destination_port: [u8; 2],
        /// The IP protocol, or next header.
        protocol: u8,
        /// DSCP and ECN.
        traffic_class: u8,
        /// The headers that it has.
        layers: Layers,
        /// Zero.
        reserved: u8,
    }

    /// A rule's 32 registers. Change the others only while `qp` is 0.
    struct Rule[128] {
        /// What a frame must have.
        value: FrameKey,
        /// The bits of that which count.
        mask: FrameKey,
        /// Must be zero.
        reserved: [u8; 8],
        /// Its options.
        flags: RuleFlags,
        /// The number of the QP that gets the frame, or 0 for no rule.
        qp: u32,
    }
}

/// The registers of a rule.
pub const RULE_WORDS: usize = size_of::<Rule>() / 4;

impl Rule {
    /// The offsets and the values that, written in turn, make this the rule at `index`.
    pub fn writes(self, index: u16) -> impl Iterator<Item = (usize, u32)> {
        let start = Register::Rules.offset() + usize::from(index) * size_of::<Self>();
        let words: [u32; RULE_WORDS] = zerocopy::transmute!(self);
        let off = (start + core::mem::offset_of!(Self, qp), 0);
        let all = (start..).step_by(4).zip(words);
        [off].into_iter().chain(all.filter(move |_| self.qp != 0))
    }
}
