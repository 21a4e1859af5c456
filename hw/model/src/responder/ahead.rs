// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Selective repeat at the responder: requests that come behind a gap are placed or held.

use riptide_abi::counter::Counter;
use riptide_abi::memory::Access;
use riptide_abi::work::Sge;

use super::{Answer, Message};
use crate::engine::Engine;
use crate::flow::{Early, Held, Lane, Turn};
use crate::packet::{packet_count, FlowHeader, Headers, Operation, Syndrome};
use crate::qp::Qp;

impl Qp {
    /// Takes a request that is `distance` packets early. Gives `false` if only go-back-N will do.
    pub(super) fn receive_ahead(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
        distance: u32,
    ) -> bool {
        let Some(flow) = headers.flow.filter(|_| !self.responder.nak_sent) else {
            return false;
        };
        self.want_slot(engine);
        let count = match headers.opcode.operation {
            Operation::Read => packet_count(headers.range.length, self.mtu()),
            _ => 1,
        };
        let packets = distance..distance + count;
        let Some(arrivals) = self.arrivals(Lane::Requests) else {
            return false;
        };
        if arrivals.has_arrived(distance) {
            engine.count(Counter::Duplicates);
            return true;
        }
        let early = if arrivals.can_note(&packets) {
            let may_place = distance <= flow.clearance.into()
                && self.is_good_write(engine, headers, flow, payload);
            engine.place_early(headers, payload, may_place, |engine, part| {
                self.write_part(engine, headers.range, flow.offset, part)
                    .is_ok()
            })
        } else {
            Early::NoRoom
        };
        self.note_early(engine, Lane::Requests, packets, early);
        true
    }

    /// Whether a packet is one of a WRITE that will not be refused for its shape or its key.
    fn is_good_write(
        &self,
        engine: &Engine<'_>,
        headers: &Headers,
        flow: FlowHeader,
        payload: &[u8],
    ) -> bool {
        headers.opcode.operation == Operation::Write
            && self.fits_mtu(headers, payload.len() as u32)
            && super::place::fits_write(headers, headers.range, flow.offset, payload)
            && self
                .check_range(engine, headers.range, Access::REMOTE_WRITE)
                .is_ok()
    }

    /// Gives their turn to the packets that waited for the gap that has just been filled.
    pub(super) fn catch_up(&mut self, engine: &mut Engine<'_>) {
        let mut owes_ack = false;
        while let Some(turn) = self
            .arrivals(Lane::Requests)
            .and_then(|arrivals| arrivals.take(&mut engine.shared.flows.hold))
        {
            owes_ack = match turn {
                Turn::Placed => {
                    // Each of its other packets says all that there is to know of the message.
                    self.responder.message = Some(Message::Write {
                        whole: Sge::default(),
                        offset: 0,
                    });
                    self.expect_after(engine, Answer::Plain(Syndrome::Ack));
                    true
                }
                Turn::Held(Held {
                    headers,
                    placed,
                    payload,
                }) => {
                    // One ACK serves them all.
                    let headers = Headers {
                        ack_request: false,
                        ..headers
                    };
                    self.receive_in_order(engine, &headers, &payload, placed)
                        && matches!(headers.opcode.operation, Operation::Send | Operation::Write)
                }
            };
        }
        if owes_ack {
            self.send_ack(engine);
        }
    }
}
