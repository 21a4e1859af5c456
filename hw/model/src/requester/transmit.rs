// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Cutting requests into packets.

use std::ops::Range;

use riptide_abi::command::QpState;
use riptide_abi::completion::Status;
use riptide_abi::counter::Counter;
use riptide_abi::work::{SendFlags, SendOpcode, Service, Sge};

use super::fetch::{Data, Detail, Request};
use super::{barrier, Timer, Work};
use crate::config::{MAX_WINDOW_BYTES, MAX_WINDOW_PACKETS};
use crate::engine::Engine;
use crate::keys::Refused;
use crate::packet::{packet_count, Again, Extra, FlowHeader, Headers, Opcode, Operation};
use crate::qp::Qp;
use crate::stream::STREAM_WINDOW;

/// Within a long message, every this many packets ask for an ACK, so that the window moves on.
const ACK_INTERVAL: u64 = 16;

/// The same for a stream, whose window is smaller.
const STREAM_ACK_INTERVAL: u64 = 4;

/// A Q_Key with this bit stands for the QP's own.
const OWN_QKEY: u32 = 1 << 31;

/// A long READ goes out as several requests, up to this many for half a window. That bounds what a
/// responder sends in vain behind a lost packet, and keeps PSNs unambiguous.
const READS_PER_HALF_WINDOW: u8 = 8;

fn operation(opcode: SendOpcode) -> (Operation, Extra) {
    match opcode {
        SendOpcode::Write => (Operation::Write, Extra::Nothing),
        SendOpcode::WriteImmediate => (Operation::Write, Extra::Immediate),
        SendOpcode::SendImmediate => (Operation::Send, Extra::Immediate),
        SendOpcode::SendInvalidate => (Operation::Send, Extra::Invalidate),
        SendOpcode::Read => (Operation::Read, Extra::Nothing),
        SendOpcode::CompareSwap => (Operation::CompareSwap, Extra::Nothing),
        SendOpcode::FetchAdd => (Operation::FetchAdd, Extra::Nothing),
        SendOpcode::Flush => (Operation::Flush, Extra::Nothing),
        SendOpcode::AtomicWrite => (Operation::AtomicWrite, Extra::Nothing),
        _ => (Operation::Send, Extra::Nothing),
    }
}

impl Qp {
    /// The most packets that may be unacknowledged.
    fn window(&self) -> u64 {
        let bytes = if self.stream.is_some() {
            STREAM_WINDOW
        } else {
            MAX_WINDOW_BYTES
        };
        MAX_WINDOW_PACKETS.min(bytes / self.mtu()).into()
    }

    /// Whether [`send_request`](Self::send_request) would get anything done.
    pub(crate) fn can_request(&self) -> bool {
        let requester = &self.requester;
        if !matches!(self.state, QpState::ReadyToSend | QpState::SendDrain)
            || matches!(requester.timer, Timer::Rnr(_))
        {
            return false;
        }
        if !requester.repairs.is_empty() {
            return true;
        }
        if requester.next < requester.assigned {
            return self.can_transmit();
        }
        let may_begin = self.state == QpState::ReadyToSend
            && requester
                .works
                .back()
                .is_none_or(|work| work.request.failure.is_none());
        may_begin
            && requester
                .staged
                .as_ref()
                .map_or(self.can_fetch(), |request| self.may_pass(request))
    }

    fn can_transmit(&self) -> bool {
        let requester = &self.requester;
        requester.work_of(requester.next).is_some_and(|work| {
            let reads = usize::from(self.attributes.requester_reads).max(1);
            work.request.failure.is_none()
                && work.request_end(requester.next) - requester.unacknowledged <= self.window()
                && (!work.request.has_response() || requester.reads.len() < reads)
        })
    }

    /// Whether the requests ahead of `request` let it begin.
    fn may_pass(&self, request: &Request) -> bool {
        if request.opcode == SendOpcode::Invalidate {
            // An earlier request may yet need the key, to be sent again.
            return self.requester.is_drained();
        }
        !request.header.flags.contains(SendFlags::FENCE) || self.requester.reads.is_empty()
    }

    /// Begins the next request if all before it were sent, and sends at most one packet.
    pub(crate) fn send_request(&mut self, engine: &mut Engine<'_>) {
        if self.requester.repairs.is_empty() {
            if self.requester.next == self.requester.assigned {
                self.admit(engine);
            }
            if self.can_transmit() {
                self.transmit(engine);
            }
        } else {
            self.send_repair(engine);
        }
        self.retire(engine);
    }

    fn admit(&mut self, engine: &mut Engine<'_>) {
        let Some(mut request) = self.requester.staged.take().or_else(|| self.fetch(engine)) else {
            return;
        };
        if !self.may_pass(&request) {
            self.requester.staged = Some(request);
            return;
        }
        request.failure = request
            .failure
            .or_else(|| self.begin(engine, &request).err());
        let packets = match self.service {
            _ if request.failure.is_some() || request.is_local() => 0,
            Service::Rc | Service::Uc if request.opcode.has_data() => {
                packet_count(request.header.length, self.mtu())
            }
            _ => 1,
        };
        let span = match request.opcode {
            SendOpcode::Read => {
                self.window()
                    / 2
                    / u64::from(
                        self.attributes
                            .requester_reads
                            .clamp(1, READS_PER_HALF_WINDOW),
                    )
            }
            _ => 1,
        };
        let (mtu, first) = (self.mtu(), self.requester.assigned);
        let end = first + u64::from(packets);
        let barrier = barrier::extend(&mut self.requester.run, &request, first..end, mtu);
        self.requester.assigned = end;
        self.requester.works.push_back(Work {
            request,
            first,
            end,
            span,
            barrier,
        });
    }

