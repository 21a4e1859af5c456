// SPDX-License-Identifier: GPL-2.0

//! User contexts, and the private data that a provider sends along with its commands.

use core::marker::PhantomData;

use kernel::error::{from_result, to_result};
use kernel::page::PAGE_SIZE;
use kernel::prelude::*;
use zerocopy::Immutable;

use crate::object::Object;
use crate::{bindings, Device, Driver};

/// A process's use of a device.
pub trait Context<D: Driver>: Send + Sync + Sized {
    /// Opens a context.
    fn create(device: &Device<D>, udata: &Udata<'_>) -> impl PinInit<Self, Error>;

    /// The page that the process gets by mapping `offset`. The core takes it away again if the
    /// device goes first.
    fn page_at(&self, offset: u64) -> Result<IoPage>;
}

/// The user that the current process's objects count against, unless it has `CAP_SYS_RESOURCE`.
///
/// Inside a user namespace that is whoever made the outermost one, so that subordinate ids bring no
/// more quota.
pub fn limited_user() -> Option<u32> {
    // SAFETY: This only reads the current task's credentials.
    let is_exempt = unsafe { bindings::rust_rdma_may_exceed_quotas() };
    // SAFETY: Those credentials keep their namespace alive, and each namespace its parent.
    (!is_exempt).then(|| unsafe { bindings::rust_rdma_responsible_user() })
}

/// A device's registers, as the processor addresses them.
#[derive(Clone, Copy)]
pub struct IoWindow {
    pub(crate) start: u64,
    pub(crate) size: u64,
}

/// One page of an [`IoWindow`].
#[derive(Clone, Copy)]
pub struct IoPage(u64);

impl IoWindow {
    /// The page at `offset`, if the window has one there.
    pub fn page(&self, offset: usize) -> Option<IoPage> {
        let address = self.start.checked_add(offset as u64)?;
        let fits = offset.checked_add(PAGE_SIZE)? as u64 <= self.size;
        (fits && address % PAGE_SIZE as u64 == 0).then_some(IoPage(address))
    }
}

/// The private part of a process's command.
///
/// # Invariants
///
/// The pointer is valid for `'a`.
pub struct Udata<'a>(*mut bindings::ib_udata, PhantomData<&'a ()>);

impl Udata<'_> {
    /// Reads the request, which must be whole. Bytes beyond it must be zero.
    pub fn request<T: FromBytes + IntoBytes>(&self) -> Result<T> {
        self.request_of_at_least(size_of::<T>())
    }

    /// Reads a request that has grown since its first version, which had `size` bytes.
    pub fn request_of_at_least<T: FromBytes + IntoBytes>(&self, size: usize) -> Result<T> {
        let mut request = T::new_zeroed();
        let bytes = request.as_mut_bytes();
        // SAFETY: By the invariants, and `bytes` may be overwritten with anything.
        to_result(unsafe {
            bindings::_ib_copy_validate_udata_in(
                self.0,
                bytes.as_mut_ptr().cast(),
                bytes.len(),
                size,
            )
        })?;
        Ok(request)
    }

    /// Writes as much of the response as the provider has room for, and zeros in any more room.
    pub fn respond<T: IntoBytes + Immutable>(&self, response: &T) -> Result {
        let bytes = response.as_bytes();
        // SAFETY: By the invariants, and all of `bytes` is initialized.
        to_result(unsafe {
            bindings::_ib_respond_udata(self.0, bytes.as_ptr().cast(), bytes.len())
        })
    }
}

/// The process behind a command. Kernel users have none.
pub struct User<'a, D: Driver> {
    /// Its context.
    pub context: &'a D::Context,
    /// The command's private part.
    pub udata: Udata<'a>,
}

impl<D: Driver> User<'_, D> {
    /// Refuses a process that may not use raw packet QPs, which as a rule takes `CAP_NET_RAW`.
    pub fn require_raw_capability(&self) -> Result {
        // SAFETY: By the invariants of `Udata`.
        unsafe { bindings::rust_rdma_has_raw_cap(self.udata.0) }
            .then_some(())
            .ok_or(EPERM)
    }

    /// # Safety
    ///
    /// `udata` must be null, or be what a callback of `D` was given for an open context.
    pub(crate) unsafe fn from_raw(udata: *mut bindings::ib_udata) -> Option<Self> {
        (!udata.is_null()).then(|| Self {
            // SAFETY: The core keeps a context open while one of its commands runs.
            context: unsafe { Whole::<D>::data(bindings::rust_rdma_udata_context(udata)) },
            udata: Udata(udata, PhantomData),
        })
    }

    /// For a command that has no private part: refuses one that is not all zeros, so that it can
    /// be given a meaning later.
    ///
    /// # Safety
    ///
    /// As for [`Self::from_raw`].
    pub(crate) unsafe fn without_data(udata: *mut bindings::ib_udata) -> Result<Option<Self>> {
        // SAFETY: By this function's contract.
        unsafe { to_result(bindings::rust_rdma_no_udata_io(udata)).map(|()| Self::from_raw(udata)) }
    }
}

type Whole<D> = Object<bindings::ib_ucontext, <D as Driver>::Context>;

pub(crate) fn fill<D: Driver>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_ucontext = Whole::<D>::SIZE;
    ops.alloc_ucontext = Some(create::<D>);
    ops.dealloc_ucontext = Some(destroy::<D>);
    ops.mmap = Some(mmap::<D>);
    ops.disassociate_ucontext = Some(disassociate);
}

extern "C" fn create<D: Driver>(
    raw: *mut bindings::ib_ucontext,
    udata: *mut bindings::ib_udata,
) -> c_int {
    let udata = Udata(udata, PhantomData);
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        Whole::<D>::init(
            raw,
            D::Context::create(Device::from_raw((*raw).device), &udata),
        )
        .map(|()| 0)
    })
}

extern "C" fn destroy<D: Driver>(raw: *mut bindings::ib_ucontext) {
    Whole::<D>::destroy(raw, ());
}

extern "C" fn mmap<D: Driver>(
    raw: *mut bindings::ib_ucontext,
    vma: *mut bindings::vm_area_struct,
) -> c_int {
    // SAFETY: By the core's contract. An `IoPage` is a device's, so mapping it exposes no memory.
    from_result(|| unsafe {
        let IoPage(address) = Whole::<D>::data(raw).page_at(bindings::rust_rdma_vma_offset(vma))?;
        Ok(bindings::rust_rdma_mmap_page(raw, vma, address))
    })
}

/// The core does all that is needed. Without this callback it would wait for every process instead.
extern "C" fn disassociate(_: *mut bindings::ib_ucontext) {}
