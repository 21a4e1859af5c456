// SPDX-License-Identifier: GPL-2.0

//! Native XDP, and AF_XDP without a copy.

use kernel::error::{from_result, to_result};
use kernel::prelude::*;
use kernel::sync::atomic::{Acquire, Full, Relaxed};

use super::buffer::{raw_device, Incoming, Pool, Source, PAGE_FRAME};
use super::queue::Queue;
use super::{Device, Driver, FRAME_OVERHEAD};
use crate::bindings;

/// The receiving of one round of NAPI.
///
/// # Invariants
///
/// This lives within the round of `queue`. `program` is null, or RCU keeps it until that ends.
pub(super) struct Round<'a, D: Driver> {
    device: &'a Device<D>,
    queue: &'a Queue,
    program: *mut bindings::bpf_prog,
    has_redirected: bool,
}

impl<'a, D: Driver> Round<'a, D> {
    /// # Safety
    ///
    /// This must be the queue's own round, for as long as the result lives.
    pub(super) unsafe fn new(device: &'a Device<D>, queue: &'a Queue) -> Self {
        Self {
            device,
            queue,
            program: device.private().program.load(Acquire),
            has_redirected: false,
        }
    }

    /// Takes a frame where the program wants it, unless `buffer` cannot hold one that long.
    pub(super) fn receive(&mut self, buffer: Incoming, length: u32) -> Option<()> {
        let mut place = bindings::xdp_buff::default();
        let xdp = buffer.fill(length, self.queue.raw, &mut place)?;
        // SAFETY: By the invariants. The frame is ours until `act` has passed it on.
        unsafe {
            let action = if self.program.is_null() {
                bindings::XDP_PASS
            } else {
                bindings::rust_rdma_xdp_run(self.program, xdp)
            };
            if self.act(xdp, action) {
                return Some(());
            }
            if !matches!(action, bindings::XDP_PASS | bindings::XDP_DROP) {
                bindings::rust_rdma_xdp_exception(self.device.as_raw(), self.program, action);
            }
            if action != bindings::XDP_DROP {
                self.queue.received.count_drop();
            }
            bindings::xdp_return_buff(xdp);
        }
        Some(())
    }

    /// Tells whether the frame was passed on.
    ///
    /// # Safety
    ///
    /// The caller must own `xdp`, a frame of this queue, and gives it up if it is passed on.
    unsafe fn act(&mut self, xdp: *mut bindings::xdp_buff, action: u32) -> bool {
        // SAFETY: By the invariants, and by this function's contract.
        unsafe {
            match action {
                bindings::XDP_PASS => {
                    let skb = if self.queue.pool.load(Relaxed).is_null() {
                        bindings::xdp_build_skb_from_buff(xdp)
                    } else {
                        bindings::xdp_build_skb_from_zc(xdp)
                    };
                    if !skb.is_null() {
                        bindings::rust_rdma_napi_receive(self.queue.napi(), skb);
                    }
                    !skb.is_null()
                }
                bindings::XDP_TX => {
                    let frame = bindings::rust_rdma_xdp_to_frame(xdp);
                    if !frame.is_null() {
                        drop(
                            self.device
                                .with_sender(self.queue, |sender| sender.send(Source::Xdp(frame))),
                        );
                    }
                    !frame.is_null()
                }
                bindings::XDP_REDIRECT => {
                    self.has_redirected = true;
                    bindings::xdp_do_redirect(self.device.as_raw(), xdp, self.program) == 0
                }
                _ => false,
            }
        }
    }
}

impl<D: Driver> Drop for Round<'_, D> {
    fn drop(&mut self) {
        if self.has_redirected {
            // SAFETY: By the invariants.
            unsafe { bindings::xdp_do_flush() }
        }
    }
}

impl<D: Driver> Device<D> {
    /// Whether the program, and each socket's buffers, can have frames of `size` bytes.
    ///
    /// # Safety
    ///
    /// RTNL must be held.
    pub(super) unsafe fn xdp_allows(&self, size: u32) -> bool {
        let mut pools = self.queues().iter().map(|queue| queue.pool.load(Relaxed));
        (size <= PAGE_FRAME || self.private().program.load(Relaxed).is_null())
            // SAFETY: A pool is taken away only under RTNL.
            && pools.all(|pool| pool.is_null() || size <= unsafe { bindings::rust_rdma_pool_frame_size(pool) })
    }

