// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The fabric stream port. The model's fabric is the pattern of `hw/pattern`.

use riptide_abi::command::{BindStream, Outcome, QpState};
use riptide_abi::counter::Counter;
use riptide_abi::stream::{Label, StreamFlags, MAX_BUFFERS, MAX_FRAME};
use riptide_abi::work::{SendFlags, SendHeader, SendOpcode, Service};
use riptide_pattern::{Frame, Pattern};

use crate::engine::Engine;
use crate::packet::{Extra, Headers, Operation};
use crate::qp::Qp;
use crate::Time;

/// The most payload that a stream leaves unacknowledged: what the RTL has room to keep.
pub(crate) const STREAM_WINDOW: u32 = 124 << 10;

pub(crate) struct Stream {
    binding: BindStream,
    pattern: Pattern,
    /// How many frames the fabric has given.
    sequence: u32,
    /// When it has the next, if not at once.
    pub(crate) next_frame: Option<Time>,
    /// How many buffers were used, and how many may be.
    used: u32,
    limit: u32,
    /// The receiver has asked for `used`.
    owes_count: bool,
}

impl Stream {
    fn fits(&self, frame: Frame) -> bool {
        frame.length <= self.binding.buffer_size
    }

    /// Whether [`take`](Self::take) would get anything done.
    pub(crate) fn is_ready(&self) -> bool {
        let is_within = |limit: u32| limit == 0 || self.sequence != limit;
        let has_frame = self.next_frame.is_none()
            && is_within(self.pattern.frames)
            && is_within(self.binding.frames);
        let may_move = self.used != self.limit
            || self.binding.flags.contains(StreamFlags::DROP)
            || !self.fits(self.pattern.frame(self.sequence));
        self.owes_count || has_frame && may_move
    }

    /// Takes the fabric's next frame. Gives the WRITE to send, unless it was dropped.
    pub(crate) fn take(&mut self, engine: &mut Engine<'_>) -> Option<(SendHeader, Frame)> {
        let BindStream {
            address,
            key,
            buffer_size,
            buffers,
            ..
        } = self.binding;
        let (sequence, frame) = (self.sequence, self.pattern.frame(self.sequence));
        let write = |buffer: u32, length, immediate: u32| SendHeader {
            address: address.wrapping_add(u64::from(buffer) * u64::from(buffer_size)),
            key,
            length,
            immediate: immediate.to_be(),
            ..SendHeader::new(SendOpcode::WriteImmediate, SendFlags::NONE)
        };
        if std::mem::take(&mut self.owes_count) {
            return Some((write(self.used % buffers, 0, self.used), frame));
        }
        self.sequence = sequence.wrapping_add(1);
        let interval = Time::from(self.pattern.interval) << 10;
        self.next_frame = (interval > 0).then_some(engine.now + interval);
        if !self.fits(frame) || self.used == self.limit {
            engine.count(if self.fits(frame) {
                Counter::StreamDropped
            } else {
                Counter::StreamBroken
            });
            return None;
        }
        let label = Label {
            buffer: self.used % buffers,
            sequence,
            is_broken: !frame.is_honest(),
        };
        self.used = self.used.wrapping_add(1);
        engine.count(if label.is_broken {
            Counter::StreamBroken
        } else {
            Counter::StreamFrames
        });
        Some((
            write(label.buffer, frame.length, label.encode(buffers)),
            frame,
        ))
    }

    /// Tells whether a packet is a credit, and if so acts on it.
    pub(crate) fn take_credit(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
    ) -> bool {
        let opcode = headers.opcode;
        let is_credit = (opcode.operation, opcode.extra) == (Operation::Send, Extra::Immediate)
            && opcode.first
            && payload.is_empty();
        let free = |limit: u32| limit.wrapping_sub(self.used);
        if is_credit && (free(self.limit)..=self.binding.buffers).contains(&free(headers.word)) {
            engine.count(Counter::StreamCredits);
            self.owes_count |= headers.word == self.limit;
            self.limit = headers.word;
        }
        is_credit
    }
}

impl Qp {
    pub(crate) fn bind_stream(
        &mut self,
        engine: &mut Engine<'_>,
        binding: BindStream,
    ) -> Result<(), Outcome> {
        if binding.port != 0
            || !matches!(self.service, Service::Rc | Service::Uc)
            || !(1..=MAX_FRAME).contains(&binding.buffer_size)
            || !binding.buffers.is_power_of_two()
            || binding.buffers > MAX_BUFFERS
        {
            return Err(Outcome::Invalid);
        }
        if engine.shared.streaming.is_some() {
            return Err(Outcome::Busy);
        }
        if self.state != QpState::ReadyToSend
            || self.stream.is_some()
            || !self.sends.is_empty()
            || !self.requester.is_idle()
        {
            return Err(Outcome::WrongState);
        }
        engine.shared.streaming = Some(binding.qp);
        self.stream = Some(Box::new(Stream {
            binding,
            pattern: Pattern::from_setting(binding.setting),
            sequence: 0,
            next_frame: None,
            used: 0,
            limit: binding.buffers,
            owes_count: false,
        }));
        Ok(())
    }

    /// Frees the port, if the QP has it and sends no more.
    pub(crate) fn leave_stream_port(&self, engine: &mut Engine<'_>) {
        if !matches!(self.state, QpState::ReadyToSend | QpState::SendDrain) {
            engine
                .shared
                .streaming
                .take_if(|qp| *qp == self.credentials.qp);
        }
    }
}
