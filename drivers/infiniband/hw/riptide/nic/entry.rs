// SPDX-License-Identifier: GPL-2.0

//! Ownership of the NIC's table entries.
//!
//! An [`Entry`] is dropped before the memory that it names, so it is the first field of whatever
//! holds it, and the last thing that a constructor makes.

use kernel::prelude::*;
use kernel::sync::atomic::{Atomic, Relaxed};
use kernel::sync::Arc;
use riptide_abi::command::{Command, Destroy, Table};
use riptide_abi::doorbell::KERNEL_CONTEXT;
use riptide_abi::memory::KEY_TAG_BITS;
use riptide_abi::work::GSI_QP;

use super::ids::{disguise, IdPool};
use super::{Account, Charge, Listener, Nic, Sizes};

/// What there is only so much of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pool {
    Context,
    Domain,
    Qp,
    Cq,
    Srq,
    Key,
    AddressHandle,
    Member,
    EventRing,
    /// The one set of registers that spreads frames.
    Spread,
    /// One QP's worth of them. The NIC allocates these itself, so they are only counted.
    ReplayRecords,
}

impl Pool {
    pub(super) const ALL: [Self; 11] = [
        Self::Context,
        Self::Domain,
        Self::Qp,
        Self::Cq,
        Self::Srq,
        Self::Key,
        Self::AddressHandle,
        Self::Member,
        Self::EventRing,
        Self::Spread,
        Self::ReplayRecords,
    ];

    /// The indices that are given out in turn.
    pub(crate) fn range(self, sizes: &Sizes) -> core::ops::Range<u32> {
        match self {
            Self::Context => KERNEL_CONTEXT + 1..sizes.contexts,
            // The NIC only compares domains. The interface's QPs have 0, and QP 1 takes one.
            Self::Domain => 1..(1 << 16) + 2,
            Self::Qp => GSI_QP + 1..sizes.qps,
            Self::Cq => 0..sizes.cqs,
            Self::Srq => 0..sizes.srqs,
            Self::Key => 1..sizes.keys,
            Self::AddressHandle => 0..sizes.address_handles,
            Self::Member => 0..sizes.members,
            Self::EventRing => 0..sizes.event_rings,
            Self::Spread => 0..sizes.steering_rules.min(1),
            Self::ReplayRecords => {
                0..sizes
                    .replay_records
                    .checked_div(sizes.max_reads)
                    .unwrap_or(0)
                    .min(sizes.qps)
            }
        }
    }
}

/// Which indices of each pool are in use.
pub(super) struct Pools(KVec<IdPool>);

impl Pools {
    pub(super) fn new(sizes: &Sizes) -> Result<Self> {
        let mut pools = KVec::new();
        for range in Pool::ALL.map(|pool| pool.range(sizes)) {
            pools.push(IdPool::new(range.start, range.end)?, GFP_KERNEL)?;
        }
        Ok(Self(pools))
    }

    fn get(&mut self, pool: Pool) -> Option<&mut IdPool> {
        self.0.get_mut(pool as usize)
    }
}

/// An allocated index. It dereferences to its charge, which has the NIC and the account.
pub(crate) struct Id {
    charge: Charge,
    pub(crate) index: u32,
    /// What commands call it: a QP's number, a key, or else the index.
    pub(crate) name: u32,
}

impl core::ops::Deref for Id {
    type Target = Charge;

    fn deref(&self) -> &Charge {
        &self.charge
    }
}

impl Id {
    /// Allocates any index. What the wire can name is made hard to guess.
    pub(crate) fn new(nic: &Arc<Nic>, pool: Pool, account: Account) -> Result<Self> {
        let start = matches!(pool, Pool::Qp | Pool::Key).then(rdma::random_u32);
        let charge = Charge::new(nic, pool, account)?;
        let index = nic.pools.lock().get(pool).and_then(|ids| ids.take(start));
        let index = index.ok_or(ENOMEM)?;
        let number = || disguise(index, pool.range(&nic.sizes).end, rdma::random_u32());
        let name = match pool {
            Pool::Qp => number(),
            Pool::Key => {
                (number() << KEY_TAG_BITS) | (rdma::random_u32() >> (u32::BITS - KEY_TAG_BITS))
            }
            _ => index,
        };
        Ok(Self {
            charge,
            index,
            name,
        })
    }

    /// Allocates `index`, which is also its name.
    pub(crate) fn named(nic: &Arc<Nic>, pool: Pool, index: u32) -> Result<Self> {
        let charge = Charge::new(nic, pool, Account::KERNEL)?;
        nic.pools
            .lock()
            .get(pool)
            .and_then(|ids| ids.take_named(index))
            .ok_or(EBUSY)?;
        Ok(Self {
            charge,
            index,
            name: index,
        })
    }

    /// Runs the command that fills this entry of `table`, whose events then go to `listener`.
    pub(crate) fn create(
        self,
        table: Table,
        command: impl Command,
        listener: Option<Listener>,
    ) -> Result<Entry> {
        self.nic.run(command)?;
        self.nic.listen(table, self.index, listener);
        Ok(Entry {
            id: self,
            table,
            is_destroyed: Atomic::new(false),
        })
    }
}

impl Drop for Id {
    fn drop(&mut self) {
        if let Some(ids) = self.nic.pools.lock().get(self.pool) {
            ids.release(self.index);
        }
    }
}

/// A filled entry. Once it is dropped, the NIC does nothing more on its behalf.
pub(crate) struct Entry {
    id: Id,
    table: Table,
    is_destroyed: Atomic<bool>,
}

impl core::ops::Deref for Entry {
    type Target = Id;

    fn deref(&self) -> &Id {
        &self.id
    }
}

impl Entry {
    fn clear(&self) -> Result {
        self.nic.run_to_stop(Destroy {
            id: self.name,
            table: self.table as u8,
            ..Default::default()
        })
    }

    /// Clears the entry, and fills it again with what `prepare` then gives.
    pub(crate) fn recreate<C: Command>(&self, prepare: impl FnOnce() -> C) {
        if let Err(error) = self.clear().and_then(|()| self.nic.run(prepare())) {
            self.nic
                .abandon(fmt!("it did not renew a table entry ({:?})", error));
        }
    }

    /// Clears the entry ahead of the drop, which the NIC may refuse.
    pub(crate) fn destroy(&self) -> Result {
        if !self.is_destroyed.load(Relaxed) {
            self.clear()?;
            self.is_destroyed.store(true, Relaxed);
        }
        Ok(())
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.nic.listen(self.table, self.index, None);
        if let Err(error) = self.destroy() {
            self.nic
                .abandon(fmt!("it kept a table entry ({:?})", error));
        }
    }
}
