// SPDX-License-Identifier: GPL-2.0

//! Ownership of the NIC's table entries.
//!
//! An [`Entry`] is dropped before the memory that it names, so it is the first field of whatever
//! holds it, and the last thing that a constructor makes.

use kernel::prelude::*;
use kernel::rbtree::RBTree;
use kernel::sync::atomic::{Atomic, Relaxed};
use kernel::sync::Arc;
use kernel::task::Pid;
use riptide_abi::command::{Command, Destroy, Table};
use riptide_abi::doorbell::KERNEL_CONTEXT;
use riptide_abi::memory::KEY_TAG_BITS;
use riptide_abi::work::GSI_QP;

use super::ids::{disguise, IdPool};
use super::{Listener, Nic, Sizes};

/// What stands for the process of a kernel user, and of the driver itself.
pub(crate) const KERNEL_PROCESS: Pid = 0;

/// What has indices to allocate.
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
}

impl Pool {
    const ALL: [Self; 10] = [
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
        }
    }
}

pub(super) struct Pools {
    pools: KVec<IdPool>,
    /// How many indices each process has, unless that is none.
    held: RBTree<(Pid, Pool), u64>,
    /// The share of each pool that one process may have, in percent.
    quota: u32,
}

impl Pools {
    pub(super) fn new(sizes: &Sizes) -> Result<Self> {
        let mut pools = KVec::new();
        for range in Pool::ALL.map(|pool| pool.range(sizes)) {
            pools.push(IdPool::new(range.start, range.end)?, GFP_KERNEL)?;
        }
        Ok(Self {
            pools,
            held: RBTree::new(),
            quota: 100,
        })
    }

    fn get(&mut self, pool: Pool) -> Option<&mut IdPool> {
        self.pools.get_mut(pool as usize)
    }

    /// Counts one more index of a pool of `size` against a process.
    fn charge(&mut self, process: Pid, pool: Pool, size: usize) -> Result {
        let most = (size as u64 * u64::from(self.quota)).div_ceil(100);
        match self.held.get_mut(&(process, pool)) {
            _ if process == KERNEL_PROCESS => {}
            Some(held) if *held < most => *held += 1,
            Some(_) => return Err(ENOMEM),
            None => drop(
                self.held
                    .try_create_and_insert((process, pool), 1, GFP_KERNEL)?,
            ),
        }
        Ok(())
    }

    fn refund(&mut self, process: Pid, pool: Pool) {
        match self.held.get_mut(&(process, pool)) {
            Some(held) if *held > 1 => *held -= 1,
            _ => drop(self.held.remove(&(process, pool))),
        }
    }
}

impl Nic {
    pub(crate) fn object_quota(&self) -> u32 {
        self.pools.lock().quota
    }

    /// A process that is over the new quota keeps what it has.
    pub(crate) fn set_object_quota(&self, percent: u32) -> Result {
        self.pools.lock().quota = (1..=100)
            .contains(&percent)
            .then_some(percent)
            .ok_or(EINVAL)?;
        Ok(())
    }
}

/// An allocated index.
pub(crate) struct Id {
    pub(crate) nic: Arc<Nic>,
    pool: Pool,
    /// Whose quota it counts against.
    pub(crate) process: Pid,
    pub(crate) index: u32,
    /// What commands call it: a QP's number, a key, or else the index.
    pub(crate) name: u32,
}

impl Id {
    /// Allocates any index. What the wire can name is made hard to guess.
    pub(crate) fn new(nic: &Arc<Nic>, pool: Pool, process: Pid) -> Result<Self> {
        let start = matches!(pool, Pool::Qp | Pool::Key).then(rdma::random_u32);
        let mut pools = nic.pools.lock();
        pools.charge(process, pool, pool.range(&nic.sizes).len())?;
        let Some(index) = pools.get(pool).and_then(|ids| ids.take(start)) else {
            pools.refund(process, pool);
            return Err(ENOMEM);
        };
        let number = || disguise(index, pool.range(&nic.sizes).end, rdma::random_u32());
        let name = match pool {
            Pool::Qp => number(),
            Pool::Key => {
                (number() << KEY_TAG_BITS) | (rdma::random_u32() >> (u32::BITS - KEY_TAG_BITS))
            }
            _ => index,
        };
        Ok(Self {
            nic: nic.clone(),
            pool,
            process,
            index,
            name,
        })
    }

    /// Allocates `index`, which is also its name.
    pub(crate) fn named(nic: &Arc<Nic>, pool: Pool, index: u32) -> Result<Self> {
        nic.pools
            .lock()
            .get(pool)
            .and_then(|ids| ids.take_named(index))
            .ok_or(EBUSY)?;
        Ok(Self {
            nic: nic.clone(),
            pool,
            process: KERNEL_PROCESS,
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
        let mut pools = self.nic.pools.lock();
        pools.refund(self.process, self.pool);
        if let Some(ids) = pools.get(self.pool) {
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
    /// Clears the entry ahead of the drop, which the NIC may refuse.
    pub(crate) fn destroy(&self) -> Result {
        if !self.is_destroyed.load(Relaxed) {
            self.nic.run_to_stop(Destroy {
                id: self.name,
                table: self.table as u8,
                ..Default::default()
            })?;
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