    /// Sends the packet that stands for `packets`. Gives `false` if that made its request fail.
    pub(super) fn send_packets(
        &mut self,
        engine: &mut Engine<'_>,
        packets: Range<u64>,
        ack_request: bool,
        again: Again,
    ) -> bool {
        let position = self.requester.position_of(packets.start);
        let is_sent = self
            .send_piece(
                engine,
                &self.requester.works[position],
                packets,
                ack_request,
                again,
            )
            .is_ok();
        if !is_sent {
            self.requester.works[position].request.failure = Some(Status::LocalProtection);
        }
        is_sent
    }

    fn transmit(&mut self, engine: &mut Engine<'_>) {
        let sequence = self.requester.next;
        let Some(work) = self.requester.work_of(sequence) else {
            return;
        };
        let (has_response, end) = (work.request.has_response(), work.request_end(sequence));
        let interval = if self.stream.is_some() {
            STREAM_ACK_INTERVAL
        } else {
            ACK_INTERVAL
        };
        let ack_request = self.service == Service::Rc
            && (has_response || end == work.end || sequence % interval == 0);
        let is_new = sequence >= self.requester.sent;
        if !self.send_packets(
            engine,
            sequence..end,
            ack_request,
            if is_new { Again::No } else { Again::Rewind },
        ) {
            return;
        }

        let requester = &mut self.requester;
        if !is_new {
            engine.count(Counter::Retransmissions);
        }
        requester.next = end;
        requester.sent = requester.sent.max(end);
        if has_response {
            requester.reads.push_back(end);
        }
        if self.service != Service::Rc {
            requester.unacknowledged = end;
        } else if ack_request {
            requester.awaited = end;
            if requester.timer == Timer::Stopped {
                self.restart_timer(engine);
            }
        }
    }

    /// Sends the packet that stands for `packets` of `work`: several only if it asks to READ them.
    fn send_piece(
        &self,
        engine: &mut Engine<'_>,
        work: &Work,
        packets: Range<u64>,
        ack_request: bool,
        again: Again,
    ) -> Result<(), Refused> {
        let Request {
            header,
            detail,
            data,
            ..
        } = &work.request;
        let (offset, length) = work.part(packets.clone(), self.mtu());
        let fill = |engine: &mut Engine<'_>, payload: &mut [u8]| match data {
            Data::Sges(sges) => engine.gather(self.credentials, sges, offset.into(), payload),
            Data::Inline(bytes) => {
                engine.add(Counter::PayloadReads, usize::from(!payload.is_empty()));
                payload.copy_from_slice(&bytes[offset as usize..][..payload.len()]);
                Ok(())
            }
            Data::Fabric(frame) => {
                frame.fill(offset, payload);
                Ok(())
            }
        };
        if self.service == Service::Ethernet {
            let mut frame = vec![0; length as usize];
            fill(engine, &mut frame)?;
            engine.send_frame(frame, !self.credentials.privileged);
            return Ok(());
        }

        let (operation, extra) = operation(work.request.opcode);
        let is_read = operation == Operation::Read;
        let last = is_read || packets.end == work.end;
        let opcode = Opcode {
            service: self.service,
            operation,
            first: is_read || offset == 0,
            last,
            extra: if last { extra } else { Extra::Nothing },
        };
        let takes_receive = operation == Operation::Send || extra == Extra::Immediate;
        let mut headers = Headers {
            solicited: last && takes_receive && header.flags.contains(SendFlags::SOLICITED),
            ack_request,
            offers: self.selective.offers(),
            flow: self.selective.request_header().map(|flow| {
                let clearance = packets
                    .start
                    .saturating_sub(work.barrier.before(packets.start - work.first));
                FlowHeader {
                    again,
                    clearance: clearance.min(MAX_WINDOW_PACKETS.into()) as u16,
                    offset,
                    ..flow
                }
            }),
            range: Sge {
                address: header
                    .address
                    .wrapping_add(if is_read { offset.into() } else { 0 }),
                length: if is_read { length } else { header.length },
                key: header.key,
            },
            word: match extra {
                Extra::Immediate => u32::from_be(header.immediate),
                Extra::Invalidate => header.key,
                Extra::Nothing => header.immediate,
            },
            ..Headers::new(opcode, self.attributes.remote_qp, packets.start as u32)
        };
        let carries_data = work.request.opcode.has_data() && !work.request.opcode.scatters();
        let payload = if carries_data { length as usize } else { 0 };
        let mut path = &self.path_for(engine, payload);
        match detail {
            Detail::Operands(operands) => {
                (headers.value, headers.compare) = (operands.value, operands.compare)
            }
            Detail::Path(own) => {
                path = own;
                headers.qp = header.destination().1;
                headers.source_qp = self.credentials.qp;
                headers.qkey = if header.key & OWN_QKEY != 0 {
                    self.attributes.qkey
                } else {
                    header.key
                };
            }
            _ => {}
        }
        engine.send_packet(self.credentials.qp, path, &headers, payload, fill)
    }
}
