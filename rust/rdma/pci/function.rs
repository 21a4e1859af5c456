// SPDX-License-Identifier: GPL-2.0

//! A PCI driver whose device is taken down and started afresh whenever it fails or is reset.
//!
//! The `kernel` crate's adapter has no error handlers and no shutdown, so this one wraps it.

use core::marker::PhantomData;

use kernel::device::{Bound, Core};
use kernel::dma::{Device as _, DmaMask};
use kernel::driver::{DriverLayout, RegistrationOps};
use kernel::pci;
use kernel::prelude::*;
use kernel::sync::aref::ARef;
use kernel::sync::{new_mutex, static_lock_class, Mutex};
use kernel::types::Opaque;

use crate::bindings;
use crate::worker::{Job, WorkHandle, Worker};

/// How often a function is checked unasked.
const CHECK_MS: u32 = 1000;

/// All that a driver has made of a function with 64-bit DMA. Dropping it must stop the DMA.
pub trait Function: Send + Unpin + Sized + 'static {
    /// The devices that it is for.
    const ID_TABLE: pci::IdTable<()>;

    /// Resets the function and brings it up. `alarm` asks for a [check](Self::check) at once.
    fn start(device: &pci::Device<Bound>, alarm: WorkHandle) -> Result<Self>;

    /// Tells whether the function still works. If not, this is dropped and another one started.
    fn check(&self) -> bool;

    /// Stops the DMA without waiting for the function, which is about to be reset or powered off.
    fn halt(&self);
}

/// # Invariants
///
/// `device` is bound for as long as this exists.
struct Slot<F> {
    device: ARef<pci::Device>,
    /// Empty during a reset, and after a start has failed.
    function: Pin<KBox<Mutex<Option<F>>>>,
}

impl<F: Function> Slot<F> {
    fn start(&self, function: &mut Option<F>, alarm: &WorkHandle) -> Result {
        if function.is_none() {
            // SAFETY: By the invariants. The context is only a marker.
            let device = unsafe { &*core::ptr::from_ref(&*self.device).cast() };
            *function = Some(F::start(device, alarm.clone())?);
            alarm.schedule_in(CHECK_MS);
        }
        Ok(())
    }

    fn restart(&self, function: &mut Option<F>, alarm: &WorkHandle) {
        match self.start(function, alarm) {
            Ok(()) => dev_info!(self.device.as_ref(), "started again\n"),
            Err(error) => dev_err!(
                self.device.as_ref(),
                "cannot start again ({:?}): reset the function, or bind it anew\n",
                error
            ),
        }
    }
}

impl<F: Function> Job for Slot<F> {
    fn run(&self, own: &WorkHandle) {
        let function = &mut *self.function.lock();
        match function.as_ref().map(F::check) {
            Some(true) => own.schedule_in(CHECK_MS),
            Some(false) => {
                *function = None;
                self.restart(function, own);
            }
            None => {}
        }
    }
}

/// The data of a bound device.
pub struct Supervisor<F: Function>(Pin<KBox<Worker<Slot<F>>>>);

impl<F: Function> Supervisor<F> {
    fn new(device: &pci::Device<Core<'_>>) -> Result<Self> {
        device.enable_device_mem()?;
        // SAFETY: Nothing has used DMA for this device yet, so nothing does concurrently. The
        // state that is saved, for after a bus error, is the device's own.
        unsafe {
            device.dma_set_mask_and_coherent(DmaMask::new::<64>())?;
            bindings::pci_save_state(super::as_raw(device));
        }
        // INVARIANT: The driver core drops this, and so waits for its work, before unbinding ends.
        let slot = Slot {
            device: device.into(),
            function: KBox::pin_init(new_mutex!(None), GFP_KERNEL)?,
        };
        let worker = Worker::new(slot, static_lock_class!())?;
        let slot = worker.job();
        slot.start(&mut slot.function.lock(), &worker.handle())?;
        Ok(Self(worker))
    }

    /// # Safety
    ///
    /// `raw` must be bound to this driver, and its device lock be held for `'a`.
    unsafe fn of<'a>(raw: *mut bindings::pci_dev) -> &'a Self {
        // SAFETY: By this function's contract, so probing has stored a `Self`.
        unsafe {
            let device = &*raw.cast::<pci::Device<kernel::device::CoreInternal<'_>>>();
            device.as_ref().drvdata_borrow::<Self>().get_ref()
        }
    }
}

