// SPDX-License-Identifier: GPL-2.0

//! Memory regions and windows.

use kernel::error::{from_result, to_result};
use kernel::prelude::*;
use kernel::types::Opaque;

use crate::context::User;
use crate::object::Object;
use crate::{bindings, pd, Device, Driver};

/// The bits of an access mask.
pub mod access {
    pub use crate::bindings::{
        IB_ACCESS_FLUSH_GLOBAL as FLUSH_GLOBAL, IB_ACCESS_FLUSH_PERSISTENT as FLUSH_PERSISTENT,
        IB_ACCESS_HUGETLB as HUGETLB, IB_ACCESS_LOCAL_WRITE as LOCAL_WRITE,
        IB_ACCESS_MW_BIND as BIND, IB_ACCESS_OPTIONAL as OPTIONAL,
        IB_ACCESS_REMOTE_ATOMIC as REMOTE_ATOMIC, IB_ACCESS_REMOTE_READ as REMOTE_READ,
        IB_ACCESS_REMOTE_WRITE as REMOTE_WRITE, IB_ZERO_BASED as ZERO_BASED,
    };
}

/// A range of the current process's memory, or of one of its dma-bufs.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// The dma-buf's file descriptor, which counts only during the call that gives it.
    pub dma_buf: Option<i32>,
    /// Its address in the process, or its offset in the dma-buf.
    pub start: u64,
    /// Its length.
    pub length: u64,
    /// Its address under the key.
    pub iova: u64,
}

/// What a re-registration changes.
pub struct Change<'a, D: Driver> {
    /// The new memory.
    pub range: Option<Range>,
    /// The new rights.
    pub access: Option<u32>,
    /// The new domain.
    pub pd: Option<&'a D::Pd>,
}

/// A memory region.
pub trait Mr<D: Driver>: Send + Sync + Sized {
    /// Registers a process's memory.
    fn register(
        device: &Device<D>,
        pd: &D::Pd,
        range: Range,
        access: u32,
    ) -> impl PinInit<Self, Error>;

    /// Allocates a region for fast registration of up to `pages` pages.
    fn allocate(device: &Device<D>, pd: &D::Pd, pages: u32) -> impl PinInit<Self, Error>;

    /// Its local and remote key, as created.
    fn key(&self) -> u32;

    /// Changes a process's region, which keeps its key. On failure it stays as it was.
    fn reregister(&self, device: &Device<D>, change: Change<'_, D>) -> Result;

    /// Sets one page of the next fast registration. `ENOMEM` says that the list is full.
    fn set_page(&self, index: usize, address: u64) -> Result;

    /// Runs before the drop, and may refuse it.
    fn deregister(&self) -> Result;
}

/// The two types of window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowType {
    /// Bound by a verb, for the whole domain.
    One,
    /// Bound by a work request, for one QP.
    Two,
}

/// A memory window.
pub trait Mw<D: Driver>: Send + Sync + Sized {
    /// Allocates one.
    fn create(device: &Device<D>, pd: &D::Pd, window_type: WindowType)
        -> impl PinInit<Self, Error>;

    /// Its remote key, as created.
    fn key(&self) -> u32;
}

/// Unlike other objects, a region is the driver's to allocate.
#[repr(C)]
#[pin_data]
pub(crate) struct Region<T> {
    #[pin]
    raw: Opaque<bindings::ib_mr>,
    /// How many pages the running `map_mr_sg` has set.
    pages: core::cell::Cell<usize>,
    #[pin]
    pub(crate) data: T,
}

impl<T> Region<T> {
    /// # Safety
    ///
    /// `raw` must be from [`export`] with this `T`, and not be deregistered during `'a`.
    pub(crate) unsafe fn from_raw<'a>(raw: *mut bindings::ib_mr) -> &'a Self {
        // SAFETY: By this function's contract, and `raw` is the first field.
        unsafe { &*raw.cast() }
    }
}

