// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Random requests, and the rules that their effects must follow, whatever the wire does.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use riptide_abi::completion::Status;
use riptide_abi::queue::Extension;
use riptide_abi::work::SendOpcode::{self, *};
use riptide_abi::work::{Operands, SendFlags, SendHeader};

use crate::pair::{header, Pair, REGION};

/// The start of a region is for the requests to collide in. Beyond it, each has a buffer of its own.
pub const SHARED: usize = 256 << 10;
pub const BUFFER: usize = 24 << 10;
pub const MOST_REQUESTS: usize = (REGION - SHARED) / BUFFER;

#[derive(Clone, Copy, Debug)]
pub struct Request {
    opcode: SendOpcode,
    /// Where in the shared part it writes: at the responder, or for a READ at the requester.
    offset: usize,
    length: usize,
    sges: usize,
}

impl Request {
    pub fn new(opcode: SendOpcode, offset: usize, length: usize) -> Self {
        match opcode {
            FetchAdd => Self {
                opcode,
                offset: offset / 8 * 8 + 5,
                length: 8,
                sges: 1,
            },
            _ => Self {
                opcode,
                offset,
                length,
                sges: 1 + (offset + length) % 2,
            },
        }
    }

    fn takes_receive(&self) -> bool {
        matches!(self.opcode, Send | WriteImmediate)
    }

    /// What it has of the requester's region, and of the responder's. Some READs are of the shared
    /// part, to see the WRITEs before them.
    fn ranges(&self, id: usize) -> [Range<usize>; 2] {
        let [own, shared] =
            [SHARED + id * BUFFER, self.offset].map(|start| start..start + self.length);
        match self.opcode {
            Send => [own.clone(), own],
            Read if self.length % 3 == 0 => [shared.clone(), shared],
            Read => [shared, own],
            _ => [own, shared],
        }
    }
}

/// Mixes of all opcodes, and runs of WRITEs or of READs, which may pass each other.
pub fn requests() -> impl Strategy<Value = Vec<Request>> {
    let mixes = [
        &[Send, Write, WriteImmediate, Read, FetchAdd][..],
        &[Write, Write, Write, WriteImmediate],
        &[Read],
        &[Write, Write, Read],
    ];
    (
        proptest::sample::select(mixes.to_vec()),
        prop_oneof![Just(0), Just(BUFFER / 4)],
    )
        .prop_flat_map(|(mix, step)| {
            let length = prop_oneof![0..9usize, 250..260usize, 0..=BUFFER / 4, 0..=BUFFER];
            let offset = prop_oneof![Just(0), 0..32usize, 0..BUFFER];
            vec(
                (proptest::sample::select(mix), offset, length),
                1..=MOST_REQUESTS,
            )
            .prop_map(move |requests| {
                let request = |(id, (opcode, offset, length))| {
                    Request::new(opcode, id * step + offset, length)
                };
                requests.into_iter().enumerate().map(request).collect()
            })
        })
}

pub fn post_all(pair: &mut Pair, requests: &[Request]) {
    for (id, request) in requests.iter().enumerate() {
        let [near, far] = request.ranges(id);
        let (remote, region) = (pair.regions[1].sge(far.start, 0), &pair.regions[0]);
        // Without a fence, what changes the peer's memory may pass an earlier READ.
        let flags = SendFlags::FENCE.when(!matches!(request.opcode, Send | Read));
        let header = SendHeader {
            flags,
            immediate: id as u32,
            ..header(request.opcode, remote.key, remote.address)
        };
        let extension = match request.opcode {
            FetchAdd => Extension::Operands(Operands {
                value: 1 + id as u64,
                compare: 0,
            }),
            _ => Extension::None,
        };
        let cut = near.len() / 3 * (request.sges - 1);
        let sges = [
            region.sge(near.start, cut),
            region.sge(near.start + cut, near.len() - cut),
        ];
        pair.machines[0].post(0, id as u64, header, extension, &sges[2 - request.sges..]);
    }
}

pub fn post_receives(pair: &mut Pair, requests: &[Request]) {
    for (id, _) in requests
        .iter()
        .enumerate()
        .filter(|(_, request)| request.takes_receive())
    {
        let sge = pair.regions[1].sge(SHARED + id * BUFFER, BUFFER);
        pair.machines[1].post_receive(0, id as u64, &[sge]);
    }
}

