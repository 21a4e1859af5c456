// SPDX-License-Identifier: GPL-2.0

//! A Riptide NIC that is a PCI function of its own.

use kernel::device::Bound;
use kernel::io::Io;
use kernel::pci::{self, DevresBar};
use kernel::prelude::*;
use kernel::sync::aref::ARef;
use kernel::sync::Arc;
use rdma::pci::{Function, Interrupts};
use rdma::supervisor::Supervised;
use rdma::worker::WorkHandle;
use riptide_abi::register::{Capabilities, CONTROL_SIZE, PCI_DEVICE, PCI_VENDOR};

use crate::ethernet::{self, Ethernet};
use crate::flow;
use crate::nic::{Bus, EventRing, Nic};
use crate::verbs::{self, Riptide};

const BAR: u32 = 0;

struct PciBus {
    device: ARef<pci::Device>,
    bar: DevresBar<CONTROL_SIZE>,
}

impl Bus for PciBus {
    fn read(&self, offset: usize) -> u32 {
        self.bar
            .try_access()
            .and_then(|bar| bar.try_read32(offset).ok())
            .unwrap_or(u32::MAX)
    }

    fn write(&self, offset: usize, value: u32) {
        // `Nic` has checked that the BAR holds every offset that it uses.
        let _ = self
            .bar
            .try_access()
            .map(|bar| bar.try_write32(value, offset));
    }

    fn stop_dma(&self) {
        rdma::pci::clear_master(&self.device);
    }

    fn is_shared(&self) -> bool {
        false
    }
}

/// A working card. Its parts go in this order, and the last of them takes the `Nic` along.
pub(crate) struct Card {
    _verbs: rdma::device::Registration<Riptide>,
    _flows: flow::Manager,
    ethernet: rdma::net::Registration<Ethernet>,
    _interrupts: Interrupts<EventRing>,
    nic: Arc<Nic>,
}

kernel::pci_device_table!(
    PCI_TABLE,
    (),
    [(
        pci::DeviceId::from_id(rdma::pci::vendor(PCI_VENDOR), PCI_DEVICE as u32),
        ()
    )]
);

impl Function for Card {
    const ID_TABLE: pci::IdTable<()> = &PCI_TABLE;
}

impl Supervised for Card {
    type Device = pci::Device<Bound>;

    fn start(device: &pci::Device<Bound>, alarm: WorkHandle) -> Result<Self> {
        let bar = device.iomap_region_sized(BAR, c"riptide")?.into_devres()?;
        let bus = KBox::new(
            PciBus {
                device: device.into(),
                bar,
            },
            GFP_KERNEL,
        )?;
        let parent = device.as_ref();
        let nic = Nic::new(parent, bus, rdma::pci::window(device, BAR)?, alarm)?;
        if !nic.has(Capabilities::ETHERNET | Capabilities::INTERRUPTS) {
            dev_err!(
                parent,
                "a PCI function must have Ethernet queues and interrupts\n"
            );
            return Err(ENODEV);
        }
        // Only now that reset has made it forget whatever it was doing.
        rdma::pci::set_master(device);

        let most = nic.sizes.event_rings.min(kernel::cpu::nr_cpu_ids());
        let interrupts = Interrupts::new(device, c"riptide", most, |index| {
            EventRing::new(parent, &nic, index)
        })?;
        (0..interrupts.count()).for_each(|index| nic.arm_event_ring(index));
        let ethernet = ethernet::register(parent, &nic, interrupts.count())?;
        let flows = flow::Manager::new(parent, &nic)?;
        let verbs = verbs::register(
            parent,
            parent,
            &nic,
            ethernet.interface(parent)?,
            interrupts.count(),
        )?;
        Ok(Self {
            _verbs: verbs,
            _flows: flows,
            ethernet,
            _interrupts: interrupts,
            nic,
        })
    }

    fn check(&mut self, device: &Self::Device) -> bool {
        if self.nic.check() && self.nic.take_port_failure() {
            let parent = device.as_ref();
            dev_warn!(
                parent,
                "restarting the interface's queues: a CQ has lost a completion\n"
            );
            if let Err(error) = self.ethernet.restart_queues(parent) {
                self.nic
                    .abandon(fmt!("the interface's queues did not restart ({:?})", error));
            }
        }
        !self.nic.is_halted()
    }

    fn halt(&self) {
        self.nic.halt();
    }

    fn has_kernel_users(&self) -> bool {
        self.nic.has_kernel_qps()
    }
}