impl<F: Function> pci::Driver for Supervisor<F> {
    type IdInfo = ();
    type Data<'bound> = Self;

    const ID_TABLE: pci::IdTable<()> = F::ID_TABLE;

    fn probe<'bound>(
        device: &'bound pci::Device<Core<'_>>,
        _: Option<&'bound ()>,
    ) -> impl PinInit<Self, Error> + 'bound {
        Self::new(device)
    }
}

extern "C" fn stop<F: Function>(raw: *mut bindings::pci_dev) {
    // SAFETY: The PCI core calls a driver only for its own devices, under their lock.
    let function = &mut *unsafe { Supervisor::<F>::of(raw) }.0.job().function.lock();
    drop(function.take().inspect(F::halt));
}

extern "C" fn resume<F: Function>(raw: *mut bindings::pci_dev) {
    // SAFETY: As in `stop`.
    let worker = &unsafe { Supervisor::<F>::of(raw) }.0;
    let slot = worker.job();
    slot.restart(&mut slot.function.lock(), &worker.handle());
}

/// Users keep their objects, since the filesystems on top of them may have gone already.
extern "C" fn shutdown<F: Function>(raw: *mut bindings::pci_dev) {
    // SAFETY: As in `stop`.
    let worker = &unsafe { Supervisor::<F>::of(raw) }.0;
    worker.stop();
    (*worker.job().function.lock())
        .as_ref()
        .inspect(|function| function.halt());
}

/// Even an error that the link survives has lost a transfer, so each ends in a reset.
extern "C" fn error_detected<F: Function>(
    raw: *mut bindings::pci_dev,
    state: bindings::pci_channel_state_t,
) -> bindings::pci_ers_result_t {
    stop::<F>(raw);
    if state == bindings::pci_channel_io_perm_failure {
        bindings::PCI_ERS_RESULT_DISCONNECT
    } else {
        bindings::PCI_ERS_RESULT_NEED_RESET
    }
}

extern "C" fn slot_reset(raw: *mut bindings::pci_dev) -> bindings::pci_ers_result_t {
    // SAFETY: The PCI core passes a valid device, whose state was saved in probing.
    unsafe { bindings::pci_restore_state(raw) };
    bindings::PCI_ERS_RESULT_RECOVERED
}

/// What `module_driver!` registers for a [`Function`].
pub struct Adapter<F>(PhantomData<F>);

type Inner<F> = pci::Adapter<Supervisor<F>>;

impl<F: Function> Adapter<F> {
    const HANDLERS: &'static bindings::pci_error_handlers = &bindings::pci_error_handlers {
        error_detected: Some(error_detected::<F>),
        slot_reset: Some(slot_reset),
        resume: Some(resume::<F>),
        reset_prepare: Some(stop::<F>),
        reset_done: Some(resume::<F>),
        mmio_enabled: None,
        cor_error_detected: None,
    };
}

// SAFETY: All of it is that of the adapter that does the registering.
unsafe impl<F: Function> DriverLayout for Adapter<F> {
    type DriverType = <Inner<F> as DriverLayout>::DriverType;
    type DriverData<'bound> = Supervisor<F>;
    const DEVICE_DRIVER_OFFSET: usize = Inner::<F>::DEVICE_DRIVER_OFFSET;
}

// SAFETY: The inner adapter upholds this.
unsafe impl<F: Function> RegistrationOps for Adapter<F> {
    unsafe fn register(
        driver: &Opaque<Self::DriverType>,
        name: &'static CStr,
        module: &'static ThisModule,
    ) -> Result {
        // SAFETY: By this function's contract nothing else has `driver` yet. The two sets of
        // bindings describe the same C types.
        unsafe {
            bindings::rust_rdma_pci_set_handlers(
                driver.get().cast(),
                Self::HANDLERS,
                Some(shutdown::<F>),
            );
            Inner::<F>::register(driver, name, module)
        }
    }

    unsafe fn unregister(driver: &Opaque<Self::DriverType>) {
        // SAFETY: By this function's contract.
        unsafe { Inner::<F>::unregister(driver) }
    }
}
