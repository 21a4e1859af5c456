// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Goodput on a link that loses or reorders frames.

use std::path::Path;

use anyhow::Result;
use riptide_abi::counter::Counter;
use riptide_abi::tunable::Tunable;
use riptide_abi::work::SendOpcode::{self, Read, Write};
use riptide_cable::Faults;
use riptide_network::{Connection, Machine, Network};

use super::machine;
use crate::plot::{self, Axis};
use crate::traffic::{Addresses, Stream};
use crate::{table, KIB, MIB};

const REGION: usize = 16 * MIB;
const MTU: usize = 1024;

/// The time is taken from the end of the first of these to the end of the last.
const WARM_UP: usize = 4 * MIB;
const TOTAL: usize = 132 * MIB;

#[derive(Clone, Copy)]
pub struct Load(pub SendOpcode, pub usize, pub Addresses);

pub struct Outcome {
    pub gbps: f64,
    /// The share of payload packets that was sent more than needed.
    resent: f64,
}

fn measure(load: Load, faults: Faults, is_selective: bool) -> Outcome {
    let machines = [0, 1].map(|number| machine(Machine::config(number)));
    measure_on(machines, |_| {}, load, TOTAL, faults, is_selective)
}

/// Moves `total` bytes. `begin` is called once all is set up.
pub fn measure_on(
    mut machines: [Machine; 2],
    begin: impl FnOnce(&mut Network),
    Load(opcode, size, addresses): Load,
    total: usize,
    faults: Faults,
    is_selective: bool,
) -> Outcome {
    let regions = machines
        .each_mut()
        .map(|machine| machine.register(REGION, 12));
    regions[usize::from(opcode == Read)].fill(1);
    machines
        .iter_mut()
        .for_each(|machine| machine.tune(Tunable::SelectiveRepeat, is_selective.into()));
    let mut network = Network::new(
        machines.into(),
        None,
        Faults {
            delay: 10_000,
            ..faults
        },
        1,
    );
    // 262 us. A longer time-out would cost go-back-N more than selective repeat.
    let connection = Connection {
        timeout: 6,
        depth: 256,
        ..Connection::default()
    };
    network.connect([0, 1], connection);
    for machine in network.machines.iter_mut().filter(|_| is_selective) {
        machine.lease_to(0);
    }
    begin(&mut network);

    let mut stream = Stream::new(
        opcode,
        size,
        addresses,
        (regions[0].clone(), REGION / size),
        connection.depth,
    );
    let (count, mut payloads, mut start) = ((total / size) as u64, 0, None);
    while stream.completed < count {
        network.step(u64::MAX, |_, frame| {
            payloads += usize::from(frame.len() > MTU);
            true
        });
        stream.pump(&mut network.machines[0], 0, count);
        if stream.completed >= (WARM_UP / size) as u64 {
            start.get_or_insert((network.now(), stream.completed));
        }
    }
    let [source, target] =
        [opcode == Read, opcode != Read].map(|side| regions[usize::from(side)].bytes());
    for (place, (sent, landed)) in source.chunks(size).zip(target.chunks(size)).enumerate() {
        let is_right = if stream.visited.contains(&place) {
            landed == sent
        } else {
            landed.iter().all(|&byte| byte == 0)
        };
        assert!(is_right, "message {place} of the region is wrong");
    }
    assert_eq!(
        network.machines[0].counter(Counter::SelectiveConnections),
        u64::from(is_selective)
    );
    let (time, done) = start.unwrap_or_default();
    Outcome {
        gbps: ((count - done) * size as u64 * 8) as f64 / (network.now() - time) as f64,
        resent: payloads as f64 / (total / MTU) as f64 - 1.0,
    }
}

pub fn loss(percent: f64) -> Faults {
    Faults {
        loss: percent / 100.0,
        ..Faults::default()
    }
}

fn name(opcode: SendOpcode) -> &'static str {
    if opcode == Read {
        "READ"
    } else {
        "WRITE"
    }
}

