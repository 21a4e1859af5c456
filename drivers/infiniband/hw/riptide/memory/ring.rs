// SPDX-License-Identifier: GPL-2.0

//! The memory of send, receive and completion rings.

use kernel::device::{self, Bound};
use kernel::prelude::*;
use kernel::sync::atomic::{Acquire, Atomic, Release};
use riptide_abi::declare::Descriptor;
use riptide_abi::memory::{Ring, NODE_SIZE};
use riptide_abi::queue::{Ledger, RingMemory, Words};
use riptide_abi::uapi::UserRing;

use super::{DmaPage, PageList, Pinned};
use crate::verbs::Device;

/// A kernel ring's slots. They are in separate pages, so that even a large ring is easy to get.
pub(crate) struct DmaRing(KVVec<DmaPage>);

impl RingMemory for DmaRing {
    fn read<T: Descriptor>(&self, offset: usize) -> T {
        self.0
            .get(offset / NODE_SIZE)
            .map_or_else(T::new_zeroed, |page| page.read(offset % NODE_SIZE))
    }

    fn write<T: Descriptor>(&mut self, offset: usize, value: T) {
        self.write_bytes(offset, value.as_bytes());
    }

    fn write_bytes(&mut self, offset: usize, bytes: &[u8]) {
        if let Some(page) = self.0.get_mut(offset / NODE_SIZE) {
            page.write_bytes(offset % NODE_SIZE, bytes);
        }
    }

    fn acquire() {
        DmaPage::acquire();
    }

    fn release() {
        DmaPage::release();
    }
}

/// A ring as the NIC is told of it, and what must stay for as long as the NIC knows it.
#[derive(Default)]
pub(crate) struct Backing {
    pub(crate) ring: Ring,
    _list: Option<PageList>,
    pinned: Option<Pinned>,
}

impl Backing {
    /// Allocates a ring with `extra` bytes after its slots. The slots must stay as long as this.
    pub(crate) fn kernel(
        device: &device::Device<Bound>,
        entries: u32,
        slot_size: u32,
        extra: usize,
    ) -> Result<(Self, DmaRing)> {
        let count = (entries as usize * slot_size as usize + extra).div_ceil(NODE_SIZE);
        let mut pages = KVVec::with_capacity(count, GFP_KERNEL)?;
        for _ in 0..count {
            pages.push(DmaPage::new(device)?, GFP_KERNEL)?;
        }
        let list = PageList::new(pages.iter().map(DmaPage::address), NODE_SIZE, 0, || {
            DmaPage::new(device)
        })?;
        let ring = Ring {
            pages: list.table,
            entries,
            slot_size,
        };
        Ok((
            Self {
                ring,
                _list: Some(list),
                pinned: None,
            },
            DmaRing(pages),
        ))
    }

    /// Pins a process's ring, whose shape has been checked. The kernel never reads it.
    ///
    /// It is pinned for writing even if the NIC only reads it: else a page that the process has
    /// yet to touch, or shares after a fork, would be replaced under the NIC by its first write.
    pub(crate) fn user(device: &Device, ring: UserRing, extra: usize) -> Result<Self> {
        let UserRing {
            address,
            entries,
            slot_size,
        } = ring;
        if address % NODE_SIZE as u64 != 0 {
            return Err(EINVAL);
        }
        let pinned = Pinned::new(
            device,
            None,
            address,
            u64::from(entries) * u64::from(slot_size) + extra as u64,
            true,
        )?;
        let ring = Ring {
            pages: pinned.list.table,
            entries,
            slot_size,
        };
        Ok(Self {
            ring,
            _list: None,
            pinned: Some(pinned),
        })
    }

    /// Writes into the ring, if it is a process's.
    pub(crate) fn write_for_user(&self, offset: usize, data: &[u8]) {
        if let Some(pinned) = &self.pinned {
            pinned.umem.write(offset, data);
        }
    }
}

/// The ids of a kernel ring's requests.
pub(crate) struct KernelWords(KVVec<Atomic<u64>>);

impl KernelWords {
    pub(crate) fn new(count: usize) -> Result<Self> {
        let mut words = KVVec::with_capacity(count, GFP_KERNEL)?;
        (0..count).try_for_each(|_| words.push(Atomic::new(0), GFP_KERNEL))?;
        Ok(Self(words))
    }

    pub(crate) fn ledger(entries: u32) -> Result<Ledger<Self>> {
        Ok(Ledger::new(Self::new(Ledger::words(entries))?, entries))
    }
}

impl Words for KernelWords {
    fn load(&self, index: usize) -> u64 {
        self.0.get(index).map_or(0, |word| word.load(Acquire))
    }

    fn store(&self, index: usize, value: u64) {
        if let Some(word) = self.0.get(index) {
            word.store(value, Release);
        }
    }
}
