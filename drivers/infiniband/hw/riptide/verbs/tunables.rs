// SPDX-License-Identifier: GPL-2.0

//! The device's settings in sysfs: the NIC's own, and after them the driver's one.

use kernel::prelude::*;
use riptide_abi::register::Capabilities;
use riptide_abi::tunable::Tunable;

use crate::nic::Nic;

pub(super) fn names() -> impl Iterator<Item = &'static CStr> {
    (0..=Tunable::ALL.len()).map(|index| {
        Tunable::ALL
            .get(index)
            .map_or(c"flow_quota_percent", |tunable| tunable.name())
    })
}

fn find(nic: &Nic, index: usize) -> Result<Option<Tunable>> {
    let tunable = Tunable::ALL.get(index).copied();
    nic.require(tunable.map_or(Capabilities::FLOWS, Tunable::capability))
        .map(|()| tunable)
}

pub(super) fn read(nic: &Nic, index: usize) -> Result<u32> {
    Ok(find(nic, index)?.map_or_else(
        || nic.flow_quota(),
        |tunable| nic.registers.read_at(tunable.offset()),
    ))
}

pub(super) fn write(nic: &Nic, index: usize, value: u32) -> Result {
    let Some(tunable) = find(nic, index)? else {
        return nic.set_flow_quota(value);
    };
    if !tunable.range().contains(&value) {
        return Err(EINVAL);
    }
    nic.registers.write_at(tunable.offset(), value);
    Ok(())
}
