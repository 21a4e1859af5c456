// SPDX-License-Identifier: GPL-2.0

//! The Ethernet QP's rings, and the buffers that the NIC holds through them.

use kernel::device::{self, Bound};
use kernel::prelude::*;
use rdma::net::{Incoming, Outgoing, Statistics};
use riptide_abi::completion::{self, Status};
use riptide_abi::doorbell::Doorbell;
use riptide_abi::memory::DMA_KEY;
use riptide_abi::queue::{
    CompletionQueue, Extension, Ledger, Limits, PostError, ReceiveQueue, SendQueue,
};
use riptide_abi::work::{SendFlags, SendHeader, SendOpcode, Service, Sge};

use crate::memory::{Backing, DmaRing, KernelWords};
use crate::nic::Id;

/// The slots of the send ring, and of the receive ring.
pub(super) const ENTRIES: u32 = 256;

pub(super) struct Backings {
    pub(super) sends: Backing,
    pub(super) receives: Backing,
    pub(super) completions: Backing,
}

/// The buffers of one ring, by slot. A request's id is its slot.
struct Buffers<B> {
    ledger: Ledger<KernelWords>,
    slots: KVec<Option<B>>,
    next: u32,
}

impl<B> Buffers<B> {
    fn new() -> Result<Self> {
        let mut slots = KVec::with_capacity(ENTRIES as usize, GFP_KERNEL)?;
        (0..ENTRIES).try_for_each(|_| slots.push(None, GFP_KERNEL))?;
        Ok(Self {
            ledger: KernelWords::ledger(ENTRIES)?,
            slots,
            next: 0,
        })
    }

    fn has_room(&self) -> bool {
        matches!(self.slots.get(self.next as usize), Some(None))
    }

    fn put(&mut self, buffer: B) {
        if let Some(slot) = self.slots.get_mut(self.next as usize) {
            *slot = Some(buffer);
        }
        self.next = (self.next + 1) % ENTRIES;
    }

    fn take(&mut self, slot: u64) -> Option<B> {
        self.slots.get_mut(slot as usize)?.take()
    }

    fn retire(&mut self, index: u16) -> Option<B> {
        self.take(self.ledger.retire(index)?)
    }
}

/// What a completion gives back.
pub(super) enum Done {
    Sent(Outgoing),
    Received(Incoming, u32),
    Failed,
}

pub(super) struct Rings {
    qp: u32,
    sends: SendQueue<DmaRing>,
    receives: ReceiveQueue<DmaRing>,
    completions: CompletionQueue<DmaRing>,
    outgoing: Buffers<Outgoing>,
    incoming: Buffers<Incoming>,
    /// The size of a receive buffer, while the rings run.
    frame_size: Option<u32>,
    pub(super) statistics: Statistics,
}

fn sge((address, length): (u64, u32)) -> Sge {
    Sge {
        address,
        length,
        key: DMA_KEY,
    }
}

fn count(counter: &mut u64, amount: u32) {
    *counter = counter.wrapping_add(amount.into());
}

impl Rings {
    pub(super) fn new(
        device: &device::Device<Bound>,
        limits: &Limits,
        qp: &Id,
        cq: &Id,
    ) -> Result<(Self, Backings)> {
        let send_shape = limits
            .send_ring(Service::Ethernet, true, ENTRIES, 1, 0)
            .ok_or(EINVAL)?;
        let receive_shape = limits.receive_ring(ENTRIES, 1).ok_or(EINVAL)?;
        let (sends, send_slots) = Backing::kernel(device, ENTRIES, send_shape.slot_size, 0)?;
        let (receives, receive_slots) =
            Backing::kernel(device, ENTRIES, receive_shape.slot_size, 0)?;
        let (completions, completion_slots) = Backing::kernel(
            device,
            2 * ENTRIES,
            completion::SLOT_SIZE,
            completion::RECORD_SIZE,
        )?;
        let rings = Self {
            qp: qp.name,
            sends: SendQueue::new(send_slots, send_shape, Service::Ethernet, qp.index, true),
            receives: ReceiveQueue::new(receive_slots, receive_shape, qp.index),
            completions: CompletionQueue::new(completion_slots, 2 * ENTRIES, cq.index),
            outgoing: Buffers::new()?,
            incoming: Buffers::new()?,
            frame_size: None,
            statistics: Statistics::default(),
        };
        Ok((
            rings,
            Backings {
                sends,
                receives,
                completions,
            },
        ))
    }