/// Creates a region and hands it to the core, or gives an error pointer.
fn export<D: Driver, I: PinInit<D::Mr, Error>>(data: Result<I>) -> *mut bindings::ib_mr {
    let region = data.and_then(|data| {
        let init = try_pin_init!(Region { raw: Opaque::zeroed(), pages: Default::default(), data <- data });
        KBox::pin_init(init, GFP_KERNEL)
    });
    region.map_or_else(Error::to_ptr, |region| {
        let key = region.data.key();
        // SAFETY: The region stays where it is until `deregister`, and is not yet shared.
        unsafe {
            let raw = KBox::into_raw(Pin::into_inner_unchecked(region)).cast::<bindings::ib_mr>();
            ((*raw).lkey, (*raw).rkey) = (key, key);
            raw
        }
    })
}

type Window<D> = Object<bindings::ib_mw, <D as Driver>::Mw>;

pub(crate) fn fill<D: Driver>(ops: &mut bindings::ib_device_ops) {
    ops.get_dma_mr = Some(get_dma_mr);
    ops.reg_user_mr = Some(register::<D>);
    ops.reg_user_mr_dmabuf = Some(register_dma_buf::<D>);
    ops.rereg_user_mr = Some(reregister::<D>);
    ops.alloc_mr = Some(allocate::<D>);
    ops.map_mr_sg = Some(map::<D>);
    ops.dereg_mr = Some(deregister::<D>);
    ops.size_ib_mw = Window::<D>::SIZE;
    ops.alloc_mw = Some(create_window::<D>);
    ops.dealloc_mw = Some(destroy_window::<D>);
}

/// The core insists on this operation. Given a local DMA key, it calls it only for a remote key to
/// all of memory, which no one should have.
extern "C" fn get_dma_mr(_: *mut bindings::ib_pd, _: c_int) -> *mut bindings::ib_mr {
    EOPNOTSUPP.to_ptr()
}

/// # Safety
///
/// The pointers must be what a callback of `D` was given.
unsafe fn register_range<D: Driver>(
    pd: *mut bindings::ib_pd,
    range: Range,
    access: c_int,
    dma_handle: *mut bindings::ib_dmah,
    udata: *mut bindings::ib_udata,
) -> *mut bindings::ib_mr {
    if !dma_handle.is_null() {
        return EOPNOTSUPP.to_ptr();
    }
    // SAFETY: By the core's contract.
    let (device, pd, checked) = unsafe {
        (
            Device::from_raw((*pd).device),
            pd::Whole::<D>::data(pd),
            to_result(bindings::rust_rdma_no_udata_io(udata)),
        )
    };
    export::<D, _>(checked.map(|()| D::Mr::register(device, pd, range, access as u32)))
}

extern "C" fn register<D: Driver>(
    pd: *mut bindings::ib_pd,
    start: u64,
    length: u64,
    iova: u64,
    access: c_int,
    dma_handle: *mut bindings::ib_dmah,
    udata: *mut bindings::ib_udata,
) -> *mut bindings::ib_mr {
    let range = Range {
        dma_buf: None,
        start,
        length,
        iova,
    };
    // SAFETY: This is such a callback.
    unsafe { register_range::<D>(pd, range, access, dma_handle, udata) }
}

extern "C" fn register_dma_buf<D: Driver>(
    pd: *mut bindings::ib_pd,
    start: u64,
    length: u64,
    iova: u64,
    file: c_int,
    access: c_int,
    dma_handle: *mut bindings::ib_dmah,
    bundle: *mut bindings::uverbs_attr_bundle,
) -> *mut bindings::ib_mr {
    let range = Range {
        dma_buf: Some(file),
        start,
        length,
        iova,
    };
    // SAFETY: This is such a callback.
    unsafe {
        register_range::<D>(
            pd,
            range,
            access,
            dma_handle,
            bindings::rust_rdma_bundle_udata(bundle),
        )
    }
}

