// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Selective repeat: who gets it, what a loss costs, and what becomes of late packets.

use riptide_abi::completion::Status;
use riptide_abi::counter::Counter;
use riptide_abi::queue::{Extension, RingMemory};
use riptide_abi::work::SendHeader;
use riptide_abi::work::SendOpcode::{Read, Write};

use riptide_network::{Connection, Machine};

use crate::pair::{header, Pair, Setup, REGION};

/// Where the BTH starts, over untagged IPv4.
const BTH: usize = 42;

fn is_standard(frame: &[u8]) -> bool {
    frame[BTH] < 0x20
}

#[test]
fn it_takes_both_ends() {
    for selective in [[false, false], [true, false], [false, true], [true, true]] {
        let mut pair = Pair::new(Setup {
            selective,
            ..Setup::selective()
        });
        let (mut offers, mut is_plain) = (false, true);
        pair.post(Write, 0, 200_000);
        pair.run_with(|_, frame| {
            offers |= frame[BTH + 4] != 0;
            is_plain &= is_standard(frame);
            true
        });
        assert_eq!((offers, is_plain), (selective[0], selective != [true; 2]));
        assert_eq!(pair.status(0), Status::Success);
    }
}

#[test]
fn a_false_offer_changes_nothing() {
    let mut pair = Pair::new(Setup {
        selective: [false, true],
        ..Setup::selective()
    });
    pair.post(Write, 0, 200_000);
    pair.run_with(|side, frame| {
        frame[BTH + 4] = if side == 0 { 0x2d } else { 0 };
        true
    });
    assert_eq!(pair.status(0), Status::Success);
    assert_eq!(
        [0, 1].map(|side| pair.machines[side].counter(Counter::SelectiveConnections)),
        [0, 0]
    );
}

#[test]
fn a_loss_costs_one_packet() {
    for (opcode, victim) in [(Write, 0), (Write, 100), (Read, 0), (Read, 100)] {
        let mut pair = Pair::greeted(Setup::selective());
        let mut payloads = 0;
        pair.post(opcode, 0, 512 << 10);
        pair.run_with(|_, frame| {
            payloads += usize::from(frame.len() > 1024);
            frame.len() < 1024 || payloads != victim + 1
        });
        let ([near, far], receiver) = (pair.memory(), &pair.machines[usize::from(opcode == Write)]);
        assert!(near[..512 << 10] == far[..512 << 10]);
        assert_eq!(
            (
                payloads,
                pair.machines[0].counter(Counter::SelectiveRetransmissions)
            ),
            (513, 1)
        );
        assert!(receiver.counter(Counter::OutOfOrderPlacements) > 32);
        assert_eq!(pair.status(0), Status::Success);
    }
}

#[test]
fn a_late_packet_of_an_old_generation_touches_no_memory() {
    for opcode in [Write, Read] {
        let mut pair = Pair::greeted(Setup::selective());
        let (receiver, mut late) = (usize::from(opcode == Write), Vec::new());
        pair.post(opcode, 0, 8000);
        // The payload is held up, and so are the requests of the first retry, after the time-out.
        while pair.machines[0].counter(Counter::AckTimeouts) == 0 {
            pair.step(u64::MAX, |side, frame| {
                late.extend((side != receiver).then(|| frame.clone()));
                side == receiver
            });
        }
        late.truncate(8);
        // The receiver learns of the new generation, and still lacks all but one packet.
        let mut passes = usize::from(opcode == Write);
        pair.run_for(3000, |side, _| {
            side == receiver || std::mem::take(&mut passes) > 0
        });
        let before = pair.memory();
        late.iter().for_each(|frame| pair.inject(receiver, frame));
        assert!(pair.memory() == before);
        assert_eq!(pair.machines[receiver].counter(Counter::StalePackets), 8);
        assert_eq!(pair.status(0), Status::Success);
        let [near, far] = pair.memory();
        assert!(near[..8000] == far[..8000]);
    }
}

#[test]
fn a_refused_write_changes_nothing_even_if_its_first_packet_is_lost() {
    for offset in [-1024, REGION as i64 - 20_000] {
        let mut pair = Pair::greeted(Setup::selective());
        let (before, sge) = (pair.memory(), pair.regions[0].sge(0, 20_001));
        pair.machines[0].post(
            0,
            0,
            header(Write, sge.key, sge.address.wrapping_add_signed(offset)),
            Extension::None,
            &[sge],
        );
        let mut is_first = true;
        pair.run_with(|_, _| !std::mem::take(&mut is_first));
        assert_eq!(pair.status(0), Status::RemoteAccess);
        assert!(pair.memory() == before);
    }
}

#[test]
fn slots_that_change_under_way_hang_nothing() {
    for (opcode, length) in [(Write, 1), (Write, 90_000), (Read, 1), (Read, 90_000)] {
        let mut pair = Pair::greeted(Setup::selective());
        let (mut payloads, mut answers) = (0, Vec::new());
        (0..4).for_each(|index| pair.post(opcode, index << 16, 20_000));
        pair.run_for(60_000, |side, frame| {
            payloads += usize::from(frame.len() > 1024);
            let passes = frame.len() < 1024 || payloads % 23 != 0;
            answers.extend((side == 1 && passes).then(|| frame.clone()));
            side == 0 && passes
        });
        let qp = &mut pair.machines[0].qps[0];
        for offset in (1..=4).map(|index| index * qp.slot_size) {
            let header: SendHeader = qp.slots.read(offset);
            qp.slots.write(offset, SendHeader { length, ..header });
        }
        // Another QP's requests push the old slots out of any cache.
        let [other, _] = pair.connect(
            [0, 1],
            Connection {
                depth: 4096,
                ..Connection::default()
            },
        );
        for _ in 0..2100 {
            pair.machines[0].post(other, 0, header(Write, 0, 0), Extension::None, &[]);
        }
        pair.run_for(400_000, |_, _| true);
        answers
            .iter()
            .rev()
            .chain(&answers)
            .for_each(|frame| pair.inject(0, frame));
        pair.run_for(20_000, |_, _| true);
        assert_eq!(pair.machines[0].poll(other).len(), 2100);
        pair.machines.iter_mut().for_each(Machine::destroy_qps);
    }
}
