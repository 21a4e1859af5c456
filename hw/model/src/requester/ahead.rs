// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Selective repeat at the requester: responses that come behind a gap are placed or held.

use riptide_abi::counter::Counter;
use riptide_abi::work::SendOpcode;

use super::fetch::Data;
use crate::engine::Engine;
use crate::flow::{Early, Held, Lane, Turn};
use crate::packet::{Headers, Operation};
use crate::qp::Qp;

impl Qp {
    /// Takes an ACK or a response for packet `sequence`, while an earlier response is missing. Gives
    /// `false` if only go-back-N will do.
    pub(super) fn respond_ahead(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
        sequence: u64,
    ) -> bool {
        if !self.selective.is_on() {
            return false;
        }
        self.want_slot(engine);
        let distance = (sequence - self.requester.unacknowledged) as u32;
        let Some(arrivals) = self.arrivals(Lane::Responses) else {
            return false;
        };
        let (packets, is_ack) = (
            distance..distance + 1,
            headers.opcode.operation == Operation::Ack,
        );
        if arrivals.has_arrived(distance) {
            engine.count(Counter::DropStaleResponse);
            return true;
        }
        let (frontier, can_note) = (arrivals.frontier(), arrivals.can_note(&packets));
        if !is_ack {
            let early = if can_note {
                self.place_response_early(engine, headers, payload, sequence)
            } else {
                Early::NoRoom
            };
            let is_lost = matches!(early, Early::NoRoom);
            self.note_early(engine, Lane::Responses, packets.clone(), early);
            if is_lost {
                return true;
            }
        }
        if can_note {
            self.imply_acks(frontier..packets.end);
        }
        true
    }

    /// Notes that the peer has carried out the requests at `distances`. Those that have a response
    /// are gaps until it comes.
    fn imply_acks(&mut self, distances: std::ops::Range<u32>) {
        for distance in distances {
            let work = self
                .requester
                .work_of(self.requester.unacknowledged + u64::from(distance));
            let is_done = work.is_some_and(|work| !work.request.has_response());
            if let Some(arrivals) = self.arrivals(Lane::Responses) {
                arrivals.mark(distance..distance + u32::from(is_done), distance + 1);
            }
        }
    }

    fn place_response_early(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
        sequence: u64,
    ) -> Early {
        let inbound = self.response_inbound(engine, sequence);
        let Some(work) = self.requester.work_of(sequence) else {
            return Early::NoRoom;
        };
        let (offset, length) = work.part(sequence..sequence + 1, self.mtu());
        let may_place = (work.request.opcode, headers.opcode.operation)
            == (SendOpcode::Read, Operation::ReadResponse)
            && payload.len() == length as usize
            && work.barrier.before(sequence - work.first) <= self.requester.unacknowledged;
        // The packet's own opcode tells where a READ request ends, and not where the message does.
        let mut headers = *headers;
        headers.opcode.last = sequence + 1 == work.end;
        engine.place_early(&headers, payload, may_place, |engine, part| {
            match &work.request.data {
                Data::Sges(sges) => engine
                    .scatter(inbound, self.credentials, sges, offset.into(), part)
                    .is_ok(),
                Data::Inline(_) | Data::Fabric(_) => false,
            }
        })
    }

    /// Gives their turn to the responses that waited for the gap that has just been filled.
    pub(super) fn take_early_responses(&mut self, engine: &mut Engine<'_>) {
        while self.is_receiving() {
            match self
                .arrivals(Lane::Responses)
                .and_then(|arrivals| arrivals.take(&mut engine.shared.flows.hold))
            {
                Some(Turn::Placed) => self.advance(engine, self.requester.unacknowledged + 1),
                Some(Turn::Held(Held {
                    headers,
                    placed,
                    payload,
                })) => self.take_response(engine, &headers, &payload, placed),
                None => return,
            }
        }
    }
}
