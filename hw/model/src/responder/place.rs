// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Carrying out one request packet that came in its turn.

use riptide_abi::completion::{Completion, CompletionFlags, CompletionOpcode, Status};
use riptide_abi::memory::Access;
use riptide_abi::register::Capabilities;
use riptide_abi::work::{Sge, MAX_MESSAGE};
use zerocopy::IntoBytes;

use super::{Answer, Message, Refusal};
use crate::engine::Engine;
use crate::flow::Lane;
use crate::keys::Place;
use crate::packet::{Extra, Headers, Operation, Syndrome};
use crate::qp::Qp;

/// The fields of the FETH.
const FLUSH_TYPES: u32 = 0x0f;
const FLUSH_GLOBAL: u32 = 0x01;
const FLUSH_LEVEL: u32 = 0x30;
const FLUSH_RANGE: u32 = 0x00;
const FLUSH_REGION: u32 = 0x10;

fn require(condition: bool) -> Result<(), Refusal> {
    condition.then_some(()).ok_or(Refusal::Invalid)
}

/// Whether a payload at `offset` of the WRITE to `whole` ends it exactly if its packet says so.
pub(super) fn fits_write(headers: &Headers, whole: Sge, offset: u32, payload: &[u8]) -> bool {
    let end = u64::from(offset) + payload.len() as u64;
    if headers.opcode.last {
        end == whole.length.into()
    } else {
        end < whole.length.into()
    }
}

impl Qp {
    /// Whether a packet may have `length` bytes of payload, at its place in a message.
    pub(super) fn fits_mtu(&self, headers: &Headers, length: u32) -> bool {
        let shortest = match (headers.opcode.first, headers.opcode.last) {
            (_, false) => self.mtu(),
            (false, true) => 1,
            (true, true) => 0,
        };
        (shortest..=self.mtu()).contains(&length)
    }

    /// `placed` bytes of a WRITE's packet, those before `payload`, are in memory already.
    pub(super) fn execute(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
        placed: u32,
    ) -> Result<Answer, Refusal> {
        let opcode = headers.opcode;
        require(opcode.first == self.responder.message.is_none())?;
        require(self.fits_mtu(headers, placed + payload.len() as u32))?;
        if self
            .stream
            .as_mut()
            .is_some_and(|stream| stream.take_credit(engine, headers, payload))
        {
            return Ok(Answer::Plain(Syndrome::Ack));
        }
        if matches!(opcode.operation, Operation::Send | Operation::Write) {
            self.responder.message = if opcode.operation == Operation::Send {
                self.place_send(engine, headers, payload)?
            } else {
                self.place_write(engine, headers, payload, placed)?
            };
            return Ok(Answer::Plain(Syndrome::Ack));
        }

        require(self.has_room_for_read())?;
        let has = |capability| require(engine.shared.config.capabilities.contains(capability));
        match opcode.operation {
            Operation::Read => self.check_read(engine, headers.range),
            Operation::Flush => has(Capabilities::FLUSH).and_then(|()| self.flush(engine, headers)),
            Operation::AtomicWrite => {
                has(Capabilities::ATOMIC_WRITE)?;
                require(
                    headers.range.length == 8
                        && payload.len() == 8
                        && headers.range.address % 8 == 0,
                )?;
                let place = self.check_remote(engine, headers.range, Access::REMOTE_WRITE)?;
                engine
                    .write_pages(&place.pages, place.offset, payload)
                    .or(Err(Refusal::Operational))?;
                Ok(Answer::EMPTY_READ)
            }
            _ => has(Capabilities::ATOMICS).and_then(|()| self.atomic(engine, headers)),
        }
    }

    /// Checks both the QP's rights and the key's.
    pub(super) fn check_remote(
        &self,
        engine: &Engine<'_>,
        range: Sge,
        access: Access,
    ) -> Result<Place, Refusal> {
        require(self.attributes.access.contains(access))?;
        engine
            .shared
            .keys
            .remote(self.credentials, range, access)
            .or(Err(Refusal::Access))
    }

