// SPDX-License-Identifier: GPL-2.0

//! Work that an interrupt handler leaves to a thread.
//!
//! The `kernel` crate's work items cannot be cancelled, so one could run after its module has gone.

use kernel::prelude::*;
use kernel::types::Opaque;

use crate::{bindings, Handle};

/// Runs a job when its handle asks. Dropping it waits for a run, and lets no other begin.
#[repr(C)]
#[pin_data(PinnedDrop)]
pub struct Worker<J> {
    #[pin]
    work: Opaque<bindings::work_struct>,
    handle: WorkHandle,
    job: J,
}

// SAFETY: Any thread may cancel work, and the job is `Send`.
unsafe impl<J: Send> Send for Worker<J> {}

/// What a [`Worker`] does. It may sleep, and never runs twice at once.
pub trait Job: Send + Sync + 'static {
    /// Does it.
    fn run(&self);
}

/// A way to have a job run.
pub type WorkHandle = Handle<bindings::work_struct>;

impl WorkHandle {
    /// Asks for a run, unless one is yet to begin. For any context.
    pub fn schedule(&self) {
        // SAFETY: The work was initialized before the handle was made live.
        self.with(|work| unsafe { bindings::rust_rdma_queue_work(work) });
    }
}

impl<J: Job> Worker<J> {
    /// A worker that is idle.
    pub fn new(job: J) -> Result<Pin<KBox<Self>>> {
        let init = try_pin_init!(&this in Self {
            // SAFETY: The place is the field's own, which is pinned.
            work <- Opaque::ffi_init(|work| unsafe { bindings::rust_rdma_init_work(work, Some(run::<J>)) }),
            handle: Handle::new(this.as_ptr().cast())?,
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
}

#[pinned_drop]
impl<J> PinnedDrop for Worker<J> {
    fn drop(self: Pin<&mut Self>) {
        self.handle.revoke();
        // SAFETY: The work is initialized.
        unsafe { bindings::cancel_work_sync(self.work.get()) };
    }
}

extern "C" fn run<J: Job>(work: *mut bindings::work_struct) {
    // SAFETY: The work is the first field of a worker, whose drop waits for this call.
    unsafe { &*work.cast::<Worker<J>>() }.job.run();
}
