// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Riptide's hardware interface and driver/provider ABI.
//!
//! Each register and descriptor is declared here once, and the driver, the provider and the model
//! all compile this crate. `Documentation/hardware-interface.md` gives the rules that the layouts
//! cannot; `make generated` writes the layout tables and the C header from these declarations.
//!
//! Codes that verbs also has (opcodes, statuses, states, rights) keep the verbs values, so that
//! the data path does not translate them.

// Kbuild adds `no_std` itself.
#![cfg_attr(not(MODULE), no_std)]
#![allow(unexpected_cfgs)]
#![forbid(unsafe_code)]
#![warn(missing_docs, clippy::indexing_slicing, clippy::unwrap_used)]

#[cfg(target_endian = "big")]
compile_error!("descriptors are little-endian, and Riptide does not swap them");

#[macro_use]
pub mod declare;

pub mod command;
pub mod completion;
pub mod counter;
pub mod doorbell;
pub mod event;
pub mod flow;
pub mod memory;
pub mod queue;
pub mod register;
pub mod steering;
pub mod stream;
pub mod tunable;
pub mod uapi;
pub mod work;
