// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Tests of the model through its hardware interface, in seeded virtual time.

mod congestion;
mod flows;
mod guards;
mod oracle;
mod pair;
mod selective;
mod transport;