    /// # Safety
    ///
    /// RTNL must be held. `new` must be null, or a pool that lasts until it is replaced.
    unsafe fn set_pool(&self, queue: &Queue, new: Pool) -> Result {
        let was_running = queue.is_running();
        // SAFETY: By this function's contract. A halted queue has nothing of the old pool left.
        unsafe {
            if !new.is_null() {
                to_result(bindings::rust_rdma_pool_map(new, raw_device(self.parent())))?;
            }
            self.halt(queue);
            let old = queue.pool.xchg(new, Relaxed);
            if !old.is_null() {
                bindings::rust_rdma_pool_unmap(old);
            }
            match was_running.then(|| self.start(queue)) {
                Some(Err(error)) if !new.is_null() => {
                    bindings::rust_rdma_pool_unmap(queue.pool.xchg(core::ptr::null_mut(), Relaxed));
                    Err(error)
                }
                // Taking a pool away must not fail. The queue stays down until the interface is opened again.
                _ => Ok(()),
            }
        }
    }
}

pub(super) extern "C" fn configure<D: Driver>(
    raw: *mut bindings::net_device,
    request: *mut bindings::netdev_bpf,
) -> c_int {
    // SAFETY: By the core's contract. It holds RTNL, and the command says which member of the union
    // counts. It gives us a reference to a program that we take, and takes both a program and a pool
    // away before they or the interface go.
    from_result(|| unsafe {
        let (device, details) = (Device::<D>::from_raw(raw), &(*request).__bindgen_anon_1);
        match (*request).command {
            bindings::XDP_SETUP_PROG => {
                let setup = details.__bindgen_anon_1;
                if !setup.prog.is_null() && device.frame_size() > PAGE_FRAME {
                    bindings::rust_rdma_refuse_mtu(setup.extack, PAGE_FRAME - FRAME_OVERHEAD);
                    return Err(EINVAL);
                }
                let old = device.private().program.xchg(setup.prog, Full);
                if !old.is_null() {
                    bindings::rust_rdma_program_put(old);
                }
            }
            bindings::XDP_SETUP_XSK_POOL => {
                let queue = device
                    .queues()
                    .get(usize::from(details.xsk.queue_id))
                    .ok_or(EINVAL)?;
                device.set_pool(queue, details.xsk.pool)?;
            }
            _ => return Err(EINVAL),
        }
        Ok(0)
    })
}

/// Sends frames that were redirected here, and tells how many. The others stay the caller's.
pub(super) extern "C" fn transmit<D: Driver>(
    raw: *mut bindings::net_device,
    count: c_int,
    frames: *mut *mut bindings::xdp_frame,
    _flags: u32,
) -> c_int {
    // SAFETY: By the core's contract.
    let (device, frames, cpu) = unsafe {
        (
            Device::<D>::from_raw(raw),
            core::slice::from_raw_parts(frames, count as usize),
            bindings::rust_rdma_this_cpu(),
        )
    };
    let queues = device.queues();
    let Some(queue) = (cpu as usize)
        .checked_rem(queues.len())
        .and_then(|index| queues.get(index))
    else {
        return 0;
    };
    device.with_sender(queue, |sender| {
        let sent = frames.iter().take_while(|&&frame| {
            sender
                .send(Source::Xdp(frame))
                .map_err(core::mem::forget)
                .is_ok()
        });
        sent.count() as c_int
    })
}

pub(super) extern "C" fn wake<D: Driver>(
    raw: *mut bindings::net_device,
    index: u32,
    _flags: u32,
) -> c_int {
    // SAFETY: By the core's contract.
    let queue = unsafe { Device::<D>::from_raw(raw) }
        .queues()
        .get(index as usize);
    from_result(|| {
        queue
            .filter(|queue| queue.is_running())
            .ok_or(ENETDOWN)?
            .kick();
        Ok(0)
    })
}
