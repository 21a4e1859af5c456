// SPDX-License-Identifier: GPL-2.0

//! Socket buffers, and their mappings for DMA.

use core::mem::ManuallyDrop;

use kernel::device;
use kernel::error::to_result;
use kernel::prelude::*;
use kernel::sync::aref::ARef;

use super::{Device, Driver};
use crate::bindings;

/// An Ethernet header.
const SHORTEST_FRAME: u32 = 14;

/// A frame to send. It is in one piece, since the interface offers no scatter-gather.
///
/// # Invariants
///
/// This owns the `sk_buff`.
pub struct Packet(*mut bindings::sk_buff);

// SAFETY: Any thread, in any context, may free the buffer that it owns.
unsafe impl Send for Packet {}

impl Packet {
    /// # Safety
    ///
    /// The caller must own `skb`, and gives it up.
    pub(super) unsafe fn from_raw(skb: *mut bindings::sk_buff) -> Self {
        Self(skb)
    }

    /// Maps the frame for the device to read.
    pub fn map<D: Driver>(self, device: &Device<D>) -> Result<Outgoing> {
        // SAFETY: By the invariants.
        let length = unsafe { bindings::rust_rdma_skb_length(self.0) };
        Ok(Outgoing {
            mapping: Mapping::new(device, &self, length, true)?,
            _packet: self,
        })
    }
}

impl Drop for Packet {
    fn drop(&mut self) {
        // SAFETY: By the invariants.
        unsafe { bindings::rust_rdma_skb_free(self.0) }
    }
}

struct Mapping {
    device: ARef<device::Device>,
    address: u64,
    length: u32,
    to_device: bool,
}

fn raw_device(device: &device::Device) -> *mut bindings::device {
    core::ptr::from_ref(device).cast_mut().cast()
}

impl Mapping {
    /// The buffer must have room for `length` bytes, and outlive the mapping.
    fn new<D: Driver>(
        interface: &Device<D>,
        packet: &Packet,
        length: u32,
        to_device: bool,
    ) -> Result<Self> {
        let (device, mut address): (&device::Device, _) = (interface.parent(), 0);
        // SAFETY: The device is bound, and both callers map what the buffer has.
        to_result(unsafe {
            bindings::rust_rdma_skb_map(
                raw_device(device),
                packet.0,
                length as usize,
                to_device,
                &mut address,
            )
        })?;
        Ok(Self {
            device: device.into(),
            address,
            length,
            to_device,
        })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let device = raw_device(&self.device);
        // SAFETY: This undoes the one mapping that `new` made.
        unsafe {
            bindings::rust_rdma_skb_unmap(
                device,
                self.address,
                self.length as usize,
                self.to_device,
            )
        }
    }
}

/// A frame that the device can read until this is dropped.
pub struct Outgoing {
    mapping: Mapping,
    _packet: Packet,
}

impl Outgoing {
    /// Its bus address and length.
    pub fn range(&self) -> (u64, u32) {
        (self.mapping.address, self.mapping.length)
    }
}

/// An empty buffer that the device can write until this is dropped or received.
pub struct Incoming {
    mapping: Mapping,
    packet: Packet,
}

impl Incoming {
    /// Allocates room for `length` bytes. Any context.
    pub fn new<D: Driver>(device: &Device<D>, length: u32) -> Result<Self> {
        // SAFETY: The interface is valid.
        let skb = unsafe { bindings::rust_rdma_skb_alloc(device.as_raw(), length) };
        if skb.is_null() {
            return Err(ENOMEM);
        }
        let packet = Packet(skb);
        Ok(Self {
            mapping: Mapping::new(device, &packet, length, false)?,
            packet,
        })
    }

    /// Its bus address and length.
    pub fn range(&self) -> (u64, u32) {
        (self.mapping.address, self.mapping.length)
    }

    /// Unmaps the buffer and gives it up, if it can hold a frame of `length` bytes.
    pub(super) fn into_filled(self, length: u32) -> Result<*mut bindings::sk_buff> {
        if !(SHORTEST_FRAME..=self.mapping.length).contains(&length) {
            return Err(EINVAL);
        }
        drop(self.mapping);
        Ok(ManuallyDrop::new(self.packet).0)
    }
}