    pub(super) fn start(&mut self, frame_size: u32) {
        self.frame_size = Some(frame_size);
    }

    /// Lets nothing more be posted.
    pub(super) fn stop(&mut self) {
        self.frame_size = None;
    }

    /// Empties the rings, as the NIC has.
    pub(super) fn reset(&mut self) {
        self.completions.purge(self.qp, |_| {});
        self.sends.reset(&self.outgoing.ledger);
        self.receives.reset(&self.incoming.ledger);
    }

    /// Takes the buffers of `slot` after a reset, to be freed outside the lock.
    pub(super) fn take_buffers(&mut self, slot: u32) -> (Option<Outgoing>, Option<Incoming>) {
        (
            self.outgoing.take(slot.into()),
            self.incoming.take(slot.into()),
        )
    }

    pub(super) fn has_room(&self) -> bool {
        self.frame_size.is_some() && self.outgoing.has_room()
    }

    fn write_frame(&mut self, frame: &Outgoing) -> Result<(), PostError> {
        let header = SendHeader::new(SendOpcode::Send, SendFlags::NONE);
        let mut draft = self.sends.open(
            &self.outgoing.ledger,
            self.outgoing.next.into(),
            header,
            &Extension::None,
        )?;
        self.sends.add_sge(&mut draft, sge(frame.range()))?;
        self.sends.close(draft);
        Ok(())
    }

    /// Posts a frame, or counts it as dropped if it could not be mapped or has no room.
    pub(super) fn post_frame(&mut self, frame: Option<Outgoing>) -> Option<Doorbell> {
        match frame {
            Some(frame) if self.has_room() && self.write_frame(&frame).is_ok() => {
                self.outgoing.put(frame)
            }
            _ => count(&mut self.statistics.tx_dropped, 1),
        }
        self.sends.publish(&self.outgoing.ledger)
    }

    /// The size of the buffer that the next receive slot lacks, if it lacks one.
    pub(super) fn wants_buffer(&self) -> Option<u32> {
        self.frame_size.filter(|_| self.incoming.has_room())
    }

    /// Posts a buffer, unless the rings have changed since it was asked for.
    pub(super) fn post_buffer(&mut self, buffer: Incoming) {
        let (ledger, id, range) = (
            &self.incoming.ledger,
            self.incoming.next.into(),
            buffer.range(),
        );
        if self.wants_buffer() == Some(range.1)
            && self
                .receives
                .post(ledger, id, [sge(range)].into_iter())
                .is_ok()
        {
            self.incoming.put(buffer);
        }
    }

    pub(super) fn publish_buffers(&mut self) -> Option<Doorbell> {
        self.frame_size
            .and_then(|_| self.receives.publish(&self.incoming.ledger))
    }

    pub(super) fn pop(&mut self) -> Option<Done> {
        let completion = self.completions.pop()?;
        let (succeeded, totals) = (
            completion.status == Status::Success as u8,
            &mut self.statistics,
        );
        if completion.is_receive() {
            let Some(buffer) = self.incoming.retire(completion.index).filter(|_| succeeded) else {
                count(&mut totals.rx_errors, 1);
                return Some(Done::Failed);
            };
            count(&mut totals.rx_packets, 1);
            count(&mut totals.rx_bytes, completion.length);
            return Some(Done::Received(buffer, completion.length));
        }
        let Some(frame) = self.outgoing.retire(completion.index).filter(|_| succeeded) else {
            count(&mut totals.tx_errors, 1);
            return Some(Done::Failed);
        };
        count(&mut totals.tx_packets, 1);
        count(&mut totals.tx_bytes, frame.range().1);
        Some(Done::Sent(frame))
    }

    pub(super) fn arm(&self) -> Doorbell {
        self.completions.arm(false)
    }
}
