// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The responder: from a peer's requests to memory, completions and responses.

mod ahead;
mod datagram;
mod place;
mod respond;

use std::collections::VecDeque;

use riptide_abi::command::QpState;
use riptide_abi::completion::Status;
use riptide_abi::counter::Counter;
use riptide_abi::event::EventKind;
use riptide_abi::work::{Service, Sge};

use crate::engine::Engine;
use crate::flow::Lane;
use crate::packet::{psn_distance, Again, Extra, Headers, Operation, Syndrome, MASK_24};
use crate::qp::Qp;
use crate::receive::Receive;
use respond::{Answer, Response};

/// The message whose packets are arriving.
#[derive(Clone, Copy)]
enum Message {
    Send { length: u32 },
    Write { whole: Sge, offset: u32 },
}

/// Why a request packet was not carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Refusal {
    /// No receive is posted.
    NotReady,
    Invalid,
    Access,
    /// Host memory failed.
    Operational,
    /// The receive that it took completes with this error.
    Receive(Status),
}

#[derive(Default)]
pub(crate) struct Responder {
    expected: u32,
    /// The latest packet of a SEND or a WRITE, which is the one that an ACK names. If an ACK named a
    /// later READ or atomic, rxe would complete that request without its data.
    acknowledged: u32,
    /// How many messages were carried out.
    msn: u32,
    message: Option<Message>,
    /// A receive that was taken and has not completed. UC keeps it when it drops a message.
    held: Option<Receive>,
    /// A NAK asked for `expected`, so later packets are dropped in silence.
    nak_sent: bool,
    established: bool,
    /// The responses that wait their turn, in order.
    responses: VecDeque<Response>,
    /// The PSNs and results of the latest atomics, so that a duplicate is not carried out again.
    replays: VecDeque<(u32, u64)>,
}

impl Responder {
    pub(crate) fn new(psn: u32) -> Self {
        Self {
            expected: psn,
            acknowledged: psn.wrapping_sub(1) & MASK_24,
            ..Self::default()
        }
    }

    pub(crate) fn expected_psn(&self) -> u32 {
        self.expected
    }

    pub(crate) fn has_responses(&self) -> bool {
        !self.responses.is_empty()
    }
}

impl Qp {
    /// Takes a request packet of a connected QP.
    pub(crate) fn receive_request(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
    ) -> Result<(), Counter> {
        if self.is_failing() {
            return Err(Counter::DropNoQp);
        }
        if self.state == QpState::ReadyToReceive
            && !std::mem::replace(&mut self.responder.established, true)
        {
            engine.raise(EventKind::Established, self.credentials.qp);
        }
        let distance = psn_distance(headers.psn, self.responder.expected);
        match self.service {
            Service::Uc => return self.receive_unreliable(engine, headers, payload, distance),
            _ if distance == 0 => {
                self.note_in_turn(engine, Lane::Requests);
                self.receive_in_order(engine, headers, payload, 0);
                self.catch_up(engine);
            }
            _ if distance < 0 => self.receive_duplicate(engine, headers),
            _ => {
                engine.count(Counter::OutOfSequence);
                if !self.receive_ahead(engine, headers, payload, distance as u32)
                    && !std::mem::replace(&mut self.responder.nak_sent, true)
                {
                    self.respond(
                        engine,
                        self.responder.expected,
                        Answer::Plain(Syndrome::SequenceError),
                    );
                }
            }
        }
        Ok(())
    }

    /// Tells whether the packet was carried out. `placed` bytes before `payload` are in memory.
    fn receive_in_order(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
        placed: u32,
    ) -> bool {
        let answer = match self.execute(engine, headers, payload, placed) {
            Ok(answer) => answer,
            Err(refusal) => {
                self.forget_arrivals(engine, Lane::Requests);
                self.responder.nak_sent = true;
                let answer = if refusal == Refusal::NotReady {
                    engine.count(Counter::RnrNaksSent);
                    Answer::Plain(Syndrome::Rnr(self.attributes.rnr_timer))
                } else {
                    self.blame_receive(engine, headers, refusal);
                    self.refuse(engine, refusal)
                };
                self.respond(engine, headers.psn, answer);
                return false;
            }
        };
        self.expect_after(engine, answer);
        self.responder.msn = (self.responder.msn + u32::from(headers.opcode.last)) & MASK_24;
        if headers.ack_request || !matches!(answer, Answer::Plain(_)) {
            self.respond(engine, headers.psn, answer);
        }
        true
    }

    /// Moves on, past the request that gets `answer`.
    fn expect_after(&mut self, engine: &mut Engine<'_>, answer: Answer) {
        let packets = answer.packets(self.mtu());
        if matches!(answer, Answer::Plain(_)) {
            self.responder.acknowledged = self.responder.expected;
        }
        self.responder.nak_sent = false;
        self.responder.expected = (self.responder.expected + packets) & MASK_24;
        self.advance_lane(engine, Lane::Requests, packets);
    }

