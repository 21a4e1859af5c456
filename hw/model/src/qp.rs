// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! A queue pair's context and its changes of state.

use riptide_abi::command::{
    CreateQp, ModifyQp, Outcome, QpAttributes, QpFlags, QpState, Reply, NO_SRQ,
};
use riptide_abi::completion::{Completion, CompletionOpcode, Status};
use riptide_abi::doorbell::DoorbellKind;
use riptide_abi::event::EventKind;
use riptide_abi::memory::Ring;
use riptide_abi::register::Capabilities;
use riptide_abi::tunable::Tunable;
use riptide_abi::work::{Service, RECEIVE_SLOT_SIZES, SEND_SLOT_SIZES};

use crate::congestion::Congestion;
use crate::egress::UNPAUSED;
use crate::engine::Engine;
use crate::flow::Lease;
use crate::keys::Credentials;
use crate::packet::MASK_24;
use crate::pages::HostRing;
use crate::receive::Receives;
use crate::requester::Requester;
use crate::responder::Responder;
use crate::selective::Selective;
use crate::stream::Stream;
use crate::Time;

/// The NIC's side of a send or receive ring.
pub(crate) struct WorkRing {
    pub(crate) ring: HostRing,
    posted: u16,
    taken: u16,
}

impl WorkRing {
    fn new(
        engine: &mut Engine<'_>,
        ring: Ring,
        slot_sizes: std::ops::RangeInclusive<u32>,
    ) -> Option<Self> {
        let max = engine.shared.config.max_work_entries;
        let ring = engine
            .shared
            .page_cache
            .load_ring(ring, max, slot_sizes, 0)?;
        ring.entries.is_power_of_two().then_some(Self {
            ring,
            posted: 0,
            taken: 0,
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.posted == self.taken
    }

    /// Takes a doorbell's count, if it is possible.
    fn post(&mut self, count: u16) -> bool {
        let available = |posted: u16| u32::from(posted.wrapping_sub(self.taken));
        let possible = (available(self.posted)..=self.ring.entries).contains(&available(count));
        if possible {
            self.posted = count;
        }
        possible
    }

    /// Takes the next posted request, and gives its free-running index.
    pub(crate) fn take(&mut self) -> Option<u16> {
        let index = Some(self.taken).filter(|_| !self.is_empty())?;
        self.taken = index.wrapping_add(1);
        Some(index)
    }

    fn reset(&mut self) {
        (self.posted, self.taken) = (0, 0);
    }
}

pub(crate) struct Qp {
    pub(crate) credentials: Credentials,
    pub(crate) context: u32,
    pub(crate) service: Service,
    pub(crate) state: QpState,
    pub(crate) attributes: QpAttributes,
    pub(crate) sends: WorkRing,
    pub(crate) receives: Receives,
    pub(crate) requester: Requester,
    pub(crate) responder: Responder,
    pub(crate) selective: Selective,
    pub(crate) congestion: Congestion,
    pub(crate) lease: Option<Box<Lease>>,
    /// What has taken the place of its send ring, until a reset.
    pub(crate) stream: Option<Box<Stream>>,
    /// When it may next ask for a flow slot.
    pub(crate) next_miss: Time,
    /// The egress class of its latest frame. While that is paused, it gets no turn.
    pub(crate) class: usize,
    send_cq: u32,
    receive_cq: u32,
    /// A completion was lost, so the QP must fail.
    cq_failed: bool,
    notify_drained: bool,
    /// Whether `LastReceive` was raised for this spell in the error state.
    last_receive_reported: bool,
    /// Whether the responder has the next turn, if both sides want it.
    responder_first: bool,
}

impl Qp {
    pub(crate) fn new(engine: &mut Engine<'_>, command: CreateQp) -> Option<Self> {
        let CreateQp {
            number,
            context,
            domain,
            send_cq,
            receive_cq,
            ..
        } = command;
        let has_ethernet = engine
            .shared
            .config
            .capabilities
            .contains(Capabilities::ETHERNET);
        let service = Service::from_raw(command.service)
            .filter(|&service| service != Service::Ethernet || has_ethernet)?;
        engine
            .shared
            .cqs
            .get(send_cq)
            .and(engine.shared.cqs.get(receive_cq))?;
        let receives = match command.srq {
            NO_SRQ => Receives::Own(WorkRing::new(
                engine,
                command.receive_ring,
                RECEIVE_SLOT_SIZES,
            )?),
            srq => engine.shared.srqs.get(srq).map(|_| Receives::Shared(srq))?,
        };
        let privileged = command.flags.contains(QpFlags::PRIVILEGED);
        Some(Self {
            credentials: Credentials {
                qp: number,
                domain,
                privileged,
            },
            context,
            service,
            state: QpState::Reset,
            attributes: QpAttributes::default(),
            sends: WorkRing::new(engine, command.send_ring, SEND_SLOT_SIZES)?,
            receives,
            requester: Requester::default(),
            responder: Responder::default(),
            selective: Selective::default(),
            congestion: Congestion::default(),
            lease: None,
            stream: None,
            next_miss: 0,
            class: UNPAUSED,
            send_cq,
            receive_cq,
            cq_failed: false,
            notify_drained: false,
            last_receive_reported: false,
            responder_first: false,
        })
    }

    pub(crate) fn mtu(&self) -> u32 {
        1 << self.attributes.mtu_shift
    }

    pub(crate) fn is_receiving(&self) -> bool {
        (QpState::ReadyToReceive..=QpState::SendError).contains(&self.state)
    }

    /// Takes a doorbell's count, if it is possible.
    pub(crate) fn post(&mut self, kind: DoorbellKind, count: u16) -> bool {
        self.state != QpState::Reset
            && match (kind, &mut self.receives) {
                (DoorbellKind::Send, _) => self.stream.is_none() && self.sends.post(count),
                (_, Receives::Own(ring)) => ring.post(count),
                (_, Receives::Shared(_)) => false,
            }
    }

    pub(crate) fn modify(
        &mut self,
        engine: &mut Engine<'_>,
        command: ModifyQp,
    ) -> Result<(), Outcome> {
        let to = QpState::from_raw(command.to).ok_or(Outcome::Invalid)?;
        match to {
            QpState::Reset => self.reset(engine),
            QpState::Error => self.state = to,
            _ if command.from != self.state as u8 => return Err(Outcome::WrongState),
            _ if self.state == QpState::Error => return Err(Outcome::WrongState),
            _ => {
                self.load(engine, command.attributes, to)?;
                if to != self.state {
                    self.notify_drained = to == QpState::SendDrain && command.notify_drained != 0;
                }
                self.state = to;
            }
        }
        Ok(())
    }

    fn load(
        &mut self,
        engine: &mut Engine<'_>,
        new: QpAttributes,
        to: QpState,
    ) -> Result<(), Outcome> {
        let config = &engine.shared.config;
        let is_connected = matches!(self.service, Service::Rc | Service::Uc);
        let keeps_mtu =
            self.state < QpState::ReadyToReceive || new.mtu_shift == self.attributes.mtu_shift;
        let has_mtu = (8..=12).contains(&new.mtu_shift) || !is_connected && new.mtu_shift == 0;
        if to >= QpState::ReadyToReceive && !(has_mtu && keeps_mtu)
            || new.timeout.max(new.rnr_timer) > 31
            || new.retries.max(new.rnr_retries) > 7
            || u32::from(new.requester_reads.max(new.responder_reads)) > config.max_reads
            || new.remote_qp.max(new.send_psn).max(new.receive_psn) > MASK_24
        {
            return Err(Outcome::Invalid);
        }
        let others = engine.shared.replay_records - u32::from(self.attributes.responder_reads);
        let claimed = others + u32::from(new.responder_reads);
        if claimed > config.replay_records {
            return Err(Outcome::Exhausted);
        }
        engine.shared.replay_records = claimed;
        self.attributes = new;
        if self.state < QpState::ReadyToReceive {
            self.responder = Responder::new(new.receive_psn);
            self.selective = Selective::new(
                self.service == Service::Rc && engine.is_on(Tunable::SelectiveRepeat),
            );
        }
        if self.state < QpState::ReadyToSend {
            self.requester = Requester::new(new.send_psn);
        }
        Ok(())
    }

    pub(crate) fn query(&self, reply: &mut Reply) {
        reply.state = self.state as u8;
        reply.draining = (self.state == QpState::SendDrain && !self.requester.is_drained()).into();
        reply.send_psn = self.requester.next_new_psn();
        reply.receive_psn = self.responder.expected_psn();
    }

    pub(crate) fn reset(&mut self, engine: &mut Engine<'_>) {
        // An SRQ outlives the QP, and only a completion gives it its slot back.
        if matches!(self.receives, Receives::Shared(_)) {
            self.flush_held_receive(engine);
        }
        engine.shared.replay_records -= u32::from(self.attributes.responder_reads);
        self.state = QpState::Reset;
        self.attributes = QpAttributes::default();
        self.requester = Requester::default();
        self.responder = Responder::default();
        self.congestion = Congestion::default();
        self.end_lease(engine);
        self.sends.reset();
        self.stream = None;
        if let Receives::Own(ring) = &mut self.receives {
            ring.reset();
        }
        (
            self.cq_failed,
            self.notify_drained,
            self.last_receive_reported,
        ) = (false, false, false);
    }

    /// Goes to the error state, and says why if no completion does.
    pub(crate) fn fail(&mut self, engine: &mut Engine<'_>, event: Option<EventKind>) {
        self.state = QpState::Error;
        if let Some(kind) = event {
            engine.raise(kind, self.credentials.qp);
        }
    }

    /// Draws the consequences of the QP's state. Follows everything that happens to a QP.
    pub(crate) fn settle(&mut self, engine: &mut Engine<'_>) {
        // These completions can overflow a CQ too.
        if self.state == QpState::SendError {
            self.flush_sends(engine);
        }
        if self.cq_failed && self.state != QpState::Error {
            self.fail(engine, Some(EventKind::QpFatal));
        }
        if self.state == QpState::Error {
            self.flush_sends(engine);
            self.end_lease(engine);
            self.flush_receives(engine);
        }
        self.chase_gaps(engine);
        self.leave_stream_port(engine);
        if self.state == QpState::SendDrain
            && self.requester.is_drained()
            && std::mem::take(&mut self.notify_drained)
        {
            engine.raise(EventKind::SendDrained, self.credentials.qp);
        }
    }

    fn flush_receives(&mut self, engine: &mut Engine<'_>) {
        self.flush_held_receive(engine);
        while let Receives::Own(ring) = &mut self.receives {
            let Some(index) = ring.take() else { return };
            self.fail_receive(engine, index, Status::Flushed);
        }
        if !std::mem::replace(&mut self.last_receive_reported, true) {
            engine.raise(EventKind::LastReceive, self.credentials.qp);
        }
    }

    pub(crate) fn fail_receive(&mut self, engine: &mut Engine<'_>, index: u16, status: Status) {
        let opcode = CompletionOpcode::Receive as u8;
        self.complete(
            engine,
            Completion {
                index,
                opcode,
                status: status as u8,
                ..Default::default()
            },
            false,
        );
    }

    pub(crate) fn complete(
        &mut self,
        engine: &mut Engine<'_>,
        completion: Completion,
        solicited: bool,
    ) {
        let cq = if completion.is_receive() {
            self.receive_cq
        } else {
            self.send_cq
        };
        let completion = Completion {
            qp: self.credentials.qp,
            ..completion
        };
        self.cq_failed |= engine.complete(cq, completion, solicited).is_err();
    }

    fn can_respond(&self) -> bool {
        self.is_receiving() && self.responder.has_responses()
    }

    /// Whether a turn would get anything done.
    pub(crate) fn has_work(&self, now: Time) -> bool {
        self.congestion.waits_until(now).is_none() && (self.can_respond() || self.can_request())
    }

    /// When time alone next gives it something to do.
    pub(crate) fn deadline(&self, now: Time) -> Option<Time> {
        [
            self.requester.deadline(),
            self.gap_deadline(),
            self.stream.as_ref().and_then(|stream| stream.next_frame),
            self.congestion.waits_until(now),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Sends at most one packet.
    pub(crate) fn take_turn(&mut self, engine: &mut Engine<'_>) {
        let can_request = self.can_request();
        engine.shared.egress.latest = None;
        self.responder_first = !self.responder_first;
        if self.can_respond() && (self.responder_first || !can_request) {
            self.send_response(engine);
        } else if can_request {
            self.send_request(engine);
        }
        if let Some((class, length)) = engine.shared.egress.latest {
            self.class = class;
            self.congestion.charge(engine, length as u64);
        }
    }
}
