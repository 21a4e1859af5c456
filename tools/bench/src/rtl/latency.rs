// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! One inline WRITE of 8 bytes, on a cable of no length, after another has warmed the caches.

use std::path::Path;

use anyhow::{ensure, Result};
use riptide_abi::work::{SendFlags, SendHeader, SendOpcode};
use riptide_cable::Faults;
use riptide_model::Time;
use riptide_network::{Connection, Network};

use crate::cores::{at, Cores, PERIOD};
use crate::KIB;

const LIMIT: Time = 20_000;

/// Gives the cores, and the time from posting until the data is in the peer's memory.
fn write(library: &Path, begin: fn(&Cores, &mut Network)) -> Result<(Cores, Time)> {
    let (cores, mut machines) = Cores::new(library)?;
    let region = machines[1].register(8 * KIB, 12);
    let mut network = Network::new(machines.into(), None, Faults::default(), 0);
    network.connect(
        [0, 1],
        Connection {
            signals_all: false,
            ..Connection::default()
        },
    );
    begin(&cores, &mut network);
    let target = region.sge(0, 8);
    let header = SendHeader {
        key: target.key,
        address: target.address,
        ..SendHeader::new(SendOpcode::Write, SendFlags::NONE)
    };
    let mut time = 0;
    for data in [[1; 8], [2; 8]] {
        network.run_for(LIMIT, |_, _| true);
        let start = network.now();
        network.machines[0].post_inline(0, 0, header, &data);
        while region.bytes()[..8] != data {
            network.run_for(PERIOD, |_, _| true);
            time = network.now() - start;
            ensure!(time < LIMIT, "the WRITE never came");
        }
    }
    Ok((cores, time))
}

pub fn one_way(library: &Path) -> Result<Time> {
    Ok(write(library, Cores::begin)?.1)
}

/// From the doorbell to the wire, and from the wire to the write, with a host that takes no time.
pub fn own_cycles(library: &Path) -> Result<u64> {
    let [sender, receiver] = write(library, Cores::settle)?.0.clocks;
    Ok(
        at(&sender.wire_began) - at(&sender.written) + at(&receiver.stored)
            - at(&receiver.wire_arrived),
    )
}
