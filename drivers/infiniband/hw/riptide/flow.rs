// SPDX-License-Identifier: GPL-2.0

//! The flow table. `ledger` decides who has a slot, and this tells the NIC.
//!
//! The driver never sees a post. A QP gets a slot as it connects, if one is free, and otherwise
//! when the NIC says that it would have used one. A window asks when it is armed.

mod ledger;
#[cfg(CONFIG_KUNIT = "y")]
mod ledger_tests;
mod report;

use kernel::device;
use kernel::prelude::*;
use kernel::sync::{static_lock_class, Arc};
use kernel::time::{Instant, Monotonic};
use rdma::worker::{Job, WorkHandle, Worker};
use riptide_abi::command::{Destroy, Table};

use crate::nic::{Account, Nic};
use ledger::Action;
pub(crate) use ledger::{Claim, Ledger, Owner};
use report::Report;

/// The flow table's state, and when it was made.
pub(crate) struct Flows {
    ledger: Ledger,
    start: Instant<Monotonic>,
}

impl Flows {
    pub(crate) fn new(slots: u32, entries: u32) -> Result<Self> {
        Ok(Self {
            ledger: Ledger::new(slots, entries)?,
            start: Instant::now(),
        })
    }

    fn carry_out(&mut self, nic: &Nic, action: Action) {
        match action {
            Action::Grant(command) => {
                // This fails if the QP has gone since it asked.
                if nic.run(command).is_err() {
                    self.ledger.revoke(command.index);
                    // A slot that was being renewed still has its old terms.
                    let _ = nic.run(Destroy {
                        id: command.index,
                        table: Table::Flow as u8,
                        ..Default::default()
                    });
                }
            }
            Action::Revoke(id) => {
                if let Err(error) = nic.run(Destroy {
                    id,
                    table: Table::Flow as u8,
                    ..Default::default()
                }) {
                    nic.abandon(fmt!("it kept a flow slot ({:?})", error));
                }
            }
        }
    }

    /// Serves whoever can be served.
    fn settle(&mut self, nic: &Nic) {
        let now = self.start.elapsed().as_millis();
        while let Some(action) = self.ledger.next_action(now) {
            self.carry_out(nic, action);
        }
    }

    fn release(&mut self, nic: &Nic, is_over: impl Fn(&Claim) -> bool) {
        while let Some(action) = self.ledger.release(&is_over) {
            self.carry_out(nic, action);
        }
        self.settle(nic);
    }
}

impl Nic {
    /// Gives a QP a slot if that takes nothing from anyone.
    pub(crate) fn offer_flow(&self, claim: Claim) {
        let mut flows = self.flows.lock();
        if flows.ledger.has_spare(&claim) && flows.ledger.enqueue(claim).is_ok() {
            flows.settle(self);
        }
    }

    /// Arms a window, now or in its turn. One that has TID entries enough keeps its slot.
    pub(crate) fn arm_window(&self, claim: Claim) -> Result {
        let mut flows = self.flows.lock();
        if !flows.ledger.is_within_quota(&claim) {
            return Err(E2BIG);
        }
        if let Some(action) = flows.ledger.renew(claim) {
            flows.carry_out(self, action);
            return Ok(());
        }
        flows.release(self, |other| other.owner == claim.owner);
        flows.ledger.enqueue(claim)?;
        flows.settle(self);
        Ok(())
    }

    /// Ends some leases and waits. The NIC has let go of those slots when this returns.
    pub(crate) fn release_flows(&self, is_over: impl Fn(&Claim) -> bool) {
        self.flows.lock().release(self, is_over);
    }

    pub(crate) fn flow_quota(&self) -> u32 {
        self.flows.lock().ledger.quota
    }

    /// Leases that are over the new quota stay.
    pub(crate) fn set_user_flow_quota(&self, percent: u32) {
        let mut flows = self.flows.lock();
        flows.ledger.user_quota = percent;
        flows.settle(self);
    }

    /// Takes back the QPs' slots, which they ask for again under the new quota. Windows stay.
    pub(crate) fn set_flow_quota(&self, percent: u32) -> Result {
        let mut flows = self.flows.lock();
        flows.ledger.quota = Some(percent)
            .filter(|&percent| percent <= 100)
            .ok_or(EINVAL)?;
        flows.release(self, Claim::is_connection);
        Ok(())
    }
}

/// A lease, or a place in the queue for one, that ends with this.
pub(crate) struct Tenancy {
    pub(crate) nic: Arc<Nic>,
    pub(crate) owner: Owner,
    pub(crate) account: Account,
}

impl Tenancy {
    pub(crate) fn end(&self) {
        self.nic.release_flows(|claim| claim.owner == self.owner);
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        self.end();
    }
}

struct Misses(Arc<Nic>);

impl Job for Misses {
    fn run(&self, _: &WorkHandle) {
        while let Some(claim) = self.0.take_miss() {
            let mut flows = self.0.flows.lock();
            // A QP that finds no place in the queue asks again.
            let _ = flows.ledger.enqueue(claim);
            flows.settle(&self.0);
        }
    }
}

/// Answers the NIC's misses, and shows the table in debugfs.
pub(crate) struct Manager {
    _worker: Pin<KBox<Worker<Misses>>>,
    _report: Report,
}

impl Manager {
    pub(crate) fn new(device: &device::Device, nic: &Arc<Nic>) -> Result<Self> {
        let worker = Worker::new(Misses(nic.clone()), static_lock_class!())?;
        nic.listen_for_misses(worker.handle());
        Ok(Self {
            _worker: worker,
            _report: Report::new(device, nic)?,
        })
    }
}
