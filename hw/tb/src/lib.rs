// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The RTL, in Verilator, as a NIC that can stand wherever the model does.
//!
//! This moves bytes and clocks, and knows nothing of the protocol. It runs cycles only while the
//! core is busy, and tells it how much of its owner's time has passed between them.

#![warn(missing_docs)]

mod pcie;
mod pins;
mod ports;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::Arc;

use anyhow::Result;
use riptide_abi::register::{Capabilities, DeviceStatus, Register};
use riptide_model::{Config, Device, Host, Step, Time};

pub use pcie::ONE_WAY as PCIE_ONE_WAY;
use pins::Pins;
use ports::Ports;

/// The cycles of one step.
const SPELL: usize = 16;

/// The frames that may wait for the core. A MAC would drop more.
const RX_FRAMES: usize = 4096;

/// A clock that keeps to its owner's time, for measuring. Commands are still carried out at once.
#[derive(Debug, Default)]
pub struct Clock {
    /// The length of a cycle.
    pub period: Time,
    /// Once this is set, DMA and doorbells cross PCIe Gen3 x16. Until then the host takes no time.
    pub has_pcie: AtomicBool,
    /// The latest cycle in which the core took a write to its BAR.
    pub written: AtomicU64,
    /// The latest in which it took the last beat of a frame from the fabric.
    pub fabric_ended: AtomicU64,
    /// The latest in which it gave the wire a first beat.
    pub wire_began: AtomicU64,
    /// The latest in which it took one from the wire.
    pub wire_arrived: AtomicU64,
    /// The latest in which it gave a beat of a write to the host.
    pub stored: AtomicU64,
}

/// How to run a core.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// With this seed, every port stalls at random, and reads are answered in any order.
    pub chaos: Option<u64>,
    /// Where a build with tracing writes its waveform.
    pub waveform: Option<&'a Path>,
    /// Where a build with coverage writes that.
    pub coverage: Option<&'a Path>,
    /// Without one, cycles take no time.
    pub clock: Option<&'a Arc<Clock>>,
}

/// One core.
pub struct Rtl {
    /// Reading a register takes cycles too.
    ports: RefCell<Ports>,
    config: Config,
    /// The doorbells that are crossing PCIe: when each arrives, its offset and its value.
    doorbells: VecDeque<(Time, usize, u32)>,
}

impl Rtl {
    /// Loads a library that `tools/verilate` has built, and resets its core.
    pub fn new(library: &Path, mac: [u8; 6], options: Options<'_>) -> Result<Self> {
        let mut pins = Pins::open(
            library,
            options.waveform,
            options.coverage,
            options.chaos.unwrap_or(0) as u16,
        )?;
        pins.inputs.mac = mac
            .iter()
            .rev()
            .fold(0, |all, &byte| (all << 8) | u64::from(byte));
        let mut rtl = Self {
            ports: Ports::new(pins, options.chaos).into(),
            config: Config::new(mac),
            doorbells: VecDeque::new(),
        };
        rtl.reset();
        let read = |register: Register| rtl.read(register.offset());
        rtl.config = Config {
            capabilities: Capabilities(read(Register::Capabilities)),
            link_speed: read(Register::LinkSpeed),
            contexts: read(Register::Contexts),
            event_rings: read(Register::EventRings),
            qps: read(Register::Qps),
            cqs: read(Register::Cqs),
            srqs: read(Register::Srqs),
            keys: read(Register::Keys),
            address_handles: read(Register::AddressHandles),
            sources: read(Register::Sources),
            members: read(Register::Members),
            max_reads: read(Register::MaxReads),
            replay_records: read(Register::ReplayRecords),
            max_sges: read(Register::MaxSges),
            flow_slots: read(Register::FlowSlots),
            tid_entries: read(Register::TidEntries),
            steering_rules: read(Register::SteeringRules),
            ..rtl.config.clone()
        };
        rtl.ports.get_mut().clock = options.clock.cloned();
        Ok(rtl)
    }

