// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! A core inside another NIC, as in Corundum. It gets the RoCE frames, and a QEMU NIC the rest.

use riptide_abi::register::Capabilities;
use riptide_model::Config;

/// The PCI ID of the function that holds it. `riptide.ko` does not bind to that, and the test parent
/// in `selftests/hosted` does.
pub const PCI_ID: [u16; 2] = [0x1234, 0x727f];

/// The number of the stream that is the rest of the NIC at side 0.
pub const END: usize = 2;

/// Leaves out what the application block does.
pub fn trim(mut config: Config) -> Config {
    let without = Capabilities::ETHERNET
        | Capabilities::INTERRUPTS
        | Capabilities::STEERING
        | Capabilities::PAUSE
        | Capabilities::STREAMS;
    config.capabilities.0 &= !without.0;
    config
}