    fn send_ack(&mut self, engine: &mut Engine<'_>) {
        self.respond(
            engine,
            self.responder.acknowledged,
            Answer::Plain(Syndrome::Ack),
        );
    }

    /// Completes the receive of a SEND or a WRITE that is refused, with the cause. A WRITE's immediate
    /// consumes one, if there is one, although its key is wrong.
    fn blame_receive(&mut self, engine: &mut Engine<'_>, headers: &Headers, refusal: Refusal) {
        let status = match (headers.opcode.operation, refusal) {
            (Operation::Send | Operation::Write, Refusal::Access) => Status::LocalAccess,
            (Operation::Send | Operation::Write, Refusal::Invalid) => Status::RemoteInvalidRequest,
            _ => return,
        };
        if refusal == Refusal::Access && headers.opcode.extra == Extra::Immediate {
            let _ = self.hold_receive(engine);
        }
        self.end_held_receive(engine, status);
    }

    /// Counts a fatal refusal and ends its receive. Gives the NAK that will end the QP.
    fn refuse(&mut self, engine: &mut Engine<'_>, refusal: Refusal) -> Answer {
        let (counter, syndrome, event) = match refusal {
            Refusal::Access => (
                Counter::AccessErrors,
                Syndrome::AccessError,
                Some(EventKind::QpAccessError),
            ),
            Refusal::Operational => (
                Counter::LocalErrors,
                Syndrome::OperationalError,
                Some(EventKind::QpFatal),
            ),
            Refusal::Receive(Status::LocalLength) => {
                (Counter::InvalidRequests, Syndrome::InvalidRequest, None)
            }
            Refusal::Receive(_) => (Counter::LocalErrors, Syndrome::OperationalError, None),
            Refusal::Invalid | Refusal::NotReady => (
                Counter::InvalidRequests,
                Syndrome::InvalidRequest,
                Some(EventKind::QpRequestError),
            ),
        };
        engine.count(counter);
        if let Refusal::Receive(status) = refusal {
            self.end_held_receive(engine, status);
        }
        Answer::Fatal(syndrome, event)
    }

    /// Answers again what was carried out before, without changing memory.
    fn receive_duplicate(&mut self, engine: &mut Engine<'_>, headers: &Headers) {
        engine.count(Counter::Duplicates);
        let answer = match headers.opcode.operation {
            Operation::Read => self.check_read(engine, headers.range).ok(),
            Operation::Flush | Operation::AtomicWrite => Some(Answer::EMPTY_READ),
            Operation::CompareSwap | Operation::FetchAdd => {
                let replay = self
                    .responder
                    .replays
                    .iter()
                    .rfind(|replay| replay.0 == headers.psn);
                replay.map(|&(_, original)| Answer::Atomic(original))
            }
            _ => {
                if headers.ack_request {
                    self.send_ack(engine);
                }
                return;
            }
        };
        // A duplicate that cannot be answered may be a stray, so it does not end the QP.
        let behind = psn_distance(self.responder.expected, headers.psn).unsigned_abs();
        if let Some(answer) = answer.filter(|answer| answer.packets(self.mtu()) <= behind) {
            match headers.flow.map_or(Again::Rewind, |flow| flow.again) {
                Again::No => {}
                Again::Repair => self.respond_first(headers.psn, answer),
                Again::Rewind => self.respond_again(engine, headers.psn, answer),
            }
        }
    }

    /// UC drops a message at its first fault, and starts afresh with the next.
    fn receive_unreliable(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
        distance: i32,
    ) -> Result<(), Counter> {
        let first = headers.opcode.first;
        self.responder.expected = (headers.psn + 1) & MASK_24;
        if distance != 0 || first {
            self.responder.message = None;
        }
        if distance != 0 || !first && self.responder.message.is_none() {
            engine.count(Counter::OutOfSequence);
            if !first {
                return Ok(());
            }
        }
        let Err(refusal) = self.execute(engine, headers, payload, 0) else {
            return Ok(());
        };
        self.responder.message = None;
        match refusal {
            Refusal::NotReady => Err(Counter::DropNoReceive),
            Refusal::Invalid => Err(Counter::InvalidRequests),
            Refusal::Access => Err(Counter::AccessErrors),
            Refusal::Operational => Err(Counter::LocalErrors),
            Refusal::Receive(status) => {
                self.end_held_receive(engine, status);
                self.fail(engine, None);
                Err(Counter::LocalErrors)
            }
        }
    }

    fn end_held_receive(&mut self, engine: &mut Engine<'_>, status: Status) {
        if let Some(receive) = self.responder.held.take() {
            self.fail_receive(engine, receive.index, status);
        }
    }

    pub(crate) fn flush_held_receive(&mut self, engine: &mut Engine<'_>) {
        self.end_held_receive(engine, Status::Flushed);
    }
}
