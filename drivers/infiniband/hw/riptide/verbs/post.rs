// SPDX-License-Identifier: GPL-2.0

//! Posting for kernel users.
//!
//! A doorbell is rung under its queue's lock, so the NIC sees the counts in order.

use kernel::prelude::*;
use kernel::sync::{new_spinlock_irq, Arc, SpinLockIrq};
use rdma::ah::Ah as _;
use rdma::qp::{QpEvent, QpState};
use rdma::work::{self, Operation, ReceiveRequests, Remote, SendRequest, SendRequests};
use riptide_abi::queue::{Extension, PostError, ReceiveQueue, SendQueue, SharedQueue};
use riptide_abi::work::{Operands, SendFlags, SendHeader, SendOpcode, Sge};

use super::poll::{Membership, Poller, Receives, Requests, Rooms};
use super::{ah, mr, Riptide};
use crate::memory::{DmaRing, KernelWords};
use crate::nic::Nic;

fn errno(error: PostError) -> Error {
    match error {
        PostError::Full => ENOMEM,
        PostError::Invalid => EINVAL,
    }
}

fn sges(list: &[work::Sge]) -> impl ExactSizeIterator<Item = Sge> + '_ {
    list.iter().map(|sge| Sge {
        address: sge.addr,
        length: sge.length,
        key: sge.lkey,
    })
}

fn translate(request: &SendRequest<'_, Riptide>) -> Result<(SendHeader, Extension)> {
    let flags = SendFlags::FENCE.when(request.fence)
        | SendFlags::SIGNALED.when(request.signaled)
        | SendFlags::SOLICITED.when(request.solicited);
    let keyed = |opcode, key| SendHeader {
        key,
        ..SendHeader::new(opcode, flags)
    };
    let at = |opcode, remote: Remote| SendHeader {
        address: remote.address,
        ..keyed(opcode, remote.key)
    };
    let with = |plain: SendHeader, opcode: SendOpcode, immediate: Option<u32>| {
        immediate.map_or(plain, |immediate| SendHeader {
            opcode: opcode as u8,
            immediate,
            ..plain
        })
    };
    let send = |immediate| {
        with(
            keyed(SendOpcode::Send, 0),
            SendOpcode::SendImmediate,
            immediate,
        )
    };
    Ok(match request.operation {
        Operation::Send { immediate } => (send(immediate), Extension::None),
        Operation::SendInvalidate { key } => {
            (keyed(SendOpcode::SendInvalidate, key), Extension::None)
        }
        Operation::Datagram {
            ah,
            qp,
            qkey,
            immediate,
        } => {
            let mut header = send(immediate);
            header.set_destination(0, qp, qkey);
            (header, Extension::Path(ah::path(&ah.vector(), None)))
        }
        Operation::Write { to, immediate } => (
            with(
                at(SendOpcode::Write, to),
                SendOpcode::WriteImmediate,
                immediate,
            ),
            Extension::None,
        ),
        Operation::Read { from } => (at(SendOpcode::Read, from), Extension::None),
        Operation::CompareSwap {
            at: remote,
            compare,
            swap,
        } => (
            at(SendOpcode::CompareSwap, remote),
            Extension::Operands(Operands {
                value: swap,
                compare,
            }),
        ),
        Operation::FetchAdd { at: remote, add } => (
            at(SendOpcode::FetchAdd, remote),
            Extension::Operands(Operands {
                value: add,
                compare: 0,
            }),
        ),
        Operation::Invalidate { key } => (keyed(SendOpcode::Invalidate, key), Extension::None),
        Operation::Register(ref region) => {
            let header = at(
                SendOpcode::Register,
                Remote {
                    address: region.iova,
                    key: region.key,
                },
            );
            (header, Extension::Registration(mr::registration(region)?))
        }
    })
}

/// A queue, and whether the QP's state lets it take requests.
struct Gated<Q> {
    queue: Q,
    is_open: bool,
}

/// The data path of a kernel user's QP.
#[pin_data]
pub(super) struct Poster {
    memberships: [Membership; 2],
    requests: Arc<Requests>,
    #[pin]
    sends: SpinLockIrq<Gated<SendQueue<DmaRing>>>,
    #[pin]
    receives: SpinLockIrq<Gated<Option<ReceiveQueue<DmaRing>>>>,
}

