// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! One inline WRITE of 8 bytes on an idle link, after another to the same place has warmed the
//! caches.

use anyhow::{ensure, Result};
use riptide_abi::work::{SendFlags, SendHeader, SendOpcode};
use riptide_model::Time;

use super::rig::Rig;
use crate::cores::{at, PERIOD};

const LIMIT: Time = 20_000;
/// Long enough for a WRITE's ACK to come and be dealt with.
const REST: Time = 5000;

/// The time from the host's doorbell until the data is in the peer's memory.
fn write(rig: &mut Rig, data: [u8; 8]) -> Result<Time> {
    let target = rig.spare[1].sge(0, data.len());
    let header = SendHeader {
        key: target.key,
        address: target.address,
        ..SendHeader::new(SendOpcode::Write, SendFlags::NONE)
    };
    rig.run_for(REST);
    let start = rig.network.now();
    rig.network.machines[0].post_inline(0, 0, header, &data);
    loop {
        rig.network.machines[1].bus.log = Some(Vec::new());
        rig.run_for(PERIOD);
        let time = rig.network.now() - start;
        let writes = rig.network.machines[1].bus.log.take().unwrap_or_default();
        if writes
            .iter()
            .any(|write| rig.spare[1].offset_of(write.address) == Some(0) && write.data == data)
        {
            return Ok(time);
        }
        ensure!(time < LIMIT, "the WRITE never came");
    }
}

pub fn one_way(rig: &mut Rig) -> Result<Time> {
    write(rig, [1; 8])?;
    write(rig, [2; 8])
}

/// From the doorbell to the wire, and from the wire to the write, with a host that takes no time.
pub fn own_cycles(rig: &mut Rig) -> Result<u64> {
    rig.run_for(REST);
    rig.cores.set_pcie(false);
    one_way(rig)?;
    let [sender, receiver] = &rig.cores.clocks;
    let cycles = at(&sender.wire_began) - at(&sender.written) + at(&receiver.stored)
        - at(&receiver.wire_arrived);
    rig.cores.begin(&mut rig.network);
    Ok(cycles)
}
