// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Tests of the model through its hardware interface, in seeded virtual time.

mod guards;
mod machine;
mod network;
mod transport;
