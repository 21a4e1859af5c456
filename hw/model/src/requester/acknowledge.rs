// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Responses and time-outs: how a reliable connection moves on, goes back or gives up.

use riptide_abi::completion::Status;
use riptide_abi::counter::Counter;
use riptide_abi::work::SendOpcode;

use super::fetch::Data;
use super::Timer;
use crate::engine::Engine;
use crate::flow::{Inbound, Lane};
use crate::packet::{psn_distance, Again, Headers, Operation, Syndrome};
use crate::qp::Qp;
use crate::Time;

/// The RNR retry count that never runs out.
const ENDLESS: u8 = 7;

/// The wait that an RNR NAK's timer code asks for: from 10 us for 1 up to 655.36 ms for 0.
fn rnr_delay(code: u8) -> Time {
    match code {
        0 => 10_000 << 16,
        1 => 10_000,
        even if even % 2 == 0 => 10_000 << (even / 2),
        odd => 15_000 << (odd / 2),
    }
}

impl Qp {
    pub(crate) fn receive_response(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
    ) -> Result<(), Counter> {
        let oldest = self.requester.unacknowledged;
        let sequence = u64::try_from(psn_distance(headers.psn, oldest as u32))
            .map(|distance| oldest + distance)
            .ok()
            .filter(|&sequence| sequence < self.requester.sent)
            .ok_or(Counter::DropStaleResponse)?;
        let is_plain = match (headers.opcode.operation, headers.flow) {
            (Operation::Repair, Some(flow)) => {
                self.requester
                    .repair(sequence..sequence + u64::from(flow.offset), Again::No);
                return Ok(());
            }
            (Operation::Rewind, _) => {
                self.requester.rewind(sequence);
                return Ok(());
            }
            (operation, _) => operation == Operation::Ack,
        };
        let syndrome = headers.syndrome;

        // Any response acknowledges all before it, and an ACK its own packet too.
        let through = sequence + u64::from(is_plain && syndrome == Syndrome::Ack);
        if !self.acknowledge(engine, through) {
            let is_kept = syndrome == Syndrome::Ack
                && self.is_receiving()
                && self.respond_ahead(engine, headers, payload, sequence);
            if !is_kept && !self.requester.recovering && self.is_receiving() {
                engine.count(Counter::ResponseGaps);
                self.retry(engine);
            }
            return Ok(());
        }
        match syndrome {
            Syndrome::Ack if is_plain => {}
            Syndrome::Ack => {
                self.note_in_turn(engine, Lane::Responses);
                self.take_response(engine, headers, payload, 0);
                self.take_early_responses(engine);
            }
            Syndrome::Rnr(code) => self.wait_for_receiver(engine, code),
            Syndrome::SequenceError => {
                engine.count(Counter::SequenceNaks);
                if !self.requester.recovering {
                    self.retry(engine);
                }
            }
            Syndrome::InvalidRequest => self.fail_oldest(engine, Status::RemoteInvalidRequest),
            Syndrome::AccessError => self.fail_oldest(engine, Status::RemoteAccess),
            Syndrome::OperationalError => self.fail_oldest(engine, Status::RemoteOperation),
        }
        Ok(())
    }

    /// Takes the packets before `end` as arrived. Gives `false` if it could not get that far: the
    /// response to one of them is missing, or the QP failed on the way.
    fn acknowledge(&mut self, engine: &mut Engine<'_>, end: u64) -> bool {
        while self.requester.unacknowledged < end {
            match self.requester.works.front() {
                Some(work) if self.is_receiving() && !work.request.has_response() => {
                    self.advance(engine, end.min(work.end));
                }
                _ => return false,
            }
        }
        self.is_receiving()
    }

    /// Notes progress up to `end`.
    pub(super) fn advance(&mut self, engine: &mut Engine<'_>, end: u64) {
        self.advance_lane(
            engine,
            Lane::Responses,
            (end - self.requester.unacknowledged) as u32,
        );
        let requester = &mut self.requester;
        requester.unacknowledged = end;
        requester.next = requester.next.max(end);
        while requester
            .reads
            .front()
            .is_some_and(|&read_end| read_end <= end)
        {
            requester.reads.pop_front();
        }
        (
            requester.retries,
            requester.rnr_retries,
            requester.recovering,
        ) = (0, 0, false);
        self.restart_timer(engine);
        self.retire(engine);
    }

    pub(super) fn response_inbound(&mut self, engine: &mut Engine<'_>, sequence: u64) -> Inbound {
        let read = self
            .requester
            .work_of(sequence)
            .filter(|work| work.request.opcode == SendOpcode::Read);
        let length = read.map_or(0, |work| work.request.header.length);
        self.inbound(engine, Lane::Responses, length)
    }

