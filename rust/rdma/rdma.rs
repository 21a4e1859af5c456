// SPDX-License-Identifier: GPL-2.0

//! Safe abstractions for a RoCE driver: the RDMA core, and the `net_device` beneath it.
//!
//! A driver implements [`Driver`], and a trait for each kind of verbs object. The RDMA core
//! allocates most objects, its own structure first and the driver's data behind it. That data is
//! initialized in place, and dropped when the object is destroyed, so teardown is drop order.
//!
//! # Safety of the callbacks
//!
//! The `extern "C"` functions in this crate are called only by the kernel, through operation
//! tables that this crate fills in. Their SAFETY comments call the following *the core's contract*:
//! pointer arguments are valid for the call, an object passed in belongs to this driver and was
//! created and not yet destroyed, and nothing else uses an object while it is created or destroyed.
//!
//! As with any DMA, a driver is trusted with the bus addresses that it gives its device, and to
//! complete only what was posted.

#![warn(
    clippy::indexing_slicing,
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic
)]

#[allow(
    clippy::all,
    clippy::indexing_slicing,
    clippy::undocumented_unsafe_blocks,
    clippy::ptr_as_ptr,
    clippy::ref_as_ptr
)]
#[allow(
    clippy::cast_lossless,
    dead_code,
    missing_docs,
    unreachable_pub,
    unsafe_op_in_unsafe_fn
)]
#[allow(
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    improper_ctypes
)]
mod bindings {
    use kernel::ffi;

    type __kernel_size_t = usize;
    type __kernel_ssize_t = isize;

    include!(env!("RUST_RDMA_BINDINGS"));
}

pub mod ah;
pub mod attachment;
pub mod context;
pub mod cq;
pub mod debugfs;
pub mod device;
mod guard;
#[cfg(CONFIG_AUXILIARY_BUS)]
pub mod hosted;
pub mod mr;
pub mod net;
mod object;
pub mod pci;
pub mod pd;
pub mod qp;
pub mod srq;
pub mod steering;
pub mod supervisor;
mod tunables;
pub mod umem;
pub mod work;
pub mod worker;
mod wq;

pub use device::{Device, Driver};
pub use object::Handle;

/// A random number that is fit for keys.
pub fn random_u32() -> u32 {
    // SAFETY: This may be called from any context.
    unsafe { bindings::get_random_u32() }
}
