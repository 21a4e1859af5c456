// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Moving bytes between the core's ports and a host and a wire, a cycle at a time.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::Arc;

use riptide_model::{Frame, Host, Time};

use crate::pcie::{Access, Pcie};
use crate::pins::Pins;
use crate::Clock;

/// The frames that may wait to be taken before the transmit port stalls.
const TX_FRAMES: usize = 4;

/// A read whose data is yet to be given.
struct Read {
    tag: u64,
    data: Vec<u8>,
    given: usize,
    failed: bool,
    /// The time from which it may be.
    due: Time,
}

pub struct Ports {
    pub pins: Pins,
    pub rx: VecDeque<Frame>,
    pub tx: VecDeque<Frame>,
    /// The core's time.
    pub now: Time,
    pub clock: Option<Arc<Clock>>,
    cycles: u64,
    /// With this, ports stall and reads are answered at random.
    chaos: Option<fastrand::Rng>,
    /// In sixteenths, the chance that each port stalls. It changes now and then.
    stalls: [u8; 7],
    rx_given: usize,
    leaving: Frame,
    writing: Vec<u8>,
    reads: VecDeque<Read>,
    pcie: Pcie,
}

impl Ports {
    pub fn new(pins: Pins, chaos: Option<u64>) -> Self {
        Self {
            pins,
            rx: VecDeque::new(),
            tx: VecDeque::new(),
            now: 0,
            clock: None,
            cycles: 0,
            chaos: chaos.map(fastrand::Rng::with_seed),
            stalls: [0; 7],
            rx_given: 0,
            leaving: Vec::new(),
            writing: Vec::new(),
            reads: VecDeque::new(),
            pcie: Pcie::default(),
        }
    }

    /// Resets the core, and forgets what was on its way.
    pub fn reset(&mut self) {
        let inputs = &mut self.pins.inputs;
        (inputs.rst, inputs.rx_valid, inputs.completion_valid) = (1, 0, 0);
        (0..3).for_each(|_| self.pins.cycle());
        self.pins.inputs.rst = 0;
        (
            self.rx_given,
            self.rx,
            self.leaving,
            self.writing,
            self.reads,
            self.pcie,
        ) = Default::default();
    }

    pub fn is_busy(&self) -> bool {
        self.pins.outputs.busy != 0 || !self.rx.is_empty()
    }

    /// Whether the transmit port stalls until a frame is taken.
    pub fn is_blocked(&self) -> bool {
        self.tx.len() >= TX_FRAMES
    }

    pub fn has_pcie(&self) -> bool {
        self.clock
            .as_ref()
            .is_some_and(|clock| clock.has_pcie.load(Ordering::Relaxed))
    }

    /// Whether each port moves in this cycle.
    fn draw(&mut self) -> [bool; 7] {
        let Some(random) = &mut self.chaos else {
            return [true; 7];
        };
        if self.cycles % 512 == 0 {
            self.stalls = [(); 7].map(|()| [0, 0, 4, 8, 15][random.usize(..5)]);
        }
        self.stalls.map(|chance| random.u8(..16) >= chance)
    }

    fn give_completion(&mut self) {
        let index = self
            .chaos
            .as_mut()
            .map_or(0, |random| random.usize(..self.reads.len()));
        let (read, inputs) = (&mut self.reads[index], &mut self.pins.inputs);
        let beat = &read.data[read.given..read.data.len().min(read.given + self.pins.width)];
        inputs.completion_data.0[..beat.len()].copy_from_slice(beat);
        (
            inputs.completion_valid,
            inputs.completion_tag,
            inputs.completion_failed,
        ) = (1, read.tag, read.failed.into());
        (inputs.completion_offset, inputs.completion_bytes) =
            (read.given as u64, beat.len() as u64);
        read.given += beat.len();
        inputs.completion_last = (read.given == read.data.len()).into();
        if inputs.completion_last != 0 {
            self.reads.remove(index);
        }
    }

    fn offer_beat(&mut self) {
        let (Some(frame), inputs) = (self.rx.front(), &mut self.pins.inputs) else {
            return;
        };
        let beat = &frame[self.rx_given..frame.len().min(self.rx_given + self.pins.width)];
        inputs.rx_data.0[..beat.len()].copy_from_slice(beat);
        self.rx_given += beat.len();
        (inputs.rx_valid, inputs.rx_bytes, inputs.rx_last) =
            (1, beat.len() as u64, (self.rx_given == frame.len()).into());
    }

