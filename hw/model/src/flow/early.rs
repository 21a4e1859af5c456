// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! What both lanes do with a packet that comes ahead of its turn.

use std::ops::Range;

use riptide_abi::counter::Counter;

use super::{Early, Held, Lane};
use crate::engine::Engine;
use crate::packet::Headers;
use crate::qp::Qp;

/// The end of a message, which waits for its turn even if the rest is placed early. Programs poll
/// on a message's last byte, or on a word there.
const TAIL: usize = 64;

impl Engine<'_> {
    /// Has `place` write what it may of a payload, and makes the rest ready to be held. If placing
    /// fails, all is held, to fail in its turn.
    pub(crate) fn place_early(
        &mut self,
        headers: &Headers,
        payload: &[u8],
        may_place: bool,
        place: impl FnOnce(&mut Self, &[u8]) -> bool,
    ) -> Early {
        let tail = if headers.opcode.last { TAIL } else { 0 };
        let mut placed = if may_place {
            payload.len().saturating_sub(tail)
        } else {
            0
        };
        let has_room =
            |engine: &Self, placed| engine.shared.flows.hold.has_room(payload.len() - placed);
        if placed > 0 && (tail == 0 || has_room(self, placed)) && place(self, &payload[..placed]) {
            self.count(Counter::OutOfOrderPlacements);
            if tail == 0 {
                return Early::Placed;
            }
        } else if has_room(self, 0) {
            self.count(Counter::OutOfOrderHeld);
            placed = 0;
        } else {
            return Early::NoRoom;
        }
        Early::Held(Held {
            headers: *headers,
            placed: placed as u32,
            payload: payload[placed..].to_vec(),
        })
    }
}

impl Qp {
    pub(crate) fn note_early(
        &mut self,
        engine: &mut Engine<'_>,
        lane: Lane,
        packets: Range<u32>,
        early: Early,
    ) {
        let (hold, now) = (&mut engine.shared.flows.hold, engine.now);
        if self
            .arrivals(lane)
            .is_some_and(|arrivals| arrivals.note(hold, now, packets, early))
        {
            engine.count(Counter::Rewinds);
        }
    }

    /// Notes that `count` packets of a lane have had their turn.
    pub(crate) fn advance_lane(&mut self, engine: &mut Engine<'_>, lane: Lane, count: u32) {
        if let Some(arrivals) = self.arrivals(lane) {
            arrivals.advance(&mut engine.shared.flows.hold, count);
        }
    }

    /// Notes the arrival of the packet whose turn it is.
    pub(crate) fn note_in_turn(&mut self, engine: &Engine<'_>, lane: Lane) {
        if let Some(arrivals) = self.arrivals(lane) {
            arrivals.measure(engine.now, 0);
        }
    }
}
