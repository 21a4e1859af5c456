// SPDX-License-Identifier: GPL-2.0

//! The command ring.
//!
//! One command runs at a time. Its slot is the driver's until the doorbell, and the NIC's until the
//! reply shows the slot's phase.

use kernel::device::{self, Bound};
use kernel::io::poll::read_poll_timeout;
use kernel::prelude::*;
use kernel::time::Delta;
use riptide_abi::command::{
    Command, CommandHeader, Outcome, Reply, BODY_OFFSET, ENTRIES, REPLY_OFFSET, SLOT_SIZE,
};
use riptide_abi::memory::{phase, slot_offset};
use riptide_abi::queue::RingMemory;
use riptide_abi::register::Register;

use super::{Nic, Registers};
use crate::memory::DmaPage;

/// Most commands are done sooner than a sleep would end.
const SPIN: Delta = Delta::from_micros(200);
const SLEEP: Delta = Delta::from_micros(50);

pub(super) struct CommandRing {
    page: DmaPage,
    posted: u16,
    /// Whether the NIC was halted.
    is_dead: bool,
}

impl CommandRing {
    pub(super) fn new(device: &device::Device<Bound>, registers: &Registers) -> Result<Self> {
        let page = DmaPage::new(device)?;
        registers.write(Register::CommandRingLow, page.address() as u32);
        registers.write(Register::CommandRingHigh, (page.address() >> 32) as u32);
        Ok(Self {
            page,
            posted: 0,
            is_dead: false,
        })
    }

    /// Writes the next slot, and gives its offset and phase.
    fn post<C: Command>(&mut self, command: C) -> (usize, u8) {
        let (slot, phase) = (
            slot_offset(self.posted.into(), ENTRIES, SLOT_SIZE),
            phase(self.posted.into(), ENTRIES),
        );
        let header = CommandHeader {
            opcode: C::OPCODE as u8,
            phase,
            length: size_of::<C>() as u16,
            ..Default::default()
        };
        self.page.write(slot, header);
        self.page.write(slot + BODY_OFFSET, command);
        self.posted = self.posted.wrapping_add(1);
        (slot, phase)
    }

    fn finish(&self, registers: &Registers, (slot, phase): (usize, u8)) -> Result<Reply> {
        registers.write(Register::CommandDoorbell, self.posted.into());
        let seen = || {
            Ok(self
                .page
                .read::<u8>(slot + REPLY_OFFSET + core::mem::offset_of!(Reply, phase)))
        };
        read_poll_timeout(seen, |&seen| seen == phase, Delta::ZERO, SPIN).or_else(|_| {
            read_poll_timeout(seen, |&seen| seen == phase, SLEEP, registers.time_limit)
        })?;
        DmaPage::acquire();
        Ok(self.page.read(slot + REPLY_OFFSET))
    }
}

impl Nic {
    /// Runs a command. `EIO` means that the NIC has been halted, and touches no memory any more.
    pub(crate) fn run<C: Command>(&self, command: C) -> Result<Reply> {
        let mut ring = self.commands.lock();
        if ring.is_dead {
            return Err(EIO);
        }
        let slot = ring.post(command);
        let reply = ring.finish(&self.registers, slot);
        match reply.map(|reply| Outcome::from_raw(reply.outcome)) {
            Ok(Some(Outcome::Done)) => reply,
            Ok(Some(Outcome::Unsupported)) => Err(EOPNOTSUPP),
            Ok(Some(Outcome::Invalid | Outcome::WrongState) | None) => Err(EINVAL),
            Ok(Some(Outcome::Busy)) => Err(EBUSY),
            Ok(Some(Outcome::Exhausted)) => Err(ENOMEM),
            Err(_) => {
                dev_err!(
                    self.device,
                    "no reply to command {:?}: halting the NIC\n",
                    C::OPCODE
                );
                self.halt(&mut ring);
                Err(EIO)
            }
        }
    }

    /// Halts a NIC that has not let go of something that is about to be freed.
    pub(crate) fn abandon(&self, error: Error) {
        let mut ring = self.commands.lock();
        if !ring.is_dead {
            dev_err!(
                self.device,
                "the NIC kept a table entry ({:?}): halting it\n",
                error
            );
            self.halt(&mut ring);
        }
    }

    fn halt(&self, ring: &mut CommandRing) {
        ring.is_dead = true;
        self.registers.halt();
        self.report_fatal();
    }
}
