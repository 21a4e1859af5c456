// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The RTL's speed, in cycles. `Documentation/performance.md` gives the method.

mod latency;
mod load;

use std::path::Path;

use anyhow::Result;
use riptide_abi::work::SendOpcode::{Read, Send, Write};
use riptide_cable::Faults;

use crate::cores::{verilate, Cores, PERIOD};
use crate::flows::goodput::{self, loss, measure_on};
use crate::table::{print, verdict};
use crate::traffic::Addresses;
use crate::{KIB, MIB};
use load::Load;

fn row(title: &str, figure: String, verdict: [String; 2]) -> Vec<String> {
    [[title.into(), figure], verdict].concat()
}

fn throughput(title: &str, rate: f64, least: f64) -> Vec<String> {
    row(
        title,
        format!("{rate:.1} bytes a cycle"),
        verdict(&format!("{least} bytes a cycle"), rate >= least),
    )
}

/// The share of its goodput that a QP with selective repeat keeps.
fn under_loss(library: &Path) -> Result<f64> {
    let measure = |faults, is_selective| {
        let (cores, machines) = Cores::new(library)?;
        let load = goodput::Load(Write, 4 * MIB, Addresses::One);
        let begin = |network: &mut _| cores.begin(network);
        anyhow::Ok(measure_on(machines, begin, load, 16 * MIB, faults, is_selective).gbps)
    };
    Ok(measure(loss(1.0), true)? / measure(Faults::default(), false)?)
}

pub fn run() -> Result<()> {
    let library = verilate()?;
    let large = Load {
        opcode: Write,
        size: 64 * KIB,
        qps: 1,
        depth: 16,
        batch: 1,
        senders: 1,
    };
    let mut rows = Vec::new();
    for (senders, ways) in [(1, "one way"), (2, "each of both ways")] {
        for (name, opcode) in [("WRITE", Write), ("READ", Read), ("SEND", Send)] {
            let rate = Load {
                opcode,
                senders,
                ..large
            }
            .bytes_per_cycle(&library)?;
            rows.push(throughput(&format!("{name}, 64 KiB, {ways}"), rate, 48.5));
        }
    }

    let small = Load {
        size: 64,
        qps: 16,
        depth: 64,
        batch: 16,
        ..large
    };
    let each = small.size as f64 / small.bytes_per_cycle(&library)?;
    rows.push(row(
        "WRITE, 64 bytes, 16 QPs, batches of 16",
        format!("{each:.1} cycles each"),
        verdict("10 cycles each", each <= 10.0),
    ));

    let (cycles, one_way) = (
        latency::own_cycles(&library)?,
        latency::one_way(&library)? / PERIOD,
    );
    rows.push(row(
        "the core's share of a small WRITE",
        format!("{cycles} cycles"),
        verdict("120 cycles", cycles <= 120),
    ));
    rows.push(row(
        "an inline WRITE of 8 bytes, one way",
        format!("{one_way} cycles"),
        verdict("750 cycles", one_way <= 750),
    ));

    let share = 100.0 * under_loss(&library)?;
    rows.push(row(
        "WRITE, 4 MiB, of its goodput at 1% loss",
        format!("{share:.1}%"),
        verdict("85%", share >= 85.0),
    ));

    let many = Load {
        qps: 10_000,
        depth: 1,
        ..large
    };
    rows.push(throughput(
        "WRITE, 64 KiB, 10,000 QPs",
        many.bytes_per_cycle(&library)?,
        47.5,
    ));
    print(
        "RTL simulation at 512 bits, on a wire of 50 bytes a cycle",
        &["figure", "measured", "target", ""],
        rows,
    );
    Ok(())
}
