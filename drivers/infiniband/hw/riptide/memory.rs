// SPDX-License-Identifier: GPL-2.0

//! Host memory that the NIC uses.

mod page;
mod page_list;
mod ring;
#[cfg(CONFIG_KUNIT = "y")]
mod ring_tests;

pub(crate) use page::DmaPage;
pub(crate) use page_list::{PageList, Pinned, MAX_FAST_PAGES, PAGE_SIZES};
pub(crate) use ring::{Backing, DmaRing, KernelWords};