impl Poster {
    pub(super) fn new(
        requests: Requests,
        sends: SendQueue<DmaRing>,
        receives: Option<ReceiveQueue<DmaRing>>,
        [send_cq, receive_cq]: [&Arc<Poller>; 2],
    ) -> Result<Pin<KBox<Self>>> {
        let requests = Arc::new(requests, GFP_KERNEL)?;
        let memberships = [
            Membership::new(send_cq, &requests, false)?,
            Membership::new(receive_cq, &requests, true)?,
        ];
        let init = pin_init!(Self {
            memberships,
            requests,
            sends <- new_spinlock_irq!(Gated { queue: sends, is_open: false }),
            receives <- new_spinlock_irq!(Gated { queue: receives, is_open: false }),
        });
        KBox::pin_init(init, GFP_KERNEL)
    }

    /// Follows the NIC's QP into `state`.
    pub(super) fn enter(&self, state: QpState) {
        self.sends.lock().is_open = state >= QpState::ReadyToSend;
        self.receives.lock().is_open = state > QpState::Reset;
        if state == QpState::Reset {
            self.memberships.iter().for_each(Membership::purge);
            self.sends.lock().queue.reset(&self.requests.sends);
            if let (Some(queue), Receives::Own(ledger, _)) =
                (&mut self.receives.lock().queue, &self.requests.receives)
            {
                queue.reset(ledger);
            }
        }
    }

    /// Reports what the NIC would have, had it not been halted before the QP's error state.
    pub(super) fn leave_srq(&self) {
        if let Receives::Shared(_) = self.requests.receives {
            self.requests.handle.report(QpEvent::LastReceive);
        }
    }

    pub(super) fn post_send(&self, nic: &Nic, requests: &mut SendRequests<'_, Riptide>) -> Result {
        let (mut guard, ledger) = (self.sends.lock(), &self.requests.sends);
        let Gated { queue, is_open } = &mut *guard;
        let result = requests.try_for_each(|request| {
            let request = request.and_then(|request| is_open.then_some(request).ok_or(EINVAL))?;
            let (header, extension) = translate(&request)?;
            let mut draft = queue
                .open(ledger, request.id, header, &extension)
                .map_err(errno)?;
            sges(request.sges)
                .try_for_each(|sge| queue.add_sge(&mut draft, sge))
                .map_err(errno)?;
            queue.close(draft);
            Ok(())
        });
        nic.ring(queue.publish(ledger));
        self.memberships[0].note_post();
        result
    }

    pub(super) fn post_receive(&self, nic: &Nic, requests: &mut ReceiveRequests<'_>) -> Result {
        let mut guard = self.receives.lock();
        let (
            Gated {
                queue: Some(queue),
                is_open: true,
            },
            Receives::Own(ledger, rooms),
        ) = (&mut *guard, &self.requests.receives)
        else {
            return Err(EINVAL);
        };
        let result = requests.try_for_each(|request| {
            let index = queue.next_index();
            let posted = queue.post(ledger, request.id, sges(request.sges));
            posted.map(|()| rooms.note(index, request.sges))
        });
        nic.ring(queue.publish(ledger));
        self.memberships[1].note_post();
        result.map_err(errno)
    }
}

/// The data path of a kernel user's SRQ.
#[pin_data]
pub(super) struct SharedPoster {
    #[pin]
    queue: SpinLockIrq<SharedQueue<DmaRing, KernelWords>>,
    rooms: Rooms,
}

impl SharedPoster {
    pub(super) fn new(queue: SharedQueue<DmaRing, KernelWords>) -> Result<Arc<Self>> {
        let rooms = Rooms::new(queue.shape().entries)?;
        Arc::pin_init(
            pin_init!(Self { queue <- new_spinlock_irq!(queue), rooms }),
            GFP_KERNEL,
        )
    }

    pub(super) fn post(&self, nic: &Nic, requests: &mut ReceiveRequests<'_>) -> Result {
        let mut queue = self.queue.lock();
        let result = requests.try_for_each(|request| {
            let index = queue.next_index();
            let posted = queue.post(request.id, sges(request.sges));
            posted.map(|()| self.rooms.note(index, request.sges))
        });
        nic.ring(queue.publish());
        result.map_err(errno)
    }

    /// Gives the receive's id and its room.
    pub(super) fn retire(&self, slot: u16) -> Option<(u64, u64)> {
        let mut queue = self.queue.lock();
        Some((queue.retire(slot)?, self.rooms.get(slot)))
    }
}
