// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Receive windows: slots that keep a range of a region resident, and report how far it is filled.

use std::ops::Range;

use riptide_abi::command::WriteFlow;
use riptide_abi::flow::{WindowRecord, MAX_WINDOW};
use zerocopy::IntoBytes;

use super::{Flows, Slot};
use crate::engine::Engine;
use crate::keys::Place;
use crate::pages::{Pages, LINE_ENTRIES};
use crate::DmaError;

#[derive(Clone, Copy)]
pub(super) struct Window {
    start: Place,
    length: u32,
    first_entry: usize,
    /// The bus address of its record.
    record: u64,
    progress: u32,
    generation: u16,
}

impl Window {
    fn pages(&self) -> Range<u64> {
        let Place { pages, offset } = self.start;
        pages.page_of(offset)..pages.page_of(offset + u64::from(self.length) - 1) + 1
    }
}

impl Flows {
    /// The address of a page that some window holds.
    pub(super) fn window_entry(&self, pages: &Pages, page: u64) -> Option<u64> {
        self.windows
            .iter()
            .find_map(|&index| match self.slots.get(index)? {
                Slot::Window(window)
                    if window.start.pages.is(pages) && window.pages().contains(&page) =>
                {
                    Some(self.tids[window.first_entry + (page - window.pages().start) as usize])
                }
                _ => None,
            })
    }
}

impl Engine<'_> {
    pub(super) fn check_window(&mut self, command: &WriteFlow) -> Option<Window> {
        let length = Some(command.length).filter(|length| (1..=MAX_WINDOW).contains(length))?;
        let size = size_of::<WindowRecord>() as u32;
        let record = self
            .shared
            .page_cache
            .load(command.record, size.into())
            .filter(|_| command.record.offset % size == 0)?;
        let window = Window {
            start: self
                .shared
                .keys
                .writable_range(command.owner, command.address, length)?,
            length,
            first_entry: command.first_entry as usize,
            record: self
                .page_address(&record, 0)
                .ok()?
                .checked_add(command.record.offset.into())?,
            progress: 0,
            generation: command.generation,
        };
        (window.pages().count() <= command.entries as usize).then_some(window)
    }

    pub(super) fn load_window(&mut self, window: &Window) -> Result<(), DmaError> {
        let (pages, mut line) = (&window.start.pages, None);
        for (entry, page) in (window.first_entry..).zip(window.pages()) {
            let within = (page % LINE_ENTRIES) as usize;
            self.shared.flows.tids[entry] = match (pages.contiguous(page), line) {
                (Some(address), _) => address,
                (None, Some::<[u64; LINE_ENTRIES as usize]>(addresses)) if within > 0 => {
                    addresses[within]
                }
                (None, _) => line.insert(self.read_line(pages, page / LINE_ENTRIES)?.1)[within],
            };
        }
        self.report_window(window, true);
        Ok(())
    }

    pub(super) fn report_window(&mut self, window: &Window, is_armed: bool) {
        let record = WindowRecord {
            progress: window.progress,
            generation: window.generation,
            armed: is_armed.into(),
        };
        // A failure is counted, and harms only the window's owner.
        let _ = self.dma_write(window.record, record.as_bytes());
    }

    /// Notes that a WRITE has filled all of `filled`, which are offsets in `pages`.
    pub(crate) fn note_progress(&mut self, pages: &Pages, filled: Range<u64>) {
        for position in 0..self.shared.flows.windows.len() {
            let Flows { slots, windows, .. } = &mut self.shared.flows;
            let Some(Slot::Window(window)) = slots.get_mut(windows[position]) else {
                continue;
            };
            let start = window.start.offset;
            if window.start.pages.is(pages)
                && window.progress < window.length
                && filled.contains(&(start + u64::from(window.progress)))
            {
                window.progress = (filled.end - start).min(window.length.into()) as u32;
                let window = *window;
                self.report_window(&window, true);
            }
        }
    }
}
