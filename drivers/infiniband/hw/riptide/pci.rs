// SPDX-License-Identifier: GPL-2.0

//! A Riptide NIC that is a PCI function of its own.

use kernel::device::Core;
use kernel::dma::{Device as _, DmaMask};
use kernel::io::Io;
use kernel::pci::{self, DevresBar};
use kernel::prelude::*;
use kernel::sync::aref::ARef;
use rdma::pci::Interrupts;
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
}

/// A working card. Its parts go in this order, and the last of them takes the `Nic` along.
pub(crate) struct Card {
    _verbs: rdma::device::Registration<Riptide>,
    _flows: flow::Manager,
    _ethernet: rdma::net::Registration<Ethernet>,
    _interrupts: Interrupts<EventRing>,
}

pub(crate) struct PciDriver;

kernel::pci_device_table!(
    PCI_TABLE,
    <PciDriver as pci::Driver>::IdInfo,
    [(
        pci::DeviceId::from_id(rdma::pci::vendor(PCI_VENDOR), PCI_DEVICE as u32),
        ()
    )]
);

impl pci::Driver for PciDriver {
    type IdInfo = ();
    type Data<'bound> = Card;

    const ID_TABLE: pci::IdTable<Self::IdInfo> = &PCI_TABLE;

    fn probe<'bound>(
        device: &'bound pci::Device<Core<'_>>,
        _: Option<&'bound Self::IdInfo>,
    ) -> impl PinInit<Card, Error> + 'bound {
        Card::new(device)
    }
}

impl Card {
    fn new(device: &pci::Device<Core<'_>>) -> Result<Self> {
        device.enable_device_mem()?;
        #[expect(unsafe_code)]
        // SAFETY: Nothing has used DMA for this device yet, so nothing does concurrently.
        unsafe { device.dma_set_mask_and_coherent(DmaMask::new::<64>()) }?;
        let bar = device.iomap_region_sized(BAR, c"riptide")?.into_devres()?;
        let bus = KBox::new(
            PciBus {
                device: device.into(),
                bar,
            },
            GFP_KERNEL,
        )?;
        let parent = device.as_ref();
        let nic = Nic::new(parent, bus, rdma::pci::window(device, BAR)?)?;
        if !nic.has(Capabilities::ETHERNET | Capabilities::INTERRUPTS) {
            dev_err!(
                parent,
                "a PCI function must have Ethernet queues and interrupts\n"
            );
            return Err(ENODEV);
        }
        // Only now that reset has made it forget whatever it was doing.
        device.set_master();

        let most = nic.sizes.event_rings.min(kernel::cpu::nr_cpu_ids());
        let interrupts = Interrupts::new(device, c"riptide", most, |index| {
            EventRing::new(parent, &nic, index)
        })?;
        (0..interrupts.count()).for_each(|index| nic.arm_event_ring(index, 0));
        let ethernet = ethernet::register(parent, &nic, interrupts.count())?;
        let flows = flow::Manager::new(parent, &nic)?;
        let verbs = verbs::register(
            parent,
            &nic,
            ethernet.interface(parent)?,
            interrupts.count(),
        )?;
        Ok(Self {
            _verbs: verbs,
            _flows: flows,
            _ethernet: ethernet,
            _interrupts: interrupts,
        })
    }
}
