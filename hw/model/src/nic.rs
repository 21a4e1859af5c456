// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The NIC's pins.

use riptide_abi::counter::Counter;
use riptide_abi::event::EventKind;
use riptide_abi::register::Register;

use crate::command::CommandRing;
use crate::egress::Outgoing;
use crate::engine::{Engine, Shared};
use crate::schedule::Qps;
use crate::{doorbell, ingress, packet, registers, Config, Device, Host, Step, Time};

/// One NIC, with its link down.
pub struct Nic {
    commands: CommandRing,
    qps: Qps,
    shared: Shared,
}

impl Nic {
    /// A NIC that has just been reset.
    pub fn new(config: Config) -> Self {
        Self {
            commands: CommandRing::default(),
            qps: Qps::new(config.qps),
            shared: Shared::new(config),
        }
    }
}

impl Device for Nic {
    fn config(&self) -> &Config {
        &self.shared.config
    }

    fn reset(&mut self) {
        let link_up = self.shared.port.link_up;
        *self = Self::new(self.shared.config.clone());
        self.shared.port.link_up = link_up;
    }

    fn read(&self, offset: usize) -> u32 {
        if offset % 4 == 0 {
            registers::read(&self.shared, offset)
        } else {
            0
        }
    }

    fn write(&mut self, host: &mut dyn Host, now: Time, offset: usize, value: u32) {
        if offset == Register::Reset.offset() && value & 1 != 0 {
            return self.reset();
        }
        if offset % 4 != 0 || self.shared.fatal {
            return;
        }
        let engine = &mut Engine {
            shared: &mut self.shared,
            host,
            now,
        };
        match offset.checked_sub(Config::DOORBELL_OFFSET) {
            Some(offset) => doorbell::ring(&mut self.qps, engine, offset, value),
            None => registers::write(&mut self.commands, &mut self.qps, engine, offset, value),
        }
    }

    fn set_link(&mut self, host: &mut dyn Host, now: Time, up: bool) {
        if std::mem::replace(&mut self.shared.port.link_up, up) != up && !self.shared.fatal {
            Engine {
                shared: &mut self.shared,
                host,
                now,
            }
            .raise(EventKind::Link, 0);
        }
    }

    fn receive(&mut self, host: &mut dyn Host, now: Time, frame: &[u8]) {
        if self.shared.port.is_open() && !self.shared.fatal {
            let engine = &mut Engine {
                shared: &mut self.shared,
                host,
                now,
            };
            engine.run_pauses();
            if engine.receive_pause(frame) {
                return;
            }
            if !engine.has_buffer_for(frame) {
                return engine.count(Counter::DropBufferFull);
            }
            if let Err(cause) = ingress::deliver(&mut self.qps, engine, frame, true) {
                engine.count(cause);
            }
            engine.buffer_frame(frame.len());
        }
    }

    fn step(&mut self, host: &mut dyn Host, now: Time) -> Step {
        if self.shared.fatal {
            return Step::Idle;
        }
        let engine = &mut Engine {
            shared: &mut self.shared,
            host,
            now,
        };
        self.qps.run_timers(engine);
        engine.run_pauses();
        let pop = |engine: &mut Engine<'_>| engine.shared.egress.pop(&engine.shared.pause, now);
        let waiting = pop(engine);
        if waiting.is_none() && !self.qps.take_turn(engine) {
            return Step::Idle;
        }
        let Some(Outgoing {
            mut frame,
            to_wire,
            to_self,
        }) = waiting.or_else(|| pop(engine))
        else {
            return Step::Worked;
        };
        if to_self {
            if let Err(cause) = ingress::deliver(&mut self.qps, engine, &frame, false) {
                engine.count(cause);
            }
        }
        if to_wire && engine.shared.port.is_open() {
            packet::pad(&mut frame);
            return Step::Transmit(frame);
        }
        if to_wire {
            engine.count(Counter::TxDropped);
        }
        Step::Worked
    }

    fn next_alarm(&self) -> Option<Time> {
        self.qps
            .next_alarm()
            .into_iter()
            .chain(self.shared.pause.next_alarm())
            .min()
            .filter(|_| !self.shared.fatal)
    }
}