    /// The same, but an empty range needs no key.
    pub(super) fn check_range(
        &self,
        engine: &Engine<'_>,
        range: Sge,
        access: Access,
    ) -> Result<(), Refusal> {
        require(range.length <= MAX_MESSAGE)?;
        match range.length {
            0 => require(self.attributes.access.contains(access)),
            _ => self.check_remote(engine, range, access).map(drop),
        }
    }

    pub(super) fn check_read(&self, engine: &Engine<'_>, range: Sge) -> Result<Answer, Refusal> {
        self.check_range(engine, range, Access::REMOTE_READ)?;
        Ok(Answer::Read {
            rest: range,
            first: true,
        })
    }

    pub(super) fn hold_receive(&mut self, engine: &mut Engine<'_>) -> Result<(), Refusal> {
        if self.responder.held.is_none() {
            let receive = engine.take_receive(&mut self.receives, self.credentials);
            self.responder.held = Some(receive.ok_or(Refusal::NotReady)?);
        }
        Ok(())
    }

    pub(super) fn fill_held(
        &self,
        engine: &mut Engine<'_>,
        offset: u32,
        data: &[u8],
    ) -> Result<(), Status> {
        let receive = self.responder.held.as_ref().ok_or(Status::LocalOperation)?;
        engine.fill_receive(receive, offset, data)
    }

    /// Completes the held receive, adding what the last packet's `headers` carry.
    pub(super) fn complete_held(
        &mut self,
        engine: &mut Engine<'_>,
        base: Completion,
        headers: Option<&Headers>,
    ) {
        let Some(receive) = self.responder.held.take() else {
            return;
        };
        let (flags, immediate) = match headers.map(|headers| (headers.opcode.extra, headers.word)) {
            Some((Extra::Immediate, word)) => (CompletionFlags::IMMEDIATE, word.to_be()),
            Some((Extra::Invalidate, key)) => (CompletionFlags::INVALIDATED, key),
            _ => (CompletionFlags::NONE, 0),
        };
        let is_write = headers.is_some_and(|headers| headers.opcode.operation == Operation::Write);
        let opcode = if is_write {
            CompletionOpcode::ReceiveWrite
        } else {
            CompletionOpcode::Receive
        };
        let completion = Completion {
            index: receive.index,
            opcode: opcode as u8,
            flags: base.flags | flags,
            immediate,
            ..base
        };
        self.complete(
            engine,
            completion,
            headers.is_some_and(|headers| headers.solicited),
        );
    }

    /// Gives what is left of the message.
    fn place_send(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
    ) -> Result<Option<Message>, Refusal> {
        let offset = match self.responder.message {
            None => 0,
            Some(Message::Send { length }) => length,
            Some(Message::Write { .. }) => return Err(Refusal::Invalid),
        };
        let length = offset + payload.len() as u32;
        require(length <= MAX_MESSAGE)?;
        self.hold_receive(engine)?;
        self.fill_held(engine, offset, payload)
            .map_err(Refusal::Receive)?;
        if !headers.opcode.last {
            return Ok(Some(Message::Send { length }));
        }
        if headers.opcode.extra == Extra::Invalidate {
            engine
                .shared
                .keys
                .invalidate(self.credentials, headers.word)
                .or(Err(Refusal::Access))?;
        }
        self.complete_held(
            engine,
            Completion {
                length,
                ..Completion::default()
            },
            Some(headers),
        );
        Ok(None)
    }

