// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The transport under loss, duplication and reordering.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use riptide_abi::completion::Status;
use riptide_abi::counter::Counter;
use riptide_abi::queue::Extension;
use riptide_abi::work::{Operands, SendFlags, SendHeader, SendOpcode, Service};
use riptide_cable::Faults;

use crate::machine::{sge, Setup, IOVA, KEY, REGION};
use crate::network::Network;

/// The peer reads and writes the start of a region. Beyond it, each request has a buffer of its own.
const SHARED: usize = 64 << 10;
const BUFFER: usize = 40 << 10;
const MOST_REQUESTS: usize = (REGION - SHARED) / BUFFER;

#[derive(Clone, Copy, Debug)]
struct Request {
    opcode: SendOpcode,
    offset: usize,
    length: usize,
}

impl Request {
    fn new(opcode: SendOpcode, offset: usize, length: usize) -> Self {
        match opcode {
            SendOpcode::FetchAdd => Self {
                opcode,
                offset: offset % 32 / 8 * 8 + 5,
                length: 8,
            },
            _ => Self {
                opcode,
                offset,
                length,
            },
        }
    }

    fn takes_receive(&self) -> bool {
        matches!(self.opcode, SendOpcode::Send | SendOpcode::WriteImmediate)
    }
}

fn requests() -> impl Strategy<Value = Vec<Request>> {
    use SendOpcode::*;
    let opcode = proptest::sample::select(&[Send, Write, WriteImmediate, Read, FetchAdd][..]);
    let length = prop_oneof![0..9usize, 250..260usize, 0..=BUFFER];
    vec(
        (opcode, 0..SHARED - BUFFER, length)
            .prop_map(|(opcode, offset, length)| Request::new(opcode, offset, length)),
        1..=MOST_REQUESTS,
    )
}

fn post_all(network: &mut Network, requests: &[Request]) {
    for (
        id,
        &Request {
            opcode,
            offset,
            length,
        },
    ) in requests.iter().enumerate()
    {
        // Without a fence, what changes the peer's memory may pass an earlier READ.
        let fence = SendFlags::FENCE.when(!matches!(opcode, SendOpcode::Send | SendOpcode::Read));
        let header = SendHeader {
            key: KEY,
            address: IOVA + offset as u64,
            immediate: id as u32,
            ..SendHeader::new(opcode, fence)
        };
        let extension = match opcode {
            SendOpcode::FetchAdd => Extension::Operands(Operands {
                value: 1 + id as u64,
                compare: 0,
            }),
            _ => Extension::None,
        };
        let buffer = SHARED + id * BUFFER;
        network.machines[0].post(
            id as u64,
            header,
            extension,
            &[
                sge(buffer, length / 3),
                sge(buffer + length / 3, length - length / 3),
            ],
        );
    }
}

fn post_receives(network: &mut Network, requests: &[Request]) {
    for (id, _) in requests
        .iter()
        .enumerate()
        .filter(|(_, request)| request.takes_receive())
    {
        network.machines[1].post_receive(id as u64, &[sge(SHARED + id * BUFFER, BUFFER)]);
    }
}

/// What both regions hold once `requests` have been carried out one after another.
fn outcome([mut near, mut far]: [Vec<u8>; 2], requests: &[Request]) -> [Vec<u8>; 2] {
    for (
        id,
        &Request {
            opcode,
            offset,
            length,
        },
    ) in requests.iter().enumerate()
    {
        let (own, shared) = (
            SHARED + id * BUFFER..SHARED + id * BUFFER + length,
            offset..offset + length,
        );
        match opcode {
            SendOpcode::Send => far[own.clone()].copy_from_slice(&near[own]),
            SendOpcode::Read => near[own].copy_from_slice(&far[shared]),
            SendOpcode::FetchAdd => {
                let original = u64::from_le_bytes(far[shared.clone()].try_into().unwrap());
                near[own].copy_from_slice(&original.to_le_bytes());
                far[shared].copy_from_slice(&original.wrapping_add(1 + id as u64).to_le_bytes());
            }
            _ => far[shared].copy_from_slice(&near[own]),
        }
    }
    [near, far]
}

fn regions(network: &Network) -> [Vec<u8>; 2] {
    [0, 1].map(|side| network.machines[side].region())
}

