// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! How the NIC finds host memory: page tables, rings and keys.

/// The size of a page table node, which is also the smallest page.
pub const NODE_SIZE: usize = 4096;

/// The bits of a page number that one level of a page table resolves.
pub const NODE_BITS: u32 = 9;

/// The bus addresses in one node.
pub const NODE_ENTRIES: usize = 1 << NODE_BITS;

/// The most levels that a page table has.
pub const MAX_DEPTH: u8 = 3;

/// The bits in the length of what a page table describes.
pub const LENGTH_BITS: u32 = 48;

/// The smallest and the largest `page_shift`.
pub const PAGE_SHIFTS: core::ops::RangeInclusive<u8> = 12..=30;

/// The local key under which a privileged QP uses bus addresses as they are.
pub const DMA_KEY: u32 = 0x0000_00ff;

/// The low bits of a key, which its user may change. The key's number is above them.
pub const KEY_TAG_BITS: u32 = 8;

/// The bits in a QP number, and in a key's number.
pub const NUMBER_BITS: u32 = 24;

/// Picks the table index out of a QP's or a key's number. The other bits are random, so that
/// numbers are hard to guess.
#[inline]
pub const fn index_mask(table_entries: u32) -> u32 {
    match table_entries.checked_next_power_of_two() {
        Some(power) => power - 1,
        None => u32::MAX,
    }
}

layouts! {
    /// A buffer, as a radix tree of its pages. A node holds up to 512 64-bit bus addresses: of
    /// pages in the last level, and of nodes in the others.
    struct PageTable[16] {
        /// The bus address of the root node, or at depth 0 of contiguous pages.
        root: u64,
        /// Where the buffer starts in its first page.
        offset: u32,
        /// The log2 of the page size, from 12 to 30.
        page_shift: u8,
        /// The levels of nodes, from 0 to 3.
        depth: u8,
        /// Must be zero.
        reserved: u16,
    }

    /// A ring of slots in host memory.
    struct Ring[24] {
        /// Its memory, which starts at a multiple of 4,096.
        pages: PageTable,
        /// How many slots it has: a power of two, but for an SRQ's.
        entries: u32,
        /// The size of a slot: a power of two.
        slot_size: u32,
    }
}

/// The phase of the slot with the free-running index `index`: 1 on the first lap, so that zeroed
/// memory is an empty ring, and flipping with each lap.
#[inline]
pub const fn phase(index: u32, entries: u32) -> u8 {
    (index & entries == 0) as u8
}

/// The offset of the slot with the free-running index `index`.
#[inline]
pub const fn slot_offset(index: u32, entries: u32, slot_size: u32) -> usize {
    (index & entries.wrapping_sub(1)) as usize * slot_size as usize
}

flags! {
    /// The rights of a key, or those that a QP grants its peer.
    struct Access: u16 {
        /// The NIC may write here for the local side.
        LOCAL_WRITE = 0,
        /// The peer may WRITE and ATOMIC WRITE.
        REMOTE_WRITE = 1,
        /// The peer may READ.
        REMOTE_READ = 2,
        /// The peer may compare-and-swap and fetch-and-add.
        REMOTE_ATOMIC = 3,
        /// Windows may be bound to this region.
        BIND = 4,
        /// In a bind: the window's addresses start at zero.
        ZERO_BASED = 5,
        /// The peer may FLUSH to global visibility.
        FLUSH_GLOBAL = 8,
    }
}

codes! {
    /// What a key stands for.
    enum KeyKind: u8 {
        /// A region that is valid until the key is dropped.
        Region = 0,
        /// A region that send requests register and invalidate.
        FastRegion = 1,
        /// A window that any QP of its domain may use and bind again.
        Window1 = 2,
        /// A window for the QP that bound it, until it is invalidated.
        Window2 = 3,
    }
}
