// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Machines and what joins them, and the passing of time.

use riptide_cable::Faults;
use riptide_model::{Frame, Step, Time};

use crate::link::Link;
use crate::{Machine, Switch, SwitchConfig};

/// Two machines and a link, or any number around a switch.
pub struct Network {
    /// Machine n must have been made with the number n.
    pub machines: Vec<Machine>,
    /// The switch, if there is one.
    pub switch: Option<Switch>,
    /// What each machine has sent.
    links: Vec<Link>,
    now: Time,
}

impl Network {
    /// Joins machines at their NICs' link speed. Each direction of each link has `faults`.
    pub fn new(
        machines: Vec<Machine>,
        switch: Option<SwitchConfig>,
        faults: Faults,
        seed: u64,
    ) -> Self {
        assert!(switch.is_some() || machines.len() == 2);
        let links = |seed: u64| {
            let link = move |(index, machine): (u64, &Machine)| {
                Link::new(
                    machine.nic.config().link_speed,
                    faults,
                    seed ^ (index << 48),
                )
            };
            (0..).zip(&machines).map(link)
        };
        Self {
            switch: switch.map(|config| Switch::new(config, links(!seed))),
            links: links(seed).collect(),
            machines,
            now: 0,
        }
    }

    /// The time since the start.
    pub fn now(&self) -> Time {
        self.now
    }

    fn deliver(&mut self, index: usize) {
        if let Some(switch) = &mut self.switch {
            while let Some(frame) = self.links[index].cable.receive(self.now) {
                switch.receive(index, frame);
            }
        }
        let link = match &mut self.switch {
            Some(switch) => switch.link(index),
            None => &mut self.links[1 - index],
        };
        let Machine { nic, bus, .. } = &mut self.machines[index];
        while let Some(frame) = link.cable.receive(self.now) {
            nic.receive(bus.at(self.now), self.now, &frame);
        }
    }

    fn transmit(&mut self, index: usize, pass: &mut impl FnMut(usize, &mut Frame) -> bool) {
        let (Machine { nic, bus, .. }, link, now) =
            (&mut self.machines[index], &mut self.links[index], self.now);
        for steps in 0.. {
            assert!(steps < 50_000, "machine {index} works on without end");
            if link.busy_until(now).is_some() {
                return;
            }
            match nic.step(bus.at(now), now) {
                Step::Idle => return,
                Step::Worked => {}
                Step::Transmit(mut frame) => {
                    if pass(index, &mut frame) {
                        link.send(now, riptide_model::Host::busy_until(bus), frame);
                    }
                }
            }
        }
    }

    /// Does what is due, and moves on to the next event, or at most to `end`. Gives `false` if
    /// there is none. `pass` sees each frame with its sender, and may change or drop it.
    pub fn step(&mut self, end: Time, mut pass: impl FnMut(usize, &mut Frame) -> bool) -> bool {
        let now = self.now;
        for index in 0..self.machines.len() {
            self.deliver(index);
            self.transmit(index, &mut pass);
        }
        if let Some(switch) = &mut self.switch {
            switch.run(now);
        }
        let alarms = self
            .machines
            .iter()
            .zip(&self.links)
            .flat_map(|(machine, link)| {
                [
                    link.busy_until(now).or(machine.nic.next_alarm()),
                    link.cable.next_alarm(),
                ]
            });
        let Some(alarm) = alarms
            .chain(self.switch.iter().map(|switch| switch.next_alarm(now)))
            .flatten()
            .min()
        else {
            return false;
        };
        self.now = alarm.min(end).max(now + 1);
        self.machines
            .iter_mut()
            .for_each(|machine| machine.now = self.now);
        true
    }

    /// Runs for `duration`, or until nothing is left to do.
    pub fn run_for(&mut self, duration: Time, mut pass: impl FnMut(usize, &mut Frame) -> bool) {
        let end = self.now + duration;
        while self.now < end && self.step(end, &mut pass) {}
    }

    /// Runs until nothing is left to do.
    pub fn run_with(&mut self, pass: impl FnMut(usize, &mut Frame) -> bool) {
        let (limit, start) = (10_000_000_000, self.now);
        self.run_for(limit, pass);
        assert!(self.now < start + limit, "the network never came to rest");
    }

    /// The same, with every frame passed as it is.
    pub fn run(&mut self) {
        self.run_with(|_, _| true);
    }

    /// Hands a frame straight to a machine's NIC.
    pub fn inject(&mut self, index: usize, frame: &[u8]) {
        let Machine { nic, bus, .. } = &mut self.machines[index];
        nic.receive(bus.at(self.now), self.now, frame);
        while nic.work(bus, self.now) {}
    }
}
