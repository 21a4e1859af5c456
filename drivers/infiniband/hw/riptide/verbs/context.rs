// SPDX-License-Identifier: GPL-2.0

//! Contexts and protection domains, which to the NIC are only numbers.

use kernel::prelude::*;
use rdma::context::{IoPage, Udata};
use riptide_abi::declare::Descriptor;
use riptide_abi::doorbell::KERNEL_CONTEXT;
use riptide_abi::uapi::{ContextRequest, ContextResponse, ABI_VERSION};

use super::{Device, Riptide, User};
use crate::nic::{Account, Id, Pool};

/// The `mmap` offset of the doorbell page. Other offsets are free for later use.
const DOORBELL_OFFSET: u64 = 0;

/// A process's doorbell page.
pub(crate) struct Context(Id);

/// The context whose doorbells count for an object that `user` creates.
pub(super) fn owner(user: &Option<User<'_>>) -> u32 {
    user.as_ref()
        .map_or(KERNEL_CONTEXT, |user| user.context.0.index)
}

/// Whose quotas an object that `user` creates counts against: those of whoever opened the context.
pub(super) fn account(user: &Option<User<'_>>) -> Account {
    user.as_ref()
        .map_or(Account::KERNEL, |user| user.context.0.account)
}

impl rdma::context::Context<Riptide> for Context {
    fn create(device: &Device, udata: &Udata<'_>) -> impl PinInit<Self, Error> {
        pin_init::pin_init_scope(|| {
            let request: ContextRequest = udata.request()?;
            if request.abi_version != ABI_VERSION {
                dev_dbg!(
                    device.dma_device(),
                    "the provider has ABI {}, the driver {}\n",
                    request.abi_version,
                    ABI_VERSION
                );
                return Err(EOPNOTSUPP);
            }
            if !request.is_well_formed() {
                return Err(EOPNOTSUPP);
            }
            let id = Id::new(&device.nic, Pool::Context, Account::current())?;
            let sizes = &device.nic.sizes;
            udata.respond(&ContextResponse {
                doorbell_offset: DOORBELL_OFFSET,
                hardware_version: sizes.version,
                capabilities: sizes.capabilities,
                qp_table_entries: sizes.qps,
                max_work_entries: sizes.rings.work_entries,
                max_completion_entries: sizes.rings.completion_entries,
                max_sges: sizes.rings.sges,
                reserved: 0,
            })?;
            Ok(Ok(Self(id)))
        })
    }

    fn page_at(&self, offset: u64) -> Result<IoPage> {
        self.0
            .nic
            .doorbell_page(self.0.index)
            .filter(|_| offset == DOORBELL_OFFSET)
            .ok_or(EINVAL)
    }
}

pub(crate) struct Pd(Id);

impl Pd {
    pub(super) fn domain(&self) -> u32 {
        self.0.index
    }

    /// Allocates an index for an object of this domain.
    pub(super) fn new_id(&self, pool: Pool) -> Result<Id> {
        Id::new(&self.0.nic, pool, self.0.account)
    }
}

impl rdma::pd::Pd<Riptide> for Pd {
    fn create(device: &Device, user: Option<User<'_>>) -> impl PinInit<Self, Error> {
        Id::new(&device.nic, Pool::Domain, account(&user)).map(Self)
    }
}
