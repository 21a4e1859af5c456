// SPDX-License-Identifier: GPL-2.0

//! The buffers that a device holds, and their mappings for DMA.

use core::mem::ManuallyDrop;

use kernel::device;
use kernel::error::to_result;
use kernel::page::PAGE_SIZE;
use kernel::prelude::*;
use kernel::sync::aref::ARef;

use super::Range;
use crate::bindings::{self, RUST_RDMA_HEADROOM as HEADROOM, RUST_RDMA_TAILROOM as TAILROOM};

/// The longest frame for which a buffer is one page, as XDP wants it.
pub(super) const PAGE_FRAME: u32 = PAGE_SIZE as u32 - HEADROOM - TAILROOM;

/// The buffers of an AF_XDP socket.
pub(super) type Pool = *mut bindings::xsk_buff_pool;

pub(super) fn raw_device(device: &device::Device) -> *mut bindings::device {
    core::ptr::from_ref(device).cast_mut().cast()
}

struct Mapping {
    device: ARef<device::Device>,
    range: Range,
    to_device: bool,
}

impl Mapping {
    /// # Safety
    ///
    /// `length` bytes at `data` must be lowmem that outlives the mapping.
    unsafe fn new(
        device: &device::Device,
        data: *mut c_void,
        length: u32,
        to_device: bool,
    ) -> Result<Self> {
        let mut address = 0;
        // SAFETY: By this function's contract.
        to_result(unsafe {
            bindings::rust_rdma_map(
                raw_device(device),
                data,
                length as usize,
                to_device,
                &mut address,
            )
        })?;
        Ok(Self {
            device: device.into(),
            range: Range { address, length },
            to_device,
        })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let Range { address, length } = self.range;
        // SAFETY: This undoes the one mapping that `new` made.
        unsafe {
            bindings::rust_rdma_unmap(
                raw_device(&self.device),
                address,
                length as usize,
                self.to_device,
            )
        }
    }
}

/// A frame to send. It is in one piece, since the interface offers no scatter-gather.
///
/// # Invariants
///
/// This owns what it points to, or the oldest unsent frame of a pool that outlives it.
pub(super) enum Source {
    Stack(*mut bindings::sk_buff),
    Xdp(*mut bindings::xdp_frame),
    Socket(Pool),
}

impl Drop for Source {
    fn drop(&mut self) {
        // SAFETY: By the invariants.
        unsafe {
            match *self {
                Self::Stack(skb) => bindings::rust_rdma_skb_free(skb),
                Self::Xdp(frame) => bindings::xdp_return_frame(frame),
                Self::Socket(pool) => bindings::rust_rdma_pool_sent(pool),
            }
        }
    }
}

/// A frame that the device can read until this is dropped.
pub(super) struct Outgoing {
    pub(super) range: Range,
    _mapping: Option<Mapping>,
    source: Source,
}

impl Outgoing {
    /// Maps a frame that is not a socket's, or gives it back.
    pub(super) fn map(device: &device::Device, source: Source) -> Result<Self, Source> {
        let mut length = 0;
        // SAFETY: By the invariants of `Source`, which is dropped after the mapping.
        let mapping = unsafe {
            let data = match source {
                Source::Stack(skb) => bindings::rust_rdma_skb_data(skb, &mut length),
                Source::Xdp(frame) => bindings::rust_rdma_xdp_frame_data(frame, &mut length),
                Source::Socket(_) => return Err(source),
            };
            Mapping::new(device, data, length, true)
        };
        match mapping {
            Ok(mapping) => Ok(Self {
                range: mapping.range,
                _mapping: Some(mapping),
                source,
            }),
            Err(_) => Err(source),
        }
    }

    /// The next frame that a socket wants sent.
    ///
    /// # Safety
    ///
    /// `pool` must be mapped, and the caller's alone for as long as the frame lasts.
    pub(super) unsafe fn next_of(pool: Pool) -> Option<Self> {
        let mut range = Range {
            address: 0,
            length: 0,
        };
        // SAFETY: By this function's contract.
        unsafe { bindings::rust_rdma_pool_next_frame(pool, &mut range.address, &mut range.length) }
            .then(|| Self {
                range,
                _mapping: None,
                source: Source::Socket(pool),
            })
    }

    pub(super) fn into_source(self) -> Source {
        self.source
    }
}

/// # Invariants
///
/// This owns what it points to. A socket's pool outlives it.
enum Memory {
    Pages(*mut c_void),
    Socket(*mut bindings::xdp_buff),
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: By the invariants.
        unsafe {
            match *self {
                Self::Pages(pages) => bindings::page_frag_free(pages),
                Self::Socket(xdp) => bindings::rust_rdma_pool_free(xdp),
            }
        }
    }
}

/// An empty buffer that the device can write until this is dropped or filled.
pub(super) struct Incoming {
    pub(super) range: Range,
    mapping: Option<Mapping>,
    memory: Memory,
}

fn pages_size(length: u32) -> usize {
    (length as usize + (HEADROOM + TAILROOM) as usize)
        .next_power_of_two()
        .max(PAGE_SIZE)
}

impl Incoming {
    /// Allocates room for `length` bytes.
    pub(super) fn new(device: &device::Device, length: u32) -> Option<Self> {
        // SAFETY: The pages have room for the frame after their headroom, and outlive the mapping.
        unsafe {
            let pages =
                core::ptr::NonNull::new(bindings::rust_rdma_pages_alloc(pages_size(length)))?
                    .as_ptr();
            let memory = Memory::Pages(pages);
            let mapping =
                Mapping::new(device, pages.byte_add(HEADROOM as usize), length, false).ok()?;
            Some(Self {
                range: mapping.range,
                mapping: Some(mapping),
                memory,
            })
        }
    }

    /// The next buffer that a socket offers.
    ///
    /// # Safety
    ///
    /// As for [`Outgoing::next_of`].
    pub(super) unsafe fn next_of(pool: Pool) -> Option<Self> {
        let mut address = 0;
        // SAFETY: By this function's contract.
        let (xdp, length) = unsafe {
            (
                bindings::rust_rdma_pool_alloc(pool, &mut address),
                bindings::rust_rdma_pool_frame_size(pool),
            )
        };
        (!xdp.is_null()).then(|| Self {
            range: Range { address, length },
            mapping: None,
            memory: Memory::Socket(xdp),
        })
    }

    /// Gives the buffer up, with a frame of `length` bytes in it, unless it cannot hold one that
    /// long. The result is `place`, or the socket's own description.
    pub(super) fn fill(
        self,
        length: u32,
        queue: *mut bindings::rust_rdma_queue,
        place: &mut bindings::xdp_buff,
    ) -> Option<*mut bindings::xdp_buff> {
        /// An Ethernet header.
        const SHORTEST: u32 = 14;
        if !(SHORTEST..=self.range.length).contains(&length) {
            return None;
        }
        drop(self.mapping);
        // SAFETY: By the invariants of `Memory`, which has room for `length`. `queue` is only noted.
        unsafe {
            match *ManuallyDrop::new(self.memory) {
                Memory::Pages(pages) => {
                    bindings::rust_rdma_xdp_prepare(
                        place,
                        queue,
                        pages,
                        pages_size(self.range.length) as u32,
                        length,
                    );
                    Some(place)
                }
                Memory::Socket(xdp) => {
                    bindings::rust_rdma_pool_filled(xdp, length);
                    Some(xdp)
                }
            }
        }
    }
}