    fn take_access(&mut self, host: &mut dyn Host) {
        let outputs = &self.pins.outputs;
        let (address, length) = (outputs.dma_address, outputs.dma_length as usize);
        let access = if outputs.dma_write == 0 {
            Access::Read {
                tag: outputs.dma_tag,
                length,
            }
        } else {
            self.writing.extend(&outputs.dma_data.0[..self.pins.width]);
            if outputs.dma_last == 0 {
                return;
            }
            self.writing.truncate(length);
            Access::Write(std::mem::take(&mut self.writing))
        };
        if self.has_pcie() {
            self.pcie.send(self.now, address, access);
        } else {
            self.carry_out(host, address, access, 0);
        }
    }

    /// A read's last beat is given no sooner than `ends`.
    fn carry_out(&mut self, host: &mut dyn Host, address: u64, access: Access, ends: Time) {
        match access {
            // A write is posted, so the core never hears that one has failed.
            Access::Write(data) => drop(host.write(address, &data)),
            Access::Read { tag, length } => {
                let mut data = vec![0; length];
                let failed = host.read(address, &mut data).is_err();
                let period = self.clock.as_ref().map_or(0, |clock| clock.period);
                let due =
                    ends.saturating_sub(period * (length.div_ceil(self.pins.width) as Time - 1));
                self.reads.push_back(Read {
                    tag,
                    data,
                    given: 0,
                    failed,
                    due,
                });
            }
        }
    }

    fn note_moments(&self) {
        let (
            Some(clock),
            Pins {
                inputs, outputs, ..
            },
        ) = (&self.clock, &self.pins)
        else {
            return;
        };
        for (moment, is_now) in [
            (
                &clock.written,
                inputs.bus_valid & inputs.bus_write & outputs.bus_ready != 0,
            ),
            (&clock.fabric_ended, outputs.fabric_ends != 0),
            (
                &clock.wire_began,
                inputs.tx_ready & outputs.tx_valid != 0 && self.leaving.is_empty(),
            ),
            (
                &clock.wire_arrived,
                inputs.rx_valid & outputs.rx_ready != 0 && self.rx_given <= self.pins.width,
            ),
            (
                &clock.stored,
                inputs.dma_ready & outputs.dma_valid & outputs.dma_write != 0,
            ),
        ] {
            if is_now {
                moment.store(self.cycles, Ordering::Relaxed);
            }
        }
    }

    /// Runs a cycle. Without a host, DMA and interrupts stall.
    pub fn cycle(&mut self, host: Option<&mut dyn Host>) {
        let [reply, dma, completion, interrupt, rx, tx, fabric] = self.draw();
        self.pins.inputs.fabric_stalls = (!fabric).into();
        self.pins.inputs.completion_valid = 0;
        if completion && self.reads.front().is_some_and(|read| read.due <= self.now) {
            self.give_completion();
        }
        if rx && self.pins.inputs.rx_valid == 0 {
            self.offer_beat();
        }
        let (dma, interrupt, tx) = (
            dma && host.is_some() && self.pcie.has_room(self.now),
            interrupt && host.is_some(),
            tx && !self.is_blocked(),
        );
        let inputs = &mut self.pins.inputs;
        [
            inputs.reply_ready,
            inputs.dma_ready,
            inputs.interrupt_ready,
            inputs.tx_ready,
        ] = [reply, dma, interrupt, tx].map(u64::from);

        inputs.tick = self
            .clock
            .as_ref()
            .map_or(inputs.tick, |clock| clock.period);
        self.now += inputs.tick;
        self.pins.cycle();
        self.cycles += 1;
        self.note_moments();

        let Pins {
            inputs, outputs, ..
        } = &mut self.pins;
        inputs.tick = 0;
        if inputs.rx_valid & outputs.rx_ready != 0 {
            inputs.rx_valid = 0;
            if inputs.rx_last != 0 {
                self.rx.pop_front();
                self.rx_given = 0;
            }
        }
        if tx && outputs.tx_valid != 0 {
            self.leaving
                .extend(&outputs.tx_data.0[..outputs.tx_bytes as usize]);
            if outputs.tx_last != 0 {
                self.tx.push_back(std::mem::take(&mut self.leaving));
            }
        }
        let Some(host) = host else { return };
        if interrupt && outputs.interrupt_valid != 0 {
            host.interrupt(outputs.interrupt_vector as u16);
        }
        if dma && outputs.dma_valid != 0 {
            self.take_access(host);
        }
        while let Some(transfer) = self.pcie.arrival(self.now) {
            self.carry_out(host, transfer.address, transfer.access, transfer.ends);
        }
    }
}
