// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! A NIC in a PCI slot.

use std::fs::File;
use std::io::Write;

use riptide_model::{Device, DmaError, Host};

use crate::memory::GuestMemory;

/// What the card can reach of its guest.
#[derive(Default)]
pub struct Slot {
    pub memory: GuestMemory,
    /// An eventfd per MSI-X vector that the guest has enabled.
    pub vectors: Vec<Option<File>>,
    pub bus_master: bool,
}

pub struct Card {
    pub nic: Box<dyn Device>,
    pub host: Slot,
}

impl Card {
    pub fn new(mut nic: Box<dyn Device>) -> Self {
        let mut host = Slot::default();
        host.vectors
            .resize_with(nic.config().event_rings as usize, || None);
        nic.set_link(&mut host, 0, true);
        Self { nic, host }
    }

    pub fn reset(&mut self) {
        self.nic.reset();
        self.host.bus_master = false;
    }
}

impl Host for Slot {
    fn read(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), DmaError> {
        if !self.bus_master {
            return Err(DmaError);
        }
        self.memory.read(address, buffer)
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), DmaError> {
        if !self.bus_master {
            return Err(DmaError);
        }
        self.memory.write(address, data)
    }

    fn interrupt(&mut self, vector: u16) {
        if let Some(Some(eventfd)) = self
            .vectors
            .get_mut(usize::from(vector))
            .filter(|_| self.bus_master)
        {
            // This fails only if QEMU has gone, or has a wake-up pending anyway.
            let _ = eventfd.write_all(&1u64.to_ne_bytes());
        }
    }
}
