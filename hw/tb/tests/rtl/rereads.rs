// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The RTL keeps no copy of a request, and few marks of a packet. Neither a slot that changes before
//! it is read again nor a forged length may lead it astray.

use riptide_abi::counter::Counter;
use riptide_abi::queue::{Extension, RingMemory};
use riptide_abi::work::SendOpcode::{FetchAdd, Read, Write};
use riptide_abi::work::{Operands, SendHeader};
use riptide_cable::seal;
use riptide_network::{Connection, Region};

use crate::pair::{header, Pair, Setup};

/// More than the cache of work requests has lines.
const DISPLACING: u32 = 2100;

/// A pair with selective repeat that has had one request, and never times out.
fn patient_pair(mtu_shift: u8) -> Pair {
    let mut setup = Setup::selective();
    (setup.connection.timeout, setup.connection.mtu_shift) = (0, mtu_shift);
    Pair::greeted(setup)
}

/// Gives the second request no length, and an empty SGE at `victim`, and makes the NIC forget it.
fn aim_at(pair: &mut Pair, victim: &Region, sge_offset: usize) {
    let qp = &mut pair.machines[0].qps[0];
    let (slot, length) = (qp.slot_size, 0);
    let old: SendHeader = qp.slots.read(slot);
    qp.slots.write(slot, SendHeader { length, ..old });
    qp.slots.write(slot + sge_offset, victim.sge(0, 0));

    let connection = Connection {
        depth: DISPLACING.next_power_of_two(),
        signals_all: false,
        ..Connection::default()
    };
    let [other, _] = pair.connect([0, 1], connection);
    for _ in 0..DISPLACING {
        pair.machines[0].post(other, 0, header(Write, 0, 0), Extension::None, &[]);
    }
    pair.run();
}

#[test]
fn an_atomic_s_result_goes_only_where_its_slot_has_room() {
    let mut pair = patient_pair(10);
    let victim = pair.machines[0].register(4096, 12);
    victim.fill(7);
    let before = victim.bytes();
    let word = pair.regions[0].sge((Region::IOVA.wrapping_neg() % 8) as usize, 8);
    let operands = Extension::Operands(Operands::default());
    let request = header(FetchAdd, word.key, word.address);
    pair.machines[0].post(0, 0, request, operands, &[word]);
    let mut answers = Vec::new();
    pair.run_with(|side, frame| {
        answers.extend((side == 1).then(|| frame.clone()));
        side == 0
    });
    assert_eq!(answers.len(), 1);

    aim_at(&mut pair, &victim, 48);
    pair.inject(0, &answers[0]);
    assert!(victim.bytes() == before);
    assert_eq!(pair.machines[0].counter(Counter::LocalErrors), 1);
}

#[test]
fn an_early_response_goes_only_where_its_slot_has_room() {
    let mut pair = patient_pair(10);
    let victim = pair.machines[0].register(8192, 12);
    victim.fill(7);
    let before = victim.bytes();
    pair.post(Read, 0, 8000);
    // Only the second response comes, so the first is asked for until the tries run out.
    let mut answers = Vec::new();
    pair.run_with(|side, frame| {
        answers.extend((side == 1).then(|| frame.clone()));
        side == 0 || answers.len() == 2
    });
    assert_eq!(pair.machines[0].counter(Counter::OutOfOrderPlacements), 1);

    aim_at(&mut pair, &victim, 32);
    pair.inject(0, &answers[2]);
    assert!(victim.bytes() == before);
    assert_eq!(pair.machines[0].counter(Counter::OutOfOrderHeld), 1);
}

#[test]
fn an_early_read_of_4_gib_takes_no_hold() {
    /// Where a selective READ has its length, over untagged IPv4.
    const LENGTH: usize = 42 + 12 + 8 + 12;
    let mut pair = patient_pair(8);
    (0..2).for_each(|_| pair.post(Read, 0, 100));
    let mut requests = Vec::new();
    pair.run_with(|_, frame| {
        requests.push(frame.clone());
        false
    });
    let forged = &mut requests[1];
    assert_eq!(forged[LENGTH..LENGTH + 4], 100_u32.to_be_bytes());
    forged[LENGTH..LENGTH + 4].fill(0xff);
    seal(forged);

    (0..3).for_each(|_| pair.inject(1, forged));
    let counters = [Counter::OutOfSequence, Counter::OutOfOrderHeld];
    assert_eq!(
        counters.map(|counter| pair.machines[1].counter(counter)),
        [3, 0]
    );
}
