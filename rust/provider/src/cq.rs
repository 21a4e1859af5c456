// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Creating, resizing and destroying completion queues.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::mem::{forget, ManuallyDrop};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::Arc;

use riptide_abi::completion::{Completion, SLOT_SIZE};
use riptide_abi::queue::CompletionQueue;
use riptide_abi::register::Capabilities;
use riptide_abi::uapi::{IndexResponse, RingRequest, UserRing, CQ_TAIL_SIZE};

use crate::context::Context;
use crate::domain::{self, Domain};
use crate::ffi::{self, check, Message, Object, Result};
use crate::lock::Lock;
use crate::memory::Buffer;
use crate::{poll, sys};

/// The fields of a completion that an extended CQ can give.
const FIELDS: u32 = sys::IBV_WC_STANDARD_FLAGS | sys::IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;

pub struct Polling {
    pub queue: CompletionQueue<Buffer>,
    /// What the extended API's readers read.
    pub current: Completion,
    /// The queues that complete here: a QP's number, and whether it is its receive queue.
    pub members: BTreeSet<(u32, bool)>,
    /// The one that was flushed last.
    pub flushed: (u32, bool),
}

pub struct Completions {
    pub polling: Lock<Polling>,
    /// The thread that is between `ibv_start_poll` and `ibv_end_poll`, and so holds that lock, or 0.
    iterating: AtomicUsize,
    domain: Option<Arc<Domain>>,
}

#[inline]
fn this_thread() -> usize {
    // SAFETY: This has no precondition.
    unsafe { libc::pthread_self() as usize }
}

impl Completions {
    /// Runs `action` under the lock, which this thread may hold already for an iteration.
    pub fn with_polling<R>(&self, action: impl FnOnce(&mut Polling) -> R) -> R {
        if self.iterating.load(Relaxed) != this_thread() {
            return action(&mut self.polling.lock());
        }
        // SAFETY: Only this thread can have written its own id, and it forgot its guard as it did.
        action(&mut ManuallyDrop::new(unsafe { self.polling.resume() }))
    }

    /// Takes the lock until [`Self::end_iteration`].
    #[inline]
    pub fn start_iteration(&self) {
        forget(self.polling.lock());
        self.iterating.store(this_thread(), Relaxed);
    }

    /// # Safety
    ///
    /// This thread must have started an iteration, and not have ended it.
    #[inline]
    pub unsafe fn end_iteration(&self) {
        self.iterating.store(0, Relaxed);
        // SAFETY: By this function's contract.
        drop(unsafe { self.polling.resume() });
    }
}

pub type Cq = Object<sys::verbs_cq, Completions>;

impl Cq {
    #[inline]
    pub fn context(&self) -> &Context {
        // SAFETY: libibverbs set this when the CQ was created, and a context outlives its CQs.
        unsafe { Context::from_raw((*self.raw().cast::<sys::ibv_cq>()).context) }
    }
}

fn allocate_ring(
    context: &Context,
    completions: u32,
    domain: Option<&Arc<Domain>>,
) -> Result<(Buffer, UserRing)> {
    let entries = context
        .limits
        .completion_ring(completions)
        .ok_or(libc::EINVAL)?;
    Buffer::new(entries, SLOT_SIZE, CQ_TAIL_SIZE, domain)
}

pub unsafe extern "C" fn create(
    context: *mut sys::ibv_context,
    completions: c_int,
    channel: *mut sys::ibv_comp_channel,
    vector: c_int,
) -> *mut sys::ibv_cq {
    let mut setup = sys::ibv_cq_init_attr_ex {
        cqe: completions as u32,
        channel,
        comp_vector: vector as u32,
        ..Default::default()
    };
    // SAFETY: By the verbs contract.
    unsafe { create_ex(context, &mut setup) }.cast()
}

pub unsafe extern "C" fn create_ex(
    context: *mut sys::ibv_context,
    setup: *mut sys::ibv_cq_init_attr_ex,
) -> *mut sys::ibv_cq_ex {
    // SAFETY: By the verbs contract. An older caller's structure ends where its mask says.
    ffi::export(|| unsafe {
        let mask = (*setup).comp_mask;
        let flags = if mask & sys::IBV_CQ_INIT_ATTR_MASK_FLAGS != 0 {
            (*setup).flags
        } else {
            0
        };
        if mask & !(sys::IBV_CQ_INIT_ATTR_MASK_FLAGS | sys::IBV_CQ_INIT_ATTR_MASK_PD) != 0
            || flags & !sys::IBV_CREATE_CQ_ATTR_SINGLE_THREADED != 0
            || (*setup).wc_flags & !u64::from(FIELDS) != 0
        {
            return Err(libc::EOPNOTSUPP);
        }
        let domain = match mask & sys::IBV_CQ_INIT_ATTR_MASK_PD {
            0 => None,
            _ if (*setup).parent_domain.is_null() => return Err(libc::EINVAL),
            _ => Some(domain::of((*setup).parent_domain).clone()),
        };
        let (buffer, ring) =
            allocate_ring(Context::from_raw(context), (*setup).cqe, domain.as_ref())?;
        let single_threaded =
            flags != 0 || domain.as_ref().is_some_and(|domain| domain.single_threaded);
        Cq::create(|raw| {
            let (mut command, mut response) = (
                Message::new(RingRequest { ring }),
                Message::new(IndexResponse::default()),
            );
            check(sys::ibv_cmd_create_cq_ex(
                context,
                setup,
                raw,
                command.as_ptr(),
                command.size(),
                response.as_ptr(),
                response.size(),
                0,
            ))?;
            poll::fill(&mut *raw.cast());
            let queue = CompletionQueue::new(buffer, ring.entries, response.private.index);
            let polling = Polling {
                queue,
                current: Completion::default(),
                members: BTreeSet::new(),
                flushed: Default::default(),
            };
            Ok(Completions {
                polling: Lock::new(polling, single_threaded),
                iterating: AtomicUsize::new(0),
                domain,
            })
        })
    })
}

pub unsafe extern "C" fn resize(raw: *mut sys::ibv_cq, completions: c_int) -> c_int {
    // SAFETY: By the verbs contract.
    let cq = unsafe { Cq::from_raw(raw) };
    ffi::status(|| {
        if !cq.context().capabilities.contains(Capabilities::RESIZE) {
            return Err(libc::EOPNOTSUPP);
        }
        let (buffer, ring) = allocate_ring(cq.context(), completions as u32, cq.domain.as_ref())?;
        let (mut command, mut response) = (Message::new(RingRequest { ring }), Message::new(()));
        // SAFETY: By the verbs contract.
        let switch = || unsafe {
            check(sys::ibv_cmd_resize_cq(
                raw,
                completions,
                command.as_ptr(),
                command.size(),
                response.as_ptr(),
                response.size(),
            ))
        };
        cq.with_polling(|polling| polling.queue.resize(buffer, ring.entries, switch))
    })
}

pub unsafe extern "C" fn destroy(raw: *mut sys::ibv_cq) -> c_int {
    // SAFETY: By the verbs contract.
    unsafe { ffi::free(raw.cast::<Cq>(), sys::ibv_cmd_destroy_cq(raw)) }
}
