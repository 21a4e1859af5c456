// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Address translation: from an offset in a buffer to a bus address.

use std::ops::{Range, RangeInclusive};

use riptide_abi::memory::{
    phase, slot_offset, PageTable, Ring, MAX_DEPTH, NODE_BITS, NODE_ENTRIES, NODE_SIZE, PAGE_SHIFTS,
};
use zerocopy::IntoBytes;

use crate::engine::Engine;
use crate::DmaError;

/// The page addresses in one cache line, which is one 64-byte read.
const LINE_ENTRIES: u64 = 8;
const LINES: usize = 1024;

/// A checked page table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pages {
    table: PageTable,
    /// Tells this table's cache lines from those of any earlier one, which may have had its root.
    generation: u64,
}

impl Pages {
    /// All of the bus, untranslated.
    pub(crate) const BUS: Self = Self {
        table: PageTable {
            root: 0,
            offset: 0,
            page_shift: 30,
            depth: 0,
            reserved: 0,
        },
        generation: 0,
    };
}

/// A checked ring.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostRing {
    pub(crate) pages: Pages,
    pub(crate) entries: u32,
    pub(crate) slot_size: u32,
}

impl HostRing {
    pub(crate) fn slot(&self, index: u32) -> u64 {
        slot_offset(index, self.entries, self.slot_size) as u64
    }

    pub(crate) fn phase(&self, index: u32) -> u8 {
        phase(index, self.entries)
    }
}

#[derive(Clone, Copy, Default)]
struct Line {
    generation: u64,
    number: u64,
    addresses: [u64; LINE_ENTRIES as usize],
}

/// A direct-mapped cache of the last level of page tables.
pub(crate) struct PageCache {
    lines: Vec<Line>,
    generation: u64,
}

impl PageCache {
    pub(crate) fn new() -> Self {
        Self {
            lines: vec![Line::default(); LINES],
            generation: 0,
        }
    }

    /// Checks that `table` can describe a buffer of `length` bytes.
    pub(crate) fn load(&mut self, table: PageTable, length: u64) -> Option<Pages> {
        if !PAGE_SHIFTS.contains(&table.page_shift)
            || table.depth > MAX_DEPTH
            || table.offset >> table.page_shift != 0
            || table.root % NODE_SIZE as u64 != 0
        {
            return None;
        }
        let end = length.checked_add(table.offset.into())?;
        let fits = match u32::from(table.depth) {
            0 => table.root.checked_add(end).is_some(),
            depth => end <= 1 << (u32::from(table.page_shift) + depth * NODE_BITS),
        };
        self.generation += 1;
        fits.then_some(Pages {
            table,
            generation: self.generation,
        })
    }

    /// Checks a ring that has `extra` bytes after its slots.
    pub(crate) fn load_ring(
        &mut self,
        ring: Ring,
        max_entries: u32,
        slot_sizes: RangeInclusive<u32>,
        extra: usize,
    ) -> Option<HostRing> {
        let Ring {
            pages,
            entries,
            slot_size,
        } = ring;
        if !(1..=max_entries).contains(&entries)
            || !slot_sizes.contains(&slot_size)
            || !slot_size.is_power_of_two()
            || pages.offset as usize % NODE_SIZE != 0
        {
            return None;
        }
        let pages = self.load(
            pages,
            u64::from(entries) * u64::from(slot_size) + extra as u64,
        )?;
        Some(HostRing {
            pages,
            entries,
            slot_size,
        })
    }
}

impl Engine<'_> {
    fn page_address(&mut self, pages: &Pages, page: u64) -> Result<u64, DmaError> {
        let PageTable {
            root,
            page_shift,
            depth,
            ..
        } = pages.table;
        if depth == 0 {
            return Ok(root + (page << page_shift));
        }
        let number = page / LINE_ENTRIES;
        let place = (number + pages.generation * 61) as usize % LINES;
        let cached = &self.shared.page_cache.lines[place];
        if (cached.generation, cached.number) != (pages.generation, number) {
            let entry = |node: u64, index: u64| node.wrapping_add(index % NODE_ENTRIES as u64 * 8);
            let mut node = root;
            for level in (1..u32::from(depth)).rev() {
                let address = entry(node, page >> (level * NODE_BITS));
                self.dma_read(address, node.as_mut_bytes())?;
            }
            let mut line = Line {
                generation: pages.generation,
                number,
                ..Line::default()
            };
            self.dma_read(
                entry(node, number * LINE_ENTRIES),
                line.addresses.as_mut_bytes(),
            )?;
            self.shared.page_cache.lines[place] = line;
        }
        Ok(self.shared.page_cache.lines[place].addresses[(page % LINE_ENTRIES) as usize])
    }

    /// Calls `access` for each contiguous piece of `length` bytes at `offset`, in order.
    fn for_each_piece(
        &mut self,
        pages: &Pages,
        offset: u64,
        length: usize,
        mut access: impl FnMut(&mut Self, u64, Range<usize>) -> Result<(), DmaError>,
    ) -> Result<(), DmaError> {
        let page_size = 1u64 << pages.table.page_shift;
        let mut done = 0;
        while done < length {
            let position = offset + u64::from(pages.table.offset) + done as u64;
            let within = position % page_size;
            let end = length.min(done + (page_size - within) as usize);
            let page = self.page_address(pages, position / page_size)?;
            access(self, page.wrapping_add(within), done..end)?;
            done = end;
        }
        Ok(())
    }

    /// Reads from a buffer. The range must be within the length that it was loaded with.
    pub(crate) fn read_pages(
        &mut self,
        pages: &Pages,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<(), DmaError> {
        self.for_each_piece(pages, offset, buffer.len(), |engine, address, range| {
            engine.dma_read(address, &mut buffer[range])
        })
    }

    /// Writes to a buffer. The range must be within the length that it was loaded with.
    pub(crate) fn write_pages(
        &mut self,
        pages: &Pages,
        offset: u64,
        data: &[u8],
    ) -> Result<(), DmaError> {
        self.for_each_piece(pages, offset, data.len(), |engine, address, range| {
            engine.dma_write(address, &data[range])
        })
    }
}
