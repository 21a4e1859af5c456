// SPDX-License-Identifier: GPL-2.0

//! The flow table in debugfs: `riptide-DEVICE/flows`.

use kernel::debugfs::{Dir, File};
use kernel::device;
use kernel::fmt::{self, Formatter};
use kernel::prelude::*;
use kernel::str::CString;
use kernel::sync::Arc;
use riptide_abi::command::WriteFlow;

use super::Claim;
use crate::nic::Nic;

pub(super) struct Report {
    _file: Pin<KBox<File<Arc<Nic>>>>,
}

impl Report {
    pub(super) fn new(device: &device::Device, nic: &Arc<Nic>) -> Result<Self> {
        let folder = Dir::new(&CString::try_from_fmt(fmt!("riptide-{}", device.name()))?);
        let file = folder.read_callback_file(
            c"flows",
            nic.clone(),
            &|nic: &Arc<Nic>, out: &mut Formatter<'_>| write(nic, out),
        );
        Ok(Self {
            _file: KBox::pin_init(file, GFP_KERNEL)?,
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
    write!(out, "entries {entries} process {} ", claim.process)?;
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
