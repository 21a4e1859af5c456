// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The requester: from the send ring to the wire, and from ACKs to completions.
//!
//! Recovery is go-back-N, unless selective repeat was agreed on. PSNs are kept as 64-bit sequence
//! numbers that never wrap, of which the wire sees the low 24 bits.

mod acknowledge;
mod ahead;
mod barrier;
mod fetch;
mod repair;
mod transmit;

use std::collections::VecDeque;
use std::ops::Range;

use riptide_abi::command::QpState;
use riptide_abi::completion::{Completion, CompletionOpcode, Status};
use riptide_abi::counter::Counter;
use riptide_abi::event::EventKind;
use riptide_abi::work::{SendFlags, SendOpcode, Service};

use crate::engine::Engine;
use crate::packet::MASK_24;
use crate::qp::Qp;
use crate::Time;
use barrier::{Barrier, Run};
use fetch::{Data, Request};
use repair::Repair;

/// A request that has its place in the sequence.
struct Work {
    request: Request,
    first: u64,
    /// One past its last packet. A local operation has no packets.
    end: u64,
    /// How many of its packets one request packet stands for: several only in a READ.
    span: u64,
    barrier: Barrier,
}

impl Work {
    /// Where the request packet that covers packet `sequence` ends.
    fn request_end(&self, sequence: u64) -> u64 {
        self.end
            .min(sequence + self.span - (sequence - self.first) % self.span)
    }

    /// The offset and the length of what `packets` carry.
    fn part(&self, packets: Range<u64>, mtu: u32) -> (u32, u32) {
        let position = |sequence: u64| match sequence {
            end if end == self.end => self.request.header.length,
            _ => (sequence - self.first) as u32 * mtu,
        };
        (
            position(packets.start),
            position(packets.end) - position(packets.start),
        )
    }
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
    /// What is to be sent again by itself, before anything else.
    repairs: VecDeque<Repair>,
    run: Option<Run>,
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

    pub(crate) fn is_idle(&self) -> bool {
        self.is_drained() && self.staged.is_none()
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

    fn work_of(&self, sequence: u64) -> Option<&Work> {
        self.works.get(self.position_of(sequence))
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
        if self.stream.is_some() {
            return self.fail(engine, Some(EventKind::QpFatal));
        }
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
            .filter(|request| !matches!(request.data, Data::Fabric(_)))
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
