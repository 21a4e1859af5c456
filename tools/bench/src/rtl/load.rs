// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! QPs that are kept full, and how much of their payload lands.

use std::path::Path;

use anyhow::{ensure, Result};
use riptide_abi::completion::Status;
use riptide_abi::counter::Counter;
use riptide_abi::queue::Extension;
use riptide_abi::work::{SendFlags, SendHeader, SendOpcode};
use riptide_cable::Faults;
use riptide_model::Time;
use riptide_network::{Connection, Machine, Network, Region, CONTEXT};

use crate::cores::{Cores, PERIOD};
use crate::MIB;

/// How often each host looks at its CQs, and how many of them.
const POLL: Time = 500;
const POLLED: usize = 16;

/// The time that is measured. As long again goes before it.
const SPAN: Time = 300_000;

/// The least that each source and each target has, in 4 KiB pages. Messages go through it in turn.
const REGION: usize = 16 * MIB;

/// The flow slots that the driver gives one process.
const LEASES: usize = 16;

#[derive(Clone, Copy)]
pub struct Load {
    pub opcode: SendOpcode,
    pub size: usize,
    pub qps: usize,
    /// The requests that each QP has outstanding.
    pub depth: u32,
    /// How many of them share a doorbell and a completion.
    pub batch: u32,
    /// How many of the two machines post.
    pub senders: usize,
}

struct Host {
    source: Region,
    target: Region,
    /// How many messages each of them holds, and how many were posted.
    places: usize,
    sends: usize,
    receives: usize,
    /// The bytes that have landed.
    landed: usize,
}

impl Load {
    fn post_batch(&self, host: &mut Host, machine: &mut Machine, qp: usize) {
        let doorbells = (1..=self.batch).map(|count| {
            let offset = host.sends % host.places * self.size;
            host.sends += 1;
            let mut ends = [&host.source, &host.target].map(|region| region.sge(offset, self.size));
            if self.opcode == SendOpcode::Read {
                ends.reverse();
            }
            let flags = SendFlags::SIGNALED.when(count == self.batch);
            let header = SendHeader {
                key: ends[1].key,
                address: ends[1].address,
                ..SendHeader::new(self.opcode, flags)
            };
            machine.prepare(qp, 0, header, Extension::None, &ends[..1])
        });
        if let Some(doorbell) = doorbells.reduce(|_, last| last) {
            machine.ring_as(CONTEXT, doorbell);
        }
    }

    fn post_receive(&self, host: &mut Host, machine: &mut Machine, qp: usize) {
        let sge = host
            .target
            .sge(host.receives % host.places * self.size, self.size);
        host.receives += 1;
        machine.post_receive(qp, 0, &[sge]);
    }

    fn serve(&self, host: &mut Host, machine: &mut Machine, qp: usize) -> Result<()> {
        for (_, completion) in machine.poll(qp) {
            ensure!(completion.status == Status::Success as u8, "{completion:?}");
            if completion.is_receive() {
                self.post_receive(host, machine, qp);
            } else {
                self.post_batch(host, machine, qp);
            }
        }
        Ok(())
    }

    /// The goodput of the slower direction.
    pub fn bytes_per_cycle(&self, library: &Path) -> Result<f64> {
        let (cores, mut machines) = Cores::new(library)?;
        let length = REGION.max(self.qps * self.size);
        let mut hosts = machines.each_mut().map(|machine| {
            let [source, target] = [(); 2].map(|()| machine.register(length, 12));
            source.fill(1);
            Host {
                source,
                target,
                places: length / self.size,
                sends: 0,
                receives: 0,
                landed: 0,
            }
        });
        let mut network = Network::new(machines.into(), None, Faults::default(), 0);
        let connection = Connection {
            mtu_shift: 12,
            depth: 2 * self.depth,
            reads: if self.opcode == SendOpcode::Read {
                16
            } else {
                0
            },
            timeout: 0,
            signals_all: false,
            ..Connection::default()
        };
        (0..self.qps).for_each(|_| _ = network.connect([0, 1], connection));
        for machine in &mut network.machines {
            (0..self.qps.min(LEASES)).for_each(|qp| _ = machine.lease_to(qp));
        }
        cores.begin(&mut network);

        for (side, (host, machine)) in hosts.iter_mut().zip(&mut network.machines).enumerate() {
            for qp in 0..self.qps {
                if self.opcode == SendOpcode::Send {
                    (0..connection.depth).for_each(|_| self.post_receive(host, machine, qp));
                }
                if side < self.senders {
                    (0..self.depth / self.batch).for_each(|_| self.post_batch(host, machine, qp));
                }
            }
        }
        // With many QPs, all doorbells have come by then.
        let warm_up = SPAN + 40 * self.qps as Time;
        let mut turns = (0..self.qps).cycle();
        let sent = hosts[0].source.bytes();
        for elapsed in (0..warm_up + SPAN).step_by(POLL as usize) {
            for machine in network.machines.iter_mut().filter(|_| elapsed >= warm_up) {
                machine.bus.log = Some(Vec::new());
            }
            network.run_for(POLL, |_, _| true);
            let qps: Vec<_> = turns.by_ref().take(POLLED.min(self.qps)).collect();
            for (host, machine) in hosts.iter_mut().zip(&mut network.machines) {
                for write in machine.bus.log.take().unwrap_or_default() {
                    if let Some(offset) = host.target.offset_of(write.address) {
                        ensure!(
                            sent[offset..].starts_with(&write.data),
                            "wrong data has landed"
                        );
                        host.landed += write.data.len();
                    }
                }
                qps.iter()
                    .try_for_each(|&qp| self.serve(host, machine, qp))?;
            }
        }
        for machine in &network.machines {
            ensure!(
                machine.counter(Counter::Retransmissions) == 0,
                "packets were sent again"
            );
        }
        let mut landed = hosts.map(|host| host.landed);
        landed.sort_unstable();
        Ok(landed[2 - self.senders] as f64 / (SPAN / PERIOD) as f64)
    }
}
