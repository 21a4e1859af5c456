// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use kernel::prelude::*;
use kernel::sync::{new_mutex, Arc, Mutex};
use rdma::srq::{SrqAttributes, SrqChange, SrqHandle};
use rdma::work::ReceiveRequests;
use riptide_abi::command::{ArmSrq, CreateSrq, QuerySrq, ResizeSrq, Table};
use riptide_abi::queue::SharedQueue;
use riptide_abi::uapi::{IndexResponse, ModifySrqRequest, RingRequest, UserRing};

use super::context::{self, Pd};
use super::post::SharedPoster;
use super::{Device, Riptide, User};
use crate::memory::{Backing, KernelWords};
use crate::nic::{Entry, Listener, Pool};

struct Storage {
    backing: Backing,
    capacity: u32,
}

#[pin_data]
pub(crate) struct Srq {
    entry: Entry,
    sges: u32,
    /// A kernel user's data path.
    pub(super) poster: Option<Arc<SharedPoster>>,
    #[pin]
    storage: Mutex<Storage>,
}

/// Pins the slots that a process offers for at least `capacity` receives of `sges`.
fn user_backing(device: &Device, ring: UserRing, capacity: u32, sges: u32) -> Result<Backing> {
    let least = device
        .nic
        .sizes
        .rings
        .shared_ring(capacity, sges)
        .ok_or(EINVAL)?;
    if !device.nic.sizes.rings.allows_shared(ring, least) {
        return Err(EINVAL);
    }
    Backing::user(device, ring, 0)
}

impl Srq {
    pub(super) fn index(&self) -> u32 {
        self.entry.index
    }
}

impl rdma::srq::Srq<Riptide> for Srq {
    fn create(
        device: &Device,
        pd: &Pd,
        wanted: SrqAttributes,
        handle: SrqHandle,
        user: Option<User<'_>>,
    ) -> impl PinInit<Self, Error> {
        pin_init::pin_init_scope(move || {
            let (capacity, sges) = (wanted.max_wr, wanted.max_sge.max(1));
            let id = pd.new_id(Pool::Srq)?;
            let (backing, poster) = if let Some(user) = &user {
                let RingRequest { ring } = user.udata.request()?;
                user.udata.respond(&IndexResponse {
                    index: id.index,
                    reserved: 0,
                })?;
                (user_backing(device, ring, capacity, sges)?, None)
            } else {
                let shape = device
                    .nic
                    .sizes
                    .rings
                    .shared_ring(capacity, sges)
                    .ok_or(EINVAL)?;
                let (backing, slots) =
                    Backing::kernel(device.dma_device(), shape.entries, shape.slot_size, 0)?;
                let words = KernelWords::new(SharedQueue::words(shape.entries))?;
                (
                    backing,
                    Some(SharedPoster::new(SharedQueue::new(
                        slots, words, shape, id.index,
                    ))?),
                )
            };
            let context = context::owner(&user);
            let command = CreateSrq {
                ring: backing.ring,
                index: id.index,
                context,
                domain: pd.domain(),
                reserved: 0,
            };
            let listener = Listener::Srq(id.account, handle);
            let entry = id.create(Table::Srq, command, Some(listener))?;
            Ok(
                try_pin_init!(Self { entry, sges, poster, storage <- new_mutex!(Storage { backing, capacity }) }),
            )
        })
    }

    fn modify(&self, device: &Device, change: SrqChange, user: Option<User<'_>>) -> Result {
        let (nic, index) = (&self.entry.nic, self.entry.index);
        let request = user
            .map(|user| user.udata.request::<ModifySrqRequest>())
            .transpose()?;
        let mut storage = self.storage.lock();
        let capacity = change.capacity.unwrap_or(storage.capacity);
        if capacity == 0 || change.limit.is_some_and(|limit| limit > capacity) {
            return Err(EINVAL);
        }
        match request.map(|request| request.ring) {
            Some(ring) if ring != UserRing::default() => {
                let backing = user_backing(device, ring, capacity, self.sges)?;
                nic.run(ResizeSrq {
                    ring: backing.ring,
                    index,
                    reserved: 0,
                })?;
                storage.backing = backing;
            }
            Some(_) if capacity >= storage.backing.ring.entries => return Err(EINVAL),
            // A kernel user's slots could not be copied and switched under their spinlock.
            None if capacity != storage.capacity => return Err(EOPNOTSUPP),
            _ => {}
        }
        storage.capacity = capacity;
        change
            .limit
            .map_or(Ok(()), |limit| nic.run(ArmSrq { index, limit }).map(drop))
    }

    fn query(&self) -> Result<SrqAttributes> {
        let srq_limit = self
            .entry
            .nic
            .run(QuerySrq {
                index: self.entry.index,
                reserved: 0,
            })?
            .limit;
        Ok(SrqAttributes {
            max_wr: self.storage.lock().capacity,
            max_sge: self.sges,
            srq_limit,
        })
    }

    fn post(&self, requests: &mut ReceiveRequests<'_>) -> Result {
        self.poster
            .as_ref()
            .ok_or(EOPNOTSUPP)?
            .post(&self.entry.nic, requests)
    }
}
