// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use kernel::prelude::*;
use kernel::sync::barrier::{smp_mb, Full};
use kernel::sync::{new_mutex, Arc, Mutex};
use rdma::cq::{Completions, CqSetup};
use riptide_abi::command::{CreateCq, ResizeCq, Table};
use riptide_abi::completion::{RECORD_SIZE, SLOT_SIZE};
use riptide_abi::uapi::{end_mark_offset, IndexResponse, RingRequest, CQ_TAIL_SIZE};

use super::poll::Poller;
use super::{context, Device, Riptide, User};
use crate::memory::Backing;
use crate::nic::{Entry, Id, Listener, Pool};

#[pin_data]
pub(crate) struct Cq {
    entry: Entry,
    /// A kernel user's data path.
    pub(super) poller: Option<Arc<Poller>>,
    #[pin]
    backing: Mutex<Marked>,
}

/// The ring of a CQ, which gets its end mark when the CQ goes. The core destroys QPs first.
struct Marked(Backing);

impl Drop for Marked {
    fn drop(&mut self) {
        smp_mb(Full);
        self.0
            .write_for_user(end_mark_offset(self.0.ring.entries), &[1]);
    }
}

/// Pins the ring that a process offers for at least `entries` completions.
fn user_backing(device: &Device, entries: u32, user: &User<'_>) -> Result<Backing> {
    let RingRequest { ring } = user.udata.request()?;
    let is_possible = device.nic.sizes.rings.completion_ring(ring.entries) == Some(ring.entries);
    if !is_possible || !(1..=ring.entries).contains(&entries) || ring.slot_size != SLOT_SIZE {
        return Err(EINVAL);
    }
    Backing::user(device, ring, CQ_TAIL_SIZE)
}

impl Cq {
    pub(super) fn index(&self) -> u32 {
        self.entry.index
    }
}

impl rdma::cq::Cq<Riptide> for Cq {
    fn create(
        device: &Device,
        setup: CqSetup,
        user: Option<User<'_>>,
    ) -> impl PinInit<Self, Error> {
        pin_init::pin_init_scope(move || {
            if setup.vector >= device.completion_vectors.into() {
                return Err(EINVAL);
            }
            let id = Id::new(&device.nic, Pool::Cq, context::account(&user))?;
            let (backing, poller) = if let Some(user) = &user {
                user.udata.respond(&IndexResponse {
                    index: id.index,
                    reserved: 0,
                })?;
                (user_backing(device, setup.entries, user)?, None)
            } else {
                let entries = device
                    .nic
                    .sizes
                    .rings
                    .completion_ring(setup.entries)
                    .ok_or(EINVAL)?;
                let (backing, slots) =
                    Backing::kernel(device.dma_device(), entries, SLOT_SIZE, RECORD_SIZE)?;
                (
                    backing,
                    Some(Poller::new(slots, entries, &id, setup.handle.clone())?),
                )
            };
            let command = CreateCq {
                ring: backing.ring,
                index: id.index,
                context: context::owner(&user),
                event_ring: setup.vector,
                reserved: 0,
            };
            let watchdog = poller.as_ref().map(|poller| poller.watchdog.clone());
            let entry = id.create(
                Table::Cq,
                command,
                Some(Listener::Cq(setup.handle, watchdog)),
            )?;
            Ok(try_pin_init!(Self { entry, poller, backing <- new_mutex!(Marked(backing)) }))
        })
    }

    fn capacity(&self) -> u32 {
        self.backing.lock().0.ring.entries
    }

    fn resize(&self, device: &Device, entries: u32, user: User<'_>) -> Result {
        let new = user_backing(device, entries, &user)?;
        let mut backing = self.backing.lock();
        self.entry.nic.run(ResizeCq {
            ring: new.ring,
            index: self.entry.index,
            reserved: 0,
        })?;
        backing.0 = new;
        Ok(())
    }

    fn poll(&self, out: &mut Completions<'_>) -> Result {
        self.poller.as_ref().ok_or(EOPNOTSUPP)?.poll(out);
        Ok(())
    }

    fn arm(&self, solicited_only: bool) -> Result<bool> {
        Ok(self.poller.as_ref().ok_or(EOPNOTSUPP)?.arm(solicited_only))
    }
}