/// Checks that each request completed once and in order, and that memory is as `expected`.
fn check(network: &mut Network, requests: &[Request], expected: &[Vec<u8>; 2]) {
    for side in 0..2 {
        let found: Vec<_> = network.machines[side]
            .poll()
            .iter()
            .map(|(id, entry)| (*id as usize, entry.status, entry.length as usize))
            .collect();
        let completing = requests
            .iter()
            .enumerate()
            .filter(|(_, request)| side == 0 || request.takes_receive());
        let wanted: Vec<_> = completing
            .map(|(id, request)| (id, Status::Success as u8, request.length))
            .collect();
        assert_eq!(found, wanted, "the completions of side {side}");
    }
    assert!(
        regions(network) == *expected,
        "memory is not as it should be"
    );
}

fn setups() -> impl Strategy<Value = Setup> {
    (8..=12u8, 0..300u32, 1..=16u8).prop_map(|(mtu_shift, to_wrap, reads)| Setup {
        mtu_shift,
        psn: 0xff_ffff - to_wrap,
        reads,
        ..Setup::default()
    })
}

fn faults() -> impl Strategy<Value = Faults> {
    let chance = || prop_oneof![Just(0.0), 0.0..0.08];
    (chance(), chance(), chance(), 0..20_000u64).prop_map(|(loss, reorder, duplicate, delay)| {
        Faults {
            loss,
            reorder,
            duplicate,
            delay,
        }
    })
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn rc_carries_out_each_request_once_and_in_order(
        requests in requests(), setup in setups(), faults in faults(), seed: u64, receives_after in 0..300_000u64,
    ) {
        let mut network = Network::new(setup, faults, seed);
        let expected = outcome(regions(&network), &requests);
        post_all(&mut network, &requests);
        network.run_for(receives_after, |_, _| true);
        post_receives(&mut network, &requests);
        network.run();
        check(&mut network, &requests, &expected);
    }

    #[test]
    fn uc_delivers_only_whole_messages(lengths in vec(0..=BUFFER / 4, 1..=MOST_REQUESTS), setup in setups(), loss in 0.0..0.1, seed: u64) {
        let requests: Vec<_> = lengths.iter().map(|&length| Request::new(SendOpcode::Send, 0, length)).collect();
        let mut network = Network::new(Setup { service: Service::Uc, ..setup }, Faults { loss, ..Faults::default() }, seed);
        post_receives(&mut network, &requests);
        post_all(&mut network, &requests);
        network.run();
        let [near, far] = regions(&network);
        let mut sent = lengths.iter().enumerate().map(|(id, &length)| &near[SHARED + id * BUFFER..][..length]);
        for (id, entry) in network.machines[1].poll() {
            let received = &far[SHARED + id as usize * BUFFER..][..entry.length as usize];
            assert!(entry.status == Status::Success as u8 && sent.any(|message| message == received));
        }
        assert_eq!(network.machines[0].poll().len(), requests.len());
    }
}

/// Loses each frame of a transfer in turn: its first, middle and last packets, and its responses.
#[test]
fn any_one_frame_may_be_lost() {
    use SendOpcode::*;
    for opcode in [Send, Write, WriteImmediate, Read, FetchAdd] {
        let requests = [Request::new(opcode, 8, 3500); 2];
        for victim in 0.. {
            let mut network = Network::lossless(Setup::default());
            let expected = outcome(regions(&network), &requests);
            post_receives(&mut network, &requests);
            post_all(&mut network, &requests);
            let mut frames = 0;
            network.run_with(|_, _| {
                frames += 1;
                frames != victim + 1
            });
            check(&mut network, &requests, &expected);
            if frames <= victim {
                assert!(victim >= 4);
                assert_eq!(network.machines[0].counter(Counter::Retransmissions), 0);
                break;
            }
        }
    }
}

#[test]
fn a_damaged_frame_is_as_good_as_lost() {
    let requests = [Request::new(SendOpcode::Write, 8, 3)];
    for position in 0..78 {
        let mut network = Network::lossless(Setup::default());
        let expected = outcome(regions(&network), &requests);
        post_all(&mut network, &requests);
        let mut is_first = true;
        network.run_with(|_, frame| {
            if std::mem::take(&mut is_first) {
                frame[position] ^= 1;
            }
            true
        });
        check(&mut network, &requests, &expected);
    }
}
