// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The time from a packet's arrival to the write of its payload.

use riptide_abi::work::SendOpcode::Write;
use riptide_cable::Faults;
use riptide_model::Config;
use riptide_network::{Connection, Machine, Network};

use super::machine;
use crate::table;
use crate::traffic::{Addresses, Stream};
use crate::{KIB, MIB};

const BUFFER: usize = 8 * MIB;

/// What the translation cache holds of 4 KiB pages, and what one of its lines does.
const CACHE_REACH: usize = 32 * MIB;
const LINE_REACH: usize = 32 * KIB;

const ROUNDS: u64 = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Translation {
    Plain,
    Prefetch,
    HugePages,
    Slot,
    Window,
}

/// Gives the latencies of all payload writes, and the host reads for each message.
fn measure(translation: Translation, size: usize, is_thrashed: bool) -> (Vec<u64>, f64) {
    let prefetch = translation == Translation::Prefetch;
    let mut machines = [0, 1].map(|number| {
        machine(Config {
            prefetch,
            ..Machine::config(number)
        })
    });
    let page_shift = if translation == Translation::HugePages {
        21
    } else {
        12
    };
    let [_, buffer] = machines
        .each_mut()
        .map(|machine| machine.register(BUFFER, page_shift));
    let [_, other] = machines
        .each_mut()
        .map(|machine| machine.register(CACHE_REACH, 12));
    let mut network = Network::new(
        machines.into(),
        None,
        Faults {
            delay: 1000,
            ..Faults::default()
        },
        1,
    );
    let [[measured, _], [background, _]] = [(); 2].map(|()| {
        network.connect(
            [0, 1],
            Connection {
                depth: 1024,
                ..Connection::default()
            },
        )
    });
    match translation {
        Translation::Slot => drop(network.machines[1].lease_to(measured)),
        Translation::Window => drop(network.machines[1].arm(&buffer, 0, BUFFER)),
        _ => {}
    }
    let send = |network: &mut Network, stream: &mut Stream, qp, count| {
        let limit = stream.posted + count;
        stream.pump(&mut network.machines[0], qp, limit);
        network.run();
        stream.pump(&mut network.machines[0], qp, limit);
        assert_eq!(stream.completed, limit);
    };
    let mut stream = Stream::new(Write, BUFFER, Addresses::One, (buffer.clone(), 1), 1);
    send(&mut network, &mut stream, measured, 1);
    let mut stream = Stream {
        size,
        stride: size,
        addresses: Addresses::Random,
        region: (buffer.clone(), BUFFER / size),
        ..stream
    };
    let lines = CACHE_REACH / LINE_REACH;
    let mut thrasher = Stream {
        stride: LINE_REACH,
        ..Stream::new(Write, 8, Addresses::Ring, (other, lines), 1024)
    };

    let (mut latencies, mut reads) = (Vec::new(), 0);
    for _ in 0..ROUNDS {
        send(
            &mut network,
            &mut thrasher,
            background,
            if is_thrashed { lines as u64 } else { 0 },
        );
        let bus = &mut network.machines[1].bus;
        (bus.log, bus.reads) = (Some(Vec::new()), 0);
        send(&mut network, &mut stream, measured, 1);
        let bus = &mut network.machines[1].bus;
        latencies.extend(
            bus.log
                .take()
                .iter()
                .flatten()
                .filter(|write| buffer.offset_of(write.address).is_some())
                .map(|write| write.latency),
        );
        reads += bus.reads;
    }
    (latencies, reads as f64 / ROUNDS as f64)
}

pub fn latency() {
    use Translation::*;
    let loads = [
        ("4 KiB, thrashed", 4 * KIB, true),
        ("64 KiB, thrashed", 64 * KIB, true),
        ("4 MiB, thrashed", 4 * MIB, true),
        ("4 KiB, warm", 4 * KIB, false),
    ];
    let rows = loads.map(|(name, size, is_thrashed)| {
        let outcomes = [Plain, Prefetch, HugePages, Slot, Window]
            .map(|translation| measure(translation, size, is_thrashed));
        let verdict = table::verdict("no read", outcomes[Window as usize].1 == 0.0);
        let cells = outcomes.map(|(mut latencies, reads)| {
            format!(
                "{:.1} ({reads:.1})",
                table::percentile(&mut latencies, 0.99) as f64 / 1000.0
            )
        });
        [name.to_string()]
            .into_iter()
            .chain(cells)
            .chain(verdict)
            .collect()
    });
    table::print(
        "p99 of the wait for translation in us, and in brackets the host reads for each message.",
        &[
            "WRITEs, cache",
            "plain cache",
            "prefetch",
            "2 MiB pages",
            "QP's slot",
            "window",
            "target",
            "",
        ],
        rows,
    );
}
