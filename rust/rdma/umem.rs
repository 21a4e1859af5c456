// SPDX-License-Identifier: GPL-2.0

//! A process's memory or a dma-buf, pinned and mapped for DMA.

use core::marker::PhantomData;

use kernel::error::from_err_ptr;
use kernel::prelude::*;
use kernel::sync::aref::ARef;

use crate::{bindings, Device, Driver};

/// Pinned pages, which count against the process's locked-memory limit until this is dropped.
///
/// # Invariants
///
/// `raw` is an `ib_umem` that this owns.
pub struct Umem {
    raw: *mut bindings::ib_umem,
    /// Releasing the pages looks at the `ib_device`.
    _device: ARef<kernel::device::Device>,
}

// SAFETY: Any thread may release an `ib_umem`.
unsafe impl Send for Umem {}
// SAFETY: A shared reference only gives a way to write to memory that a process may write anyway.
unsafe impl Sync for Umem {}

impl Umem {
    /// Pins `length` bytes at `address` of the current process, or of its `dma_buf` file.
    pub fn pin<D: Driver>(
        device: &Device<D>,
        dma_buf: Option<i32>,
        address: u64,
        length: u64,
        writable: bool,
    ) -> Result<Self> {
        let access = if writable {
            bindings::IB_ACCESS_LOCAL_WRITE as c_int
        } else {
            0
        };
        if length == 0 {
            return Err(EINVAL);
        }
        let (device, length) = (device.as_raw(), length.try_into()?);
        // SAFETY: The device is valid, and the core checks the range and the file.
        unsafe {
            let raw = from_err_ptr(match dma_buf {
                Some(file) => {
                    bindings::rust_rdma_umem_get_dmabuf(device, address, length, file, access)
                }
                None => bindings::rust_rdma_umem_get(device, address, length, access),
            })?;
            let device =
                kernel::device::Device::get_device(bindings::rust_rdma_device_of(device).cast());
            Ok(Self {
                raw,
                _device: device,
            })
        }
    }

    /// Writes to the process's memory, from any process. Does nothing out of range, in a dma-buf, or
    /// if it was pinned for reading.
    pub fn write(&self, offset: usize, data: &[u8]) {
        // SAFETY: By the invariants, and the helper makes those checks.
        unsafe {
            bindings::rust_rdma_umem_write(self.raw, offset, data.as_ptr().cast(), data.len())
        }
    }

    /// Divides the memory into the largest pages that it can be, of the sizes that are bits of
    /// `page_sizes`.
    pub fn pages(&mut self, page_sizes: usize) -> Result<Pages<'_>> {
        // SAFETY: By the invariants. The iterator borrows `self`, and so its scatterlist.
        unsafe {
            let address = (*self.raw).address;
            let size = bindings::ib_umem_find_best_pgsz(self.raw, page_sizes, address as u64);
            if size == 0 {
                return Err(EINVAL);
            }
            let mut iter = bindings::ib_block_iter::default();
            let remaining = bindings::rust_rdma_umem_blocks(self.raw, &mut iter, size);
            Ok(Pages {
                size,
                offset: address & (size - 1),
                remaining,
                iter,
                _umem: PhantomData,
            })
        }
    }
}

impl Drop for Umem {
    fn drop(&mut self) {
        // SAFETY: By the invariants.
        unsafe { bindings::ib_umem_release(self.raw) }
    }
}

/// The bus addresses of a [`Umem`]'s pages.
pub struct Pages<'a> {
    /// The size of a page.
    pub size: usize,
    /// Where the memory starts in its first page.
    pub offset: usize,
    remaining: usize,
    iter: bindings::ib_block_iter,
    _umem: PhantomData<&'a mut Umem>,
}

impl Iterator for Pages<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.remaining = self.remaining.checked_sub(1)?;
        let mut address = 0;
        // SAFETY: The iterator was started on a scatterlist that is still borrowed.
        unsafe { bindings::rust_rdma_umem_next_block(&mut self.iter, &mut address) }
            .then_some(address)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Pages<'_> {}