extern "C" fn reregister<D: Driver>(
    raw: *mut bindings::ib_mr,
    flags: c_int,
    start: u64,
    length: u64,
    iova: u64,
    access: c_int,
    pd: *mut bindings::ib_pd,
    udata: *mut bindings::ib_udata,
) -> *mut bindings::ib_mr {
    // SAFETY: By the core's contract.
    let (device, region, pd, checked) = unsafe {
        let checked = to_result(bindings::rust_rdma_no_udata_io(udata));
        (
            Device::from_raw((*raw).device),
            Region::<D::Mr>::from_raw(raw),
            pd::Whole::<D>::data(pd),
            checked,
        )
    };
    let has = |flag| flags as u32 & flag != 0;
    let change = Change {
        range: has(bindings::IB_MR_REREG_TRANS).then_some(Range {
            dma_buf: None,
            start,
            length,
            iova,
        }),
        access: has(bindings::IB_MR_REREG_ACCESS).then_some(access as u32),
        pd: has(bindings::IB_MR_REREG_PD).then_some(pd),
    };
    // Null tells the core that the region was changed in place.
    checked
        .and_then(|()| region.data.reregister(device, change))
        .map_or_else(Error::to_ptr, |()| core::ptr::null_mut())
}

extern "C" fn allocate<D: Driver>(
    pd: *mut bindings::ib_pd,
    kind: bindings::ib_mr_type,
    pages: u32,
) -> *mut bindings::ib_mr {
    if kind != bindings::IB_MR_TYPE_MEM_REG {
        return EOPNOTSUPP.to_ptr();
    }
    // SAFETY: By the core's contract.
    let (device, pd) = unsafe { (Device::from_raw((*pd).device), pd::Whole::<D>::data(pd)) };
    export::<D, _>(Ok(D::Mr::allocate(device, pd, pages)))
}

extern "C" fn map<D: Driver>(
    raw: *mut bindings::ib_mr,
    list: *mut bindings::scatterlist,
    entries: c_int,
    offset: *mut c_uint,
) -> c_int {
    // SAFETY: By the core's contract. A region's owner maps it from one thread at a time.
    unsafe {
        Region::<D::Mr>::from_raw(raw).pages.set(0);
        bindings::ib_sg_to_pages(raw, list, entries, offset, Some(set_page::<D>))
    }
}

extern "C" fn set_page<D: Driver>(raw: *mut bindings::ib_mr, address: u64) -> c_int {
    // SAFETY: Called by `ib_sg_to_pages`, with the region that `map` gave it.
    let region = unsafe { Region::<D::Mr>::from_raw(raw) };
    let index = region.pages.replace(region.pages.get().wrapping_add(1));
    from_result(|| region.data.set_page(index, address).map(|()| 0))
}

extern "C" fn deregister<D: Driver>(
    raw: *mut bindings::ib_mr,
    _: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: By the core's contract. `export` made the box, and on success the core forgets it.
    from_result(|| unsafe {
        Region::<D::Mr>::from_raw(raw).data.deregister()?;
        drop(KBox::from_raw(raw.cast::<Region<D::Mr>>()));
        Ok(0)
    })
}

extern "C" fn create_window<D: Driver>(
    raw: *mut bindings::ib_mw,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        User::<D>::without_data(udata)?;
        let window_type = if (*raw).type_ == bindings::IB_MW_TYPE_1 {
            WindowType::One
        } else {
            WindowType::Two
        };
        let (device, pd) = (
            Device::from_raw((*raw).device),
            pd::Whole::<D>::data((*raw).pd),
        );
        Window::<D>::init(raw, D::Mw::create(device, pd, window_type))?;
        (*raw).rkey = Window::<D>::data(raw).key();
        Ok(0)
    })
}

extern "C" fn destroy_window<D: Driver>(raw: *mut bindings::ib_mw) -> c_int {
    Window::<D>::destroy(raw, ())
}
