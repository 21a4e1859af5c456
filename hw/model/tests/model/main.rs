// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Tests of the model through its hardware interface, in seeded virtual time.

mod congestion;
mod flows;
mod guards;
mod oracle;
mod pair;
mod selective;
mod transport;

use riptide_model::Config;
use riptide_network::Machine;

/// The cases of each property test. `hw/tb` runs the same modules on the RTL.
const CASES: u32 = 300;

fn machine(number: u8, setup: &pair::Setup) -> Machine {
    Machine::new(Config { hold_bytes: setup.hold_bytes, ..Machine::config(number) })
}
