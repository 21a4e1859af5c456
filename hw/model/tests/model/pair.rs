// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! What most tests start from: two machines with a region each, and a connection.

use riptide_abi::completion::Status;
use riptide_abi::queue::Extension;
use riptide_abi::tunable::Tunable;
use riptide_abi::work::{SendFlags, SendHeader, SendOpcode};
use riptide_cable::Faults;

use riptide_network::{Connection, Machine, Network, Region};

pub const REGION: usize = 1 << 20;

pub const LOSSLESS: Faults = Faults {
    loss: 0.0,
    reorder: 0.0,
    duplicate: 0.0,
    mark: 0.0,
    junk: 0,
    delay: 1000,
};

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub connection: Connection,
    pub faults: Faults,
    pub seed: u64,
    pub selective: [bool; 2],
    pub leased: [bool; 2],
    pub hold_bytes: u32,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            connection: Connection::default(),
            faults: LOSSLESS,
            seed: 0,
            selective: [false; 2],
            leased: [false; 2],
            hold_bytes: Machine::config(0).hold_bytes,
        }
    }
}

impl Setup {
    pub fn selective() -> Self {
        Self {
            selective: [true; 2],
            leased: [true; 2],
            ..Self::default()
        }
    }
}

pub struct Pair {
    pub network: Network,
    /// They have the same key.
    pub regions: [Region; 2],
}

impl std::ops::Deref for Pair {
    type Target = Network;

    fn deref(&self) -> &Network {
        &self.network
    }
}

impl std::ops::DerefMut for Pair {
    fn deref_mut(&mut self) -> &mut Network {
        &mut self.network
    }
}

pub fn header(opcode: SendOpcode, key: u32, address: u64) -> SendHeader {
    SendHeader {
        key,
        address,
        ..SendHeader::new(opcode, SendFlags::NONE)
    }
}

impl Pair {
    pub fn new(setup: Setup) -> Self {
        let mut machines = [0, 1].map(|number| crate::machine(number, &setup));
        let regions = machines
            .each_mut()
            .map(|machine| machine.register(REGION, 12));
        for side in 0..2 {
            regions[side].fill(1 << (40 * side));
            machines[side].tune(Tunable::SelectiveRepeat, setup.selective[side].into());
        }
        let mut network = Network::new(machines.into(), None, setup.faults, setup.seed);
        network.connect([0, 1], setup.connection);
        for side in (0..2).filter(|&side| setup.leased[side]) {
            network.machines[side].lease_to(0);
        }
        Self { network, regions }
    }

    pub fn connected(connection: Connection) -> Self {
        Self::new(Setup {
            connection,
            ..Setup::default()
        })
    }

    /// A pair whose connection has had its first, empty message, and so has negotiated.
    pub fn greeted(setup: Setup) -> Self {
        let mut pair = Self::new(setup);
        assert_eq!(pair.transfer(SendOpcode::Write, 0, 0), Status::Success);
        pair
    }

    pub fn memory(&self) -> [Vec<u8>; 2] {
        self.regions.each_ref().map(Region::bytes)
    }

    /// Posts a WRITE or a READ from side 0, between the same places of both regions.
    pub fn post(&mut self, opcode: SendOpcode, offset: usize, length: usize) {
        let sge = self.regions[0].sge(offset, length);
        self.machines[0].post(
            0,
            0,
            header(opcode, sge.key, sge.address),
            Extension::None,
            &[sge],
        );
    }

    pub fn transfer(&mut self, opcode: SendOpcode, offset: usize, length: usize) -> Status {
        self.post(opcode, offset, length);
        self.status(0)
    }

    /// Runs the network, and gives the status of the one completion at `side`.
    pub fn status(&mut self, side: usize) -> Status {
        self.run();
        let [(_, completion)] = self.machines[side].poll(0)[..] else {
            panic!("not one completion")
        };
        Status::from_raw(completion.status).unwrap()
    }
}
