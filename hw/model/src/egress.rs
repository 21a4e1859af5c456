// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Where a built frame goes: to the wire, back into this NIC, or both.

use riptide_abi::counter::Counter;
use riptide_abi::work::Path;

use crate::engine::Engine;
use crate::packet::{self, Headers};
use crate::Frame;

/// QPs take turns only while no frame waits, so what piles up behind a stalled wire is ACKs.
const MAX_WAITING: usize = 4096;

pub(crate) struct Outgoing {
    pub(crate) frame: Frame,
    pub(crate) to_wire: bool,
    pub(crate) to_self: bool,
}

impl Engine<'_> {
    /// Sends an Ethernet QP's frame.
    pub(crate) fn send_frame(&mut self, frame: Frame) {
        self.shared.egress.push_back(Outgoing {
            frame,
            to_wire: true,
            to_self: false,
        });
    }

    /// Sends a packet from `local_qp` with `length` bytes of payload, which `fill` supplies. A
    /// packet that cannot leave is lost, as it might be on the wire.
    pub(crate) fn send_packet<E>(
        &mut self,
        local_qp: u32,
        path: &Path,
        headers: &Headers,
        length: usize,
        fill: impl FnOnce(&mut Self, &mut [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let route = self.shared.port.route(path, local_qp, headers.qp);
        let Some(route) = route.filter(|_| self.shared.egress.len() < MAX_WAITING) else {
            self.count(Counter::TxDropped);
            return Ok(());
        };
        let frame = packet::build(&route, headers, length, |payload| fill(self, payload))?;
        self.count(Counter::TxPackets);
        self.add(Counter::TxBytes, frame.len());
        let is_local = route.destination_mac == route.source_mac;
        let to_self = is_local || route.is_multicast();
        self.shared.egress.push_back(Outgoing {
            frame,
            to_wire: !is_local,
            to_self,
        });
        Ok(())
    }
}
