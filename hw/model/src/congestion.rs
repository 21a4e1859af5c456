// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Congestion control: ECN marks are answered with CNPs, and CNPs slow their QP by DCQCN.
//!
//! The algorithm is that of Zhu et al., "Congestion Control for Large-Scale RDMA Deployments"
//! (SIGCOMM 2015). Its timers are caught up with when the QP sends, so an idle QP costs nothing.

use riptide_abi::counter::Counter;
use riptide_abi::tunable::Tunable;
use riptide_abi::work::Path;

use crate::engine::Engine;
use crate::packet::{Headers, Opcode, Operation, CNP_PAYLOAD};
use crate::qp::Qp;
use crate::Time;

/// The ECN field of a traffic class, and two of its values.
const ECN: u8 = 0b11;
const CAPABLE: u8 = 0b10;
const MARKED: u8 = 0b11;

/// 1, in alpha's fixed point.
const ONE: u64 = 1 << 20;

/// After this many periods without a packet, a QP starts afresh at the link's speed.
const MAX_IDLE_PERIODS: u64 = 1024;

/// What a frame takes on the wire beyond its bytes: FCS, preamble and gap.
const FRAMING: u64 = 24;

/// The state of a QP that has been slowed. Rates are in Mb/s.
#[derive(Clone, Copy)]
struct Rate {
    current: u64,
    target: u64,
    /// The estimate of how often there is congestion.
    alpha: u64,
    period_start: Time,
    bytes: u64,
    /// The steps since the last CNP, by time and by data.
    time_steps: u32,
    data_steps: u32,
    next_send: Time,
}

#[derive(Default)]
pub(crate) struct Congestion {
    rate: Option<Rate>,
    next_cnp: Time,
}

impl Rate {
    fn step_up(&mut self, engine: &Engine<'_>) {
        let fast = engine.tunable(Tunable::FastSteps);
        let increase = match (self.time_steps > fast, self.data_steps > fast) {
            (false, false) => 0,
            (true, true) => engine.tunable(Tunable::HyperIncrease),
            _ => engine.tunable(Tunable::AdditiveIncrease),
        };
        self.target =
            (self.target + u64::from(increase)).min(engine.shared.config.link_speed.into());
        self.current = (self.current + self.target).div_ceil(2);
    }

    /// Applies the periods that have passed. Gives `None` once there is nothing left to remember.
    fn catch_up(mut self, engine: &Engine<'_>) -> Option<Self> {
        let period = Time::from(engine.tunable(Tunable::RecoveryPeriod)) * 1000;
        let periods = Some((engine.now - self.period_start) / period)
            .filter(|&periods| periods <= MAX_IDLE_PERIODS)?;
        for _ in 0..periods {
            self.alpha -= self.alpha.div_ceil(1 << engine.tunable(Tunable::GainShift));
            self.time_steps = self.time_steps.saturating_add(1);
            self.step_up(engine);
        }
        self.period_start += periods * period;
        let is_slowed = self.alpha > 0 || self.current < engine.shared.config.link_speed.into();
        (is_slowed && engine.is_on(Tunable::CongestionControl)).then_some(self)
    }
}

impl Congestion {
    /// When the QP may next send, if that is not yet.
    pub(crate) fn waits_until(&self, now: Time) -> Option<Time> {
        self.rate
            .map(|rate| rate.next_send)
            .filter(|&time| time > now)
    }

    /// Notes a frame of `length` bytes, and puts the next one off accordingly.
    pub(crate) fn charge(&mut self, engine: &Engine<'_>, length: u64) {
        self.rate = self.rate.and_then(|rate| rate.catch_up(engine));
        let Some(rate) = &mut self.rate else { return };
        let duration = (length + FRAMING) * 8000 / rate.current;
        // A QP that had to wait for the wire keeps up to a frame's worth of that time.
        rate.next_send = rate.next_send.max(engine.now.saturating_sub(duration)) + duration;
        rate.bytes += length;
        if rate.bytes >= u64::from(engine.tunable(Tunable::RecoveryKib)) << 10 {
            (rate.bytes, rate.data_steps) = (0, rate.data_steps.saturating_add(1));
            rate.step_up(engine);
        }
    }

    pub(crate) fn receive_cnp(&mut self, engine: &mut Engine<'_>) {
        if !engine.is_on(Tunable::CongestionControl) {
            return engine.count(Counter::CnpsIgnored);
        }
        engine.count(Counter::CnpsHandled);
        let link_speed = engine.shared.config.link_speed.into();
        let (current, alpha, next_send) = match self.rate.and_then(|rate| rate.catch_up(engine)) {
            Some(rate) => (rate.current, rate.alpha, rate.next_send),
            None => (link_speed, ONE, engine.now),
        };
        let least = u64::from(engine.tunable(Tunable::MinRate)).min(link_speed);
        self.rate = Some(Rate {
            current: (current - current * alpha / (2 * ONE)).max(least),
            target: current.max(least),
            alpha: alpha + ((ONE - alpha) >> engine.tunable(Tunable::GainShift)),
            period_start: engine.now,
            bytes: 0,
            time_steps: 0,
            data_steps: 0,
            next_send,
        });
    }
}

impl Qp {
    /// The path of a connected QP's packet that has `payload` bytes.
    pub(crate) fn path_for(&self, engine: &Engine<'_>, payload: usize) -> Path {
        let path = self.attributes.path;
        if payload == 0 || !engine.is_on(Tunable::CongestionControl) {
            return path;
        }
        Path {
            traffic_class: path.traffic_class & !ECN | CAPABLE,
            ..path
        }
    }

    /// Answers a congestion mark, if a packet with this traffic class has one.
    pub(crate) fn notice_congestion(&mut self, engine: &mut Engine<'_>, traffic_class: u8) {
        if traffic_class & ECN != MARKED {
            return;
        }
        engine.count(Counter::EcnMarks);
        if !engine.is_on(Tunable::CongestionControl) || engine.now < self.congestion.next_cnp {
            return;
        }
        engine.count(Counter::CnpsSent);
        self.congestion.next_cnp =
            engine.now + Time::from(engine.tunable(Tunable::CnpInterval)) * 1000;
        let path = Path {
            traffic_class: (engine.tunable(Tunable::CnpDscp) as u8) << 2,
            ..self.attributes.path
        };
        let headers = Headers::new(
            Opcode::rc(Operation::Cnp, true, true),
            self.attributes.remote_qp,
            0,
        );
        engine.send_zeros(self.credentials.qp, &path, &headers, CNP_PAYLOAD);
    }
}
