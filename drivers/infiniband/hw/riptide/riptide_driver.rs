// SPDX-License-Identifier: GPL-2.0

//! The driver of Riptide, an open RoCEv2 NIC for FPGAs.
//!
//! `pci` finds a card. `nic` and its modules drive the hardware interface, whatever the bus.
//! `ethernet` makes a `net_device` of it and `verbs` an `ib_device`, with a file per object.
//! `flow` leases the flow table out.
//!
//! # Lock order
//!
//! 1. An object's mutex, and then the NIC's table of sources.
//! 2. The flow table, the steering rules, the connections or the list of streams.
//! 3. The command ring, or the pools of ids.
//! 4. An event handle, under which a consumer's handler runs.
//! 5. A kernel CQ.
//! 6. A kernel QP's send or receive queue, or a kernel SRQ.
//!
//! The first three sleep. The others, the listeners and the Ethernet rings disable interrupts. Under
//! those last two nothing else is locked, but for a work handle, which comes last of all.

#![deny(unsafe_code)]
#![warn(
    clippy::indexing_slicing,
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic
)]

mod ethernet;
mod flow;
mod memory;
mod nic;
mod pci;
mod verbs;

kernel::module_driver!(<T>, rdma::pci::Adapter<T>, {
    type: pci::Card,
    name: "riptide",
    authors: ["The Riptide developers"],
    description: "Riptide RoCEv2 NIC driver",
    license: "GPL v2",
});
