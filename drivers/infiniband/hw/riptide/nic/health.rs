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

/// What only starting afresh can mend, when it is noticed where nothing may sleep.
#[derive(Clone, Copy)]
pub(crate) enum Failure {
    ImpossibleWrite = 1,
    LostEvent,
    /// Its user would wait for ever for its requests to be flushed.
    KernelCq,
    /// No kernel user replaces its SRQ.
    KernelSrq,
    /// The MAD layer never restarts it, and no connection can be made without it.
    GsiQp,
}

impl Failure {
    fn describe(raw: u32) -> Option<&'static str> {
        [
            (
                Self::ImpossibleWrite,
                "it wrote an impossible event or completion",
            ),
            (
                Self::LostEvent,
                "it announces an event that has not arrived",
            ),
            (
                Self::KernelCq,
                "a kernel user's CQ has overflowed or lost a completion",
            ),
            (Self::KernelSrq, "a kernel user's SRQ has failed"),
            (Self::GsiQp, "QP 1 has failed"),
        ]
        .into_iter()
        .find_map(|(failure, text)| (failure as u32 == raw).then_some(text))
    }
}

pub(super) struct Health {
    alarm: WorkHandle,
    /// Set under the command ring's lock, once the NIC can touch no memory any more.
    is_halted: Atomic<bool>,
    /// The first [`Failure`], or 0.
    failure: Atomic<u32>,
    /// The CQ of one of the interface's queues has failed.
    port_has_failed: Atomic<bool>,
}

impl Health {
    pub(super) fn new(alarm: WorkHandle) -> Self {
        Self {
            alarm,
            is_halted: Atomic::new(false),
            failure: Atomic::new(0),
            port_has_failed: Atomic::new(false),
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

    /// Has the NIC halted soon. Any context.
    pub(crate) fn report(&self, failure: Failure) {
        let _ = self.health.failure.cmpxchg(0, failure as u32, Relaxed);
        self.health.alarm.schedule();
    }

    /// Has the interface's queues restarted soon. Any context.
    pub(super) fn report_port_failure(&self) {
        self.health.port_has_failed.store(true, Relaxed);
        self.health.alarm.schedule();
    }

    /// Whether that has been asked for since the last call.
    pub(crate) fn take_port_failure(&self) -> bool {
        self.health.port_has_failed.xchg(false, Relaxed)
    }

    /// Halts the NIC if it has failed. Tells whether it still runs.
    pub(crate) fn check(&self) -> bool {
        let reported = || Failure::describe(self.health.failure.load(Relaxed));
        if let Some(failure) = self.registers.failure().or_else(reported) {
            self.abandon(fmt!("{}", failure));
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
