// SPDX-License-Identifier: GPL-2.0

//! Work that is left to a thread, for now or for later.
//!
//! The `kernel` crate's work items cannot be cancelled, so one could run after its module has gone.

use kernel::prelude::*;
use kernel::sync::LockClassKey;
use kernel::types::Opaque;

use crate::{bindings, Handle};

/// Runs a job when its handle asks. Dropping it waits for a run, and lets no other begin.
#[repr(C)]
#[pin_data(PinnedDrop)]
pub struct Worker<J> {
    #[pin]
    work: Opaque<bindings::delayed_work>,
    handle: WorkHandle,
    job: J,
}

// SAFETY: Any thread may cancel work, and the job is `Send`.
unsafe impl<J: Send> Send for Worker<J> {}
// SAFETY: Threads may queue and cancel work at once, and the job is `Sync`.
unsafe impl<J: Sync> Sync for Worker<J> {}

/// What a [`Worker`] does. It may sleep, and never runs twice at once.
pub trait Job: Send + Sync + 'static {
    /// Does it. `own` is the worker's handle.
    fn run(&self, own: &WorkHandle);
}

/// A way to have a job run.
pub type WorkHandle = Handle<bindings::delayed_work>;

impl WorkHandle {
    /// Asks for a run, unless one is yet to begin, and then brings that forward. For any context.
    pub fn schedule(&self) {
        // SAFETY: The work was initialized before the handle was made live.
        self.with(|work| unsafe { bindings::rust_rdma_queue_work(work) });
    }

    /// Asks for a run after some milliseconds, unless one is yet to begin.
    pub(crate) fn schedule_in(&self, delay: u32) {
        // SAFETY: As in `schedule`.
        self.with(|work| unsafe { bindings::rust_rdma_queue_later(work, delay) });
    }
}

impl<J: Job> Worker<J> {
    /// A worker that is idle. Each kind of job needs its own `class`, so that one may drop another.
    pub fn new(job: J, class: Pin<&'static LockClassKey>) -> Result<Pin<KBox<Self>>> {
        let init = try_pin_init!(&this in Self {
            // SAFETY: The place is the field's own, which is pinned, and the class is static.
            work <- Opaque::ffi_init(|work| unsafe {
                bindings::rust_rdma_init_work(work, Some(run::<J>), class.as_ptr().cast())
            }),
            handle: Handle::new_innermost(this.as_ptr().cast())?,
            job,
        });
        let worker = KBox::pin_init(init, GFP_KERNEL)?;
        // SAFETY: The drop revokes the handle.
        unsafe { worker.handle.enliven() };
        Ok(worker)
    }

    /// Its handle.
    pub fn handle(&self) -> WorkHandle {
        self.handle.clone()
    }

    pub(crate) fn job(&self) -> &J {
        &self.job
    }
}

impl<J> Worker<J> {
    /// Waits for a run, and lets no other begin.
    pub(crate) fn stop(&self) {
        self.handle.revoke();
        // SAFETY: The work is initialized.
        unsafe { bindings::cancel_delayed_work_sync(self.work.get()) };
    }
}

#[pinned_drop]
impl<J> PinnedDrop for Worker<J> {
    fn drop(self: Pin<&mut Self>) {
        self.stop();
    }
}

extern "C" fn run<J: Job>(work: *mut bindings::work_struct) {
    // SAFETY: The work starts the first field of a worker, whose drop waits for this call.
    let worker = unsafe { &*work.cast::<Worker<J>>() };
    worker.job.run(&worker.handle);
}
