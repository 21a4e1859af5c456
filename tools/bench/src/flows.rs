// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! What flow tables, selective repeat and congestion control buy. `Documentation/flows.md` gives
//! the method.

pub mod goodput;
mod incast;
mod placement;

use std::path::Path;

use anyhow::Result;
use riptide_model::Config;
use riptide_network::{HostSpeed, Machine};

/// A machine whose host takes 1 us for a read.
fn machine(config: Config) -> Machine {
    let mut machine = Machine::new(config);
    machine.bus.speed = HostSpeed {
        read_latency: 1000,
        write_gbps: None,
    };
    machine
}

pub fn run(plots: &Path) -> Result<()> {
    let config = Machine::config(0);
    println!(
        "The model in virtual time at {} Gb/s, with 1 us host reads. It has {} flow slots, {} TID entries,\n\
         a hold buffer of {} KiB and a receive buffer of {} KiB. Nothing here ran on a board.",
        config.link_speed / 1000,
        config.flow_slots,
        config.tid_entries,
        config.hold_bytes >> 10,
        config.receive_buffer >> 10
    );
    goodput::under_loss();
    goodput::under_reordering();
    placement::latency();
    incast::eight_to_one();
    goodput::plot(&plots.join("goodput-under-loss.svg"))
}