    /// Gives what is left of the message.
    fn place_write(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
        placed: u32,
    ) -> Result<Option<Message>, Refusal> {
        let (whole, offset) = match (self.responder.message, headers.flow) {
            (Some(Message::Send { .. }), _) => return Err(Refusal::Invalid),
            (Some(Message::Write { whole, offset }), None) => (whole, offset),
            (_, flow) => (headers.range, flow.map_or(0, |flow| flow.offset) + placed),
        };
        require(fits_write(headers, whole, offset, payload))?;
        // All of it, so that a WRITE that runs past its region changes nothing.
        self.check_range(engine, whole, Access::REMOTE_WRITE)?;
        let has_immediate = headers.opcode.extra == Extra::Immediate;
        if has_immediate {
            self.hold_receive(engine)?;
        }
        let end = offset + payload.len() as u32;
        if !payload.is_empty() {
            let place = self.write_part(engine, whole, offset, payload)?;
            engine.note_progress(
                &place.pages,
                place.offset.saturating_sub(offset.into())..place.offset + payload.len() as u64,
            );
        }
        if has_immediate {
            self.complete_held(
                engine,
                Completion {
                    length: whole.length,
                    ..Completion::default()
                },
                Some(headers),
            );
        }
        Ok((!headers.opcode.last).then_some(Message::Write { whole, offset: end }))
    }

    /// Places `data` at `offset` of the WRITE to `whole`, and tells where that was.
    pub(super) fn write_part(
        &mut self,
        engine: &mut Engine<'_>,
        whole: Sge,
        offset: u32,
        data: &[u8],
    ) -> Result<Place, Refusal> {
        let part = Sge {
            length: data.len() as u32,
            ..beyond(whole, offset)
        };
        let place = self.check_remote(engine, part, Access::REMOTE_WRITE)?;
        let inbound = self.inbound(engine, Lane::Requests, whole.length);
        engine
            .place(inbound, &place, data)
            .or(Err(Refusal::Operational))?;
        Ok(place)
    }

    /// Atomic among this NIC's QPs, not with the host's processors.
    fn atomic(&mut self, engine: &mut Engine<'_>, headers: &Headers) -> Result<Answer, Refusal> {
        require(headers.range.address % 8 == 0)?;
        let Place { pages, offset } =
            self.check_remote(engine, headers.range, Access::REMOTE_ATOMIC)?;
        let mut original = 0u64;
        engine
            .read_pages(&pages, offset, original.as_mut_bytes())
            .or(Err(Refusal::Operational))?;
        let new = match headers.opcode.operation {
            Operation::FetchAdd => Some(original.wrapping_add(headers.value)),
            _ => (original == headers.compare).then_some(headers.value),
        };
        if let Some(new) = new {
            engine
                .write_pages(&pages, offset, new.as_bytes())
                .or(Err(Refusal::Operational))?;
        }
        let replays = &mut self.responder.replays;
        replays.push_back((headers.psn, original));
        replays.drain(
            ..replays
                .len()
                .saturating_sub(self.attributes.responder_reads.into()),
        );
        Ok(Answer::Atomic(original))
    }

    /// The host sees writes in order and at once, so a FLUSH has only to be allowed. No key has
    /// the right to flush to persistence.
    fn flush(&self, engine: &Engine<'_>, headers: &Headers) -> Result<Answer, Refusal> {
        if headers.word & FLUSH_TYPES != FLUSH_GLOBAL {
            return Err(Refusal::Access);
        }
        match headers.word & FLUSH_LEVEL {
            FLUSH_RANGE => self.check_range(engine, headers.range, Access::FLUSH_GLOBAL)?,
            FLUSH_REGION => {
                require(self.attributes.access.contains(Access::FLUSH_GLOBAL))?;
                let keys = &engine.shared.keys;
                keys.remote_anywhere(self.credentials, headers.range.key, Access::FLUSH_GLOBAL)
                    .or(Err(Refusal::Access))?;
            }
            _ => return Err(Refusal::Invalid),
        }
        Ok(Answer::EMPTY_READ)
    }
}

/// `range` without its first `size` bytes.
pub(super) fn beyond(range: Sge, size: u32) -> Sge {
    Sge {
        address: range.address.wrapping_add(size.into()),
        length: range.length - size,
        ..range
    }
}
