// SPDX-License-Identifier: GPL-2.0

//! The table of source addresses, which mirrors the GID table.

use kernel::prelude::*;
use rdma::device::Gid;
use riptide_abi::command::{Destroy, Table, WriteSource, NO_VLAN};

use super::Nic;

impl Nic {
    pub(crate) fn set_source(&self, index: u32, gid: Option<Gid>) -> Result {
        let mut sources = self.sources.lock();
        sources.retain(|source| source.index != index);
        let Some(Gid { address, mac, vlan }) = gid else {
            return self.run_to_stop(Destroy {
                id: index,
                table: Table::Source as u8,
                ..Default::default()
            });
        };
        let source = WriteSource {
            ip: address,
            mac,
            vlan: vlan.unwrap_or(NO_VLAN),
            index,
            reserved: 0,
        };
        sources.reserve(1, GFP_KERNEL)?;
        self.run(source)?;
        Ok(sources.push(source, GFP_KERNEL)?)
    }

    pub(super) fn source_address(&self, index: u32) -> Option<[u8; 16]> {
        let sources = self.sources.lock();
        Some(sources.iter().find(|source| source.index == index)?.ip)
    }

    /// Follows the interface to a new MAC address. The RDMA core renews only the default GID.
    pub(crate) fn move_sources(&self, old: [u8; 6], new: [u8; 6]) -> Result {
        self.sources
            .lock()
            .iter_mut()
            .filter(|source| source.mac == old)
            .try_for_each(|source| {
                source.mac = new;
                self.run(*source).map(drop)
            })
    }
}
