// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The command ring.

use riptide_abi::command::{
    ArmSrq, BindStream, CreateCq, CreateQp, CreateSrq, ModifyQp, WriteAddressHandle, WriteKey,
    WriteMember, WriteSource, DOMAINS,
};
use riptide_abi::command::{
    Command, CommandHeader, Destroy, Opcode, Outcome, QueryQp, QuerySrq, Reply, Table, ENTRIES,
    REPLY_OFFSET, SLOT_SIZE,
};
use riptide_abi::memory::{phase, slot_offset, KeyKind};
use riptide_abi::register::Capabilities;
use zerocopy::IntoBytes;

use crate::engine::{take, Engine};
use crate::schedule::Qps;
use crate::{flow, DmaError};

#[derive(Default)]
pub(crate) struct CommandRing {
    /// The low and the high register.
    pub(crate) address: [u32; 2],
    done: u16,
}

impl CommandRing {
    /// Carries out the commands up to `posted`.
    pub(crate) fn run(&mut self, qps: &mut Qps, engine: &mut Engine<'_>, posted: u16) {
        if u32::from(posted.wrapping_sub(self.done)) > ENTRIES {
            return;
        }
        while self.done != posted && !engine.shared.fatal {
            if self.run_next(qps, engine).is_err() {
                engine.shared.fatal = true;
            }
            self.done = self.done.wrapping_add(1);
        }
    }

    fn run_next(&self, qps: &mut Qps, engine: &mut Engine<'_>) -> Result<(), DmaError> {
        let ring = (u64::from(self.address[1]) << 32) | u64::from(self.address[0] & !0xfff);
        let slot = ring + slot_offset(self.done.into(), ENTRIES, SLOT_SIZE) as u64;
        let phase = phase(self.done.into(), ENTRIES);
        let mut request = [0; REPLY_OFFSET];
        engine.dma_read(slot, &mut request)?;

        let mut rest = &request[..];
        let mut reply = Reply {
            phase,
            ..Reply::default()
        };
        let result = take::<CommandHeader>(&mut rest)
            .filter(|header| header.phase == phase)
            .and_then(|header| Some((header.opcode, rest.get(..header.length.into())?)))
            .ok_or(Outcome::Invalid)
            .and_then(|(opcode, bytes)| execute(qps, engine, opcode, bytes, &mut reply));
        reply.outcome = result.err().unwrap_or(Outcome::Done) as u8;
        engine.dma_write(slot + REPLY_OFFSET as u64, reply.as_bytes())
    }
}

/// Reads a body from a driver that may know fewer of its fields, or more.
fn body<C: Command>(bytes: &[u8]) -> Result<C, Outcome> {
    let mut padded = bytes.to_vec();
    padded.resize(bytes.len().max(size_of::<C>()), 0);
    let mut rest = &padded[..];
    take(&mut rest)
        .filter(|_| rest.iter().all(|&byte| byte == 0))
        .ok_or(Outcome::Invalid)
}

