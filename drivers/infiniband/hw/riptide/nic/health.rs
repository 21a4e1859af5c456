// SPDX-License-Identifier: GPL-2.0

//! Noticing that the NIC has failed, and halting it.
//!
//! A halted NIC stays so. Whoever holds the alarm then drops all that was made of it, and starts
//! afresh. Until then its commands fail with `EIO`, and kernel users' queues are flushed in software.

use kernel::fmt;
use kernel::prelude::*;
use kernel::sync::atomic::{Acquire, Atomic, Relaxed, Release};
use kernel::sync::barrier::{smp_mb, Full};
use rdma::worker::WorkHandle;

use super::command::CommandRing;
use super::Nic;

pub(super) struct Health {
    alarm: WorkHandle,
    /// Set under the command ring's lock, once the NIC can touch no memory any more.
    is_halted: Atomic<bool>,
    is_suspect: Atomic<bool>,
}

impl Health {
    pub(super) fn new(alarm: WorkHandle) -> Self {
        Self {
            alarm,
            is_halted: Atomic::new(false),
            is_suspect: Atomic::new(false),
        }
    }
}

impl Nic {
    pub(crate) fn is_halted(&self) -> bool {
        self.health.is_halted.load(Acquire)
    }

    /// If this says no, the pollers that a halt wakes will see all that the caller has written.
    pub(crate) fn has_halted_before(&self) -> bool {
        smp_mb(Full);
        self.is_halted()
    }

    /// Has the NIC halted soon, for writing what cannot be true. Any context.
    pub(crate) fn suspect(&self) {
        self.health.is_suspect.store(true, Relaxed);
        self.health.alarm.schedule();
    }

    /// Halts the NIC if it has failed. Tells whether it still runs.
    pub(crate) fn check(&self) -> bool {
        if let Some(failure) = self.registers.failure() {
            self.abandon(fmt!("{}", failure));
        } else if self.health.is_suspect.load(Relaxed) {
            self.abandon(fmt!("it wrote an impossible event or completion"));
        } else {
            self.recover_interrupts();
        }
        !self.is_halted()
    }

    /// Halts the NIC, and logs why.
    pub(crate) fn abandon(&self, why: fmt::Arguments<'_>) {
        self.halt_with(&mut self.commands.lock(), Some(why));
    }

    /// Halts a NIC that has done nothing wrong.
    pub(crate) fn halt(&self) {
        self.halt_with(&mut self.commands.lock(), None);
    }

    pub(super) fn halt_with(&self, _: &mut CommandRing, why: Option<fmt::Arguments<'_>>) {
        if self.is_halted() {
            return;
        }
        self.registers.halt();
        self.health.is_halted.store(true, Release);
        smp_mb(Full);
        if let Some(why) = why {
            dev_err!(self.device, "halted the NIC: {}\n", why);
        }
        self.report_halt();
        self.health.alarm.schedule();
    }
}
