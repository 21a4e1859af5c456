// SPDX-License-Identifier: GPL-2.0

//! The command ring.
//!
//! One command runs at a time. Its slot is the driver's until the doorbell, and the NIC's until the
//! reply shows the slot's phase.

use kernel::device::{self, Bound};
use kernel::io::poll::read_poll_timeout;
use kernel::prelude::*;
use kernel::time::{Delta, Instant, Monotonic};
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

/// How long a command may wait before the driver looks whether the NIC is still there.
const CHECK: Delta = Delta::from_millis(50);

pub(super) struct CommandRing {
    page: DmaPage,
    posted: u16,
}

impl CommandRing {
    pub(super) fn new(device: &device::Device<Bound>, registers: &Registers) -> Result<Self> {
        let page = DmaPage::new(device)?;
        registers.write(Register::CommandRingLow, page.address() as u32);
        registers.write(Register::CommandRingHigh, (page.address() >> 32) as u32);
        Ok(Self { page, posted: 0 })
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

    /// Waits for the reply, or says why none will come.
    fn finish(
        &self,
        registers: &Registers,
        (slot, phase): (usize, u8),
    ) -> Result<Reply, &'static str> {
        registers.write(Register::CommandDoorbell, self.posted.into());
        let start = Instant::<Monotonic>::now();
        let seen = || {
            Ok(self
                .page
                .read::<u8>(slot + REPLY_OFFSET + core::mem::offset_of!(Reply, phase)))
        };
        let has_come =
            |sleep, limit| read_poll_timeout(seen, |&seen| seen == phase, sleep, limit).is_ok();
        if !has_come(Delta::ZERO, SPIN) {
            while !has_come(SLEEP, CHECK) {
                registers.failure().map_or(Ok(()), Err)?;
                if start.elapsed() > registers.time_limit && !has_come(Delta::ZERO, SPIN) {
                    return Err("it does not reply");
                }
            }
        }
        DmaPage::acquire();
        Ok(self.page.read(slot + REPLY_OFFSET))
    }
}

impl Nic {
    /// Runs a command. `EIO` means that the NIC has been halted, and touches no memory any more.
    pub(crate) fn run<C: Command>(&self, command: C) -> Result<Reply> {
        let mut ring = self.commands.lock();
        if self.is_halted() {
            return Err(EIO);
        }
        let slot = ring.post(command);
        let why = match ring.finish(&self.registers, slot) {
            Ok(reply) => match Outcome::from_raw(reply.outcome) {
                Some(Outcome::Done) => return Ok(reply),
                Some(Outcome::Unsupported) => return Err(EOPNOTSUPP),
                Some(Outcome::Invalid | Outcome::WrongState) => return Err(EINVAL),
                Some(Outcome::Busy) => return Err(EBUSY),
                Some(Outcome::Exhausted) => return Err(ENOMEM),
                // It may have done what was asked, and so know memory that the caller would free.
                None => "its reply is impossible",
            },
            Err(why) => why,
        };
        self.halt_with(&mut ring, Some(fmt!("{}, at command {:?}", why, C::OPCODE)));
        Err(EIO)
    }

    /// Runs a command that only stops something, which a halt has done as well.
    pub(crate) fn run_to_stop(&self, command: impl Command) -> Result {
        match self.run(command) {
            Err(error) if error != EIO => Err(error),
            _ => Ok(()),
        }
    }
}