    /// Lets the core's time catch up.
    fn pass_time(&mut self, host: &mut dyn Host, now: Time) {
        let ports = self.ports.get_mut();
        while ports.now < now {
            ports.pins.inputs.tick = (now - ports.now).min(u32::MAX.into());
            match self.doorbells.front() {
                Some(&(due, offset, value)) if due <= ports.now => {
                    access(ports, offset, Some(value), |ports| ports.cycle(Some(host)));
                    self.doorbells.pop_front();
                }
                _ => ports.cycle(Some(host)),
            }
        }
    }
}

/// Makes an access to the BAR, with `cycle` until it is taken.
fn access(ports: &mut Ports, offset: usize, value: Option<u32>, mut cycle: impl FnMut(&mut Ports)) {
    let inputs = &mut ports.pins.inputs;
    (inputs.bus_valid, inputs.bus_address) = (1, offset as u64);
    (inputs.bus_write, inputs.bus_data) = (value.is_some().into(), value.unwrap_or(0).into());
    while ports.pins.inputs.bus_valid != 0 {
        cycle(ports);
        ports.pins.inputs.bus_valid = (ports.pins.outputs.bus_ready == 0).into();
    }
}

impl Device for Rtl {
    fn config(&self) -> &Config {
        &self.config
    }

    fn reset(&mut self) {
        self.ports.get_mut().reset();
        while !DeviceStatus(self.read(Register::Status.offset())).contains(DeviceStatus::READY) {}
    }

    fn read(&self, offset: usize) -> u32 {
        let ports = &mut *self.ports.borrow_mut();
        access(ports, offset, None, |ports| ports.cycle(None));
        loop {
            ports.cycle(None);
            if ports.pins.outputs.reply_valid & ports.pins.inputs.reply_ready != 0 {
                return ports.pins.outputs.reply_data as u32;
            }
        }
    }

    fn write(&mut self, host: &mut dyn Host, now: Time, offset: usize, value: u32) {
        self.pass_time(host, now);
        let ports = self.ports.get_mut();
        if ports.has_pcie() && offset >= Config::DOORBELL_OFFSET {
            return self
                .doorbells
                .push_back((now + PCIE_ONE_WAY, offset, value));
        }
        access(ports, offset, Some(value), |ports| ports.cycle(Some(host)));
        ports.cycle(Some(host));
    }

    fn set_link(&mut self, host: &mut dyn Host, now: Time, up: bool) {
        self.ports.get_mut().pins.inputs.link_up = up.into();
        self.work(host, now);
    }

    fn receive(&mut self, host: &mut dyn Host, now: Time, frame: &[u8]) {
        if self.ports.get_mut().clock.is_some() {
            self.pass_time(host, now);
        }
        let rx = &mut self.ports.get_mut().rx;
        if rx.len() < RX_FRAMES && !frame.is_empty() {
            rx.push_back(frame.to_vec());
        }
    }

    fn work(&mut self, host: &mut dyn Host, now: Time) -> bool {
        self.pass_time(host, now);
        let ports = self.ports.get_mut();
        // The outputs lag by a cycle, so the core is idle only if it is so twice running.
        let mut idle = 0;
        for _ in 0..SPELL {
            ports.cycle(Some(host));
            idle = if ports.is_busy() { 0 } else { idle + 1 };
            if idle == 2 {
                return false;
            }
        }
        ports.pins.outputs.busy = 1;
        !ports.is_blocked()
    }

    fn step(&mut self, host: &mut dyn Host, now: Time) -> Step {
        if self.ports.get_mut().clock.is_some() {
            self.pass_time(host, now);
            return self
                .ports
                .get_mut()
                .tx
                .pop_front()
                .map_or(Step::Idle, Step::Transmit);
        }
        let is_due =
            self.ports.get_mut().is_busy() || self.next_alarm().is_some_and(|alarm| alarm <= now);
        if is_due && self.ports.get_mut().tx.is_empty() {
            self.work(host, now);
        }
        match self.ports.get_mut().tx.pop_front() {
            Some(frame) => Step::Transmit(frame),
            None if is_due => Step::Worked,
            None => Step::Idle,
        }
    }

    fn next_alarm(&self) -> Option<Time> {
        let Ports {
            pins, clock, now, ..
        } = &*self.ports.borrow();
        match clock {
            Some(_) => Some(now + 1),
            None => (pins.outputs.has_alarm != 0).then(|| now + pins.outputs.alarm),
        }
    }
}
