// SPDX-License-Identifier: GPL-2.0

//! Polling for kernel users.
//!
//! Nothing in a completion is trusted, and one that cannot be true gets the NIC halted. After a halt
//! the pollers flush every request themselves, since kernel users wait for that without a limit.

use kernel::prelude::*;
use kernel::rbtree::{RBTree, RBTreeNode};
use kernel::sync::{new_spinlock_irq, static_lock_class, Arc, SpinLockIrq};
use rdma::cq::{self, Completions, CqHandle, Extra, Sender};
use rdma::qp::QpHandle;
use rdma::work::Sge;
use rdma::worker::{Job, WorkHandle, Worker};
use riptide_abi::completion::{Completion, CompletionFlags, CompletionOpcode, Status};
use riptide_abi::queue::{CompletionQueue, Ledger, Words};
use riptide_abi::work::GSI_QP;

use super::post::SharedPoster;
use crate::memory::{DmaRing, KernelWords};
use crate::nic::{Failure, Id, Nic, Watchdog};

/// How many bytes each slot's receive can take. Consumers read as many as its completion says.
pub(super) struct Rooms {
    words: KernelWords,
    mask: usize,
}

impl Rooms {
    pub(super) fn new(entries: u32) -> Result<Self> {
        let slots = entries.checked_next_power_of_two().ok_or(EINVAL)? as usize;
        Ok(Self {
            words: KernelWords::new(slots)?,
            mask: slots - 1,
        })
    }

    pub(super) fn note(&self, index: u16, sges: &[Sge]) {
        let room = sges.iter().map(|sge| u64::from(sge.length)).sum();
        self.words.store(usize::from(index) & self.mask, room);
    }

    pub(super) fn get(&self, index: u16) -> u64 {
        self.words.load(usize::from(index) & self.mask)
    }
}

/// Where the ids of a QP's receives are.
pub(super) enum Receives {
    Own(Ledger<KernelWords>, Rooms),
    Shared(Arc<SharedPoster>),
}

/// What a CQ must know of a QP.
pub(super) struct Requests {
    pub(super) number: u32,
    pub(super) handle: QpHandle,
    pub(super) sends: Ledger<KernelWords>,
    pub(super) receives: Receives,
}

impl Requests {
    /// Gives the request's id, and the most bytes that it can have received.
    fn retire(&self, completion: &Completion) -> Option<(u64, u64)> {
        let index = completion.index;
        match &self.receives {
            _ if !completion.is_receive() => Some((self.sends.retire(index)?, u64::MAX)),
            Receives::Own(ledger, rooms) => {
                // The slot is the poster's again once it is retired.
                let room = ledger
                    .oldest()
                    .filter(|&oldest| oldest == index)
                    .map(|_| rooms.get(index))?;
                Some((ledger.retire(index)?, room))
            }
            Receives::Shared(srq) => srq.retire(index),
        }
    }

    /// As on any QP in the error state, an SRQ keeps its receives.
    fn flush(&self, is_receive: bool) -> Option<Completion> {
        match &self.receives {
            _ if !is_receive => self.sends.flush(self.number, false),
            Receives::Own(ledger, _) => ledger.flush(self.number, true),
            Receives::Shared(_) => None,
        }
    }
}

/// Retires the request that `entry` names, and gives its completion to the consumer. Tells whether
/// the entry could be true.
fn deliver(qp: &Requests, entry: Completion, out: &mut Completions<'_>) -> bool {
    let Some((id, room)) = qp.retire(&entry) else {
        return false;
    };
    let is_sound = match (
        Status::from_raw(entry.status),
        CompletionOpcode::from_raw(entry.opcode),
    ) {
        (Some(Status::Success), Some(CompletionOpcode::Receive)) => u64::from(entry.length) <= room,
        (status, opcode) => status.is_some() && opcode.is_some(),
    };
    let status = if is_sound {
        entry.status.into()
    } else {
        cq::GENERAL_ERROR
    };
    let has = |flag| entry.flags.contains(flag);
    out.push(cq::Completion {
        id,
        qp: &qp.handle,
        status,
        opcode: entry.opcode.into(),
        length: if is_sound { entry.length } else { 0 },
        extra: if has(CompletionFlags::IMMEDIATE) {
            Extra::Immediate(entry.immediate)
        } else if has(CompletionFlags::INVALIDATED) {
            Extra::Invalidated(entry.immediate)
        } else {
            Extra::None
        },
        sender: has(CompletionFlags::GRH).then(|| Sender {
            qp: entry.source_qp,
            ipv4: has(CompletionFlags::IPV4),
            vlan: Some(entry.vlan_id()).filter(|&id| has(CompletionFlags::VLAN) && id != 0),
            priority: entry.priority(),
        }),
    });
    is_sound
}

