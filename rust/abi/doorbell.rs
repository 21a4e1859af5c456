// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The doorbell region: a page per context, written and never read.

/// The size of a context's doorbell page.
pub const PAGE_SIZE: usize = 4096;

/// The context whose page the kernel keeps.
pub const KERNEL_CONTEXT: u32 = 0;

/// Each kind has a window of this many bytes in the page.
const WINDOW: usize = 512;

codes! {
    /// What a doorbell asks. It is written at `512 * kind + 4 * (index >> 16)` in the page, with
    /// the low half of the queue's table index in bits 31:16 and a count in bits 15:0.
    enum DoorbellKind: u8 {
        /// The count is of send requests posted to a QP since its reset.
        Send = 0,
        /// The count is of receives posted to a QP since its reset.
        Receive = 1,
        /// The count is of receives posted to an SRQ.
        SharedReceive = 2,
        /// Asks for one event as soon as a CQ holds an entry beyond the count, which is of entries
        /// consumed.
        Arm = 3,
        /// The same, for a solicited or failed entry.
        ArmSolicited = 4,
    }
}

/// One doorbell write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doorbell {
    /// What it asks.
    pub kind: DoorbellKind,
    /// The queue's index in its table, of up to 23 bits.
    pub index: u32,
    /// A free-running count.
    pub count: u16,
}

impl Doorbell {
    /// Where in the page to write: a multiple of 4 below [`PAGE_SIZE`].
    #[inline]
    pub const fn offset(self) -> usize {
        self.kind as usize * WINDOW + (self.index >> 16) as usize * 4 % WINDOW
    }

    /// What to write.
    #[inline]
    pub const fn value(self) -> u32 {
        (self.index << 16) | self.count as u32
    }

    /// The doorbell that writing `value` at `offset` of a page rings, if any.
    pub fn decode(offset: usize, value: u32) -> Option<Self> {
        Some(Self {
            kind: DoorbellKind::from_raw(u8::try_from(offset / WINDOW).ok()?)?,
            index: (((offset % WINDOW / 4) as u32) << 16) | (value >> 16),
            count: value as u16,
        })
    }
}
