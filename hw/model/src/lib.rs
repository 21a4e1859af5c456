// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The Riptide NIC as a state machine.
//!
//! The model does no I/O and reads no clock. Its owner hands it register accesses, frames, a
//! [`Host`] and the time, and asks for its next frame whenever the wire has room. So the same code
//! serves QEMU in wall time and tests in seeded virtual time.
//!
//! One WRITE passes through `doorbell`, `requester::fetch`, `requester::transmit`, `egress` and
//! `packet::build`; at the peer through `packet::parse`, `ingress`, `responder::place`, `keys` and
//! `pages`; and its ACK through `requester::acknowledge` to `cq`.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod command;
mod config;
mod congestion;
mod cq;
mod device;
mod doorbell;
mod egress;
mod engine;
mod event;
mod flow;
mod host;
mod ingress;
mod keys;
mod nic;
mod packet;
mod pages;
mod pause;
mod port;
mod qp;
mod receive;
mod registers;
mod requester;
mod responder;
mod schedule;
mod selective;
mod steering;
mod stream;
mod table;

pub use config::Config;
pub use device::{Device, Step};
pub use host::{DmaError, Host};
pub use nic::Nic;

/// Whether a frame is RoCEv2, for whatever address.
pub fn is_roce(frame: &[u8]) -> bool {
    packet::parse_outer(frame).is_some()
}

/// A moment, in nanoseconds from any fixed start.
pub type Time = u64;

/// An Ethernet frame, without its FCS.
pub type Frame = Vec<u8>;
