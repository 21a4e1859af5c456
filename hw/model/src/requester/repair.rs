// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Sending again only what one end or the other has found missing.

use std::ops::Range;

use riptide_abi::counter::Counter;
use riptide_abi::work::SendOpcode;

use super::Requester;
use crate::engine::Engine;
use crate::flow::Ask;
use crate::packet::Again;
use crate::qp::Qp;

/// The most gaps that wait to be filled. One that finds no room is asked for again.
const MAX_REPAIRS: usize = 32;

pub(super) struct Repair {
    packets: Range<u64>,
    /// `Repair` if it is the responses that are missing, and not the requests.
    again: Again,
}

impl Requester {
    pub(super) fn repair(&mut self, packets: Range<u64>, again: Again) {
        if self.repairs.len() < MAX_REPAIRS {
            self.repairs.push_back(Repair { packets, again });
        }
    }

    /// Goes back to `sequence`, with no change to what comes before it.
    pub(super) fn rewind(&mut self, sequence: u64) {
        self.next = self.next.min(sequence);
        self.reads.retain(|&end| end <= sequence);
    }

    /// Acts on a gap in the responses.
    pub(crate) fn read_again(&mut self, ask: Ask) {
        let sequence = |distance: u32| self.unacknowledged + u64::from(distance);
        match ask {
            Ask::Repair(gap) => self.repair(sequence(gap.start)..sequence(gap.end), Again::Repair),
            Ask::Rewind(distance) => self.rewind(sequence(distance)),
        }
    }
}

impl Qp {
    /// Sends the first packet of the oldest repair, unless events have overtaken that.
    pub(super) fn send_repair(&mut self, engine: &mut Engine<'_>) {
        let requester = &mut self.requester;
        let Some(Repair { packets, again }) = requester.repairs.pop_front() else {
            return;
        };
        let (start, limit) = (
            packets.start.max(requester.unacknowledged),
            packets.end.min(requester.next),
        );
        let Some(work) = requester
            .work_of(start)
            .filter(|work| start < limit && work.request.failure.is_none())
        else {
            return;
        };
        let mut end = work.request_end(start);
        // A READ request that the peer has yet to see goes whole or not at all, so that it never
        // takes a part of one for new and another for a duplicate.
        let is_tail =
            work.request.opcode == SendOpcode::Read && (start - work.first) % work.span != 0;
        if again == Again::Repair {
            end = end.min(limit);
        }
        if end < limit {
            requester.repairs.push_front(Repair {
                packets: end..limit,
                again,
            });
        }
        if (again == Again::Repair || !is_tail)
            && self.send_packets(engine, start..end, true, again)
        {
            engine.count(Counter::Retransmissions);
            engine.count(Counter::SelectiveRetransmissions);
        }
    }
}