fn execute(
    qps: &mut Qps,
    engine: &mut Engine<'_>,
    opcode: u8,
    bytes: &[u8],
    reply: &mut Reply,
) -> Result<(), Outcome> {
    let capabilities = engine.shared.config.capabilities;
    let require = |needed| {
        capabilities
            .contains(needed)
            .then_some(())
            .ok_or(Outcome::Unsupported)
    };
    let contexts = engine.shared.config.contexts;
    let may_own = |context, domain| {
        (context < contexts && domain < DOMAINS)
            .then_some(())
            .ok_or(Outcome::Invalid)
    };
    let shared = &mut *engine.shared;
    match Opcode::from_raw(opcode).ok_or(Outcome::Unsupported)? {
        Opcode::Destroy => destroy(qps, engine, body(bytes)?),
        Opcode::CreateEventRing => engine.create_event_ring(body(bytes)?),
        Opcode::CreateCq => {
            let command: CreateCq = body(bytes)?;
            may_own(command.context, 0)?;
            engine.create_cq(command)
        }
        Opcode::ResizeCq => {
            require(Capabilities::RESIZE)?;
            engine.resize_cq(body(bytes)?)
        }
        Opcode::CreateQp => {
            let command: CreateQp = body(bytes)?;
            may_own(command.context, command.domain)?;
            qps.create(engine, command)
        }
        Opcode::ModifyQp => {
            let command: ModifyQp = body(bytes)?;
            qps.with_number(engine, command.number, |qp, engine| {
                qp.modify(engine, command)
            })
            .ok_or(Outcome::Invalid)?
        }
        Opcode::QueryQp => {
            let number = body::<QueryQp>(bytes)?.number;
            qps.with_number(engine, number, |qp, _| qp.query(reply))
                .ok_or(Outcome::Invalid)
        }
        Opcode::CreateSrq => {
            let command: CreateSrq = body(bytes)?;
            may_own(command.context, command.domain)?;
            engine.create_srq(command)
        }
        Opcode::ResizeSrq => {
            require(Capabilities::RESIZE)?;
            engine.resize_srq(body(bytes)?)
        }
        Opcode::ArmSrq => {
            let ArmSrq { index, limit } = body(bytes)?;
            shared.srqs.get_mut(index).ok_or(Outcome::Invalid)?.limit = limit;
            Ok(())
        }
        Opcode::QuerySrq => {
            let index = body::<QuerySrq>(bytes)?.index;
            reply.limit = shared.srqs.get(index).ok_or(Outcome::Invalid)?.limit;
            Ok(())
        }
        Opcode::WriteKey => {
            let command: WriteKey = body(bytes)?;
            may_own(0, command.domain)?;
            match KeyKind::from_raw(command.kind) {
                Some(KeyKind::FastRegion) => require(Capabilities::FAST_REGISTRATION)?,
                Some(KeyKind::Window1 | KeyKind::Window2) => require(Capabilities::WINDOWS)?,
                _ => {}
            }
            shared.keys.write(&mut shared.page_cache, command)
        }
        Opcode::WriteAddressHandle => {
            let command: WriteAddressHandle = body(bytes)?;
            may_own(0, command.domain)?;
            shared.port.address_handles.write(command.index, command)
        }
        Opcode::WriteSource => {
            let command: WriteSource = body(bytes)?;
            shared.port.sources.write(command.index, command)
        }
        Opcode::WriteFlow => {
            require(Capabilities::FLOWS)?;
            flow::write(qps, engine, body(bytes)?)
        }
        Opcode::BindStream => {
            require(Capabilities::STREAMS)?;
            let command: BindStream = body(bytes)?;
            qps.with_number(engine, command.qp, |qp, engine| {
                qp.bind_stream(engine, command)
            })
            .ok_or(Outcome::Invalid)?
        }
        Opcode::WriteMember => {
            require(Capabilities::MULTICAST)?;
            let command: WriteMember = body(bytes)?;
            shared.port.members.write(command.index, command)
        }
    }
}

fn destroy(qps: &mut Qps, engine: &mut Engine<'_>, command: Destroy) -> Result<(), Outcome> {
    let (shared, id) = (&mut *engine.shared, command.id);
    match Table::from_raw(command.table).ok_or(Outcome::Unsupported)? {
        Table::Qp => qps.destroy(engine, id),
        Table::Flow => flow::destroy(qps, engine, id),
        Table::Cq => shared.cqs.destroy(id),
        Table::Srq => shared.srqs.destroy(id),
        Table::Key => shared.keys.destroy(id),
        Table::AddressHandle => shared.port.address_handles.destroy(id),
        Table::Source => shared.port.sources.destroy(id),
        Table::Member => shared.port.members.destroy(id),
        Table::EventRing => shared.event_rings.destroy(id),
    }
}
