// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Completion queues.

use riptide_abi::command::{CreateCq, Outcome, ResizeCq};
use riptide_abi::completion::{record_offset, Completion, Status, RECORD_SIZE, SLOT_SIZE};
use riptide_abi::counter::Counter;
use riptide_abi::event::EventKind;
use riptide_abi::memory::Ring;
use zerocopy::IntoBytes;

use crate::engine::Engine;
use crate::pages::HostRing;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Arming {
    Unarmed,
    Solicited,
    Any,
}

#[derive(Clone, Copy)]
pub(crate) struct Cq {
    ring: HostRing,
    context: u32,
    event_ring: u32,
    produced: u32,
    /// The consumer record, as last read.
    consumed: u32,
    /// How many entries were written after the last solicited or failed one.
    since_solicited: u32,
    arming: Arming,
    failed: bool,
}

/// The CQ takes no more entries.
pub(crate) struct CqFailed;

impl Engine<'_> {
    fn load_cq_ring(&mut self, ring: Ring) -> Result<HostRing, Outcome> {
        let max = self.shared.config.max_completion_entries;
        self.shared
            .page_cache
            .load_ring(ring, max, SLOT_SIZE..=SLOT_SIZE, RECORD_SIZE)
            .filter(|ring| ring.entries.is_power_of_two())
            .ok_or(Outcome::Invalid)
    }

    pub(crate) fn create_cq(&mut self, command: CreateCq) -> Result<(), Outcome> {
        self.shared
            .event_rings
            .get(command.event_ring)
            .ok_or(Outcome::Invalid)?;
        let cq = Cq {
            ring: self.load_cq_ring(command.ring)?,
            context: command.context,
            event_ring: command.event_ring,
            produced: 0,
            consumed: 0,
            since_solicited: u32::MAX,
            arming: Arming::Unarmed,
            failed: false,
        };
        self.shared.cqs.create(command.index, cq)
    }

    pub(crate) fn resize_cq(&mut self, command: ResizeCq) -> Result<(), Outcome> {
        let ring = self.load_cq_ring(command.ring)?;
        let cq = *self.shared.cqs.get(command.index).ok_or(Outcome::Invalid)?;
        let consumed = self.read_record(&cq.ring).ok_or(Outcome::Invalid)?;
        if cq.produced.wrapping_sub(consumed) > ring.entries {
            return Err(Outcome::Invalid);
        }
        self.shared.cqs.write(
            command.index,
            Cq {
                ring,
                consumed,
                ..cq
            },
        )
    }

    fn read_record(&mut self, ring: &HostRing) -> Option<u32> {
        let mut consumed = 0u32;
        let offset = record_offset(ring.entries) as u64;
        self.read_pages(&ring.pages, offset, consumed.as_mut_bytes())
            .ok()?;
        Some(consumed)
    }

    /// Arms a CQ for `context`, and tells whether that owns it.
    ///
    /// A doorbell is a posted write, which an entry can overtake. So an entry that software had
    /// not consumed when it rang also raises the event.
    pub(crate) fn arm_cq(
        &mut self,
        context: u32,
        index: u32,
        consumed: u16,
        solicited: bool,
    ) -> bool {
        let Some(cq) = self
            .shared
            .cqs
            .get_mut(index)
            .filter(|cq| cq.context == context)
        else {
            return false;
        };
        cq.arming = cq.arming.max(if solicited {
            Arming::Solicited
        } else {
            Arming::Any
        });
        let unseen = u32::from((cq.produced as u16).wrapping_sub(consumed));
        if unseen > if solicited { cq.since_solicited } else { 0 } {
            cq.arming = Arming::Unarmed;
            let event_ring = cq.event_ring;
            self.raise_on(event_ring, EventKind::Completion, index);
        }
        true
    }

    /// Writes an entry into a CQ.
    pub(crate) fn complete(
        &mut self,
        index: u32,
        completion: Completion,
        solicited: bool,
    ) -> Result<(), CqFailed> {
        let mut cq = *self
            .shared
            .cqs
            .get(index)
            .filter(|cq| !cq.failed)
            .ok_or(CqFailed)?;
        let written = self.write_entry(&mut cq, completion);
        let solicited = solicited || completion.status != Status::Success as u8;
        let notifies = cq.arming
            >= if solicited {
                Arming::Solicited
            } else {
                Arming::Any
            };
        cq.since_solicited = if solicited {
            0
        } else {
            cq.since_solicited.saturating_add(1)
        };
        cq.failed = written.is_none();
        if cq.failed {
            self.raise(EventKind::CqError, index);
        } else if notifies {
            cq.arming = Arming::Unarmed;
            self.raise_on(cq.event_ring, EventKind::Completion, index);
        }
        *self.shared.cqs.get_mut(index).ok_or(CqFailed)? = cq;
        written.ok_or(CqFailed)
    }

    fn write_entry(&mut self, cq: &mut Cq, completion: Completion) -> Option<()> {
        let is_full = |cq: &Cq| cq.produced.wrapping_sub(cq.consumed) >= cq.ring.entries;
        if is_full(cq) {
            cq.consumed = self.read_record(&cq.ring)?;
            if is_full(cq) {
                self.count(Counter::CqOverflows);
                return None;
            }
        }
        let entry = Completion {
            timestamp: self.now,
            phase: cq.ring.phase(cq.produced),
            ..completion
        };
        self.write_pages(&cq.ring.pages, cq.ring.slot(cq.produced), entry.as_bytes())
            .ok()?;
        cq.produced = cq.produced.wrapping_add(1);
        Some(())
    }
}
