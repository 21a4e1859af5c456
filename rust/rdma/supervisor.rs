// SPDX-License-Identifier: GPL-2.0

//! A device that is taken down and started afresh whenever it fails or is reset, on any bus.

use core::ptr::NonNull;

use kernel::device::{self, Bound};
use kernel::prelude::*;
use kernel::sync::{new_mutex, static_lock_class, Mutex};
use kernel::time::{delay::fsleep, Delta};

use crate::worker::{Job, WorkHandle, Worker};

/// How often a device is checked unasked.
const CHECK_MS: u32 = 1000;

/// After a halt, kernel users get this many pauses to see their requests flushed, and to let go.
const PAUSES: u32 = 30;
const PAUSE: Delta = Delta::from_millis(100);

/// All that a driver has made of a device. Dropping it must stop the DMA.
pub trait Supervised: Send + Unpin + Sized + 'static {
    /// The bound device.
    type Device: AsRef<device::Device<Bound>>;

    /// Resets the device and brings it up. `alarm` asks for a [check](Self::check) at once.
    fn start(device: &Self::Device, alarm: WorkHandle) -> Result<Self>;

    /// Tells whether the device still works. If not, this is dropped and another one started.
    fn check(&mut self, device: &Self::Device) -> bool;

    /// Stops the DMA without waiting for the device, which has failed or is about to be reset or
    /// powered off.
    fn halt(&self);

    /// Whether the kernel has any QP on the device, besides QP 1.
    fn has_kernel_users(&self) -> bool;
}

/// # Invariants
///
/// `device` is bound for as long as this exists.
struct Slot<S: Supervised> {
    device: NonNull<S::Device>,
    /// Empty during a reset, and after a start has failed.
    running: Pin<KBox<Mutex<Option<S>>>>,
}

// SAFETY: Any thread may use a bound device, and `S` is `Send`.
unsafe impl<S: Supervised> Send for Slot<S> {}
// SAFETY: The same, and `S` is behind a lock.
unsafe impl<S: Supervised> Sync for Slot<S> {}

impl<S: Supervised> Slot<S> {
    fn device(&self) -> &S::Device {
        // SAFETY: By the invariants.
        unsafe { self.device.as_ref() }
    }

    fn start(&self, running: &mut Option<S>, alarm: &WorkHandle) -> Result {
        if running.is_none() {
            *running = Some(S::start(self.device(), alarm.clone())?);
            alarm.schedule_in(CHECK_MS);
        }
        Ok(())
    }

    fn restart(&self, running: &mut Option<S>, alarm: &WorkHandle) {
        let device: &device::Device<Bound> = self.device().as_ref();
        match self.start(running, alarm) {
            Ok(()) => dev_info!(device, "started again\n"),
            Err(error) => dev_err!(
                device,
                "cannot start again ({:?}): reset the function, or bind it anew\n",
                error
            ),
        }
    }
}

/// NVMe ignores a flush once its device is being removed, and then waits out time-outs of 90 s. If it
/// sees the flush first, it lets go at once, and connects again later.
fn take_down<S: Supervised>(running: &mut Option<S>) {
    let Some(running) = running.take() else {
        return;
    };
    running.halt();
    if running.has_kernel_users() {
        for _ in (0..PAUSES).take_while(|_| running.has_kernel_users()) {
            fsleep(PAUSE);
        }
        // A user's last QP goes before its other objects.
        fsleep(PAUSE);
    }
}

impl<S: Supervised> Job for Slot<S> {
    fn run(&self, own: &WorkHandle) {
        let running = &mut *self.running.lock();
        match running.as_mut().map(|it| it.check(self.device())) {
            Some(true) => own.schedule_in(CHECK_MS),
            Some(false) => {
                take_down(running);
                self.restart(running, own);
            }
            None => {}
        }
    }
}

/// The data of a bound device.
pub struct Supervisor<S: Supervised>(Pin<KBox<Worker<Slot<S>>>>);

impl<S: Supervised> Supervisor<S> {
    /// # Safety
    ///
    /// The result must be dropped before `device` is unbound, as a driver's data is.
    pub(crate) unsafe fn new(device: &S::Device) -> Result<Self> {
        // INVARIANT: By this function's contract, and the drop waits for the work.
        let slot = Slot {
            device: device.into(),
            running: KBox::pin_init(new_mutex!(None), GFP_KERNEL)?,
        };
        let worker = Worker::new(slot, static_lock_class!())?;
        let slot = worker.job();
        slot.start(&mut slot.running.lock(), &worker.handle())?;
        Ok(Self(worker))
    }

    /// Takes the device down until [`Self::resume`].
    pub(crate) fn stop(&self) {
        take_down(&mut self.0.job().running.lock());
    }

    pub(crate) fn resume(&self) {
        let slot = self.0.job();
        slot.restart(&mut slot.running.lock(), &self.0.handle());
    }

    /// Users keep their objects, since the filesystems on top of them may have gone already.
    pub(crate) fn shut_down(&self) {
        self.0.stop();
        (*self.0.job().running.lock())
            .as_ref()
            .inspect(|running| running.halt());
    }
}