/// What one request writes: at which side, where, and what.
struct Effect(usize, usize, Vec<u8>);

/// What carrying the requests out one by one does to the regions.
pub struct Oracle {
    after: [Vec<u8>; 2],
    effects: Vec<Effect>,
    requests: Vec<Request>,
}

impl Oracle {
    /// Also has the hosts record what their NICs write.
    pub fn new(pair: &mut Pair, requests: &[Request]) -> Self {
        pair.machines
            .iter_mut()
            .for_each(|machine| machine.bus.log = Some(Vec::new()));

        let (mut after, mut effects) = (pair.memory(), Vec::new());
        for (id, request) in requests.iter().enumerate() {
            let ([near, far], first) = (request.ranges(id), effects.len());
            if request.opcode.scatters() {
                effects.push(Effect(0, near.start, after[1][far.clone()].to_vec()));
            } else {
                effects.push(Effect(1, far.start, after[0][near].to_vec()));
            }
            if request.opcode == FetchAdd {
                let original = u64::from_le_bytes(after[1][far.clone()].try_into().unwrap());
                effects.push(Effect(
                    1,
                    far.start,
                    original.wrapping_add(1 + id as u64).to_le_bytes().to_vec(),
                ));
            }
            for Effect(side, start, data) in &effects[first..] {
                after[*side][*start..][..data.len()].copy_from_slice(data);
            }
        }
        effects.retain(|effect| !effect.2.is_empty());
        Self {
            after,
            effects,
            requests: requests.to_vec(),
        }
    }

    /// Checks that each request completed once and in order, and that memory is right and was so
    /// at every moment.
    pub fn check(&self, pair: &mut Pair) {
        for side in 0..2 {
            let found: Vec<_> = pair.machines[side]
                .poll(0)
                .iter()
                .map(|(id, entry)| (*id as usize, entry.status, entry.length as usize))
                .collect();
            let completing = self
                .requests
                .iter()
                .enumerate()
                .filter(|(_, request)| side == 0 || request.takes_receive());
            let wanted: Vec<_> = completing
                .map(|(id, request)| (id, Status::Success as u8, request.length))
                .collect();
            assert_eq!(found, wanted, "the completions of side {side}");
            self.check_order(pair, side);
        }
        assert!(pair.memory() == self.after, "memory is not as it should be");
    }

    /// Replays a NIC's writes. Each must belong to a message that is not yet whole; none may cover
    /// a byte that an earlier message has yet to write, or that a later one has written; and a
    /// message's last byte must find all of it and of those before it in place.
    fn check_order(&self, pair: &Pair, side: usize) {
        let effects: Vec<_> = self
            .effects
            .iter()
            .filter(|effect| effect.0 == side)
            .collect();
        let mut written: Vec<_> = effects
            .iter()
            .map(|effect| vec![false; effect.2.len()])
            .collect();
        let mut oldest = 0;
        let part = |id: usize, range: &Range<usize>| {
            let Effect(_, start, data) = effects[id];
            let clamp = |offset: usize| offset.clamp(*start, start + data.len()) - start;
            clamp(range.start)..clamp(range.end)
        };
        for write in pair.machines[side].bus.log.iter().flatten() {
            let Some(start) = pair.regions[side].offset_of(write.address) else {
                continue;
            };
            let range = start..start + write.data.len();
            let id =
                (oldest..effects.len()).find(|&id| effects[id].2[part(id, &range)] == write.data);
            let id = id.unwrap_or_else(|| {
                panic!("side {side}: no unfinished message writes that at {range:?}")
            });
            for other in (oldest..effects.len()).filter(|&other| other != id) {
                let is_ordered = written[other][part(other, &range)]
                    .iter()
                    .all(|&is_written| is_written == (other < id));
                assert!(
                    is_ordered,
                    "side {side}: messages {id} and {other} are out of order at {range:?}"
                );
            }
            written[id][part(id, &range)].fill(true);
            if part(id, &range).end == written[id].len() {
                assert!(
                    id == oldest && written[id].iter().all(|&is_written| is_written),
                    "side {side}: the last byte of {id} came early"
                );
                oldest += 1;
            }
        }
        assert_eq!(oldest, effects.len());
    }
}
