// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The requester: from the send ring to the wire, and from ACKs to completions.
//!
//! Recovery is go-back-N. PSNs are kept as 64-bit sequence numbers that never wrap, of which the
//! wire sees the low 24 bits.

mod acknowledge;
mod fetch;
mod transmit;

use std::collections::VecDeque;

use riptide_abi::command::QpState;
use riptide_abi::completion::{Completion, CompletionOpcode, Status};
use riptide_abi::counter::Counter;
use riptide_abi::work::{SendFlags, SendOpcode, Service};

use crate::engine::Engine;
use crate::packet::MASK_24;
use crate::qp::Qp;
use crate::Time;
use fetch::Request;

/// A request that has its place in the sequence.
struct Work {
    request: Request,
    first: u64,
    /// One past its last packet. A local operation has no packets.
    end: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Timer {
    #[default]
    Stopped,
    /// Go back if nothing is acknowledged by then.
    Ack(Time),
    /// Send nothing until then.
    Rnr(Time),
}

#[derive(Default)]
pub(crate) struct Requester {
    /// A fetched request that waits for earlier ones, by its fence or by its nature.
    staged: Option<Request>,
    /// The requests that were begun and not completed, oldest first.
    works: VecDeque<Work>,
    /// The oldest packet that is not acknowledged.
    unacknowledged: u64,
    /// The packet to send next, new or not.
    next: u64,
    /// One past the newest packet ever sent.
    sent: u64,
    /// One past the last packet of `works`.
    assigned: u64,
    /// One past the newest packet that asks for an answer, since last going back.
    awaited: u64,
    /// Where each outstanding READ or atomic ends.
    reads: VecDeque<u64>,
    timer: Timer,
    /// The retries since the last progress.
    retries: u8,
    rnr_retries: u8,
    /// Went back, and has made no progress since: more signs of that gap are old news.
    recovering: bool,
}

impl Requester {
    pub(crate) fn new(psn: u32) -> Self {
        let start = u64::from(psn);
        Self {
            unacknowledged: start,
            next: start,
            sent: start,
            assigned: start,
            ..Self::default()
        }
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.works.is_empty()
    }

    pub(crate) fn next_new_psn(&self) -> u32 {
        self.sent as u32 & MASK_24
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        match self.timer {
            Timer::Stopped => None,
            Timer::Ack(time) | Timer::Rnr(time) => Some(time),
        }
    }

    /// The position in `works` of the one that has packet `sequence`.
    fn position_of(&self, sequence: u64) -> usize {
        self.works.partition_point(|work| work.end <= sequence)
    }
}

fn completion_opcode(opcode: SendOpcode) -> CompletionOpcode {
    match opcode {
        SendOpcode::Send | SendOpcode::SendImmediate | SendOpcode::SendInvalidate => {
            CompletionOpcode::Send
        }
        SendOpcode::Write | SendOpcode::WriteImmediate => CompletionOpcode::Write,
        SendOpcode::Read => CompletionOpcode::Read,
        SendOpcode::CompareSwap => CompletionOpcode::CompareSwap,
        SendOpcode::FetchAdd => CompletionOpcode::FetchAdd,
        SendOpcode::Invalidate => CompletionOpcode::Invalidate,
        SendOpcode::Bind => CompletionOpcode::Bind,
        SendOpcode::Flush => CompletionOpcode::Flush,
        SendOpcode::AtomicWrite => CompletionOpcode::AtomicWrite,
        SendOpcode::Register => CompletionOpcode::Register,
    }
}

impl Qp {
    fn complete_send(&mut self, engine: &mut Engine<'_>, request: &Request, status: Status) {
        let completion = Completion {
            index: request.index,
            opcode: completion_opcode(request.opcode) as u8,
            status: status as u8,
            length: request.header.length,
            ..Completion::default()
        };
        self.complete(engine, completion, false);
    }

    /// Completes the requests that are over, in order.
    fn retire(&mut self, engine: &mut Engine<'_>) {
        while let Some(Work { request, end, .. }) = self.requester.works.front() {
            if let Some(status) = request.failure {
                engine.count(Counter::LocalErrors);
                return self.fail_oldest(engine, status);
            }
            if *end > self.requester.unacknowledged {
                return;
            }
            let Some(Work { request, .. }) = self.requester.works.pop_front() else {
                return;
            };
            if request.header.flags.contains(SendFlags::SIGNALED) {
                self.complete_send(engine, &request, Status::Success);
            }
        }
    }

    /// Ends the oldest request with an error, which stops the send queue.
    fn fail_oldest(&mut self, engine: &mut Engine<'_>, status: Status) {
        if let Some(work) = self.requester.works.pop_front() {
            self.complete_send(engine, &work.request, status);
        }
        match self.service {
            Service::Rc => self.fail(engine, None),
            Service::Uc | Service::Ud => self.state = QpState::SendError,
            Service::Ethernet => self.requester = Requester::default(),
        }
    }

    /// Flushes every send request, begun or not.
    pub(crate) fn flush_sends(&mut self, engine: &mut Engine<'_>) {
        let fresh = Requester::new(self.requester.next_new_psn());
        let Requester { works, staged, .. } = std::mem::replace(&mut self.requester, fresh);
        let mut begun = works
            .into_iter()
            .map(|work| work.request)
            .chain(staged)
            .map(|request| request.index);
        while let Some(index) = begun.next().or_else(|| self.sends.take()) {
            let status = Status::Flushed as u8;
            self.complete(
                engine,
                Completion {
                    index,
                    status,
                    ..Completion::default()
                },
                false,
            );
        }
    }
}
