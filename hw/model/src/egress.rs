// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Where a built frame goes: to the wire, back into this NIC, or both.

use std::collections::VecDeque;
use std::convert::Infallible;

use riptide_abi::counter::Counter;
use riptide_abi::register::PRIORITIES;
use riptide_abi::work::Path;

use crate::engine::Engine;
use crate::packet::{self, Headers};
use crate::pause::Pause;
use crate::{Frame, Time};

/// QPs take turns only while no frame could leave, so what piles up behind a stalled wire is ACKs.
const MAX_WAITING: usize = 4096;

/// The class of what no pause holds up: loopback, and pause frames. The others are the priorities.
pub(crate) const UNPAUSED: usize = PRIORITIES;

pub(crate) struct Outgoing {
    pub(crate) frame: Frame,
    pub(crate) to_wire: bool,
    pub(crate) to_self: bool,
}

/// The frames that wait to leave, by class. Higher classes go first.
#[derive(Default)]
pub(crate) struct Egress {
    queues: [VecDeque<Outgoing>; UNPAUSED + 1],
    /// The class and the length of the latest frame, for the QP whose turn it is.
    pub(crate) latest: Option<(usize, usize)>,
}

impl Egress {
    pub(crate) fn push_urgent(&mut self, frame: Frame) {
        self.queues[UNPAUSED].push_back(Outgoing {
            frame,
            to_wire: true,
            to_self: false,
        });
    }

    pub(crate) fn pop(&mut self, pause: &Pause, now: Time) -> Option<Outgoing> {
        let mut queues = self.queues.iter_mut().enumerate().rev();
        queues
            .find(|(class, queue)| !queue.is_empty() && pause.paused_until(*class, now).is_none())?
            .1
            .pop_front()
    }
}

impl Engine<'_> {
    fn queue_frame(&mut self, outgoing: Outgoing) -> bool {
        let class = if outgoing.to_wire {
            self.shared.pause.priority_of(&outgoing.frame)
        } else {
            UNPAUSED
        };
        let egress = &mut self.shared.egress;
        egress.latest = Some((class, outgoing.frame.len()));
        let has_room = egress.queues[class].len() < MAX_WAITING;
        if has_room {
            egress.queues[class].push_back(outgoing);
        } else {
            self.count(Counter::TxDropped);
        }
        has_room
    }

    /// Sends an Ethernet QP's frame.
    pub(crate) fn send_frame(&mut self, mut frame: Frame, is_raw: bool) {
        let port = &self.shared.port;
        let to_self = is_raw && port.is_open() && port.rules.take_loopback();
        packet::pad(&mut frame);
        self.queue_frame(Outgoing {
            frame,
            to_wire: true,
            to_self,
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
        let Some(route) = self.shared.port.route(path, local_qp, headers.qp) else {
            self.count(Counter::TxDropped);
            return Ok(());
        };
        let frame = packet::build(&route, headers, length, |payload| fill(self, payload))?;
        let (length, is_local) = (frame.len(), self.shared.port.has_mac(route.destination_mac));
        if self.queue_frame(Outgoing {
            frame,
            to_wire: !is_local,
            to_self: is_local || route.is_multicast(),
        }) {
            self.count(Counter::TxPackets);
            self.add(Counter::TxBytes, length);
        }
        Ok(())
    }

    /// Sends a packet whose payload is `length` zeros.
    pub(crate) fn send_zeros(
        &mut self,
        local_qp: u32,
        path: &Path,
        headers: &Headers,
        length: usize,
    ) {
        let Ok(()) = self.send_packet::<Infallible>(local_qp, path, headers, length, |_, _| Ok(()));
    }
}
