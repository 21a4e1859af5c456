// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Two machines and a cable, in virtual time.

use riptide_cable::{Cable, Faults};
use riptide_model::{Frame, Step, Time};

use crate::machine::{Machine, Setup};

/// How long a frame takes to leave.
const FRAME_TIME: Time = 100;

pub struct Network {
    pub machines: [Machine; 2],
    cables: [Cable; 2],
    pub now: Time,
}

impl Network {
    pub fn new(setup: Setup, faults: Faults, seed: u64) -> Self {
        let mut machines = [0, 1].map(|side| Machine::new(side, setup));
        machines[0].fill_region(1);
        machines[1].fill_region(1 << 40);
        Self {
            machines,
            cables: [seed, !seed].map(|seed| Cable::new(faults, seed)),
            now: 0,
        }
    }

    pub fn lossless(setup: Setup) -> Self {
        Self::new(
            setup,
            Faults {
                delay: 1000,
                ..Faults::default()
            },
            0,
        )
    }

    /// Runs until nothing is left to do, or for `duration`. `pass` sees each frame with the side
    /// that sent it, and may change or drop it.
    pub fn run_for(&mut self, duration: Time, mut pass: impl FnMut(usize, &mut Frame) -> bool) {
        let end = self.now + duration;
        while self.now < end {
            let mut is_idle = true;
            for side in 0..2 {
                let Machine { nic, bus, .. } = &mut self.machines[side];
                while let Some(frame) = self.cables[1 - side].receive(self.now) {
                    nic.receive(bus, self.now, &frame);
                }
                let step = nic.step(bus, self.now);
                is_idle &= step == Step::Idle;
                if let Step::Transmit(mut frame) = step {
                    if pass(side, &mut frame) {
                        self.cables[side].send(self.now, frame);
                    }
                }
            }
            let timers = self.machines.iter().map(|machine| machine.nic.next_alarm());
            match timers
                .chain(self.cables.iter().map(Cable::next_alarm))
                .flatten()
                .min()
            {
                _ if !is_idle => self.now += FRAME_TIME,
                Some(alarm) => self.now = alarm.clamp(self.now + 1, end),
                None => return,
            }
        }
    }

    pub fn run_with(&mut self, pass: impl FnMut(usize, &mut Frame) -> bool) {
        let (limit, start) = (10_000_000_000, self.now);
        self.run_for(limit, pass);
        assert!(self.now < start + limit, "the network never came to rest");
    }

    pub fn run(&mut self) {
        self.run_with(|_, _| true);
    }
}
