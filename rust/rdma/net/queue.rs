// SPDX-License-Identifier: GPL-2.0

//! One of an interface's queues: the buffers that the device holds each way, and its NAPI.
//!
//! The sending side is under the stack's own lock of that transmit queue. The receiving side is
//! NAPI's while the queue runs, and RTNL's while it does not.

use core::cell::UnsafeCell;

use kernel::error::to_result;
use kernel::prelude::*;
use kernel::sync::atomic::{Atomic, Relaxed};

use super::buffer::{Incoming, Outgoing, Pool, Source};
use super::fifo::Fifo;
use super::{xdp, Completion, Device, Driver, NapiHandle, Statistics, SLOTS};
use crate::bindings;

/// The totals of one direction.
pub(super) struct Tally {
    packets: Atomic<u64>,
    bytes: Atomic<u64>,
    errors: Atomic<u64>,
    dropped: Atomic<u64>,
}

impl Tally {
    fn new() -> Self {
        let [packets, bytes, errors, dropped] = [0; 4].map(Atomic::new);
        Self {
            packets,
            bytes,
            errors,
            dropped,
        }
    }

    /// Counts a frame of some length, or a failure.
    fn count(&self, length: Option<u32>) {
        length
            .map_or(&self.errors, |_| &self.packets)
            .add(1u64, Relaxed);
        self.bytes.add(u64::from(length.unwrap_or(0)), Relaxed);
    }

    pub(super) fn count_drop(&self) {
        self.dropped.add(1u64, Relaxed);
    }

    fn add_to(&self, totals: [&mut u64; 4]) {
        for (total, own) in
            totals
                .into_iter()
                .zip([&self.packets, &self.bytes, &self.errors, &self.dropped])
        {
            *total = total.wrapping_add(own.load(Relaxed));
        }
    }
}

pub(super) struct Queue {
    pub(super) index: usize,
    /// In the interface's private area, which outlives this.
    pub(super) raw: *mut bindings::rust_rdma_queue,
    pub(super) handle: NapiHandle,
    /// Changed under both RTNL and the sending side's lock.
    is_running: Atomic<bool>,
    /// Until frames can come to it, it needs no buffers.
    expects_frames: Atomic<bool>,
    /// An AF_XDP socket's, mapped, or null. Changed only while the queue does not run.
    pub(super) pool: Atomic<Pool>,
    outgoing: UnsafeCell<Fifo<Outgoing>>,
    incoming: UnsafeCell<Fifo<Incoming>>,
    pub(super) sent: Tally,
    pub(super) received: Tally,
}

impl Queue {
    pub(super) fn new(index: usize, raw: *mut bindings::rust_rdma_queue) -> Result<Self> {
        Ok(Self {
            index,
            raw,
            handle: NapiHandle::new(raw.cast())?,
            is_running: Atomic::new(false),
            expects_frames: Atomic::new(index == 0),
            pool: Atomic::new(core::ptr::null_mut()),
            outgoing: Fifo::new()?.into(),
            incoming: Fifo::new()?.into(),
            sent: Tally::new(),
            received: Tally::new(),
        })
    }

    pub(super) fn napi(&self) -> *mut bindings::napi_struct {
        self.raw.cast()
    }

    pub(super) fn is_running(&self) -> bool {
        self.is_running.load(Relaxed)
    }

    /// Has it polled, if it runs. Not for interrupt handlers.
    pub(super) fn kick(&self) {
        // SAFETY: The structure was added to its interface before any callback could come.
        unsafe { bindings::rust_rdma_napi_kick(self.napi()) }
    }

    pub(super) fn expect_frames(&self) {
        self.expects_frames.store(true, Relaxed);
        self.kick();
    }

    pub(super) fn add_statistics(&self, all: &mut Statistics) {
        self.sent.add_to([
            &mut all.tx_packets,
            &mut all.tx_bytes,
            &mut all.tx_errors,
            &mut all.tx_dropped,
        ]);
        self.received.add_to([
            &mut all.rx_packets,
            &mut all.rx_bytes,
            &mut all.rx_errors,
            &mut all.rx_dropped,
        ]);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.handle.revoke();
    }
}

