// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Tests of the model through its hardware interface, in seeded virtual time.

mod backlog;
mod congestion;
mod flows;
mod guards;
mod hostile;
mod oracle;
mod pair;
mod selective;
mod steering;
mod streams;
mod transport;

use riptide_model::Config;
use riptide_network::Machine;

/// The cases of each property test. `hw/tb` runs the same modules on the RTL.
fn cases() -> u32 {
    std::env::var("RIPTIDE_CASES").map_or(300, |cases| cases.parse().unwrap())
}

/// The frames that a NIC may have built before they can leave.
const QUEUED_FRAMES: usize = 0;

fn machine(number: u8, setup: &pair::Setup) -> Machine {
    Machine::new(Config {
        hold_bytes: setup.hold_bytes,
        ..Machine::config(number)
    })
}