/// Whether a completion says that QP 1 has gone to the error state by itself.
fn ends_gsi_qp(entry: &Completion) -> bool {
    let is_harmless = matches!(
        Status::from_raw(entry.status),
        Some(Status::Success | Status::Flushed | Status::LocalLength)
    );
    entry.qp == GSI_QP && entry.is_receive() && !is_harmless
}

struct State {
    queue: CompletionQueue<DmaRing>,
    /// By QP number, and whether it is the receive queue that completes here.
    queues: RBTree<(u32, bool), Arc<Requests>>,
}

/// Calls the consumer's handler from a thread, since a poster may hold the locks that it takes.
struct Notifier(CqHandle);

impl Job for Notifier {
    fn run(&self, _: &WorkHandle) {
        self.0.notify();
    }
}

#[pin_data]
pub(super) struct Poller {
    #[pin]
    state: SpinLockIrq<State>,
    entries: u32,
    nic: Arc<Nic>,
    pub(super) watchdog: Arc<Watchdog>,
    notifier: Pin<KBox<Worker<Notifier>>>,
}

impl Poller {
    pub(super) fn new(
        slots: DmaRing,
        entries: u32,
        id: &Id,
        handle: CqHandle,
    ) -> Result<Arc<Self>> {
        let state = State {
            queue: CompletionQueue::new(slots, entries, id.index),
            queues: RBTree::new(),
        };
        let (nic, notifier) = (
            id.nic.clone(),
            Worker::new(Notifier(handle), static_lock_class!())?,
        );
        let watchdog = Arc::new(Watchdog::new(), GFP_KERNEL)?;
        Arc::pin_init(
            pin_init!(Self { state <- new_spinlock_irq!(state), entries, nic, watchdog, notifier }),
            GFP_KERNEL,
        )
    }

    pub(super) fn poll(&self, out: &mut Completions<'_>) {
        // Read first, so that all that the NIC did complete goes before the flush.
        let is_halted = self.nic.is_halted();
        let mut state = self.state.lock();
        // At most a lap, should a broken NIC keep writing entries that belong to nothing.
        for _ in 0..self.entries {
            let Some(entry) = (!out.is_full()).then(|| state.queue.pop()).flatten() else {
                break;
            };
            self.watchdog.feed();
            let qp = state.queues.get(&(entry.qp, entry.is_receive()));
            if !qp.is_some_and(|qp| deliver(qp, entry, out)) {
                self.nic.report(Failure::ImpossibleWrite);
            } else if ends_gsi_qp(&entry) {
                self.nic.report(Failure::GsiQp);
            }
        }
        if is_halted {
            for (&(_, is_receive), qp) in state.queues.iter() {
                while let Some(entry) = qp.flush(is_receive).filter(|_| !out.is_full()) {
                    deliver(qp, entry, out);
                }
            }
        }
    }

    /// Tells whether completions are waiting.
    pub(super) fn arm(&self, solicited_only: bool) -> bool {
        let state = self.state.lock();
        self.nic.ring(Some(state.queue.arm(solicited_only)));
        if !self.nic.has_halted_before() {
            return !state.queue.is_empty();
        }
        let mut queues = state.queues.iter();
        let is_waiting = !state.queue.is_empty()
            || queues.any(|(&(_, is_receive), qp)| qp.flush(is_receive).is_some());
        if is_waiting {
            self.notifier.handle().schedule();
        }
        is_waiting
    }
}

/// The place of one of a QP's two queues in a CQ.
pub(super) struct Membership {
    poller: Arc<Poller>,
    qp: Arc<Requests>,
    is_receive: bool,
}

impl Membership {
    pub(super) fn new(poller: &Arc<Poller>, qp: &Arc<Requests>, is_receive: bool) -> Result<Self> {
        let node = RBTreeNode::new((qp.number, is_receive), qp.clone(), GFP_KERNEL)?;
        let _same = poller.state.lock().queues.insert(node);
        Ok(Self {
            poller: poller.clone(),
            qp: qp.clone(),
            is_receive,
        })
    }

    /// Sees to it that what was posted to a halted NIC is flushed.
    pub(super) fn note_post(&self) {
        if self.poller.nic.has_halted_before() {
            self.poller.notifier.handle().schedule();
        }
    }

    /// Removes the completions of a QP that the NIC has reset, giving an SRQ its slots back.
    pub(super) fn purge(&self) {
        self.poller
            .state
            .lock()
            .queue
            .purge(self.qp.number, |completion| {
                self.qp.retire(completion);
            });
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.purge();
        let _node = self
            .poller
            .state
            .lock()
            .queues
            .remove_node(&(self.qp.number, self.is_receive));
    }
}
