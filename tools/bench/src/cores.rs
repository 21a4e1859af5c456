// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Two verilated cores, clocked in virtual time.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::Arc;

use anyhow::Result;
use riptide_model::Time;
use riptide_network::{path_to, Machine, Network};
use riptide_tb::{Clock, Options, Rtl};

/// The nanoseconds of a cycle at 250 MHz, the clock that `make timing` checks the core for.
pub const PERIOD: Time = 4;

pub fn verilate() -> Result<PathBuf> {
    crate::guest::output("tools/verilate", &["512", "large"]).map(PathBuf::from)
}

/// The cycle of one of a clock's moments.
pub fn at(moment: &AtomicU64) -> u64 {
    moment.load(Ordering::Relaxed)
}

pub struct Cores {
    pub clocks: [Arc<Clock>; 2],
}

impl Cores {
    pub fn new(library: &Path) -> Result<(Self, [Machine; 2])> {
        let clocks = [(); 2].map(|()| {
            Arc::new(Clock {
                period: PERIOD,
                ..Clock::default()
            })
        });
        let machine = |number: u8| {
            let options = Options {
                clock: Some(&clocks[usize::from(number)]),
                ..Options::default()
            };
            let core = Rtl::new(library, path_to(number).mac, options)?;
            anyhow::Ok(Machine::with(Box::new(core)))
        };
        let machines = [machine(0)?, machine(1)?];
        Ok((Self { clocks }, machines))
    }

    /// Lets the network catch up with the cores, whose clocks have run while they were set up.
    pub fn settle(&self, network: &mut Network) {
        let times = network
            .machines
            .iter()
            .filter_map(|machine| machine.nic.next_alarm());
        let lead = times.max().unwrap_or(0).saturating_sub(network.now());
        network.run_for(lead + 2000, |_, _| true);
    }

    /// The same, and puts PCIe between each core and its host from then on.
    pub fn begin(&self, network: &mut Network) {
        self.settle(network);
        self.set_pcie(true);
    }

    /// Without PCIe, a host takes no time. No access may be on its way when this changes.
    pub fn set_pcie(&self, has_pcie: bool) {
        for clock in &self.clocks {
            clock.has_pcie.store(has_pcie, Ordering::Relaxed);
        }
    }
}
