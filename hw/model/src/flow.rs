// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The flow table: slots whose TID entries place payload without reading host memory.
//!
//! A TID entry only saves a translation. Keys are checked first, as for any packet, and an entry
//! serves only the page table that it was loaded from. So whatever ends a key also ends its entries.

mod arrivals;
mod early;
mod window;

use riptide_abi::command::{Outcome, WriteFlow};
use riptide_abi::counter::Counter;
use riptide_abi::event::EventKind;
use riptide_abi::flow::{FlowKind, CONNECTION_ENTRIES};
use riptide_abi::register::Capabilities;
use riptide_abi::tunable::Tunable;
use riptide_abi::work::Service;

use crate::engine::Engine;
use crate::keys::Place;
use crate::pages::{Pages, Tag, LINE_ENTRIES};
use crate::qp::Qp;
use crate::schedule::Qps;
use crate::table::Table;
use crate::{Config, DmaError, Time};
pub(crate) use arrivals::{Arrivals, Ask, Early, Held, HoldBuffer, Turn};
use window::Window;

/// The least time between two `FlowMiss` events of a QP.
const MISS_INTERVAL: Time = 10_000_000;

/// The same, of any two QPs.
const MISS_SPACING: Time = 50_000;

/// The lines of TID entries in a lane: the one in use, and those that are loaded ahead of it.
const LANE_LINES: u64 = CONNECTION_ENTRIES as u64 / 2 / LINE_ENTRIES;

/// The two streams of packets that arrive at a QP.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Requests,
    Responses,
}

enum Slot {
    Connection {
        qp: u32,
        first_entry: usize,
        tags: [[Tag; LANE_LINES as usize]; 2],
    },
    Window(Window),
}

pub(crate) struct Flows {
    slots: Table<Slot>,
    /// The indices of the slots that are windows.
    windows: Vec<u32>,
    tids: Vec<u64>,
    next_miss: Time,
    pub(crate) hold: HoldBuffer,
}

impl Flows {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            slots: Table::new(config.flow_slots),
            windows: Vec::new(),
            next_miss: 0,
            tids: vec![0; config.tid_entries as usize],
            hold: HoldBuffer::new(config.hold_bytes),
        }
    }
}

/// The part of a QP's slot that is for selective repeat.
pub(crate) struct Lease {
    slot: u32,
    arrivals: [Arrivals; 2],
}

/// What is known of the message that a payload belongs to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Inbound {
    is_large: bool,
    lane: Option<(u32, Lane)>,
}

impl Qp {
    pub(crate) fn arrivals(&mut self, lane: Lane) -> Option<&mut Arrivals> {
        Some(&mut self.lease.as_mut()?.arrivals[lane as usize])
    }

    /// Forgets what came ahead of its turn. That is always safe: it is sent again, and nothing that
    /// overlaps it and comes after it has been placed.
    pub(crate) fn forget_arrivals(&mut self, engine: &mut Engine<'_>, lane: Lane) {
        if let Some(arrivals) = self.arrivals(lane) {
            arrivals.forget(&mut engine.shared.flows.hold);
        }
    }

    pub(crate) fn gap_deadline(&self) -> Option<Time> {
        self.lease
            .as_ref()?
            .arrivals
            .iter()
            .filter_map(Arrivals::deadline)
            .min()
    }

    pub(crate) fn end_lease(&mut self, engine: &mut Engine<'_>) {
        self.forget_arrivals(engine, Lane::Requests);
        self.forget_arrivals(engine, Lane::Responses);
        self.lease = None;
    }

    /// Asks the driver for a slot, unless the QP has one or has just asked.
    pub(crate) fn want_slot(&mut self, engine: &mut Engine<'_>) {
        if self.lease.is_none() && engine.now >= self.next_miss.max(engine.shared.flows.next_miss) {
            engine.shared.flows.next_miss = engine.now + MISS_SPACING;
            self.next_miss = engine.now + MISS_INTERVAL;
            engine.raise(EventKind::FlowMiss, self.credentials.qp);
        }
    }

    /// Binds a WRITE or a READ of `length` bytes to the QP's slot, if it is large.
    pub(crate) fn inbound(&mut self, engine: &mut Engine<'_>, lane: Lane, length: u32) -> Inbound {
        if !engine.has(Capabilities::FLOWS) || length < engine.tunable(Tunable::FlowThreshold) {
            return Inbound::default();
        }
        self.want_slot(engine);
        Inbound {
            is_large: true,
            lane: self.lease.as_ref().map(|lease| (lease.slot, lane)),
        }
    }
}

