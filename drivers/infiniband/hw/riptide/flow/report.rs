// SPDX-License-Identifier: GPL-2.0

//! The flow table in debugfs: `riptide-DEVICE/flows`.

use kernel::device;
use kernel::fmt::{self, Formatter};
use kernel::prelude::*;
use kernel::str::CString;
use kernel::sync::Arc;
use rdma::debugfs::{self, Show};
use riptide_abi::command::WriteFlow;

use super::Claim;
use crate::nic::Nic;

pub(super) struct Report {
    _file: debugfs::Report<Table>,
}

struct Table(Arc<Nic>);

impl Show for Table {
    fn show(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write(&self.0, out)
    }
}

impl Report {
    pub(super) fn new(device: &device::Device, nic: &Arc<Nic>) -> Result<Self> {
        let folder = CString::try_from_fmt(fmt!("riptide-{}", device.name()))?;
        Ok(Self {
            _file: debugfs::Report::new(&folder, c"flows", Table(nic.clone()))?,
        })
    }
}

fn write_claim(claim: &Claim, out: &mut Formatter<'_>) -> fmt::Result {
    let WriteFlow {
        owner,
        address,
        length,
        entries,
        ..
    } = claim.command;
    write!(out, "entries {entries} process {} ", claim.account.process)?;
    if claim.is_connection() {
        writeln!(out, "qp {owner}")
    } else {
        writeln!(
            out,
            "window key {owner:#x} address {address:#x} length {length}"
        )
    }
}

fn write(nic: &Nic, out: &mut Formatter<'_>) -> fmt::Result {
    let flows = nic.flows.lock();
    let ledger = &flows.ledger;
    let used: u64 = ledger
        .leases()
        .map(|(_, lease)| u64::from(lease.claim.command.entries))
        .sum();
    writeln!(
        out,
        "slots {}/{} entries {used}/{} waiting {}",
        ledger.leases().count(),
        ledger.slots.len(),
        ledger.entries,
        ledger.waiters.len()
    )?;
    for (index, slot) in ledger.slots.iter().enumerate() {
        if let Some(lease) = &slot.lease {
            write!(
                out,
                "slot {index} generation {} first {} ",
                slot.generation, lease.first_entry
            )?;
            write_claim(&lease.claim, out)?;
        }
    }
    ledger
        .waiters
        .iter()
        .try_for_each(|claim| write!(out, "waiting ").and_then(|()| write_claim(claim, out)))
}