/// The sending side of a queue, while its lock is held.
pub(super) struct Sender<'a, D: Driver> {
    device: &'a Device<D>,
    queue: &'a Queue,
    frames: &'a mut Fifo<Outgoing>,
}

impl<'a, D: Driver> Sender<'a, D> {
    /// # Safety
    ///
    /// `queue` must be one of `device`, and its transmit lock be held for `'a`, with no other `Sender`.
    pub(super) unsafe fn new(device: &'a Device<D>, queue: &'a Queue) -> Self {
        // SAFETY: By this function's contract.
        let frames = unsafe { &mut *queue.outgoing.get() };
        Self {
            device,
            queue,
            frames,
        }
    }

    /// XDP leaves the last slot to the stack, which cannot take a packet back.
    fn has_spare_room(&self) -> bool {
        self.frames.room() > 1
    }

    fn post(&mut self, frame: Outgoing) -> Result<(), Source> {
        if !self.queue.is_running() {
            return Err(frame.into_source());
        }
        let post = |frame: &Outgoing| self.device.post_frame(self.queue.index, frame.range);
        self.frames.push(frame, post).map_err(Outgoing::into_source)
    }

    /// Posts a frame, or counts it as dropped and gives it back.
    pub(super) fn send(&mut self, source: Source) -> Result<(), Source> {
        let sent = match source {
            Source::Xdp(_) if !self.has_spare_room() => Err(source),
            _ => Outgoing::map(self.device.parent(), source).and_then(|frame| self.post(frame)),
        };
        sent.inspect_err(|_| self.queue.sent.count_drop())
    }

    /// Tells the device of what was posted, and the stack whether it may go on.
    pub(super) fn finish(self) {
        self.device.flush_frames(self.queue.index);
        let has_room = self.queue.is_running() && self.frames.room() > 0;
        // SAFETY: The interface is valid, and has this queue.
        unsafe {
            bindings::rust_rdma_tx_set_room(self.device.as_raw(), self.queue.index as u32, has_room)
        }
    }
}

