// SPDX-License-Identifier: GPL-2.0

//! Polling for kernel users. Nothing in a completion is trusted.

use kernel::prelude::*;
use kernel::rbtree::{RBTree, RBTreeNode};
use kernel::sync::{new_spinlock_irq, Arc, SpinLockIrq};
use rdma::cq::{self, Completions, Extra, Sender};
use rdma::qp::QpHandle;
use riptide_abi::completion::{Completion, CompletionFlags};
use riptide_abi::queue::{CompletionQueue, Ledger};

use super::post::SharedPoster;
use crate::memory::{DmaRing, KernelWords};
use crate::nic::Nic;

/// Where the ids of a QP's receives are.
pub(super) enum Receives {
    Own(Ledger<KernelWords>),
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
    fn retire(&self, completion: &Completion) -> Option<u64> {
        match &self.receives {
            _ if !completion.is_receive() => self.sends.retire(completion.index),
            Receives::Own(ledger) => ledger.retire(completion.index),
            Receives::Shared(srq) => srq.retire(completion.index),
        }
    }
}

struct State {
    queue: CompletionQueue<DmaRing>,
    /// By QP number.
    qps: RBTree<u32, Arc<Requests>>,
}

#[pin_data]
pub(super) struct Poller {
    #[pin]
    state: SpinLockIrq<State>,
    entries: u32,
}

impl Poller {
    pub(super) fn new(slots: DmaRing, entries: u32, index: u32) -> Result<Arc<Self>> {
        let state = State {
            queue: CompletionQueue::new(slots, entries, index),
            qps: RBTree::new(),
        };
        Arc::pin_init(
            pin_init!(Self { state <- new_spinlock_irq!(state), entries }),
            GFP_KERNEL,
        )
    }

    pub(super) fn poll(&self, out: &mut Completions<'_>) {
        let mut state = self.state.lock();
        // At most a lap, should a broken NIC keep writing entries that belong to nothing.
        for _ in 0..self.entries {
            let Some(entry) = (!out.is_full()).then(|| state.queue.pop()).flatten() else {
                return;
            };
            let Some(qp) = state.qps.get(&entry.qp) else {
                continue;
            };
            let Some(id) = qp.retire(&entry) else {
                continue;
            };
            let has = |flag| entry.flags.contains(flag);
            out.push(cq::Completion {
                id,
                qp: &qp.handle,
                status: entry.status.into(),
                opcode: entry.opcode.into(),
                length: entry.length,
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
        }
    }

    /// Tells whether completions are waiting.
    pub(super) fn arm(&self, nic: &Nic, solicited_only: bool) -> bool {
        let state = self.state.lock();
        nic.ring(Some(state.queue.arm(solicited_only)));
        !state.queue.is_empty()
    }
}

/// A QP's place in a CQ.
pub(super) struct Membership {
    poller: Arc<Poller>,
    qp: Arc<Requests>,
}

impl Membership {
    pub(super) fn new(poller: &Arc<Poller>, qp: &Arc<Requests>) -> Result<Self> {
        let node = RBTreeNode::new(qp.number, qp.clone(), GFP_KERNEL)?;
        let _same = poller.state.lock().qps.insert(node);
        Ok(Self {
            poller: poller.clone(),
            qp: qp.clone(),
        })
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
        let _node = self.poller.state.lock().qps.remove_node(&self.qp.number);
    }
}