    /// Takes the response to the oldest unacknowledged packet, of which `placed` bytes are in memory.
    pub(super) fn take_response(
        &mut self,
        engine: &mut Engine<'_>,
        headers: &Headers,
        payload: &[u8],
        placed: u32,
    ) {
        let sequence = self.requester.unacknowledged;
        let inbound = self.response_inbound(engine, sequence);
        let Some(work) = self.requester.works.front() else {
            return;
        };
        let (offset, length) = work.part(sequence..sequence + 1, self.mtu());
        let original = headers.value.to_le_bytes();
        let data = match (work.request.opcode, headers.opcode.operation) {
            (SendOpcode::Read, Operation::ReadResponse)
                if placed + payload.len() as u32 == length =>
            {
                payload
            }
            (SendOpcode::CompareSwap | SendOpcode::FetchAdd, Operation::AtomicAck) => &original,
            (SendOpcode::Flush | SendOpcode::AtomicWrite, Operation::ReadResponse)
                if payload.is_empty() =>
            {
                &[]
            }
            _ => return self.fail_oldest(engine, Status::BadResponse),
        };
        if let Data::Sges(sges) = &work.request.data {
            if engine
                .scatter(
                    inbound,
                    self.credentials,
                    sges,
                    (offset + placed).into(),
                    data,
                )
                .is_err()
            {
                engine.count(Counter::LocalErrors);
                return self.fail_oldest(engine, Status::LocalProtection);
            }
        }
        self.advance(engine, sequence + 1);
    }

    fn go_back(&mut self, engine: &mut Engine<'_>) {
        self.forget_arrivals(engine, Lane::Responses);
        let requester = &mut self.requester;
        requester.next = requester.unacknowledged;
        requester.awaited = 0;
        requester.reads.clear();
        requester.repairs.clear();
        requester.timer = Timer::Stopped;
        requester.recovering = true;
    }

    fn retry(&mut self, engine: &mut Engine<'_>) {
        if self.requester.retries >= self.attributes.retries {
            engine.count(Counter::RetriesExceeded);
            return self.fail_oldest(engine, Status::RetriesExceeded);
        }
        self.requester.retries += 1;
        self.go_back(engine);
    }

    fn wait_for_receiver(&mut self, engine: &mut Engine<'_>, code: u8) {
        engine.count(Counter::RnrNaksReceived);
        if matches!(self.requester.timer, Timer::Rnr(_)) {
            return;
        }
        if self.attributes.rnr_retries != ENDLESS {
            if self.requester.rnr_retries >= self.attributes.rnr_retries {
                engine.count(Counter::RetriesExceeded);
                return self.fail_oldest(engine, Status::RnrRetriesExceeded);
            }
            self.requester.rnr_retries += 1;
        }
        // The peer is there, so earlier time-outs no longer count against it.
        self.requester.retries = 0;
        self.go_back(engine);
        self.requester.timer = Timer::Rnr(engine.now + rnr_delay(code));
    }

    /// Times the wait for the packets that ask for an answer. The specification lets a time-out
    /// take up to four times its nominal length, and retries use that to back off.
    pub(super) fn restart_timer(&mut self, engine: &Engine<'_>) {
        let requester = &mut self.requester;
        let is_waiting = requester.awaited > requester.unacknowledged;
        requester.timer = match self.attributes.timeout {
            timeout if is_waiting && timeout > 0 => {
                Timer::Ack(engine.now + (4096 << (timeout + requester.retries.min(2))))
            }
            _ => Timer::Stopped,
        };
    }

    pub(crate) fn check_timer(&mut self, engine: &mut Engine<'_>) {
        if let Some(stream) = &mut self.stream {
            stream.next_frame.take_if(|time| *time <= engine.now);
        }
        match self.requester.timer {
            Timer::Ack(time) if time <= engine.now => {
                engine.count(Counter::AckTimeouts);
                self.selective.resynchronise();
                self.retry(engine);
            }
            Timer::Rnr(time) if time <= engine.now => self.requester.timer = Timer::Stopped,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rnr_delays_are_the_specification_s() {
        let microseconds =
            [0, 1, 2, 3, 4, 5, 12, 13, 30, 31].map(|code| super::rnr_delay(code) / 1000);
        assert_eq!(
            microseconds,
            [655_360, 10, 20, 30, 40, 60, 640, 960, 327_680, 491_520]
        );
    }
}
