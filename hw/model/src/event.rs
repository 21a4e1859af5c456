// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Event rings and their interrupts.

use std::collections::{BTreeSet, VecDeque};

use riptide_abi::command::{CreateEventRing, Outcome};
use riptide_abi::event::{Event, EventKind, ENTRIES, SLOT_SIZE};
use riptide_abi::memory::{phase, slot_offset, NODE_SIZE};
use riptide_abi::register::Capabilities;
use zerocopy::IntoBytes;

use crate::engine::Engine;

/// An event ring. It cannot overflow: an event waits while the ring is full, and one that is
/// waiting already is not added again, so a pending bit per object and kind holds them all.
#[derive(Default)]
pub(crate) struct EventRing {
    address: u64,
    produced: u16,
    consumed: u16,
    armed: bool,
    waiting: VecDeque<(EventKind, u32)>,
    pending: BTreeSet<(EventKind, u32)>,
}

impl Engine<'_> {
    pub(crate) fn create_event_ring(&mut self, command: CreateEventRing) -> Result<(), Outcome> {
        if command.address % NODE_SIZE as u64 != 0 {
            return Err(Outcome::Invalid);
        }
        let ring = EventRing {
            address: command.address,
            ..EventRing::default()
        };
        self.shared.event_rings.create(command.index, ring)
    }

    /// Reports an asynchronous event.
    pub(crate) fn raise(&mut self, kind: EventKind, object: u32) {
        self.raise_on(0, kind, object);
    }

    pub(crate) fn raise_on(&mut self, index: u32, kind: EventKind, object: u32) {
        let Some(ring) = self.shared.event_rings.get_mut(index) else {
            return;
        };
        if ring.pending.insert((kind, object)) {
            ring.waiting.push_back((kind, object));
        }
        self.deliver_events(index);
    }

    pub(crate) fn ring_event_doorbell(&mut self, index: u32, consumed: u16) {
        let Some(ring) = self.shared.event_rings.get_mut(index) else {
            return;
        };
        if u32::from(ring.produced.wrapping_sub(consumed)) <= ENTRIES {
            (ring.consumed, ring.armed) = (consumed, true);
            self.deliver_events(index);
        }
    }

    fn deliver_events(&mut self, index: u32) {
        while let Some(ring) = self.shared.event_rings.get_mut(index) {
            let used = ring.produced.wrapping_sub(ring.consumed);
            let has_room = u32::from(used) < ENTRIES;
            let Some((kind, object)) = has_room.then(|| ring.waiting.pop_front()).flatten() else {
                let interrupts = self
                    .shared
                    .config
                    .capabilities
                    .contains(Capabilities::INTERRUPTS);
                if used > 0 && std::mem::take(&mut ring.armed) && interrupts {
                    self.host.interrupt(index as u16);
                }
                return;
            };
            ring.pending.remove(&(kind, object));
            let position = u32::from(ring.produced);
            ring.produced = ring.produced.wrapping_add(1);
            let address = ring.address + slot_offset(position, ENTRIES, SLOT_SIZE) as u64;
            let phase = phase(position, ENTRIES);
            let event = Event {
                object,
                kind: kind as u8,
                phase,
                ..Event::default()
            };
            if self.dma_write(address, event.as_bytes()).is_err() {
                self.shared.fatal = true;
                return;
            }
        }
    }
}
