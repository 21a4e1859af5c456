// SPDX-License-Identifier: GPL-2.0

//! A PCI driver whose device is [supervised](crate::supervisor).
//!
//! The `kernel` crate's adapter has no error handlers and no shutdown, so this one wraps it.

use core::marker::PhantomData;

use kernel::device::{Bound, Core};
use kernel::dma::{Device as _, DmaMask};
use kernel::driver::{DriverLayout, RegistrationOps};
use kernel::pci;
use kernel::prelude::*;
use kernel::types::Opaque;

use crate::bindings;
use crate::supervisor::{Supervised, Supervisor};

/// All that a driver has made of a function with 64-bit DMA.
pub trait Function: Supervised<Device = pci::Device<Bound>> {
    /// The devices that it is for.
    const ID_TABLE: pci::IdTable<()>;
}

impl<F: Function> pci::Driver for Supervisor<F> {
    type IdInfo = ();
    type Data<'bound> = Self;

    const ID_TABLE: pci::IdTable<()> = F::ID_TABLE;

    fn probe<'bound>(
        device: &'bound pci::Device<Core<'_>>,
        _: Option<&'bound ()>,
    ) -> impl PinInit<Self, Error> + 'bound {
        device.enable_device_mem()?;
        // SAFETY: Nothing has used DMA for this device yet, so nothing does concurrently. The
        // state that is saved, for after a bus error, is the device's own. The result is the
        // driver's data.
        unsafe {
            device.dma_set_mask_and_coherent(DmaMask::new::<64>())?;
            bindings::pci_save_state(super::as_raw(device));
            Self::new(device)
        }
    }
}

/// # Safety
///
/// `raw` must be bound to this driver, and its device lock be held for `'a`.
unsafe fn supervisor<'a, F: Function>(raw: *mut bindings::pci_dev) -> &'a Supervisor<F> {
    // SAFETY: By this function's contract, so probing has stored one.
    unsafe {
        let device = &*raw.cast::<pci::Device<kernel::device::CoreInternal<'_>>>();
        device.as_ref().drvdata_borrow::<Supervisor<F>>().get_ref()
    }
}

extern "C" fn stop<F: Function>(raw: *mut bindings::pci_dev) {
    // SAFETY: The PCI core calls a driver only for its own devices, under their lock.
    unsafe { supervisor::<F>(raw) }.stop();
}

extern "C" fn resume<F: Function>(raw: *mut bindings::pci_dev) {
    // SAFETY: As in `stop`.
    unsafe { supervisor::<F>(raw) }.resume();
}

extern "C" fn shutdown<F: Function>(raw: *mut bindings::pci_dev) {
    // SAFETY: As in `stop`.
    unsafe { supervisor::<F>(raw) }.shut_down();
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