fn describe(Load(opcode, size, addresses): Load) -> String {
    let size = if size < MIB {
        format!("{} KiB", size / KIB)
    } else {
        format!("{} MiB", size / MIB)
    };
    let addresses = match addresses {
        Addresses::One => "one address",
        Addresses::Ring => "a ring",
        Addresses::Random => "at random",
    };
    format!("{} {size}, {addresses}", name(opcode))
}

/// Runs a load on a perfect link, and with `faults` in both modes. Gives the cells that say so,
/// each mode's share of the lossless goodput, and what selective repeat sent again.
fn compare(load: Load, faults: Faults) -> (Vec<String>, [f64; 2], f64) {
    let lossless = measure(load, Faults::default(), false).gbps;
    let modes = [false, true].map(|is_selective| measure(load, faults, is_selective));
    let cell = |mode: &Outcome| format!("{:.1} ({:.1}%)", mode.gbps, 100.0 * mode.gbps / lossless);
    let resent = format!(
        "{:.1}% / {:.1}%",
        100.0 * modes[0].resent,
        100.0 * modes[1].resent
    );
    let cells = vec![
        describe(load),
        format!("{lossless:.1}"),
        cell(&modes[0]),
        cell(&modes[1]),
        resent,
    ];
    (
        cells,
        modes.each_ref().map(|mode| mode.gbps / lossless),
        modes[1].resent,
    )
}

const HEADS: [&str; 7] = [
    "messages",
    "perfect link",
    "go-back-N",
    "selective",
    "sent again",
    "target",
    "",
];

pub fn under_loss() {
    let mut rows = Vec::new();
    for size in [4 * MIB, 64 * KIB, 4 * KIB] {
        for opcode in [Write, Read] {
            for addresses in [Addresses::One, Addresses::Ring, Addresses::Random]
                .into_iter()
                .take(if size < MIB { 3 } else { 2 })
            {
                let (mut cells, [plain, selective], _) =
                    compare(Load(opcode, size, addresses), loss(1.0));
                cells.extend(if size < MIB {
                    table::verdict("go-back-N", selective >= plain)
                } else {
                    table::verdict("85%", selective >= 0.85)
                });
                rows.push(cells);
            }
        }
    }
    table::print(
        "Goodput in Gb/s with 1% of frames lost, each way. MTU 1024, 20 us round trip.",
        &HEADS,
        rows,
    );
}

pub fn under_reordering() {
    let rows = [Write, Read].map(|opcode| {
        let faults = Faults {
            reorder: 0.1,
            ..Faults::default()
        };
        let (mut cells, [_, selective], resent) =
            compare(Load(opcode, 4 * MIB, Addresses::One), faults);
        cells.extend(table::verdict(
            "95%, under 1% again",
            selective >= 0.95 && resent < 0.01,
        ));
        cells
    });
    table::print(
        "The same, with none lost and 10% displaced by up to 16 places.",
        &HEADS,
        rows,
    );
}

pub fn plot(path: &Path) -> Result<()> {
    let mut lines = Vec::new();
    for (mode, is_selective) in [("selective repeat", true), ("go-back-N", false)] {
        for opcode in [Write, Read] {
            let point = |percent| {
                (
                    percent,
                    measure(
                        Load(opcode, 4 * MIB, Addresses::One),
                        loss(percent),
                        is_selective,
                    )
                    .gbps,
                )
            };
            lines.push((
                format!("{}, {mode}", name(opcode)),
                [0.0, 0.1, 0.5, 1.0, 2.0, 3.0, 4.0, 5.0].map(point).to_vec(),
            ));
        }
    }
    let title = "4 MiB messages, MTU 1024, 20 us round trip (the model, in virtual time)";
    plot::lines(
        path,
        title,
        [
            Axis::linear("frames lost (%)", 5.0),
            Axis::linear("goodput (Gb/s)", 100.0),
        ],
        lines,
    )?;
    println!("\nGoodput from 0 to 5% loss: {}", path.display());
    Ok(())
}