pub(crate) fn write(
    qps: &mut Qps,
    engine: &mut Engine<'_>,
    command: WriteFlow,
) -> Result<(), Outcome> {
    let WriteFlow {
        index,
        owner,
        first_entry,
        entries,
        ..
    } = command;
    let config = &engine.shared.config;
    if index >= config.flow_slots
        || first_entry
            .checked_add(entries)
            .is_none_or(|end| end > config.tid_entries)
    {
        return Err(Outcome::Invalid);
    }
    let slot = match FlowKind::from_raw(command.kind).ok_or(Outcome::Invalid)? {
        FlowKind::Window => Slot::Window(engine.check_window(&command).ok_or(Outcome::Invalid)?),
        FlowKind::Connection => {
            let is_eligible = |qp: &mut Qp, _: &mut Engine<'_>| {
                matches!(qp.service, Service::Rc | Service::Uc)
                    && qp.lease.as_ref().is_none_or(|lease| lease.slot == index)
            };
            if entries != CONNECTION_ENTRIES
                || qps.with_number(engine, owner, is_eligible) != Some(true)
            {
                return Err(Outcome::Invalid);
            }
            Slot::Connection {
                qp: owner,
                first_entry: first_entry as usize,
                tags: Default::default(),
            }
        }
    };
    if engine.shared.flows.slots.get(index).is_some() {
        destroy(qps, engine, index)?;
    }
    match &slot {
        Slot::Window(window) => {
            engine.load_window(window).or(Err(Outcome::Invalid))?;
            engine.shared.flows.windows.push(index);
        }
        Slot::Connection { .. } => {
            qps.with_number(engine, owner, |qp, _| {
                qp.lease = Some(Box::new(Lease {
                    slot: index,
                    arrivals: Default::default(),
                }))
            });
        }
    }
    engine.shared.flows.slots.create(index, slot)
}

pub(crate) fn destroy(qps: &mut Qps, engine: &mut Engine<'_>, index: u32) -> Result<(), Outcome> {
    let flows = &mut engine.shared.flows;
    flows.windows.retain(|&window| window != index);
    match *flows.slots.get(index).ok_or(Outcome::Invalid)? {
        Slot::Window(window) => engine.report_window(&window, false),
        Slot::Connection { qp, .. } => {
            qps.with_number(engine, qp, |qp, engine| {
                if qp.lease.as_ref().is_some_and(|lease| lease.slot == index) {
                    qp.end_lease(engine);
                }
            });
        }
    }
    engine.shared.flows.slots.destroy(index)
}

impl Engine<'_> {
    /// Writes a payload, by the quickest translation that there is for it.
    pub(crate) fn place(
        &mut self,
        inbound: Inbound,
        place: &Place,
        data: &[u8],
    ) -> Result<(), DmaError> {
        let pages = &place.pages;
        let (mut is_counted, mut is_hit) = (inbound.is_large, true);
        let translate = |engine: &mut Self, page| {
            if let Some(address) = engine.shared.flows.window_entry(pages, page) {
                is_counted = true;
                return Ok(address);
            }
            let (address, was_resident) = match inbound.lane {
                Some(lane) => engine.lane_entry(lane, pages, page)?,
                None => (engine.page_address(pages, page)?, false),
            };
            is_hit &= was_resident;
            Ok(address)
        };
        self.write_translated(pages, place.offset, data, translate)?;
        if is_counted && !data.is_empty() {
            self.count(if is_hit {
                Counter::FlowHits
            } else {
                Counter::FlowMisses
            });
        }
        Ok(())
    }

    /// Gives a page's address and whether the lane had it, and loads the lines after it.
    fn lane_entry(
        &mut self,
        lane: (u32, Lane),
        pages: &Pages,
        page: u64,
    ) -> Result<(u64, bool), DmaError> {
        if let Some(address) = pages.contiguous(page) {
            return Ok((address, true));
        }
        let (line, start) = (page / LINE_ENTRIES, self.host.busy_until());
        for ahead in (line + 1..line + LANE_LINES).take_while(|&ahead| pages.has_line(ahead)) {
            // If this fails, so will the packet that needs the line.
            let _ = self.load_lane(lane, pages, ahead);
            self.host.set_busy_until(start);
        }
        let (first_entry, was_resident) = self.load_lane(lane, pages, line)?;
        Ok((
            self.shared.flows.tids[first_entry + (page % LINE_ENTRIES) as usize],
            was_resident,
        ))
    }

    /// Waits for a line to be in a lane. Gives its first TID entry, and whether it needed no read.
    fn load_lane(
        &mut self,
        (slot, lane): (u32, Lane),
        pages: &Pages,
        line: u64,
    ) -> Result<(usize, bool), DmaError> {
        let Some(Slot::Connection {
            first_entry, tags, ..
        }) = self.shared.flows.slots.get(slot)
        else {
            return Err(DmaError);
        };
        let way = (line % LANE_LINES) as usize;
        let first_entry =
            first_entry + (lane as usize * LANE_LINES as usize + way) * LINE_ENTRIES as usize;
        if self.await_line(tags[lane as usize][way], pages, line) {
            return Ok((first_entry, true));
        }
        let ((tag, addresses), was_cached) = self.cache_line(pages, line)?;
        let flows = &mut self.shared.flows;
        flows.tids[first_entry..][..addresses.len()].copy_from_slice(&addresses);
        if let Some(Slot::Connection { tags, .. }) = flows.slots.get_mut(slot) {
            tags[lane as usize][way] = tag;
        }
        Ok((first_entry, was_cached))
    }
}
