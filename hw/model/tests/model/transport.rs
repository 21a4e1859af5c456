// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The transport under loss, duplication and reordering.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use riptide_abi::command::{Destroy, Table};
use riptide_abi::completion::Status;
use riptide_abi::counter::Counter;
use riptide_abi::work::{SendOpcode, Service};
use riptide_cable::Faults;
use riptide_network::Connection;

use crate::oracle::{
    post_all, post_receives, requests, Oracle, Request, BUFFER, MOST_REQUESTS, SHARED,
};
use crate::pair::{Pair, Setup};

fn connections() -> impl Strategy<Value = Connection> {
    (8..=12u8, 0..300u32, 1..=16u8).prop_map(|(mtu_shift, to_wrap, reads)| Connection {
        mtu_shift,
        psn: 0xff_ffff - to_wrap,
        reads,
        ..Connection::default()
    })
}

fn faults() -> impl Strategy<Value = Faults> {
    let chance = || prop_oneof![Just(0.0), 0.0..0.08];
    (chance(), chance(), chance(), chance(), 0..20_000u64).prop_map(
        |(loss, reorder, duplicate, mark, delay)| Faults {
            junk: 0,
            loss,
            reorder,
            duplicate,
            mark,
            delay,
        },
    )
}

/// Runs requests whose receives come late. `meanwhile` acts just before they do.
fn carry_out(
    setup: Setup,
    requests: &[Request],
    receives_after: u64,
    meanwhile: impl FnOnce(&mut Pair),
) {
    let mut pair = if setup.seed % 4 == 0 {
        Pair::new(setup)
    } else {
        Pair::greeted(setup)
    };
    let oracle = Oracle::new(&mut pair, requests);
    post_all(&mut pair, requests);
    pair.run_for(receives_after, |_, _| true);
    meanwhile(&mut pair);
    post_receives(&mut pair, requests);
    pair.run();
    oracle.check(&mut pair);
}

fn lateness() -> impl Strategy<Value = u64> {
    prop_oneof![Just(0), 0..30_000u64, 0..300_000u64]
}

proptest! {
    #![proptest_config(Config { cases: crate::cases(), rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn go_back_n_keeps_the_ordering_rules(
        requests in requests(), connection in connections(), faults in faults(), seed: u64, late in lateness(),
    ) {
        carry_out(Setup { connection, faults, seed, ..Setup::default() }, &requests, late, |_| {});
    }

    #[test]
    fn selective_repeat_keeps_the_ordering_rules(
        requests in requests(), connection in connections(), faults in faults(), seed: u64, late in lateness(),
        hold_bytes in prop_oneof![Just(0), 0..10_000u32, Just(128 << 10)],
    ) {
        carry_out(Setup { connection, faults, seed, hold_bytes, ..Setup::selective() }, &requests, late, |_| {});
    }

    #[test]
    fn a_slot_may_come_or_go_at_any_moment(
        requests in requests(), connection in connections(), faults in faults(), seed: u64, late in 0..60_000u64,
        leased: [bool; 2], side in 0..2usize,
    ) {
        carry_out(Setup { connection, faults, seed, leased, ..Setup::selective() }, &requests, late, |pair| {
            if leased[side] {
                pair.machines[side].expect_done(Destroy { table: Table::Flow as u8, ..Default::default() });
            } else {
                pair.machines[side].lease_to(0);
            }
        });
    }

    #[test]
    fn uc_delivers_only_whole_messages(
        lengths in vec(0..=BUFFER / 4, 1..=MOST_REQUESTS), connection in connections(), loss in 0.0..0.1, seed: u64,
    ) {
        let requests: Vec<_> = lengths.iter().map(|&length| Request::new(SendOpcode::Send, 0, length)).collect();
        let connection = Connection { service: Service::Uc, ..connection };
        let mut pair = Pair::new(Setup { connection, faults: Faults { loss, ..Faults::default() }, seed, ..Setup::default() });
        post_receives(&mut pair, &requests);
        post_all(&mut pair, &requests);
        pair.run();
        let [near, far] = pair.memory();
        let mut sent = lengths.iter().enumerate().map(|(id, &length)| &near[SHARED + id * BUFFER..][..length]);
        for (id, entry) in pair.machines[1].poll(0) {
            let received = &far[SHARED + id as usize * BUFFER..][..entry.length as usize];
            assert!(entry.status == Status::Success as u8 && sent.any(|message| message == received));
        }
        assert_eq!(pair.machines[0].poll(0).len(), requests.len());
    }
}

/// Loses each frame of a transfer in turn: its first, middle and last packets, and its responses.
#[test]
fn any_one_frame_may_be_lost() {
    use SendOpcode::*;
    for (opcode, setup) in [Send, Write, WriteImmediate, Read, FetchAdd]
        .into_iter()
        .flat_map(|opcode| [(opcode, Setup::default()), (opcode, Setup::selective())])
    {
        let requests = [Request::new(opcode, 8, 3500); 2];
        for victim in 0.. {
            let mut pair = Pair::greeted(setup);
            let oracle = Oracle::new(&mut pair, &requests);
            post_receives(&mut pair, &requests);
            post_all(&mut pair, &requests);
            let mut frames = 0;
            pair.run_with(|_, _| {
                frames += 1;
                frames != victim + 1
            });
            oracle.check(&mut pair);
            if frames <= victim {
                assert!(victim >= 4);
                assert_eq!(pair.machines[0].counter(Counter::Retransmissions), 0);
                break;
            }
        }
    }
}

#[test]
fn a_damaged_frame_is_as_good_as_lost() {
    let requests = [Request::new(SendOpcode::Write, 8, 3)];
    for position in 0..78 {
        let mut pair = Pair::new(Setup::default());
        let oracle = Oracle::new(&mut pair, &requests);
        post_all(&mut pair, &requests);
        let mut is_first = true;
        pair.run_with(|_, frame| {
            if std::mem::take(&mut is_first) {
                frame[position] ^= 1;
            }
            true
        });
        oracle.check(&mut pair);
    }
}

/// rxe takes an ACK with the PSN of a READ or an atomic for that request's answer.
#[test]
fn a_duplicate_s_ack_names_no_read_or_atomic() {
    const ACK: u8 = 0x11;
    let (opcode, psn) = (
        |frame: &[u8]| frame[42],
        |frame: &[u8]| frame[51..54].to_vec(),
    );
    for later in [SendOpcode::Read, SendOpcode::FetchAdd] {
        let requests = [SendOpcode::Write, later].map(|opcode| Request::new(opcode, 8, 8));
        let (mut pair, mut write) = (Pair::new(Setup::default()), None);
        post_all(&mut pair, &requests);
        pair.run_with(|_, frame| {
            write.get_or_insert_with(|| frame.clone());
            true
        });
        let (write, mut acks) = (write.unwrap(), Vec::new());
        pair.inject(1, &write);
        pair.run_with(|_, frame| {
            acks.push((opcode(frame), psn(frame)));
            true
        });
        assert_eq!(acks, [(ACK, psn(&write))]);
    }
}
