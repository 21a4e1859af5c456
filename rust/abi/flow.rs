// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Receive flow tables: slots and TID entries, which the driver leases out.
//!
//! A TID entry holds the bus address of one page on chip, so that a packet for that page is placed
//! without reading host memory.

/// The TID entries that a QP's slot takes: half for WRITEs, and half for READ responses.
pub const CONNECTION_ENTRIES: u32 = 64;

/// The longest window.
pub const MAX_WINDOW: u32 = 1 << 31;

/// The TID entries that a window takes. `start` is where it starts in its region's page table.
pub const fn window_entries(start: u64, length: u32, page_shift: u8) -> u64 {
    let page_size = 1 << page_shift;
    (start % page_size + length as u64).div_ceil(page_size)
}

codes! {
    /// What a flow slot is leased to.
    enum FlowKind: u8 {
        /// An RC or UC QP. The NIC binds its large messages to the slot as they come.
        Connection = 0,
        /// A range of a region, whose TID entries are all loaded before the reply.
        Window = 1,
    }
}

layouts! {
    /// What the NIC tells of a window. It is written whole, after the payload that it counts.
    struct WindowRecord[8] {
        /// How many bytes from the window's start WRITEs have filled, without a gap.
        progress: u32,
        /// The slot's generation.
        generation: u16,
        /// 1 until the slot is destroyed.
        armed: u16,
    }
}
