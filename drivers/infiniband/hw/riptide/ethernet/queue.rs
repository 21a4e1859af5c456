// SPDX-License-Identifier: GPL-2.0

//! One queue of the interface: a privileged Ethernet QP and its CQ. Every request is signalled, and
//! each ring's requests complete in order.

use kernel::device::{self, Bound};
use kernel::prelude::*;
use kernel::sync::{new_spinlock_irq, Arc, SpinLockIrq};
use rdma::net::{Completion, NapiHandle, Range, SLOTS};
use riptide_abi::command::{CreateCq, CreateQp, ModifyQp, QpFlags, QpState, Table, NO_SRQ};
use riptide_abi::completion::{self, Status};
use riptide_abi::doorbell::KERNEL_CONTEXT;
use riptide_abi::memory::DMA_KEY;
use riptide_abi::queue::{CompletionQueue, Extension, Ledger, ReceiveQueue, SendQueue};
use riptide_abi::work::{SendFlags, SendHeader, SendOpcode, Service, Sge};

use crate::memory::{Backing, DmaRing, KernelWords};
use crate::nic::{Account, Entry, Failure, Id, Listener, Nic, Pool, Watchdog};

const ENTRIES: u32 = SLOTS as u32;

struct Rings {
    sends: SendQueue<DmaRing>,
    receives: ReceiveQueue<DmaRing>,
    completions: CompletionQueue<DmaRing>,
    sent: Ledger<KernelWords>,
    received: Ledger<KernelWords>,
}

#[pin_data]
pub(super) struct Queue {
    qp: Entry,
    cq: Entry,
    create_cq: CreateCq,
    watchdog: Arc<Watchdog>,
    #[pin]
    rings: SpinLockIrq<Rings>,
    _backings: [Backing; 3],
}

fn sge(Range { address, length }: Range) -> Sge {
    Sge {
        address,
        length,
        key: DMA_KEY,
    }
}

impl Queue {
    pub(super) fn new(
        device: &device::Device<Bound>,
        nic: &Arc<Nic>,
        napi: NapiHandle,
        event_ring: u16,
    ) -> Result<Pin<KBox<Self>>> {
        let (qp, cq, limits) = (
            Id::new(nic, Pool::Qp, Account::KERNEL)?,
            Id::new(nic, Pool::Cq, Account::KERNEL)?,
            &nic.sizes.rings,
        );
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
        let rings = Rings {
            sends: SendQueue::new(send_slots, send_shape, Service::Ethernet, qp.index, true),
            receives: ReceiveQueue::new(receive_slots, receive_shape, qp.index),
            completions: CompletionQueue::new(completion_slots, 2 * ENTRIES, cq.index),
            sent: KernelWords::ledger(ENTRIES)?,
            received: KernelWords::ledger(ENTRIES)?,
        };
        let place = KBox::new_uninit(GFP_KERNEL)?;
        let watchdog = Arc::new(Watchdog::new(), GFP_KERNEL)?;
        let create_cq = CreateCq {
            ring: completions.ring,
            index: cq.index,
            context: KERNEL_CONTEXT,
            event_ring: event_ring.into(),
            reserved: 0,
        };
        let cq = cq.create(
            Table::Cq,
            create_cq,
            Some(Listener::Port(napi, watchdog.clone())),
        )?;
        let command = CreateQp {
            send_ring: sends.ring,
            receive_ring: receives.ring,
            number: qp.name,
            context: KERNEL_CONTEXT,
            send_cq: cq.index,
            receive_cq: cq.index,
            srq: NO_SRQ,
            service: Service::Ethernet as u8,
            flags: QpFlags::PRIVILEGED,
            ..Default::default()
        };
        let qp = qp.create(Table::Qp, command, None)?;
        pin_init::InPlaceWrite::write_pin_init(
            place,
            try_pin_init!(Self { qp, cq, create_cq, watchdog, rings <- new_spinlock_irq!(rings), _backings: [sends, receives, completions] }),
        )
    }

    pub(super) fn number(&self) -> u32 {
        self.qp.name
    }

    fn move_qp(&self, from: QpState, to: QpState) -> Result {
        let command = ModifyQp {
            number: self.qp.name,
            from: from as u8,
            to: to as u8,
            ..Default::default()
        };
        self.qp.nic.run(command).map(drop)
    }

    pub(super) fn start(&self) -> Result {
        self.move_qp(QpState::Reset, QpState::ReadyToSend)
    }

    pub(super) fn stop(&self) {
        // If this fails the NIC has been halted, which also makes it let go of the buffers.
        let _ = self.move_qp(QpState::ReadyToSend, QpState::Reset);
        // The CQ may have failed, which only making it anew mends.
        self.cq.recreate(|| {
            let rings = &mut *self.rings.lock();
            rings.completions.reset();
            rings.sends.reset(&rings.sent);
            rings.receives.reset(&rings.received);
            self.watchdog.feed();
            self.create_cq
        });
    }

    pub(super) fn post_frame(&self, frame: Range) -> Result {
        let (rings, header) = (
            &mut *self.rings.lock(),
            SendHeader::new(SendOpcode::Send, SendFlags::NONE),
        );
        let mut draft = rings
            .sends
            .open(&rings.sent, 0, header, &Extension::None)
            .or(Err(ENOSPC))?;
        rings
            .sends
            .add_sge(&mut draft, sge(frame))
            .or(Err(EINVAL))?;
        rings.sends.close(draft);
        Ok(())
    }

    pub(super) fn flush_frames(&self) {
        let rings = &mut *self.rings.lock();
        self.qp.nic.ring(rings.sends.publish(&rings.sent));
    }

    pub(super) fn post_buffer(&self, buffer: Range) -> Result {
        let rings = &mut *self.rings.lock();
        rings
            .receives
            .post(&rings.received, 0, [sge(buffer)].into_iter())
            .or(Err(ENOSPC))
    }

    pub(super) fn flush_buffers(&self) {
        let rings = &mut *self.rings.lock();
        self.qp.nic.ring(rings.receives.publish(&rings.received));
    }

    /// Only the oldest request of a ring can complete: the NIC may still have the others' buffers.
    pub(super) fn next_completion(&self) -> Option<Completion> {
        let rings = &mut *self.rings.lock();
        let found = rings.completions.pop()?;
        self.watchdog.feed();
        let ledger = if found.is_receive() {
            &rings.received
        } else {
            &rings.sent
        };
        if found.qp != self.qp.name || ledger.oldest() != Some(found.index) {
            self.qp.nic.report(Failure::ImpossibleWrite);
            return None;
        }
        ledger.retire(found.index);
        let is_good = found.status == Status::Success as u8;
        Some(if found.is_receive() {
            Completion::Received(is_good.then_some(found.length))
        } else {
            Completion::Sent(is_good)
        })
    }

    pub(super) fn arm(&self) {
        let rings = self.rings.lock();
        self.qp.nic.ring(Some(rings.completions.arm(false)));
    }
}
