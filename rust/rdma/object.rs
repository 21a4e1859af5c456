// SPDX-License-Identifier: GPL-2.0

//! What all verbs objects share: their layout, and the handle through which events reach them.

use core::marker::PhantomData;

use kernel::prelude::*;
use kernel::sync::atomic::{Acquire, Atomic, Release};
use kernel::sync::{static_lock_class, Arc, SpinLockIrq};
use kernel::types::Opaque;

/// The core's structure `R`, followed by the driver's data.
#[repr(C)]
pub(crate) struct Object<R, T> {
    raw: Opaque<R>,
    data: T,
}

impl<R, T> Object<R, T> {
    /// How much the core must allocate.
    pub(crate) const SIZE: usize = {
        // All that `kmalloc` promises for any size.
        assert!(align_of::<Self>() <= align_of::<u64>() || align_of::<Self>() == align_of::<R>());
        size_of::<Self>()
    };

    fn slot(raw: *const R) -> *mut T {
        raw.wrapping_byte_add(core::mem::offset_of!(Self, data))
            .cast::<T>()
            .cast_mut()
    }

    /// # Safety
    ///
    /// `raw` must start an allocation of [`Self::SIZE`] bytes whose data is not initialized.
    pub(crate) unsafe fn init(raw: *mut R, init: impl PinInit<T, Error>) -> Result {
        // SAFETY: The slot is ours by this function's contract, and the core never moves it.
        unsafe { pin_init::raw_try_init(Self::slot(raw), init) }
    }

    /// # Safety
    ///
    /// [`Self::init`] must have succeeded on `raw`, and the data must not be dropped during `'a`.
    pub(crate) unsafe fn data<'a>(raw: *const R) -> &'a T {
        // SAFETY: By this function's contract.
        unsafe { &*Self::slot(raw) }
    }

    /// # Safety
    ///
    /// [`Self::init`] must have succeeded on `raw`, and the data must never be used again.
    pub(crate) unsafe fn drop_data(raw: *mut R) {
        // SAFETY: By this function's contract.
        unsafe { Self::slot(raw).drop_in_place() }
    }

    /// The `destroy` callback of an object whose destruction cannot fail.
    pub(crate) extern "C" fn destroy<A>(raw: *mut R, _: A) -> c_int {
        // SAFETY: By the core's contract, and it frees the object next.
        unsafe { Self::drop_data(raw) };
        0
    }
}

#[pin_data]
struct Target {
    raw: *mut c_void,
    /// Whether `raw` is ready for use. Held while it is in use.
    #[pin]
    live: SpinLockIrq<bool>,
    /// Whether a CQ's consumer has asked for notification, and so has its handler in place.
    was_armed: Atomic<bool>,
}

// SAFETY: `raw` is dereferenced only under `live`, by functions that any thread may call.
unsafe impl Send for Target {}
// SAFETY: As for `Send`.
unsafe impl Sync for Target {}

impl Target {
    /// Not generic or inlined, since lockdep wants each lock of a class to have the very same name,
    /// and each crate would have its own copy of that.
    #[inline(never)]
    fn new(raw: *mut c_void, is_innermost: bool) -> Result<Arc<Self>> {
        let (name, class) = if is_innermost {
            (c"rdma::WorkHandle", static_lock_class!())
        } else {
            (c"rdma::Handle", static_lock_class!())
        };
        let live = SpinLockIrq::new(false, name, class);
        let target = pin_init!(Self { raw, live <- live, was_armed: Atomic::new(false) });
        Arc::pin_init(target, GFP_KERNEL)
    }
}

/// A way to report events to an object from any context. Once the object has gone, it does nothing.
pub struct Handle<R>(Arc<Target>, PhantomData<fn() -> R>);

impl<R> Clone for Handle<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<R> Handle<R> {
    /// A handle that is not yet live.
    pub(crate) fn new(raw: *mut R) -> Result<Self> {
        Ok(Self(Target::new(raw.cast(), false)?, PhantomData))
    }

    /// One under which no consumer's code runs, so that it may be used under any lock.
    pub(crate) fn new_innermost(raw: *mut R) -> Result<Self> {
        Ok(Self(Target::new(raw.cast(), true)?, PhantomData))
    }

    /// # Safety
    ///
    /// The object must stay valid until [`Self::revoke`] has returned.
    pub(crate) unsafe fn enliven(&self) {
        *self.0.live.lock() = true;
    }

    /// Waits for an event that is being reported, and lets no more through.
    pub(crate) fn revoke(&self) {
        *self.0.live.lock() = false;
    }

    /// Calls `action` with the object, which stays valid meanwhile, unless it has gone.
    pub(crate) fn with(&self, action: impl FnOnce(*mut R)) {
        let live = self.0.live.lock();
        if *live {
            action(self.as_ptr());
        }
    }

    pub(crate) fn as_ptr(&self) -> *mut R {
        self.0.raw.cast()
    }

    pub(crate) fn note_armed(&self) {
        self.0.was_armed.store(true, Release);
    }

    pub(crate) fn was_armed(&self) -> bool {
        self.0.was_armed.load(Acquire)
    }
}

/// The data of an object that has events. It revokes the handle before the driver's data goes.
#[pin_data(PinnedDrop)]
pub(crate) struct Notified<R, T> {
    pub(crate) handle: Handle<R>,
    #[pin]
    pub(crate) data: T,
}

#[pinned_drop]
impl<R, T> PinnedDrop for Notified<R, T> {
    fn drop(self: Pin<&mut Self>) {
        self.handle.revoke();
    }
}

impl<R, T> Object<R, Notified<R, T>> {
    /// Initializes the data of an object that has events.
    ///
    /// # Safety
    ///
    /// As for [`Self::init`], and `raw` must stay valid until its data is dropped.
    pub(crate) unsafe fn init_notified<I: PinInit<T, Error>>(
        raw: *mut R,
        create: impl FnOnce(Handle<R>) -> I,
    ) -> Result {
        let handle = Handle::new(raw)?;
        let (init, kept) = (create(handle.clone()), handle.clone());
        // SAFETY: By this function's contract. Dropping `Notified` revokes the handle.
        unsafe {
            Self::init(raw, try_pin_init!(Notified { handle: kept, data <- init }))?;
            handle.enliven();
        }
        Ok(())
    }
}
