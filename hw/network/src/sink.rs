// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! A fabric stream from machine 0, and its receiver on machine 1. Both use their first QP.

use riptide_abi::command::BindStream;
use riptide_abi::completion::Status;
use riptide_abi::queue::Extension;
use riptide_abi::stream::{Label, StreamFlags};
use riptide_abi::work::{SendFlags, SendHeader, SendOpcode};
use riptide_pattern::Pattern;

use crate::{Network, Region};

/// The receiver.
pub struct Sink {
    /// What the sender is to be given.
    pub binding: BindStream,
    /// How many buffers the sender has used, as far as has been heard.
    pub used: u32,
}

impl Sink {
    /// Posts receives for `buffers` that start `region`, and as many again.
    pub fn new(
        network: &mut Network,
        region: &Region,
        pattern: Pattern,
        buffers: u32,
        flags: StreamFlags,
    ) -> Self {
        (0..2 * buffers).for_each(|_| network.machines[1].post_receive(0, 0, &[]));
        let binding = BindStream {
            address: Region::IOVA,
            setting: pattern.setting(),
            qp: network.machines[0].qps[0].number,
            key: region.key,
            buffer_size: pattern.size,
            buffers,
            flags,
            ..Default::default()
        };
        Self { binding, used: 0 }
    }

    /// The frames that have arrived since the last call, with their lengths.
    pub fn poll(&mut self, network: &mut Network) -> Vec<(Label, u32)> {
        let (machine, buffers) = (&mut network.machines[1], self.binding.buffers);
        let mut frames = Vec::new();
        for (_, completion) in machine.poll(0) {
            assert_eq!(completion.status, Status::Success as u8);
            if !completion.is_receive() {
                continue;
            }
            machine.post_receive(0, 0, &[]);
            let immediate = u32::from_be(completion.immediate);
            if completion.length == 0 {
                self.used = immediate;
            } else {
                let label = Label::decode(immediate, buffers);
                self.used = label.used_after(self.used, buffers);
                frames.push((label, completion.length));
            }
        }
        frames
    }

    /// Sends a credit, which lets `limit` buffers be used in all.
    pub fn grant(&self, network: &mut Network, limit: u32) {
        let header = SendHeader {
            immediate: limit.to_be(),
            ..SendHeader::new(SendOpcode::SendImmediate, SendFlags::NONE)
        };
        network.machines[1].post(0, 0, header, Extension::None, &[]);
    }

    /// Gives back every buffer that has been heard of.
    pub fn free_all(&self, network: &mut Network) {
        self.grant(network, self.used + self.binding.buffers);
    }
}