impl<D: Driver> Device<D> {
    /// Takes the lock of a queue's sending side for `action`. Not with interrupts off.
    pub(super) fn with_sender<R>(
        &self,
        queue: &Queue,
        action: impl FnOnce(&mut Sender<'_, D>) -> R,
    ) -> R {
        // SAFETY: Callers pass this interface's own queues, and the lock is held meanwhile.
        unsafe {
            bindings::rust_rdma_tx_lock(self.as_raw(), queue.index as u32);
            let mut sender = Sender::new(self, queue);
            let result = action(&mut sender);
            sender.finish();
            bindings::rust_rdma_tx_unlock(self.as_raw(), queue.index as u32);
            result
        }
    }

    /// # Safety
    ///
    /// RTNL must be held, and the queue must not run.
    pub(super) unsafe fn start(&self, queue: &Queue) -> Result {
        // SAFETY: By this function's contract, so NAPI is disabled and the receiving side is ours.
        unsafe {
            to_result(bindings::rust_rdma_rxq_register(
                queue.raw,
                queue.index as u32,
                queue.pool.load(Relaxed),
            ))?;
            self.start_queue(queue.index)
                .inspect_err(|_| bindings::rust_rdma_rxq_unregister(queue.raw))?;
            self.with_sender(queue, |_| queue.is_running.store(true, Relaxed));
            bindings::napi_enable(queue.napi());
        }
        // This posts its first buffers.
        queue.kick();
        Ok(())
    }

    /// Stops a queue if it runs, and frees its buffers.
    ///
    /// # Safety
    ///
    /// RTNL must be held.
    pub(super) unsafe fn halt(&self, queue: &Queue) {
        if !queue.is_running() {
            return;
        }
        // SAFETY: NAPI is enabled while the queue runs. After that the receiving side is ours.
        unsafe {
            bindings::napi_disable(queue.napi());
            self.with_sender(queue, |_| queue.is_running.store(false, Relaxed));
            self.stop_queue(queue.index);
            self.with_sender(queue, |sender| while sender.frames.pop().is_some() {});
            while (*queue.incoming.get()).pop().is_some() {}
            bindings::rust_rdma_rxq_unregister(queue.raw);
        }
    }

    /// One round of NAPI. Gives how many frames it received, if nothing is left to do.
    ///
    /// # Safety
    ///
    /// This must be the queue's own round.
    unsafe fn poll(&self, queue: &Queue, budget: c_int) -> Option<c_int> {
        // SAFETY: By this function's contract.
        let (buffers, mut round) =
            unsafe { (&mut *queue.incoming.get(), xdp::Round::new(self, queue)) };
        let (mut received, mut is_drained) = (0, false);
        D::attend(self);
        for _ in 0..2 * SLOTS {
            match self.next_completion(queue.index) {
                Some(Completion::Sent(is_good)) => {
                    let frame = self.with_sender(queue, |sender| sender.frames.pop());
                    queue
                        .sent
                        .count(frame.filter(|_| is_good).map(|frame| frame.range.length));
                }
                Some(Completion::Received(length)) => {
                    let taken = buffers
                        .pop()
                        .zip(length)
                        .and_then(|(buffer, length)| round.receive(buffer, length));
                    queue.received.count(taken.and(length));
                    received += 1;
                }
                None => is_drained = true,
            }
            if is_drained || received >= budget {
                break;
            }
        }
        drop(round);
        // SAFETY: By this function's contract. `halt` frees what a pool has lent, before it goes.
        let can_wait = unsafe { self.supply(queue, buffers) };
        (is_drained && can_wait).then_some(received)
    }

    /// Posts receive buffers, and a socket's frames. Tells whether anything will wake the queue.
    ///
    /// # Safety
    ///
    /// As for [`Self::poll`].
    unsafe fn supply(&self, queue: &Queue, buffers: &mut Fifo<Incoming>) -> bool {
        let pool = queue.pool.load(Relaxed);
        if pool.is_null() && !queue.expects_frames.load(Relaxed) {
            return true;
        }
        // SAFETY: A queue's pool is mapped, and only its own round uses it while it runs.
        unsafe {
            while buffers.room() > 0 {
                let buffer = if pool.is_null() {
                    Incoming::new(self.parent(), self.frame_size())
                } else {
                    Incoming::next_of(pool)
                };
                if buffer
                    .and_then(|buffer| {
                        buffers
                            .push(buffer, |buffer| self.post_buffer(queue.index, buffer.range))
                            .ok()
                    })
                    .is_none()
                {
                    break;
                }
            }
            self.flush_buffers(queue.index);
            if pool.is_null() {
                return buffers.room() < SLOTS;
            }
            self.with_sender(queue, |sender| {
                while sender.has_spare_room()
                    && Outgoing::next_of(pool).is_some_and(|frame| sender.post(frame).is_ok())
                {
                }
            });
            bindings::rust_rdma_pool_release(pool);
            bindings::rust_rdma_pool_ask_wakeup(pool, buffers.room() > 0) || buffers.room() < SLOTS
        }
    }
}

pub(super) extern "C" fn poll<D: Driver>(napi: *mut bindings::napi_struct, budget: c_int) -> c_int {
    // SAFETY: By the core's contract. This is the round of the queue that `napi` is of.
    unsafe {
        let device = Device::<D>::from_raw(bindings::rust_rdma_napi_netdev(napi));
        // Without a budget, the caller is netpoll, under which XDP's frames cannot be freed.
        let Some(queue) = device
            .queues()
            .iter()
            .find(|queue| queue.napi() == napi && budget > 0)
        else {
            return 0;
        };
        let Some(received) = device.poll(queue, budget) else {
            return budget;
        };
        if bindings::napi_complete_done(napi, received) {
            device.rearm(queue.index);
        }
        received
    }
}

pub(super) extern "C" fn transmit<D: Driver>(
    skb: *mut bindings::sk_buff,
    raw: *mut bindings::net_device,
) -> bindings::netdev_tx_t {
    // SAFETY: By the core's contract. It holds the lock of the packet's queue, and returning
    // `NETDEV_TX_OK` makes the packet ours.
    unsafe {
        let (device, index, packet) = (
            Device::<D>::from_raw(raw),
            bindings::rust_rdma_skb_queue(skb),
            Source::Stack(skb),
        );
        if let Some(queue) = device.queues().get(index as usize) {
            let mut sender = Sender::new(device, queue);
            drop(sender.send(packet));
            sender.finish();
        }
    }
    bindings::NETDEV_TX_OK
}
