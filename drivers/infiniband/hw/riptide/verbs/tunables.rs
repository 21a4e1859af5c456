// SPDX-License-Identifier: GPL-2.0

//! The device's settings in sysfs: the NIC's own, and after them the driver's.

use kernel::prelude::*;
use riptide_abi::register::Capabilities;
use riptide_abi::tunable::Tunable;

use crate::nic::Nic;

/// One of the driver's settings.
struct Own {
    name: &'static CStr,
    capability: Capabilities,
    read: fn(&Nic) -> u32,
    write: fn(&Nic, u32) -> Result,
}

static OWN: [Own; 4] = [
    Own {
        name: c"flow_quota_percent",
        capability: Capabilities::FLOWS,
        read: Nic::flow_quota,
        write: Nic::set_flow_quota,
    },
    Own {
        name: c"object_quota_percent",
        capability: Capabilities::NONE,
        read: |nic| nic.shares().process,
        write: |nic, percent| nic.change_shares(|shares| shares.process = percent),
    },
    Own {
        name: c"user_quota_percent",
        capability: Capabilities::NONE,
        read: |nic| nic.shares().user,
        write: |nic, percent| nic.change_shares(|shares| shares.user = percent),
    },
    Own {
        name: c"reserve_percent",
        capability: Capabilities::NONE,
        read: |nic| nic.shares().reserve,
        write: |nic, percent| nic.change_shares(|shares| shares.reserve = percent),
    },
];

enum Setting {
    Register(Tunable),
    Own(&'static Own),
}

fn settings() -> impl Iterator<Item = Setting> {
    let registers = Tunable::ALL.iter().copied().map(Setting::Register);
    Iterator::chain(registers, OWN.iter().map(Setting::Own))
}

pub(super) fn names() -> impl Iterator<Item = &'static CStr> {
    settings().map(|setting| match setting {
        Setting::Register(tunable) => tunable.name(),
        Setting::Own(own) => own.name,
    })
}

fn find(nic: &Nic, index: usize) -> Result<Setting> {
    let setting = settings().nth(index).ok_or(EINVAL)?;
    nic.require(match setting {
        Setting::Register(tunable) => tunable.capability(),
        Setting::Own(own) => own.capability,
    })?;
    Ok(setting)
}

pub(super) fn read(nic: &Nic, index: usize) -> Result<u32> {
    Ok(match find(nic, index)? {
        Setting::Register(tunable) => nic.registers.read_at(tunable.offset()),
        Setting::Own(own) => (own.read)(nic),
    })
}

pub(super) fn write(nic: &Nic, index: usize, value: u32) -> Result {
    match find(nic, index)? {
        Setting::Register(tunable) if tunable.range().contains(&value) => {
            nic.registers.write_at(tunable.offset(), value);
            Ok(())
        }
        Setting::Register(_) => Err(EINVAL),
        Setting::Own(own) => (own.write)(nic, value),
    }
}
