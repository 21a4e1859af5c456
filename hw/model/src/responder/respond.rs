// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Sending responses, in the order of their requests.

use riptide_abi::counter::Counter;
use riptide_abi::event::EventKind;
use riptide_abi::memory::Access;
use riptide_abi::work::Sge;

use super::place::beyond;
use super::Refusal;
use crate::engine::Engine;
use crate::packet::{
    packet_count, psn_distance, Again, Headers, Opcode, Operation, Syndrome, MASK_24,
};
use crate::qp::Qp;

#[derive(Clone, Copy)]
pub(super) enum Answer {
    /// An ACK, or a NAK that the requester can recover from.
    Plain(Syndrome),
    /// A NAK after which the QP fails.
    Fatal(Syndrome, Option<EventKind>),
    /// What is left to send of a READ. Memory is read as each packet leaves.
    Read { rest: Sge, first: bool },
    /// An atomic's original value.
    Atomic(u64),
}

impl Answer {
    /// What FLUSH and ATOMIC WRITE are answered with.
    pub(super) const EMPTY_READ: Self = Self::Read {
        rest: Sge {
            address: 0,
            length: 0,
            key: 0,
        },
        first: true,
    };

    /// How many PSNs it takes up.
    pub(super) fn packets(&self, mtu: u32) -> u32 {
        match self {
            Self::Read { rest, .. } => packet_count(rest.length, mtu),
            _ => 1,
        }
    }

    fn is_read_or_atomic(&self) -> bool {
        matches!(self, Self::Read { .. } | Self::Atomic(_))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Response {
    psn: u32,
    msn: u32,
    answer: Answer,
    /// Whether it answers a duplicate, which the requester may no longer count as outstanding.
    again: Again,
}

impl Qp {
    /// Whether a fatal NAK waits behind earlier responses.
    pub(super) fn is_failing(&self) -> bool {
        matches!(
            self.responder.responses.back(),
            Some(Response {
                answer: Answer::Fatal(..),
                ..
            })
        )
    }

    fn waiting_reads(&self, again: Again) -> usize {
        let responses = self.responder.responses.iter();
        responses
            .filter(|response| response.again == again && response.answer.is_read_or_atomic())
            .count()
    }

    pub(super) fn has_room_for_read(&self) -> bool {
        self.waiting_reads(Again::No) < self.attributes.responder_reads.into()
    }

    pub(super) fn respond(&mut self, engine: &mut Engine<'_>, psn: u32, answer: Answer) {
        self.enqueue(
            engine,
            Response {
                psn,
                msn: self.responder.msn,
                answer,
                again: Again::No,
            },
        );
    }

    /// Answers a duplicate READ or atomic. The requester has gone back to `psn` and will ask for
    /// everything after it again, so what waits from there on is dropped.
    pub(super) fn respond_again(&mut self, engine: &mut Engine<'_>, psn: u32, answer: Answer) {
        let mtu = self.mtu();
        self.responder
            .responses
            .retain(|response| psn_distance(response.psn + response.answer.packets(mtu), psn) <= 0);
        // A NAK may have been among them.
        self.responder.nak_sent = false;
        if self.waiting_reads(Again::Rewind) < self.attributes.responder_reads.into() {
            self.enqueue(
                engine,
                Response {
                    psn,
                    msn: self.responder.msn,
                    answer,
                    again: Again::Rewind,
                },
            );
        }
    }

    /// Answers a duplicate that fills a gap, ahead of all else but other such answers.
    pub(super) fn respond_first(&mut self, psn: u32, answer: Answer) {
        if self.waiting_reads(Again::Repair) < self.attributes.responder_reads.into() {
            let responses = &mut self.responder.responses;
            let position = responses
                .iter()
                .take_while(|response| response.again == Again::Repair)
                .count();
            responses.insert(
                position,
                Response {
                    psn,
                    msn: self.responder.msn,
                    answer,
                    again: Again::Repair,
                },
            );
        }
    }

    fn enqueue(&mut self, engine: &mut Engine<'_>, response: Response) {
        let responses = &mut self.responder.responses;
        // A later response says all that an ACK would have, and outdates a NAK.
        if let Some(Response {
            answer: Answer::Plain(_),
            ..
        }) = responses.back()
        {
            responses.pop_back();
        }
        responses.push_back(response);
        // An ACK leaves at once, even if the receive's completion makes the host destroy the QP.
        if responses.len() == 1 && !matches!(response.answer, Answer::Read { .. }) {
            self.send_response(engine);
        }
    }

    /// Sends the next packet of the oldest response.
    pub(crate) fn send_response(&mut self, engine: &mut Engine<'_>) {
        let Some(response) = self.responder.responses.pop_front() else {
            return;
        };
        let Response {
            psn, msn, answer, ..
        } = response;
        let single = |operation| Opcode::rc(operation, true, true);
        let mut headers = Headers {
            msn,
            ..Headers::new(single(Operation::Ack), self.attributes.remote_qp, psn)
        };
        let mut piece = Sge::default();
        match answer {
            Answer::Plain(syndrome) | Answer::Fatal(syndrome, _) => headers.syndrome = syndrome,
            Answer::Atomic(original) => {
                (headers.opcode, headers.value) = (single(Operation::AtomicAck), original)
            }
            Answer::Read { rest, first } => {
                piece = Sge {
                    length: rest.length.min(self.mtu()),
                    ..rest
                };
                let last = piece.length == rest.length;
                headers.opcode = Opcode::rc(Operation::ReadResponse, first, last);
                if !last {
                    let answer = Answer::Read {
                        rest: beyond(rest, piece.length),
                        first: false,
                    };
                    self.responder.responses.push_front(Response {
                        psn: (psn + 1) & MASK_24,
                        answer,
                        ..response
                    });
                }
            }
        }
        if answer.is_read_or_atomic() {
            headers.flow = self.selective.response_header();
        }
        let fill = |engine: &mut Engine<'_>, payload: &mut [u8]| {
            if payload.is_empty() {
                return Ok(());
            }
            let place = self.check_remote(engine, piece, Access::REMOTE_READ)?;
            engine.count(Counter::PayloadReads);
            engine
                .read_pages(&place.pages, place.offset, payload)
                .or(Err(Refusal::Operational))
        };
        let path = &self.path_for(engine, piece.length as usize);
        match (
            engine.send_packet(
                self.credentials.qp,
                path,
                &headers,
                piece.length as usize,
                fill,
            ),
            answer,
        ) {
            (Err(refusal), _) => {
                self.responder.responses.clear();
                let answer = self.refuse(engine, refusal);
                self.respond(engine, psn, answer);
            }
            (Ok(()), Answer::Fatal(_, event)) => self.fail(engine, event),
            (Ok(()), _) => {}
        }
    }
}
